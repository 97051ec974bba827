"""Calls of NumPy's functions on `mxnet.np` arrays, which MXNet uses for those it lacks.

MXNet's own fallback fails on arrays passed by keyword, on a scalar as a ufunc's first operand, and
on results that are dtypes or named tuples. This module is imported while MXNet finishes importing.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

# matplotlib calls these with both kinds of array. They neither modify one nor need a gradient.
_MIXED_OPERAND_FUNCTIONS = (np.broadcast_arrays, np.may_share_memory)
_MXNET_DTYPES = {"bool", "int8", "uint8", "int32", "int64", "float16", "float32", "float64"}


def patch_array_protocols(mx: ModuleType) -> None:
    """Replace the fallback in NumPy's dispatch protocols, and add `__array__`."""
    ndarray, registry = mx.np.ndarray, mx.np.multiarray
    dispatch_function, dispatch_ufunc = ndarray.__array_function__, ndarray.__array_ufunc__

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.asnumpy(), dtype)

    def __array_function__(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function not in registry._NUMPY_ARRAY_FUNCTION_DICT:
            return _call_numpy(mx, function, args, kwargs, self.ctx)
        result = dispatch_function(self, function, types, args, kwargs)
        if result is NotImplemented and function in _MIXED_OPERAND_FUNCTIONS:
            return function(*_to_numpy(mx, args), **kwargs)
        return result

    def __array_ufunc__(self: Any, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        if method == "__call__" and ufunc.__name__ not in registry._NUMPY_ARRAY_UFUNC_DICT:
            return _call_numpy(mx, ufunc, args, kwargs, self.ctx)
        return dispatch_ufunc(self, ufunc, method, *args, **kwargs)

    ndarray.__array__ = __array__
    ndarray.__array_function__, ndarray.__array_ufunc__ = __array_function__, __array_ufunc__


def _call_numpy(
    mx: ModuleType, function: Callable[..., Any], args: Any, kwargs: dict[str, Any], ctx: Any
) -> Any:
    """Call `function` on NumPy copies of the arguments, and return its result on `ctx`."""
    if mx.autograd.is_recording():
        raise ValueError(
            f"{function.__name__} falls back to NumPy and has no gradient: "
            "call it outside autograd.record()"
        )
    numpy_kwargs = {name: _to_numpy(mx, value) for name, value in kwargs.items()}
    result = function(*_to_numpy(mx, args), **numpy_kwargs)
    if (out := kwargs.get("out")) is None:
        return _from_numpy(mx, result, ctx)
    outputs = out if isinstance(out, tuple) else (out,)
    results = result if isinstance(result, tuple) else (result,)
    returned = [_store(mx, *pair, ctx) for pair in zip(outputs, results, strict=True)]
    return tuple(returned) if isinstance(result, tuple) else returned[0]


def _store(mx: ModuleType, out: Any, result: Any, ctx: Any) -> Any:
    """Copy `result` into `out` if NumPy wrote to a copy of it; return the array that holds it."""
    if isinstance(out, mx.np.ndarray):
        _from_numpy(mx, result, out.ctx).copyto(out)
    return _from_numpy(mx, result, ctx) if out is None else out


def _to_numpy(mx: ModuleType, value: Any) -> Any:
    return _map_leaves(lambda x: np.asarray(x) if isinstance(x, mx.np.ndarray) else x, value)


def _from_numpy(mx: ModuleType, value: Any, ctx: Any) -> Any:
    """Convert the arrays in `value`, except those of a dtype that MXNet lacks, such as complex."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray) and leaf.dtype.name in _MXNET_DTYPES:
            return mx.np.array(leaf, dtype=leaf.dtype, ctx=ctx)
        return leaf

    return _map_leaves(convert, value)


def _map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to each item of nested lists, tuples and named tuples."""
    if not isinstance(value, list | tuple):
        return function(value)
    items = [_map_leaves(function, item) for item in value]
    return value._make(items) if hasattr(value, "_make") else type(value)(items)
