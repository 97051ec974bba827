"""Decode possibly compressed text files in chunks, and identify files that are not text."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from markov import limits
from markov.errors import FormatError

StrPath = str | os.PathLike[str]
STDIN = Path("-")
BLOCK_BYTES = 1 << 18
MODEL_MAGIC, COUNTS_MAGIC = b"markovLM", b"markovCT"  # how our own files start
KENLM_MAGIC = b"mmap lm "

_COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
ARPA_HEADER = re.compile(
    r"^[ \t\ufeff]*\\data\\\s+ngram[ \t]+1[ \t]*=", re.MULTILINE | re.IGNORECASE
)
_OTHER_MODELS = {
    KENLM_MAGIC: "a KenLM binary model, which is loaded only from a plain file and is not text",
    rb"Q?blmt": "an IRSTLM binary: make an ARPA file of it with compile-lm --text=yes",
    rb"SRILM_BINARY_NGRAM": "an SRILM binary: make an ARPA file of it with ngram -write-lm",
    rb"Trie Language Model": "a Sphinx binary: make an ARPA file of it with sphinx_lm_convert",
}
_NOT_TEXT = {
    **_OTHER_MODELS,
    MODEL_MAGIC: "a model, which keeps no text or counts, and is loaded only from a plain file",
    COUNTS_MAGIC: "a file of counts, which only training takes, and only from a plain file",
    rb"PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/|word/|mimetype)": (
        "a spreadsheet or a document: save it as CSV or as plain text"
    ),
    rb"PK\x03\x04": "a zip archive: unpack it first",
    rb".{257}ustar": "a tar archive: unpack it first",
    rb"7z\xbc\xaf": "a 7z archive: unpack it first",
    rb"Rar!\x1a": "a RAR archive: unpack it first",
    rb"\x1f\x8b": "compressed with gzip: unpack it, or end its name in .gz",
    rb"BZh\d1AY": "compressed with bzip2: unpack it, or end its name in .bz2",
    rb"\xfd7zXZ": "compressed with xz: unpack it, or end its name in .xz",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard: unpack it, or end its name in .zst",
    rb"\xd0\xcf\x11\xe0": "an Excel or Word file: save it as CSV or as plain text",
    rb"%PDF": "a PDF: save its text first",
    rb"PAR1": "a Parquet file: give it by a name that ends in .parquet",
    rb"\x80[\x02-\x05]": "a pickle: open it with Python's pickle module",
}

# No text holds a NUL, so one search finds both undecodable bytes and UTF-16 read as UTF-8.
codecs.register_error("markov-nul", lambda error: ("\0", error.end))
TOO_LONG = "\0too long\0"  # replaces an overlong line in non-strict mode


class TextChunk(NamedTuple):
    text: str
    line_number: int  # of the line in which it starts


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _COMPRESSORS


def get_compressor(path: Path) -> Any:
    return _COMPRESSORS[path.suffix.lower()]


def get_extension(path: Path) -> str:
    """Return the lower-case extension, ignoring compression: ".arpa" for "LM.ARPA.GZ"."""
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


def get_display_name(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


@contextmanager
def open_binary(path: Path) -> Iterator[Any]:
    if path == STDIN:
        yield sys.stdin.buffer
    elif not is_compressed(path):
        with path.open("rb") as file:
            yield file
    else:
        with get_compressor(path).open(path, "rb") as file:
            try:
                yield file
            except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
                raise FormatError(f"{path} is not a whole {path.suffix} file: {error}") from None


def read_magic(path: Path, size: int = len(MODEL_MAGIC)) -> bytes:
    """Return a file's first `size` bytes; none for a pipe, as reading would consume them."""
    if path == STDIN or not path.is_file():
        return b""
    with open_binary(path) as file:
        return file.read(size)


def is_model(path: Path) -> bool:
    start = read_magic(path, 4096)
    if b"\0" in start:
        return any(re.match(magic, start) for magic in (MODEL_MAGIC, *_OTHER_MODELS))
    return get_extension(path) == ".arpa" or bool(
        ARPA_HEADER.search(start.decode(errors="replace"))
    )


def read_text(
    path: Path,
    encoding: str,
    span: range | None = None,
    progress: Callable[[int], object] | None = None,
    hint: str | None = None,
    eager: bool = False,
) -> Iterator[TextChunk]:
    """Yield a file's text in chunks that may end mid-line, with universal newlines.

    span: read only the lines that start within this byte range, numbered from 1
    hint: replaces the suggestion of other encodings in a decoding error
    eager: yield what a pipe has, without waiting for a whole block
    """
    return decode_chunks(
        iter_chunks(path, span, eager, progress), get_display_name(path), encoding, hint
    )


def decode_chunks(
    data: Iterable[bytes], name: str, encoding: str, hint: str | None = None, strict: bool = True
) -> Iterator[TextChunk]:
    """Decode byte chunks. Unless `strict`, a bad byte becomes NUL, and only a first chunk with
    mostly bad lines is an error.
    """
    decode = codecs.getincrementaldecoder(encoding)(errors="markov-nul")
    decoder = io.IncrementalNewlineDecoder(decode, translate=True)
    line_number, start = 1, b""
    for chunk in data:
        is_first, start = not start, start or chunk[:512]
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError:  # UTF-16 without its byte-order mark
            text = "\0"
        if (bad := text.find("\0")) >= 0 and (
            strict or (is_first and _is_mostly_undecodable(text))
        ):
            line = line_number + text.count("\n", 0, bad)
            raise _make_decoding_error(name, line, start, encoding.removesuffix("-sig"), hint)
        yield TextChunk(text, line_number)
        line_number += text.count("\n")


def _is_mostly_undecodable(text: str) -> bool:
    are_bad = ["\0" in line for line in text.split("\n") if line]
    return 2 * sum(are_bad) > len(are_bad)


def _make_decoding_error(
    name: str, line: int, start: bytes, encoding: str, hint: str | None
) -> FormatError:
    for magic, kind in _NOT_TEXT.items():
        if re.match(magic, start, re.DOTALL):
            return FormatError(f"{name} is {kind}")
    others = [other for other in ("utf-8", "gb18030", "utf-16") if other != encoding]
    listed = " or ".join(others).replace("gb18030", "gb18030 (which includes GBK)")
    hint = hint or f"name its encoding with --encoding (encoding= in Python), such as {listed}"
    return FormatError(f"{name}, line {line} has a NUL or a byte that is not {encoding}: {hint}")


def iter_whole_lines(
    chunks: Iterable[TextChunk], name: str, strict: bool = True
) -> Iterator[TextChunk]:
    """Regroup `chunks` into whole lines, each block without its final newline."""
    pending: list[str] = []  # the pieces of a line that has not ended yet
    length = 0
    for text, line_number in chunks:
        head, newline, tail = text.rpartition("\n")
        if length + (text.find("\n") if newline else len(text)) > limits.LINE_CHARACTERS:
            if strict:
                raise limits.make_line_length_error(f"{name}, line {line_number}")
            pending, length = [TOO_LONG], limits.LINE_CHARACTERS  # so the rest of it goes too
            if not newline:
                continue
            head = head[text.find("\n") :]
        if newline:
            yield TextChunk("".join([*pending, head]), line_number)
            pending, length = [], 0
        pending.append(tail)
        length += len(tail)
    if any(pending):
        yield TextChunk("".join(pending), line_number + text.count("\n"))


def iter_chunks(
    path: Path,
    span: range | None = None,
    eager: bool = False,
    progress: Callable[[int], object] | None = None,
) -> Iterator[bytes]:
    """Yield byte chunks of `path`, then `b""` at EOF."""
    with open_binary(path) as file:
        remaining = sys.maxsize
        if span is not None:
            stop, start = _find_line_start(file, span.stop), _find_line_start(file, span.start)
            remaining = stop - start
            file.seek(start)
        read = file.read1 if eager else file.read
        while chunk := read(min(BLOCK_BYTES, remaining)):
            remaining -= len(chunk)
            if progress:
                progress(len(chunk))
            yield chunk
    yield b""


def _find_line_start(file: BinaryIO, offset: int) -> int:
    """Return the first offset from this one on that follows a CR or LF, or else the file's end."""
    if offset == 0:
        return 0
    file.seek(offset - 1)
    while chunk := file.read(4096):
        if (end := chunk.replace(b"\r", b"\n").find(b"\n")) >= 0:
            return file.tell() - len(chunk) + end + 1
    return file.seek(0, os.SEEK_END)
