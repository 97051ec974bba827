"""Parameter files, and an array's pickled bytes, in MXNet's own format.

All numbers are little-endian. A file is the number 0x112, a spare number, the count of arrays, the
arrays, the count of names, and each name after its length: all those numbers have 8 bytes. An
array is a 4-byte mark, its storage type, its number of axes, 8 bytes for each size, its device's
kind and number, its type's code, and the elements.
"""

import io
import math
import struct
from pathlib import Path
from typing import Any, BinaryIO

import torch

from d2l_ext.engine.arrays import Array
from d2l_ext.engine.c_api.arrays import NEW_ARRAYS
from d2l_ext.engine.c_api.library import Ref, c_function, get_text, get_value, put_bytes, put_list
from d2l_ext.engine.devices import (
    DTYPE_NAMES,
    DTYPES,
    GPU,
    HOST,
    get_context,
    get_dtype_code,
    list_gpus,
)
from d2l_ext.engine.state import UnsupportedError, modes

_FILE_MARK = 0x112
_VERSION_1, _VERSION_2, _VERSION_3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_DAMAGED = "Invalid NDArray file format: it is cut off, or not a file of MXNet's"


def _write_array(file: BinaryIO, array: Array) -> None:
    tensor = array.get_memory().cpu()
    mark = _VERSION_3 if modes.numpy_shapes else _VERSION_2
    file.write(struct.pack(f"<Iii{tensor.ndim}q", mark, 0, tensor.ndim, *tensor.shape))
    file.write(
        struct.pack("<iii", array.context.kind, array.context.index, get_dtype_code(tensor.dtype))
    )
    file.write(tensor.numpy().tobytes())


def _read(file: BinaryIO, size: int) -> bytes:
    content = file.read(size) if 0 <= size < 2**62 else b""
    if len(content) != size:
        raise ValueError(_DAMAGED)
    return content


def _unpack(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{layout}", _read(file, struct.calcsize(f"<{layout}")))


def _read_array(file: BinaryIO) -> Array:
    (mark,) = _unpack(file, "I")
    if (mark == _VERSION_3) != modes.numpy_shapes and mark in (_VERSION_1, _VERSION_2, _VERSION_3):
        scope = "inside" if mark == _VERSION_3 else "outside"
        # Gluon looks for `is_np_shape` in this message, and then converts an older file.
        raise ValueError(
            f"the array was saved {scope} mx.np_shape(), and must be loaded {scope} it, but "
            f"is_np_shape() is {modes.numpy_shapes}"
        )
    if mark in (_VERSION_2, _VERSION_3) and _unpack(file, "i") != (0,):
        raise UnsupportedError("Sparse storage")
    # The oldest files, such as some of the model zoo's, have the number of axes for a mark.
    is_oldest = mark not in (_VERSION_1, _VERSION_2, _VERSION_3)
    ndim = mark if is_oldest else _unpack(file, "I")[0]
    if ndim > 64:
        raise ValueError(_DAMAGED)
    shape = _unpack(file, f"{ndim}{'I' if is_oldest else 'q'}")
    kind, index, code = _unpack(file, "iii")
    if not 0 <= code < len(DTYPE_NAMES):
        raise ValueError(_DAMAGED)
    dtype = DTYPES[DTYPE_NAMES[code]]
    content = bytearray(_read(file, math.prod(shape) * dtype.itemsize))
    tensor = torch.frombuffer(content or bytearray(8), dtype=dtype)[: math.prod(shape)].view(shape)
    # An array goes back to the GPU that it was saved from, if this machine has that one.
    context = get_context(kind, index) if kind == GPU and index < len(list_gpus()) else HOST
    return Array(tensor.to(context.device), context)


@c_function("MXNDArraySave")
def save_arrays(path: Any, count: Any, arrays: list[Array], names: Any) -> None:
    with Path(get_text(path)).open("wb") as file:
        file.write(struct.pack("<QQQ", _FILE_MARK, 0, get_value(count)))
        for array in arrays:
            _write_array(file, array)
        file.write(struct.pack("<Q", len(names or ())))
        for name in names or ():
            file.write(struct.pack("<Q", len(name)) + name)


@c_function("MXNDArrayLoad")
def load_arrays(path: Any, *outs: Ref) -> None:
    content = Path(get_text(path)).read_bytes()
    load_from_bytes(content, len(content), *outs)


@c_function("MXNDArrayLoadFromBuffer")
def load_from_bytes(
    content: bytes, length: Any, size: Ref, out: Ref, num_names: Ref, out_names: Ref
) -> None:
    file = io.BytesIO(content)
    mark, _, count = _unpack(file, "QQQ")
    if mark != _FILE_MARK:
        raise ValueError(_DAMAGED)
    arrays = [_read_array(file) for _ in range(count)]
    names = [_read(file, *_unpack(file, "Q")) for _ in range(*_unpack(file, "Q"))]
    put_list(size, out, [NEW_ARRAYS.add(array) for array in arrays])
    put_list(num_names, out_names, names)


@c_function("MXNDArraySaveRawBytes")
def encode_array(array: Array, size: Ref, out: Ref) -> None:
    _write_array(file := io.BytesIO(), array)
    put_bytes(size, out, file.getvalue())


def decode_array(content: bytes) -> Array:
    return _read_array(io.BytesIO(content))
