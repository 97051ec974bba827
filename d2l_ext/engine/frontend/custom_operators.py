"""`mx.operator.register` and the operator `Custom`, whose passes are the user's Python."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import mxnet as mx
import numpy as np
import torch
from mxnet.util import is_np_array
from torch import Tensor

from d2l_ext.engine.arrays import Array, flush_deferred_calls, normalize_tensor
from d2l_ext.engine.c_api.library import ERRORS
from d2l_ext.engine.devices import (
    DTYPES,
    KINDS,
    NUMPY_TYPES,
    DeviceContext,
    get_dtype_code,
    parse_context,
)
from d2l_ext.engine.frontend.calls import (
    call_kernel,
    call_kernel_into,
    get_array_type,
    raise_operator_error,
    unwrap_arrays,
    wrap_array,
)
from d2l_ext.engine.operators import Kernel, Shape
from d2l_ext.engine.state import UnsupportedError, modes
from d2l_ext.engine.symbolic.constraints import Slots
from d2l_ext.engine.symbolic.graphs import CompositeNode, create_node, register_node
from d2l_ext.engine.symbolic.type_inference import DType

_PROPERTY_TYPES: dict[str, type] = {}  # Subclasses of `CustomOpProp`, by `op_type`.
_ARRAY_TYPES: dict[type, type] = {}  # What the passes of each get: the kind in use at registration.


def replace_registration(module: Any) -> None:
    """`module` is `mxnet.operator`."""

    @functools.wraps(module.register)
    def register(reg_name: str) -> Callable[[type], type]:
        def register_type(property_type: type) -> type:
            _PROPERTY_TYPES[reg_name] = property_type
            _ARRAY_TYPES[property_type] = get_array_type(is_np_array())
            return property_type

        return register_type

    module.register = register


def make_custom_function(is_numpy: bool) -> Callable[..., Any]:
    """`nd.Custom`, or its counterpart in `mxnet.np`."""

    def function(*args: Any, out: Any = None, name: Any = None, **kwargs: Any) -> Any:
        kernel, arrays = _bind_custom_operator(args, kwargs)
        if out is None:
            return call_kernel(kernel, arrays, get_array_type(is_numpy))
        return call_kernel_into(kernel, arrays, out)

    return function


def _bind_custom_operator(
    args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Kernel, list[Array]]:
    named = {key: value for key, value in kwargs.items() if isinstance(value, mx.nd.NDArray)}
    text = {key: str(value) for key, value in kwargs.items() if key not in named}
    try:
        node = create_node("Custom", "Custom", text)
        names = node.input_names
        arrays = unwrap_arrays([*args, *(named[key] for key in names if key in named)])
        if len(arrays) != len(names):
            raise ValueError(f"expected the inputs {', '.join(names)}, got {len(arrays)} array(s)")
        kernel = node.bind(arrays[0].context if arrays else parse_context(mx.current_context()))
    except ERRORS as error:
        raise_operator_error(error, "Custom")
    return kernel, arrays


@register_node("Custom", is_replayable=False, has_numpy_scalars=True)
class CustomNode(CompositeNode):
    """Its inputs are the operator's arguments, and then its auxiliary states."""

    @functools.cached_property
    def properties(self) -> Any:
        """The user's `CustomOpProp`."""
        keywords = {key: value for key, value in self.text.items() if not key.startswith("__")}
        op_type = keywords.pop("op_type", None)
        if op_type not in _PROPERTY_TYPES:
            raise ValueError(f"Cannot find custom operator {op_type}: call mx.operator.register")
        return _PROPERTY_TYPES[op_type](**keywords)

    @property
    def input_names(self) -> list[str]:
        return [*self.properties.list_arguments(), *self.auxiliary_names]

    @property
    def auxiliary_names(self) -> Sequence[str]:
        return self.properties.list_auxiliary_states()

    @property
    def argument_count(self) -> int:
        return len(self.properties.list_arguments())

    @property
    def output_count(self) -> int:
        return len(self.properties.list_outputs())

    def get_output_name(self, position: int) -> str:
        return self.properties.list_outputs()[position]

    def infer_shapes(self, inputs: Slots[Shape], outputs: Slots[Shape]) -> None:
        if not inputs or inputs[0]:
            _assign_all((inputs, outputs), self.query_shapes(list(inputs)))

    def infer_types(self, inputs: Slots[DType], outputs: Slots[DType]) -> None:
        if not inputs or inputs[0]:
            _assign_all((inputs, outputs), self.query_types(list(inputs)))

    def query_shapes(self, shapes: Sequence[Sequence[int]]) -> list[list[Shape]]:
        """Return the shapes of the inputs and of the outputs, as the user infers them."""
        groups = self._query("infer_shape", list(map(list, shapes)))
        return [[tuple(map(int, shape)) for shape in group] for group in groups]

    def query_types(self, dtypes: Sequence[DType]) -> list[list[DType]]:
        groups = self._query("infer_type", [dtype and NUMPY_TYPES[dtype] for dtype in dtypes])
        return [[dtype and DTYPES[np.dtype(dtype).name] for dtype in group] for group in groups]

    def _query(self, method: str, values: list[Any]) -> list[list[Any]]:
        with _report_errors(method):
            arguments, outputs, *rest = getattr(self.properties, method)(
                values[: self.argument_count]
            )
        inputs = [*arguments, *(rest[0] if rest else ())]
        if (counts := (len(inputs), len(outputs))) != (
            expected := (len(values), self.output_count)
        ):
            raise ValueError(f"{method} must describe {expected} inputs and outputs, not {counts}")
        return [inputs, list(outputs)]

    def make_function(self, context: DeviceContext) -> Callable[..., Sequence[Tensor]]:
        mx_context = mx.Context(KINDS[context.kind], context.index)
        instance = None

        def run_forward(*tensors: Tensor) -> Sequence[Tensor]:
            nonlocal instance
            shapes, dtypes = [list(t.shape) for t in tensors], [t.dtype for t in tensors]
            if instance is None or not self.keeps_state:
                count, codes = self.argument_count, list(map(get_dtype_code, dtypes))
                with _report_errors("create_operator"):
                    instance = self.properties.create_operator(
                        mx_context, shapes[:count], codes[:count]
                    )
            results = zip(self.query_shapes(shapes)[1], self.query_types(dtypes)[1], strict=True)
            outputs = [torch.zeros(s, dtype=t, device=context.device) for s, t in results]
            call = _Call(
                instance, self.argument_count, context, _ARRAY_TYPES[type(self.properties)]
            )
            return _CustomFunction.apply(call, outputs, *tensors)

        return run_forward


class _Call:
    """One forward pass of a `CustomOp`, with the tensors that its backward pass reads."""

    def __init__(
        self, instance: Any, argument_count: int, context: DeviceContext, array_type: type
    ) -> None:
        self.instance, self.argument_count = instance, argument_count
        self.context, self.array_type = context, array_type

    def run_forward(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.inputs = [normalize_tensor(tensor.data) for tensor in inputs]
        self.outputs = [tensor.data for tensor in outputs]
        self._run("forward", is_train=modes.training, req=["write"] * len(outputs))

    def run_backward(self, output_gradients: Sequence[Tensor]) -> list[Tensor]:
        gradients = [torch.zeros_like(tensor) for tensor in self.inputs[: self.argument_count]]
        self._run(
            "backward",
            req=["write"] * len(gradients),
            in_grad=self._wrap(gradients),
            out_grad=self._wrap([normalize_tensor(g).clone() for g in output_gradients]),
        )
        return gradients

    def _run(self, method: str, **arguments: Any) -> None:
        inputs, count = self._wrap(self.inputs), self.argument_count
        arguments.update(in_data=inputs[:count], aux=inputs[count:])
        with (
            _report_errors(method),
            torch.enable_grad(),
            mx.autograd.pause(train_mode=modes.training),
            mx.Context(KINDS[self.context.kind], self.context.index),
        ):
            getattr(self.instance, method)(out_data=self._wrap(self.outputs), **arguments)
            flush_deferred_calls()

    def _wrap(self, tensors: Sequence[Tensor]) -> list[Any]:
        return [wrap_array(Array(tensor.data, self.context), self.array_type) for tensor in tensors]


class _CustomFunction(torch.autograd.Function):
    @staticmethod
    def forward(state: Any, call: _Call, outputs: list[Tensor], *inputs: Tensor) -> Any:
        call.run_forward(inputs, outputs)
        state.call = call
        return tuple(outputs)

    @staticmethod
    def backward(state: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise UnsupportedError("A second derivative of a Custom operator")
        call = state.call
        if not modes.retains_graph:
            del state.call  # It holds activations.
        auxiliary_count = len(call.inputs) - call.argument_count
        return None, None, *call.run_backward(output_gradients), *[None] * auxiliary_count


def _assign_all(groups: Sequence[Slots[Any]], values: Sequence[Sequence[Any]]) -> None:
    for slots, group_values in zip(groups, values, strict=True):
        for index, value in enumerate(group_values):
            slots[index] = value


@contextmanager
def _report_errors(method: str) -> Iterator[None]:
    """As in MXNet, any exception in the user's code reaches the caller as an `MXNetError`."""
    try:
        yield
    except Exception as error:
        raise mx.MXNetError(f"Error in CustomOp.{method}: {error!r}") from error
