"""`Symbol.simple_bind` and `Executor.reshape`, which allocate arrays and then call `bind`."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import mxnet as mx
import numpy as np
from mxnet.ndarray import NDArray

from d2l_ext.engine.c_api.library import raise_mxnet_error
from d2l_ext.engine.operators import Shape
from d2l_ext.engine.state import UnsupportedError
from d2l_ext.engine.symbolic.partial_shapes import decode_shape, is_known


def replace_binding_methods() -> None:
    symbol, executor = mx.sym.Symbol, mx.executor.Executor
    symbol.simple_bind = functools.wraps(symbol.simple_bind)(simple_bind)
    executor.reshape = functools.wraps(executor.reshape)(reshape)


def simple_bind(
    self: Any,
    ctx: Any,
    grad_req: Any = "write",
    type_dict: Mapping[str, Any] | None = None,
    stype_dict: Mapping[str, str] | None = None,
    group2ctx: Any = None,
    shared_arg_names: Sequence[str] | None = None,
    shared_exec: Any = None,
    shared_buffer: dict[str, NDArray] | None = None,
    **kwargs: Any,
) -> Any:
    if any(stype != "default" for stype in (stype_dict or {}).values()):
        raise_mxnet_error(UnsupportedError("Sparse storage"))
    shapes, dtypes = _infer_shapes(self, kwargs), _infer_types(self, type_dict)
    argument_names = self.list_arguments()
    if not isinstance(grad_req, dict):
        requests = grad_req if isinstance(grad_req, list) else [grad_req] * len(argument_names)
        grad_req = dict(zip(argument_names, requests, strict=True))
    grad_req = {name: grad_req.get(name) or "null" for name in argument_names}
    auxiliary_names = self.list_auxiliary_states()
    parameter_names = {*(shared_arg_names or ()), *auxiliary_names}

    def allocate(name: str, dictionary: str, buffer_key: str) -> NDArray:
        shape, dtype = shapes[name], dtypes[name]
        if name in parameter_names:
            shared = getattr(shared_exec, dictionary, {}).get(name)
            if shared is not None and (shared.shape, shared.dtype) != (shape, dtype):
                raise mx.MXNetError(
                    f"{name} must be {shared.shape} {np.dtype(shared.dtype)}, as in shared_exec, "
                    f"not {shape} {np.dtype(dtype)}"
                )
            return mx.nd.zeros(shape, ctx, dtype) if shared is None else shared
        buffers = {} if shared_buffer is None else shared_buffer
        buffer = buffers.get(buffer_key)
        if buffer is None or buffer.size < math.prod(shape) or buffer.dtype != dtype:
            buffers[buffer_key] = buffer = mx.nd.zeros(shape, ctx, dtype)
        return _view_prefix(buffer, shape)

    arguments = [allocate(name, "arg_dict", name) for name in argument_names]
    gradients = {
        name: allocate(name, "grad_dict", f"grad of {name}")
        for name in argument_names
        if grad_req[name] != "null"
    }
    auxiliary = [allocate(name, "aux_dict", name) for name in auxiliary_names]
    return self.bind(ctx, arguments, gradients, grad_req, auxiliary, group2ctx)


def reshape(
    self: Any, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: Any
) -> Any:
    shapes = _infer_shapes(self._symbol, kwargs)

    def reshape_array(name: str, array: NDArray) -> NDArray:
        shape = shapes[name]
        if shape != array.shape and name not in kwargs and not partial_shaping:
            raise mx.MXNetError(
                f"The shape of {name} would change from {array.shape} to {shape}, so the executors "
                "would not share it. Pass partial_shaping=True if that is intended"
            )
        if math.prod(shape) <= array.size:
            return _view_prefix(array, shape)
        if not allow_up_sizing:
            raise mx.MXNetError(
                f"The new shape of {name}, {shape}, is larger than {array.shape}. Pass "
                "allow_up_sizing=True to allocate a new array"
            )
        return mx.nd.zeros(shape, array.context, array.dtype)

    def reshape_arrays(arrays: Mapping[str, NDArray | None]) -> dict[str, NDArray]:
        return {name: reshape_array(name, a) for name, a in arrays.items() if a is not None}

    arguments, auxiliary = reshape_arrays(self.arg_dict), reshape_arrays(self.aux_dict)
    gradients = reshape_arrays(self.grad_dict if self.grad_arrays else {})
    executor = self._symbol.bind(self._ctx, arguments, gradients, self._grad_req, auxiliary)
    if self._monitor_callback is not None:
        callback = self._monitor_callback
        executor.set_monitor_callback(lambda *args: callback(*args, None), self._monitor_all)
    return executor


def _view_prefix(array: NDArray, shape: Shape) -> NDArray:
    return array if array.shape == shape else array.reshape(-1)[: math.prod(shape)].reshape(shape)


def _list_variables(symbol: Any) -> list[str]:
    return [*symbol.list_arguments(), *symbol.list_auxiliary_states()]


def _infer_shapes(symbol: Any, provided: Mapping[str, Any]) -> dict[str, Shape]:
    names = _list_variables(symbol)
    known = {k: v for k, v in provided.items() if isinstance(v, tuple) and k in names}
    arguments, _, auxiliary = symbol.infer_shape_partial(**known)
    shapes = dict(zip(names, [*arguments, *auxiliary], strict=True))
    if unknown := {
        name: shape
        for name, shape in shapes.items()
        if shape is None or not is_known(decode_shape(shape))
    }:
        raise mx.MXNetError(f"Cannot infer the shapes {unknown} from {known}; 0 is an unknown size")
    return shapes


def _infer_types(symbol: Any, provided: Mapping[str, Any] | None) -> dict[str, Any]:
    """As in MXNet, without `provided` each argument that declares no dtype is float32."""
    names = _list_variables(symbol)
    if provided is None:
        attributes = symbol.attr_dict()
        undeclared = (
            n for n in symbol.list_arguments() if "__dtype__" not in attributes.get(n, ())
        )
        provided = dict.fromkeys(undeclared, np.float32)
    known = {name: dtype for name, dtype in provided.items() if name in names}
    arguments, _, auxiliary = symbol.infer_type_partial(**known)
    dtypes = [dtype or np.float32 for dtype in (*arguments, *auxiliary)]
    return dict(zip(names, dtypes, strict=True))
