"""Run a kernel as plain Python, with the results of its machine code.

Arrays are passed as views whose elements are Python numbers. Those are several times as fast as
NumPy's scalars, and have at least 64 bits in arithmetic, as in compiled code. A view checks bounds,
and a one-dimensional or first-axis slice is its only kind of subarray.
"""

import ctypes
import functools
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any

import numpy as np

is_interpreting = ContextVar("is_interpreting", default=False)


def interpret(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    with is_interpreting.set(True), np.errstate(all="ignore"):
        return function(*map(_create_view, arguments))


def describe_type(value: Any) -> Hashable:
    """Return the properties of an argument that machine code is specialised for."""
    if isinstance(value, np.ndarray):
        layout = "contiguous" if value.flags.c_contiguous else "strided"
        return f"{layout} {value.ndim}-dimensional array", value.dtype
    if isinstance(value, tuple):
        return type(value).__name__, *map(describe_type, value)
    return type(value.item() if isinstance(value, np.int64 | np.float64) else value).__name__


def _create_view(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        if not value.dtype.names:
            return value.data
        records = (_get_record_type(value.dtype) * len(value)).from_address(value.ctypes.data)
        return records if value.flags.c_contiguous else value.view(np.recarray)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_create_view, value))
    return value.item() if isinstance(value, np.generic) else value


@functools.cache
def _get_record_type(dtype: Any) -> Any:
    """Return a flat dtype as a structure. NumPy's conversion raises a DeprecationWarning."""
    fields, end = [], 0
    for name, (field_type, offset, *_) in sorted(dtype.fields.items(), key=lambda x: x[1][1]):
        padding = f"_before_{name}", ctypes.c_char * (offset - end)
        fields += [padding, (name, np.ctypeslib.as_ctypes_type(field_type))]
        end = offset + field_type.itemsize
    fields.append(("_after", ctypes.c_char * (dtype.itemsize - end)))
    return type("Record", (ctypes.Structure,), {"_layout_": "ms", "_pack_": 1, "_fields_": fields})
