"""NDArray's properties and hottest methods, which through `ctypes` would take most of the time."""

import ctypes
import functools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from mxnet.context import Context
from mxnet.ndarray import op
from mxnet.ndarray._internal import NDArrayBase
from mxnet.ndarray.ndarray import _GRAD_REQ_MAP, NDArray

from d2l_ext.engine.arrays import (
    Array,
    MarkedNode,
    Variable,
    flush_deferred_calls,
    normalize_tensor,
)
from d2l_ext.engine.c_api.arrays import redeem_handle
from d2l_ext.engine.c_api.autograd import mark_variables
from d2l_ext.engine.c_api.library import ERRORS, raise_mxnet_error
from d2l_ext.engine.c_api.serialization import decode_array
from d2l_ext.engine.devices import DTYPES, HOST, NUMPY_TYPES
from d2l_ext.engine.frontend.calls import (
    call_binary,
    call_kernel_into,
    call_unary,
    get_array_type,
    wrap_array,
)
from d2l_ext.engine.frontend.lazy_arrays import LazyArray
from d2l_ext.engine.operators import OPERATORS, Kernel, Shape, views
from d2l_ext.engine.operators.shapes import resolve_shape

Method = Callable[..., Any]

# Each method's operator for two arrays, and for an array and a number.
_ARITHMETIC = {
    "add": ("broadcast_add", "_plus_scalar"),
    "radd": ("broadcast_add", "_plus_scalar"),
    "sub": ("broadcast_sub", "_minus_scalar"),
    "rsub": (None, "_rminus_scalar"),
    "mul": ("broadcast_mul", "_mul_scalar"),
    "rmul": ("broadcast_mul", "_mul_scalar"),
    "truediv": ("broadcast_div", "_div_scalar"),
    "rtruediv": (None, "_rdiv_scalar"),
    "pow": ("broadcast_power", "_power_scalar"),
    "eq": ("broadcast_equal", "_equal_scalar"),
    "ne": ("broadcast_not_equal", "_not_equal_scalar"),
    "gt": ("broadcast_greater", "_greater_scalar"),
    "ge": ("broadcast_greater_equal", "_greater_equal_scalar"),
    "lt": ("broadcast_lesser", "_lesser_scalar"),
    "le": ("broadcast_lesser_equal", "_lesser_equal_scalar"),
}
_STOCK = dict(vars(NDArray))
_WHOLE = slice(None)
_INT_TYPE, _BOUND_TYPES = {int}, {int, type(None)}
_COPY, _COPY_INTO, _TRANSPOSE = (OPERATORS[n].bind({}) for n in ("_copy", "_copyto", "transpose"))
_NEGATE = OPERATORS["_mul_scalar"].bind({"scalar": -1.0})


def replace_methods() -> None:
    del NDArrayBase.__del__
    NDArrayBase.__init__ = __init__
    for name, (array_operator, scalar_operator) in _ARITHMETIC.items():
        replace_arithmetic_method(NDArray, name, array_operator, scalar_operator)
    for name, stock in _STOCK.items():
        code = getattr(stock, "__code__", None)
        if (
            code
            and code.co_names == ("op", name)
            and code.co_varnames == ("self", "args", "kwargs")
        ):
            setattr(NDArray, name, getattr(op, name))  # The method only passed its arguments on.
    methods: list[Method] = [__getitem__, __iter__, __len__, __neg__, __setitem__, __setstate__]
    methods += [as_np_ndarray, asnumpy, astype, attach_grad, copy, copyto, reshape]
    for method in methods:
        stock = _STOCK.get(method.__name__, method)
        setattr(NDArray, method.__name__, functools.wraps(stock)(method))
    getters: dict[str, Method] = {
        "shape": lambda self: tuple(self.handle.shape),
        "ndim": lambda self: len(self.handle.shape),
        "size": lambda self: self.handle.shape.numel(),
        "dtype": lambda self: NUMPY_TYPES[self.handle.dtype],
        "stype": lambda self: "default",
        "context": _get_context,
        "ctx": _get_context,
        "grad": _get_grad,
        "T": _get_transpose,
    }
    for name, getter in getters.items():
        setattr(NDArray, name, property(getter, doc=_STOCK[name].__doc__))
    NDArray._fresh_grad = property(_is_grad_fresh, _set_grad_fresh)


def __init__(self: Any, handle: Any, writable: bool = True) -> None:
    assert handle is None or isinstance(handle, ctypes.c_void_p | Array)
    self.handle, self.writable = redeem_handle(handle), writable


def __setstate__(self: Any, state: dict[str, Any]) -> None:
    self.handle = state["handle"] and decode_array(state["handle"])


def _get_context(self: Any) -> Any:
    """A new object each time, as `with` stores state in it."""
    own, context = self.handle.context, object.__new__(Context)
    context.device_typeid, context.device_id, context._old_ctx = own.kind, own.index, None
    return context


def allocate_host_array(shape: Shape, dtype: type) -> tuple[Any, np.ndarray]:
    """An uninitialised NDArray on the CPU, and a NumPy view of its memory."""
    tensor = torch.empty(shape, dtype=DTYPES[dtype.__name__], device=HOST.device)
    return wrap_array(Array(tensor, HOST)), tensor.numpy()


def asnumpy(self: Any) -> np.ndarray:
    try:
        flush_deferred_calls()
        tensor = normalize_tensor(self.handle.tensor.detach())
        return tensor.numpy().copy() if tensor.is_cpu else tensor.cpu().numpy()
    except ERRORS as error:  # A GPU reports its errors here.
        raise_mxnet_error(error)


def as_np_ndarray(self: Any) -> Any:
    return convert_array(self, get_array_type(is_numpy=True))


def convert_array(source: Any, array_type: type) -> Any:
    """An `array_type` with the memory of `source`, and its position on the tape."""
    array = source.handle
    if not (type(array) is LazyArray and array.make):
        array.normalize()
        array = Array(array.tensor, array.context, array.node)
    converted = wrap_array(array, array_type)
    converted.writable = source.writable
    return converted


def attach_grad(self: Any, grad_req: str = "write", stype: str | None = None) -> None:
    grad = NDArray.detach(self).zeros_like()
    grad = grad if stype in (None, "default") else grad.tostype(stype)
    mark_variables(1, [self.handle], [_GRAD_REQ_MAP[grad_req]], [grad.handle])


def _get_grad(self: Any) -> Any:
    node = self.handle.node
    has_grad = isinstance(node, MarkedNode) and node.parents is not None
    return wrap_array(Array(node.grad, node.grad_context), type(self)) if has_grad else None


def _is_grad_fresh(self: Any) -> bool:
    node = self.handle.node
    return isinstance(node, Variable) and node.is_fresh


def _set_grad_fresh(self: Any, is_fresh: bool) -> None:
    if isinstance(node := self.handle.node, Variable):
        node.is_fresh = bool(is_fresh)


def replace_arithmetic_method(
    array_type: type, name: str, array_name: str | None, scalar_name: str
) -> None:
    """Make `__name__` call one of two operators directly: for an array, or for a number."""
    stock = vars(array_type).get(f"__{name}__") or _STOCK[f"__{name}__"]
    array_kernel = OPERATORS[array_name].bind({}) if array_name else None

    @functools.lru_cache(maxsize=256)
    def bind_scalar(scalar: float) -> Kernel:
        return OPERATORS[scalar_name].bind({"scalar": float(scalar)})

    @functools.wraps(stock)
    def method(self: Any, other: Any) -> Any:
        kind = type(other)
        if kind is array_type and array_kernel:
            return call_binary(array_kernel, self.handle, other.handle, array_type)
        if kind is int or kind is float:
            # To the cache, -0.0 would equal 0.
            kernel = bind_scalar(other) if other or kind is int else bind_scalar.__wrapped__(other)
            return call_unary(kernel, self.handle, array_type)
        return stock(self, other)

    setattr(array_type, f"__{name}__", method)


def __neg__(self: Any) -> Any:
    return call_unary(_NEGATE, self.handle, NDArray)


def _get_transpose(self: Any) -> Any:
    return self if len(self.handle.shape) < 2 else call_unary(_TRANSPOSE, self.handle, NDArray)


def copy(self: Any) -> Any:
    return call_unary(_COPY, self.handle, NDArray)


def copyto(self: Any, other: Any) -> Any:
    array = self.handle
    if type(array) is LazyArray and array.make and isinstance(other, Context):
        return array.compute_on(other)
    return _STOCK["copyto"](self, other)


def astype(self: Any, dtype: Any, copy: bool = True) -> Any:
    numpy_type, kernel = (
        bind_cast(dtype) if isinstance(dtype, str | type | np.dtype) else (None, None)
    )
    if kernel is None:
        return _STOCK["astype"](self, dtype, copy)
    if not copy and numpy_type is self.dtype:
        return self
    return call_unary(kernel, self.handle, NDArray)


@functools.cache
def bind_cast(dtype: Any) -> tuple[type, Kernel | None]:
    target = DTYPES.get(np.dtype(dtype).name)
    return np.dtype(dtype).type, target and OPERATORS["Cast"].bind({"dtype": target})


def reshape(self: Any, *shape: Any, **kwargs: Any) -> Any:
    codes = shape[0] if len(shape) == 1 and type(shape[0]) is tuple else shape
    if codes and not kwargs and self.writable and _INT_TYPE.issuperset(map(type, codes)):
        array = self.handle
        if kernel := _bind_whole_reshape(array.shape, codes):
            return call_unary(kernel, array, type(self))
    return _STOCK["reshape"](self, *shape, **kwargs)


@functools.lru_cache(maxsize=4096)
def _bind_whole_reshape(shape: Shape, codes: Shape) -> Kernel | None:
    """The kernel, or None if `codes` are invalid or change the number of elements."""
    with suppress(*ERRORS):
        if math.prod(resolve_shape(shape, codes)) == math.prod(shape):
            return views.bind_reshape(shape, codes, False)
    return None


def __len__(self: Any) -> int:
    return self.handle.shape[0]


def __iter__(self: Any) -> Iterator[Any]:
    return map(self.__getitem__, range(len(self)))


def __getitem__(self: Any, key: Any) -> Any:
    array = self.handle
    is_basic = type(key) is int or is_basic_index(key)
    if is_basic and self.writable and (kernel := bind_basic_index(array.shape, key)):
        return call_unary(kernel, array, NDArray)
    return _STOCK["__getitem__"](self, key)


def is_basic_index(key: Any) -> bool:
    """Whether `key` has only ints and slices of ints. To a cache, 1.0 and True would equal 1."""
    for part in key if type(key) is tuple else (key,):
        if type(part) is slice:
            if not _BOUND_TYPES.issuperset((type(part.start), type(part.stop), type(part.step))):
                return False
        elif type(part) is not int:
            return False
    return True


@functools.lru_cache(maxsize=4096)
def bind_basic_index(shape: Shape, key: Any) -> Kernel | None:
    """The kernel, or None if `key` is invalid, runs backwards, or selects all or nothing."""
    parts = key if type(key) is tuple else (key,)
    if key in (_WHOLE, ()) or len(parts) > len(shape):
        return None
    for part, size in zip(parts, shape, strict=False):
        if type(part) is int:
            if not -size <= part < size:
                return None
        elif (part.step is not None and part.step < 1) or not range(size)[part]:
            return None
    return views.bind_index(key, len(shape))


def __setitem__(self: Any, key: Any, value: Any) -> None:
    if not try_whole_assignment(self, key, value):
        _STOCK["__setitem__"](self, key, value)


def try_whole_assignment(target: Any, key: Any, value: Any) -> bool:
    """Carry out `target[:] = value` if the shapes are equal, and return whether they were."""
    if type(key) is slice and key == _WHOLE and (shape := target.handle.shape) and shape.numel():
        if type(value) is type(target) and value.handle.shape == shape:
            if value.handle is not target.handle:
                call_kernel_into(_COPY_INTO, (value.handle,), target)
            return True
        if type(value) is np.ndarray and value.shape == shape:
            target._sync_copyfrom(value)
            return True
    return False
