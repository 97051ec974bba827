"""The container of model and counts files: version, header, sections, body and checksum.

`native` says what goes in them, and docs/formats.md describes both.
"""

import json
import reprlib
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from markov.errors import ChecksumError, FormatError, ParseError, locate_errors
from markov.files import decoding
from markov.storage.snapshots import map_snapshot

VERSION = 2
_PREAMBLE, _CHECKSUM = struct.Struct("<8sII"), struct.Struct("<I")
_ALIGNMENT = 64  # a cache line


class Container(NamedTuple):
    """A parsed file. The arrays are byte views of its content."""

    header: dict[str, Any]
    sections: dict[str, np.ndarray]  # what only some files have; none in version 1
    body: np.ndarray


def write_container(
    file: BinaryIO,
    magic: bytes,
    header: dict[str, Any],
    sections: Mapping[str, Any],
    body: Iterable[Any],
) -> None:
    """Write a file. Each section and each part of `body` is an array or bytes."""
    raw = {name: np.frombuffer(section, np.uint8) for name, section in sections.items()}
    if raw:
        header = {**header, "sections": {name: len(section) for name, section in raw.items()}}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(_PREAMBLE.size + len(text)) % _ALIGNMENT)
    parts: list[Any] = [_PREAMBLE.pack(magic, VERSION, len(text)), text]
    for section in raw.values():
        parts += [section.data, bytes(-len(section) % _ALIGNMENT)]
    checksum = 0
    for part in [*parts, *(np.frombuffer(part, np.uint8).data for part in body)]:
        file.write(part)
        checksum = zlib.crc32(part, checksum)
    file.write(_CHECKSUM.pack(checksum))


def read_bytes(path: Path, mapped_if: str | None = None, verify: bool = False) -> np.ndarray:
    """Return a file's bytes: memory-mapped if it has the section `mapped_if`, else read.

    verify: as for `map_snapshot`
    """
    with decoding.open_binary(path) as file:
        if decoding.is_compressed(path):
            return np.frombuffer(bytearray(file.read()), np.uint8)
        is_mapped = mapped_if and mapped_if in _peek_section_names(file)
        if is_mapped and (data := map_snapshot(file, verify)) is not None:
            return data
        file.seek(0)
        return np.fromfile(file, np.uint8)


def _peek_section_names(file: BinaryIO) -> list[str]:
    """Return the header's section names; none for an invalid file, which fails later."""
    try:
        _, _, header_size = _PREAMBLE.unpack(file.read(_PREAMBLE.size))
        return list(json.loads(file.read(min(header_size, 1 << 24)))["sections"])
    except struct.error, ValueError, TypeError, KeyError, RecursionError:
        return []


@contextmanager
def open_container(data: np.ndarray, name: str) -> Iterator[Container]:
    """Parse a file's bytes. The caller validates the parts while a thread computes the checksum.

    A wrong checksum takes precedence over the caller's `ParseError`. Errors call the file `name`.
    """
    content, checksum = data[: -_CHECKSUM.size], data[-_CHECKSUM.size :]
    if len(content) < _PREAMBLE.size:
        raise _make_checksum_error(name)
    _, version, header_size = _PREAMBLE.unpack_from(content.data)
    if version > VERSION:
        raise FormatError(
            f"{name} has format version {version}, and this markov reads up to {VERSION}: "
            "upgrade it, or get a fresh copy if the file may be damaged"
        )
    with ThreadPoolExecutor(1) as thread, locate_errors(name):
        actual = thread.submit(zlib.crc32, content.data)
        try:
            require_field(version > 0, "format version", "at least 1", version)
            yield _parse_container(content, _PREAMBLE.size + header_size)
        finally:
            if checksum.tobytes() != _CHECKSUM.pack(actual.result()):
                raise _make_checksum_error(name) from None


def _make_checksum_error(name: str) -> ChecksumError:
    return ChecksumError(
        f"{name} is cut off or altered, as its checksum is wrong: get a fresh copy"
    )


def _parse_container(content: np.ndarray, offset: int) -> Container:
    text = content[_PREAMBLE.size : offset].tobytes()
    try:
        header = json.loads(text)
    except ValueError, RecursionError:
        header = None
    require_field(isinstance(header, dict), "header", "a JSON object", text)
    sizes, sections = header.get("sections", {}), {}
    require_field(isinstance(sizes, dict), "sections", "a JSON object", sizes)
    alignment = _ALIGNMENT if sizes else 4
    require_field(offset % alignment == 0, "header end", f"a multiple of {alignment}", offset)
    for name, size in sizes.items():
        remaining = len(content) - offset
        is_valid = type(size) is int and 0 <= size <= remaining
        require_field(is_valid, f"size of section {name[:40]!r}", f"0 to {remaining}", size)
        sections[name] = content[offset : offset + size]
        offset += size + -size % _ALIGNMENT
    return Container(header, sections, content[offset:])


def require_field(is_valid: object, field: str, expected: str, actual: object = ...) -> None:
    """Raise a `ParseError` that names `field` unless `is_valid`. Large arrays omit `actual`."""
    if not is_valid:
        received = "" if actual is ... else f", got {reprlib.repr(actual)}"
        raise ParseError(f"invalid {field}: expected {expected}{received}")
