"""Record files (.rec).

A record is a 4-byte magic number, then a 29-bit length under a 3-bit flag, then its bytes, padded
to a multiple of 4. Where the magic number occurs in a record, at a multiple of 4, it is omitted and
the record is split there, into parts that are flagged as first, middle and last.
"""

import ctypes
import re
import struct
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

from d2l_ext.engine.c_api.library import (
    HandleTable,
    Ref,
    c_function,
    get_text,
    get_value,
    put_bytes,
    put_value,
)

_MAGIC = struct.pack("<I", 0xCED7230A)
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_LENGTH_BITS = 29

FILES: HandleTable[BinaryIO] = HandleTable()


@c_function("MXRecordIOWriterCreate")
def open_writer(path: Any, out: Ref) -> None:
    FILES.put(out, Path(get_text(path)).open("wb"))  # noqa: SIM115 (open until `close_file`)


@c_function("MXRecordIOReaderCreate")
def open_reader(path: Any, out: Ref) -> None:
    # Unbuffered, or closing a forked worker's copy would move the parent's position.
    FILES.put(out, Path(get_text(path)).open("rb", buffering=0))  # noqa: SIM115


@c_function("MXRecordIOWriterFree", "MXRecordIOReaderFree")
def close_file(handle: Any) -> None:
    FILES.pop(get_value(handle)).close()


@c_function("MXRecordIOWriterTell")
def get_position(handle: Any, out: Ref) -> None:
    put_value(out, FILES.lookup(handle).tell())


@c_function("MXRecordIOReaderSeek")
def set_position(handle: Any, position: Any) -> None:
    FILES.lookup(handle).seek(get_value(position))


@c_function("MXRecordIOWriterWriteRecord")
def write_record(handle: Any, address: Any, size: Any) -> None:
    if get_value(size) >> _LENGTH_BITS:
        raise ValueError(f"a record must be smaller than 512 MiB, got {get_value(size)} bytes")
    record = ctypes.string_at(address, get_value(size))
    offsets = [match.start() for match in re.finditer(re.escape(_MAGIC), record)]
    boundaries = [-4, *(start for start in offsets if start % 4 == 0), len(record)]
    flags = [_FIRST, *[_MIDDLE] * (len(boundaries) - 3), _LAST] if len(boundaries) > 2 else [_WHOLE]
    for flag, (start, end) in zip(flags, pairwise(boundaries), strict=True):
        part = record[start + 4 : end]
        header = _MAGIC + struct.pack("<I", flag << _LENGTH_BITS | len(part))
        FILES.lookup(handle).write(header + part + bytes(-len(part) % 4))


@c_function("MXRecordIOReaderReadRecord")
def read_record(handle: Any, out: Ref, size: Ref) -> None:
    """At the end of the file, `out` stays null."""
    file = FILES.lookup(handle)
    parts: list[bytes] = []
    while (header := file.read(8)) or parts:
        flag, length = divmod(int.from_bytes(header[4:], "little"), 1 << _LENGTH_BITS)
        if len(header) < 8 or header[:4] != _MAGIC or len(part := file.read(length)) < length:
            raise ValueError(f"{file.name} is truncated, or is not a record file")
        file.read(-length % 4)
        parts.append(part)
        if flag in (_WHOLE, _LAST):
            put_bytes(size, out, _MAGIC.join(parts))
            return
