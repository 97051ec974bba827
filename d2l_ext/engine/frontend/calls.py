"""Calling a kernel on NDArrays: unwrapping them, wrapping the results, and reporting errors."""

import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from mxnet.ndarray.ndarray import NDArray
from torch import Tensor, float32

from d2l_ext.engine.arrays import Array, TapeNode
from d2l_ext.engine.c_api.library import ERRORS, raise_mxnet_error
from d2l_ext.engine.devices import DeviceContext
from d2l_ext.engine.dispatch import copy_array, invoke, invoke_into
from d2l_ext.engine.operators import Kernel
from d2l_ext.engine.state import modes

_new_object: Any = object.__new__


def call_kernel(kernel: Kernel, arrays: Sequence[Array], array_type: type = NDArray) -> Any:
    """An `array_type`, or a list of them if the operator has several results."""
    try:
        result = invoke(kernel, arrays)
    except ERRORS as error:
        raise_operator_error(error, kernel.operator.name, arrays)
    if isinstance(result, Array):
        return wrap_array(result, array_type)
    results = [wrap_array(array, array_type) for array in result]
    return results[0] if len(results) == 1 else results


def call_unary(kernel: Kernel, array: Array, array_type: type) -> Any:
    """`call_kernel` for one array, at half the overhead in the two commonest cases.

    Those are a kernel's fast path on float32, either off the tape or recorded from the tape.
    """
    if modes.tracer is None and (fast_path := kernel.fast_path) is not None:
        tensor, node = array.tensor, array.node
        if (
            tensor.dtype is float32
            and (node is None or (modes.recording and node.parents is not None))
            and (not kernel.returns_view or tensor.is_contiguous())
        ):
            try:
                return _wrap_result(fast_path(tensor), array.context, node and (node,), array_type)
            except ERRORS:
                pass  # The general route raises it again, and explains it.
    return call_kernel(kernel, (array,), array_type)


def call_binary(kernel: Kernel, left: Array, right: Array, array_type: type) -> Any:
    """`call_unary` for two arrays."""
    if modes.tracer is None and (fast_path := kernel.fast_path) is not None:
        lhs, rhs, node, other_node = left.tensor, right.tensor, left.node, right.node
        if node is None or other_node is None:
            is_simple = node is other_node
        else:
            is_simple = (
                modes.recording and node.parents is not None and other_node.parents is not None
            )
        if is_simple and lhs.dtype is float32 is rhs.dtype and left.context is right.context:
            try:
                parents = node and (node, other_node)
                return _wrap_result(fast_path(lhs, rhs), left.context, parents, array_type)
            except ERRORS:
                pass
    return call_kernel(kernel, (left, right), array_type)


def _wrap_result(tensor: Tensor, context: DeviceContext, parents: Any, array_type: type) -> Any:
    """`wrap_array(Array(...))`, without three calls of constructors."""
    ndarray, array, node = _new_object(array_type), _new_object(Array), None
    if parents:
        node = _new_object(TapeNode)
        node.parents = parents
    array.tensor, array.context, array.node = tensor, context, node
    ndarray.handle, ndarray.writable = array, True
    return ndarray


def call_kernel_into(kernel: Kernel, arrays: Sequence[Array], out: Any) -> Any:
    """`out` is an NDArray or a sequence of them, and is returned."""
    outs = unwrap_arrays([out] if isinstance(out, NDArray) else out)
    try:
        if kernel.operator.name == "_copyto":
            copy_array(*arrays, *outs)
        else:
            invoke_into(kernel, arrays, outs)
    except ERRORS as error:
        raise_operator_error(error, kernel.operator.name, arrays)
    return out


def wrap_array(array: Array, array_type: type = NDArray) -> Any:
    ndarray = _new_object(array_type)
    ndarray.handle = array
    ndarray.writable = True
    return ndarray


def get_array_type(is_numpy: bool) -> type:
    """`mxnet.np.ndarray` or `NDArray`. MXNet defines the former after the operators' functions."""
    return sys.modules["mxnet.numpy.multiarray"].ndarray if is_numpy else NDArray


def unwrap_arrays(ndarrays: Sequence[Any]) -> list[Array]:
    """The arrays of those NDArrays that are not None."""
    arrays = []
    for ndarray in ndarrays:
        if isinstance(ndarray, NDArray):
            arrays.append(ndarray.handle)
        elif ndarray is not None:
            raise AssertionError(f"Argument must have NDArray type, but got {ndarray!r}")
    return arrays


def raise_operator_error(error: Exception, name: str, arrays: Sequence[Array] = ()) -> NoReturn:
    shapes = ", ".join(str(tuple(array.shape)) for array in arrays[:8])
    raise_mxnet_error(error, f"{name}: ", f" (input shapes: {shapes})" if shapes else "")
