"""Documents from a WET file: WARC records of the plain text extracted from a web crawl."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from markov import limits
from markov.corpus.records.fields import Field, Records, validate_line
from markov.errors import ParseError
from markov.files.decoding import BLOCK_BYTES, TextChunk, iter_whole_lines

VERSION_LINE = re.compile(r"\ufeff?WARC/\d+\.\d+[ \t]*$", re.MULTILINE)

_RECORD_START = re.compile(rf"\n(?={VERSION_LINE.pattern})", re.MULTILINE)
_HEADER_END = re.compile(r"\n[ \t]*\n")
_TYPE = re.compile(r"\nWARC-Type:[ \t]*(\w+)", re.IGNORECASE)
_CONTENT_LENGTH = re.compile(r"\nContent-Length:[ \t]*(\d{1,18})", re.IGNORECASE)


class WetLayout(NamedTuple):
    first_line: int  # of the first document, after any warcinfo record
    notice: str = ""
    is_by_line: bool = False

    def iter_records(
        self, chunks: Iterable[TextChunk], name: str, strict: bool
    ) -> Iterator[Records]:
        """Yield the documents. Unless `strict`, later records of other types have empty texts."""
        texts, starts, errors, size = [], [self.first_line], [], 0
        for record in _iter_warc_records(iter_whole_lines(chunks, name, strict)):
            if record.line_number < self.first_line:
                continue
            try:
                text = _extract_document(record)
            except ParseError as error:
                text = ""
                errors.append((error.reason, record.line_number))
            if text is not None or not strict:
                texts.append(text or "")
                starts.append(record.line_number + record.line_count)
            size += len(record.body) + 100
            if size > BLOCK_BYTES:
                yield Records(texts, starts, errors)
                texts, starts, errors, size = [], starts[-1:], [], 0
        yield Records(texts, starts, errors)


class _WarcRecord(NamedTuple):
    line_number: int
    line_count: int
    kind: str  # the WARC-Type; empty if there is none
    body: str  # with the blank lines that end the record
    content_length: int

    @property
    def is_truncated(self) -> bool:
        # Decoding has removed any CR, so each line may have had one more byte.
        return len(self.body.encode()) + self.body.count("\n") < self.content_length

    @classmethod
    def from_text(cls, text: str, line_number: int) -> _WarcRecord:
        """Parse whole lines, each with its newline."""
        header, body, *_ = [*_HEADER_END.split(text, 1), ""]
        kind, length = _TYPE.search(header), _CONTENT_LENGTH.search(header)
        return cls(
            line_number,
            text.count("\n"),
            kind[1].lower() if kind else "",
            body,
            int(length[1]) if length else 0,
        )


def detect_layout(prefix: str, field: Field) -> WetLayout:
    if not VERSION_LINE.match(text := prefix.lstrip()):
        raise ParseError("expected a WET file, which starts with a line such as WARC/1.0", 1)
    if field is not None:
        raise ParseError("a WET file has no fields: leave out --field")
    first_line = 1 + prefix.count("\n", 0, len(prefix) - len(text))
    with suppress(ParseError):  # reported when the file is read
        for record in _iter_warc_records([TextChunk(text.removesuffix("\n"), first_line)]):
            if record.kind != "warcinfo" or record.is_truncated:
                break
            first_line = record.line_number + record.line_count
    return WetLayout(first_line)


def _iter_warc_records(blocks: Iterable[TextChunk]) -> Iterator[_WarcRecord]:
    """Split at each version line, except one that Content-Length puts inside a body."""
    text, line_number = "", 1
    for block in blocks:
        first, *others = _RECORD_START.split("\n" + block.text)
        text += first[1:] + "\n" if first else ""
        for following in others:
            record = _WarcRecord.from_text(text, line_number)
            if text and not record.is_truncated:
                yield record
                text, line_number = "", line_number + record.line_count
            text += following + "\n"
        if len(text) > limits.LINE_CHARACTERS:
            reason = f"the record is longer than {limits.LINE_CHARACTERS:,} characters"
            raise ParseError(reason, line_number)
    if text:
        yield _WarcRecord.from_text(text, line_number)


def _extract_document(record: _WarcRecord) -> str | None:
    """Return a record's text, or None for a record of metadata."""
    if not record.kind:
        raise ParseError("the record has no WARC-Type")
    if record.kind == "response":
        raise ParseError("a WARC response holds raw HTTP, not text: use the crawl's WET files")
    if record.is_truncated:
        raise ParseError("the record is shorter than its Content-Length: is the file truncated?")
    body = record.body.strip("\n")
    if _RECORD_START.search(body) and len(body.encode()) > record.content_length:
        raise ParseError("the record's Content-Length ends inside the next record")
    return validate_line(body) if record.kind == "conversion" else None
