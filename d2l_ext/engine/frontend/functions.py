"""The function of an operator on arrays, such as `nd.dot` or `npx.softmax`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mxnet.base import _Null
from mxnet.context import current_context
from mxnet.ndarray.ndarray import NDArray
from mxnet.ndarray.register import _verify_all_legacy_ndarrays, _verify_all_np_ndarrays

from d2l_ext.engine.c_api.library import ERRORS
from d2l_ext.engine.frontend.calls import (
    call_binary,
    call_kernel,
    call_kernel_into,
    call_unary,
    get_array_type,
    raise_operator_error,
    unwrap_arrays,
)
from d2l_ext.engine.frontend.signatures import Signature
from d2l_ext.engine.operators import Kernel, Operator
from d2l_ext.engine.operators.attributes import is_none
from d2l_ext.engine.state import modes

_MAX_CACHED_KERNELS = 256  # For each operator. A learning rate can change at every call.


def make_array_function(
    operator: Operator, signature: Signature, is_numpy: bool
) -> Callable[..., Any]:
    """The function takes and returns arrays of `mxnet.np` if `is_numpy`, and else those of `nd`."""
    _, names, input_count = signature
    has_context = "ctx" in operator.attributes
    has_inputs, has_results = operator.inputs or operator.is_variadic, operator.outputs != 0
    kernels: dict[Any, Kernel] = {}
    array_type: Any = None  # Set by the first call, which finds no kernel.

    def function(*args: Any, out: Any = None, name: Any = None, **kwargs: Any) -> Any:
        if has_context and has_inputs and args:
            kwargs.pop("ctx", None)  # The inputs decide.
        elif has_context:
            args, kwargs = (), _complete_creation(operator, signature.bind(args, kwargs), out)
        elif not has_results:
            out = ()
        operands = args
        key: Any = tuple(kwargs.items()) if kwargs else None
        if names and len(args) > input_count:  # Attributes by position.
            operands, key = args[:input_count], (None, args[input_count:], key)
        try:
            kernel = kernels[key]
        except (KeyError, TypeError, NotImplementedError):  # The last from `np.ndarray.__hash__`.
            return call_uncached(key, args, kwargs, out)
        if out is None and (count := len(operands)) == kernel.unchecked_input_count:
            if count == 1 and type(operands[0]) is array_type:
                return call_unary(kernel, operands[0].handle, array_type)
            if count == 2 and type(operands[0]) is array_type is type(operands[1]):
                return call_binary(kernel, operands[0].handle, operands[1].handle, array_type)
        return call(kernel, operands, out)

    def call_uncached(key: Any, args: Sequence[Any], kwargs: dict[str, Any], out: Any) -> Any:
        nonlocal array_type
        array_type = get_array_type(is_numpy)
        if names:
            kwargs = signature.bind(args, kwargs)
            out = kwargs.pop("out", out)
            kwargs.pop("name", None)
            args = [kwargs.pop(name, None) for name in names[:input_count]]
        unwrap_arrays(args)  # It rejects other operands, before any attribute is.
        try:
            arguments = {name: value for name, value in kwargs.items() if value is not _Null}
            kernel = operator.bind(operator.parse(arguments))
        except ERRORS as error:
            raise_operator_error(error, signature.name)
        if _is_cacheable(key):
            if len(kernels) >= _MAX_CACHED_KERNELS:
                kernels.clear()
            kernels[key] = kernel
        return call(kernel, args, out)

    def call(kernel: Kernel, operands: Sequence[Any], out: Any) -> Any:
        arrays = unwrap_arrays(operands)
        for operand in operands if out is None else (*operands, out):
            if operand is not None and type(operand) is not array_type:
                verify = _verify_all_np_ndarrays if is_numpy else _verify_all_legacy_ndarrays
                verify(operator.name, signature.name, operands, out)
        if out is None:
            return call_kernel(kernel, arrays, array_type)
        return call_kernel_into(kernel, arrays, out)

    return function


def _complete_creation(
    operator: Operator, arguments: Mapping[str, Any], out: Any
) -> dict[str, Any]:
    """An operator without inputs takes what is not specified from `out`, as in MXNet."""
    specified = {k: v for k, v in arguments.items() if v is not _Null and not is_none(v)}
    if out is None:
        if operator.name in ("_zeros", "_ones") and not modes.numpy_shapes:
            _reject_empty_shape(specified.get("shape", ()), operator.name)
        return {"ctx": current_context(), **specified}
    defaults = {"dtype": out.dtype, "shape": out.shape, "size": out.shape}
    inferred = {k: v for k, v in defaults.items() if k in operator.attributes}
    return {**inferred, **specified, "ctx": out.context}


def _reject_empty_shape(shape: Any, name: str) -> None:
    sizes = list(shape) if hasattr(shape, "__len__") else [shape]
    if not sizes or 0 in sizes:
        error = ValueError(
            f"shape must have axes and no size of 0, outside mx.np_shape(); got {shape}"
        )
        raise_operator_error(error, name)


def _is_cacheable(value: Any) -> bool:
    """Whether `value` is hashable, and holds no array."""
    if isinstance(value, tuple):
        return all(map(_is_cacheable, value))
    return not isinstance(value, NDArray) and type(value).__hash__ is not None
