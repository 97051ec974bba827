"""Copy some of a text file's records, as the very bytes that they came in."""

import codecs
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from markov.corpus.records import Layout
from markov.corpus.records.delimited import DelimitedLayout
from markov.corpus.records.wet import WetLayout
from markov.filtering import annotation
from markov.filtering.quantile import ScoredBatch

_CR, _LF = b"\r\n"


class Concatenation:
    """Shared by the writers of one output. It gets one header, and no byte-order mark."""

    has_header = False


class TextRecordWriter:
    """Copies records byte for byte, with any byte-order mark, title lines and header."""

    def __init__(
        self,
        data: Iterator[bytes],
        encoding: str,
        layout: Layout,
        file: Any,
        annotate: bool,
        concatenation: Concatenation | None,
    ) -> None:
        prefix = next(data, b"")
        self._codec = codec = _get_codec_without_bom(encoding, prefix)
        self._layout, self._file, self._annotate = layout, file, annotate
        bom = "\ufeff".encode(codec, "ignore")
        body = prefix.removeprefix(bom)
        self._line_ends = "\n".encode(codec), "\r".encode(codec)
        self._lines = _RawLines(chain([body], data), self._line_ends[0])
        self._is_concatenated = bool(concatenation)
        if not concatenation:
            file.write(prefix[: len(prefix) - len(body)])
        if isinstance(layout, DelimitedLayout | WetLayout) and layout.first_line > 1:
            header_bytes, offsets = self._lines.read_lines(layout.first_line - 1)
            last = header_bytes[offsets[-2] : offsets[-1]]
            if annotate and isinstance(layout, DelimitedLayout) and layout.names:
                header = last.decode(codec, "surrogateescape")
                name = annotation.find_unused_name(layout.names)
                last = annotation.annotate_row(header, name, layout).encode(
                    codec, "surrogateescape"
                )
            if not (concatenation and concatenation.has_header):
                self._write_lines(header_bytes[: offsets[-2]] + last)
            if concatenation:
                concatenation.has_header = True

    def write(self, batch: ScoredBatch, passed: np.ndarray) -> None:
        lines = batch.lines
        data, offsets = self._lines.read_lines(lines[-1] - lines[0])
        if len(offsets) > len(lines):  # some records have several lines
            offsets = offsets[np.subtract(lines, lines[0])]
        spans = zip(offsets[:-1][passed].tolist(), offsets[1:][passed].tolist(), strict=True)
        records = [data[start:end] for start, end in spans]
        if self._annotate:
            values = map(repr, batch.perplexities[passed].tolist())
            records = [
                annotation.annotate_record(record.decode(self._codec), value, self._layout).encode(
                    self._codec
                )
                for record, value in zip(records, values, strict=True)
            ]
        self._write_lines(b"".join(records))

    def close(self) -> None:
        self._file.flush()

    def _write_lines(self, lines: bytes) -> None:
        self._file.write(lines)
        if self._is_concatenated and lines and not lines.endswith(self._line_ends):
            self._file.write(self._line_ends[0])  # a file's last line may have none


def _get_codec_without_bom(encoding: str, prefix: bytes) -> str:
    """Return the codec for a part of the file, which neither wants nor adds a byte-order mark."""
    if encoding in ("utf-16", "utf-32"):
        return encoding + ("-le" if prefix.startswith(codecs.BOM_LE) else "-be")
    return encoding.removesuffix("-sig")


class _RawLines:
    """Splits bytes into lines as `decoding.decode_chunks` does: after LF, CR LF, or a lone CR."""

    def __init__(self, data: Iterator[bytes], newline: bytes) -> None:
        self._unit = np.dtype(f"{'<' if newline[0] == _LF else '>'}u{len(newline)}")
        self._segments = self._split_chunks(data)
        self._data, self._ends = b"", np.empty(0, np.int64)

    def read_lines(self, count: int) -> tuple[bytes, np.ndarray]:
        """Return bytes that start with the next `count` lines, and their `count + 1` offsets."""
        parts, ends = [self._data], [self._ends]
        size, found = len(self._data), len(self._ends)
        while found < count:
            segment, line_ends = next(
                self._segments, (b"", np.zeros(1, np.int64))
            )  # the file's end is one
            parts.append(segment)
            ends.append(size + line_ends)
            size, found = size + len(segment), found + len(line_ends)
        data, offsets = b"".join(parts), np.concatenate([[0], *ends])
        self._data, self._ends = data[offsets[count] :], offsets[count + 1 :] - offsets[count]
        return data, offsets[: count + 1]

    def _split_chunks(self, data: Iterator[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        """Yield the bytes in pieces, each with the offsets of its line ends."""
        width, rest = self._unit.itemsize, b""
        for chunk in data:
            segment = rest + chunk
            units = np.frombuffer(segment, self._unit, len(segment) // width)
            is_end = units == _LF
            if _CR in segment:
                is_end[:-1] |= (units[:-1] == _CR) & ~is_end[1:]
            # A last CR waits, as an LF may follow it.
            whole = width * (len(units) - bool(len(units) and units[-1] == _CR))
            rest = segment[whole:]
            yield segment[:whole], width * (np.flatnonzero(is_end) + 1)
        yield rest, np.array([len(rest)], np.int64)
