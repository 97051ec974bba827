"""The properties and hottest methods of `mxnet.np.ndarray`, as `ndarray` has them for NDArray."""

import functools
from typing import Any

import numpy
import torch
from mxnet.ndarray.ndarray import _GRAD_REQ_MAP, NDArray
from mxnet.numpy import ndarray

from d2l_ext.engine.arrays import Array
from d2l_ext.engine.c_api.autograd import mark_variables
from d2l_ext.engine.devices import NUMPY_TYPES
from d2l_ext.engine.frontend.calls import call_kernel, call_unary, wrap_array
from d2l_ext.engine.frontend.lazy_arrays import LazyArray
from d2l_ext.engine.frontend.ndarray import (
    Method,
    bind_basic_index,
    bind_cast,
    convert_array,
    is_basic_index,
    replace_arithmetic_method,
    try_whole_assignment,
)
from d2l_ext.engine.operators import OPERATORS, Kernel, Shape, views

# Each method's operator for two arrays, and for an array and a number.
_ARITHMETIC = {
    "add": ("_npi_add", "_npi_add_scalar"),
    "radd": (None, "_npi_add_scalar"),
    "sub": ("_npi_subtract", "_npi_subtract_scalar"),
    "rsub": (None, "_npi_rsubtract_scalar"),
    "mul": ("_npi_multiply", "_npi_multiply_scalar"),
    "rmul": (None, "_npi_multiply_scalar"),
    "truediv": ("_npi_true_divide", "_npi_true_divide_scalar"),
    "rtruediv": (None, "_npi_rtrue_divide_scalar"),
    "pow": ("_npi_power", "_npi_power_scalar"),
    "eq": ("_npi_equal", "_npi_equal_scalar"),
    "ne": ("_npi_not_equal", "_npi_not_equal_scalar"),
    "gt": ("_npi_greater", "_npi_greater_scalar"),
    "ge": ("_npi_greater_equal", "_npi_greater_equal_scalar"),
    "lt": ("_npi_less", "_npi_less_scalar"),
    "le": ("_npi_less_equal", "_npi_less_equal_scalar"),
}
_STOCK = dict(vars(ndarray))
_DTYPES = {dtype: numpy.dtype(scalar_type) for dtype, scalar_type in NUMPY_TYPES.items()}
_INT_TYPE = {int}
_COPY, _TRANSPOSE = OPERATORS["_np_copy"].bind({}), OPERATORS["_np_transpose"].bind({})
_NEGATE = OPERATORS["_npi_multiply_scalar"].bind({"scalar": -1.0})


def replace_methods() -> None:
    for name, (array_operator, scalar_operator) in _ARITHMETIC.items():
        replace_arithmetic_method(ndarray, name, array_operator, scalar_operator)
    methods: list[Method] = [__getitem__, __neg__, __setitem__, as_in_context, as_nd_ndarray]
    methods += [astype, attach_grad, copy, copyto, detach, reshape]
    methods += [_make_reduction("sum", "_np_sum"), _make_reduction("mean", "_npi_mean")]
    for method in methods:
        setattr(ndarray, method.__name__, functools.wraps(_STOCK[method.__name__])(method))
    for name in "ctx", "grad", "ndim", "shape", "size":
        delattr(ndarray, name)  # NDArray's serve.
    ndarray.dtype = property(lambda self: _DTYPES[self.handle.dtype], doc=_STOCK["dtype"].__doc__)
    ndarray.T = property(_get_transpose, doc=_STOCK["T"].__doc__)


def as_nd_ndarray(self: Any) -> Any:
    return convert_array(self, NDArray)


def as_in_context(self: Any, context: Any) -> Any:
    """Gluon itself calls this for each batch, so unlike MXNet's, it gives no warning."""
    return self.as_in_ctx(context)


def attach_grad(self: Any, grad_req: str = "write") -> None:
    memory = self.handle.get_memory()
    grad = Array(memory.new_zeros(memory.shape), self.handle.context)
    mark_variables(1, [self.handle], [_GRAD_REQ_MAP[grad_req]], [grad])


def detach(self: Any) -> Any:
    return wrap_array(Array(self.handle.get_memory(), self.handle.context), ndarray)


def __neg__(self: Any) -> Any:
    return call_unary(_NEGATE, self.handle, ndarray)


def _get_transpose(self: Any) -> Any:
    return call_unary(_TRANSPOSE, self.handle, ndarray)


def copy(self: Any, order: str = "C") -> Any:
    return call_unary(_COPY, self.handle, ndarray) if order == "C" else _STOCK["copy"](self, order)


def copyto(self: Any, other: Any) -> Any:
    array = self.handle
    if type(array) is LazyArray and array.make and not isinstance(other, NDArray):
        return convert_array(array.compute_on(other), ndarray)
    return _STOCK["copyto"](self, other)


def astype(self: Any, dtype: Any, *args: Any, **kwargs: Any) -> Any:
    is_plain = not (args or kwargs) and isinstance(dtype, (str, type, numpy.dtype))
    if is_plain and (kernel := bind_cast(dtype)[1]) and self.handle.shape:
        return call_unary(kernel, self.handle, ndarray)
    return _STOCK["astype"](self, dtype, *args, **kwargs)


def reshape(self: Any, *args: Any, **kwargs: Any) -> Any:
    shape = args[0] if len(args) == 1 and type(args[0]) is tuple else args
    if args and not kwargs and _INT_TYPE.issuperset(map(type, shape)):
        return call_unary(_bind_reshape(shape), self.handle, ndarray)
    return _STOCK["reshape"](self, *args, **kwargs)


@functools.lru_cache(maxsize=4096)
def _bind_reshape(shape: Shape) -> Kernel:
    return OPERATORS["_np_reshape"].bind({"newshape": shape})


def _make_reduction(name: str, operator_name: str) -> Method:
    @functools.cache
    def bind(axis: int | None, keepdims: bool) -> Kernel:
        attributes = {} if axis is None else {"axis": (axis,)}
        return OPERATORS[operator_name].bind(attributes | ({"keepdims": True} if keepdims else {}))

    def reduce(
        self: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False
    ) -> Any:
        if dtype is None and out is None and (axis is None or type(axis) is int):
            return call_unary(bind(axis, keepdims), self.handle, ndarray)
        return _STOCK[name](self, axis, dtype, out, keepdims)

    reduce.__name__ = name
    return reduce


def __getitem__(self: Any, key: Any) -> Any:
    array = self.handle
    if type(key) is int or is_basic_index(key):
        if self.writable and (kernel := bind_basic_index(array.shape, key)):
            return call_unary(kernel, array, ndarray)
    elif indices := _list_index_arrays(key if type(key) is tuple else (key,), array):
        return call_kernel(views.GATHER, [array, *indices], ndarray)
    return _STOCK["__getitem__"](self, key)


def _list_index_arrays(parts: tuple[Any, ...], array: Array) -> list[Array] | None:
    """An array for each of `parts`, if all are lists, ranges or arrays of numbers, of one shape.

    This is how a batch is drawn and how a cross-entropy is picked: `y_hat[range(n), y]`.
    """
    indices = []
    for part in parts:
        if type(part) is list and _INT_TYPE.issuperset(map(type, part)) and part:
            tensor = torch.as_tensor(numpy.array(part), device=array.context.device)
            indices.append(Array(tensor, array.context))
        elif type(part) is range and part:
            indices.append(Array(views.make_range(part, array.context.device), array.context))
        elif type(part) is ndarray and part.dtype != bool and part.handle.context is array.context:
            indices.append(part.handle)
        else:
            return None
    is_regular = len(parts) <= len(array.shape) and len({index.shape for index in indices}) == 1
    return indices if is_regular else None


def __setitem__(self: Any, key: Any, value: Any) -> None:
    if not try_whole_assignment(self, key, value):
        _STOCK["__setitem__"](self, key, value)
