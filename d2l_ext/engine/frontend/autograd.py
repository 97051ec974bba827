"""`autograd.Function`, which would hand over C callbacks where PyTorch takes Python's."""

from collections.abc import Sequence
from typing import Any

import torch
from mxnet import autograd
from mxnet.util import is_np_array
from torch import Tensor

from d2l_ext.engine.arrays import Array, flush_deferred_calls, normalize_tensor
from d2l_ext.engine.devices import DeviceContext
from d2l_ext.engine.frontend.calls import get_array_type, unwrap_arrays, wrap_array
from d2l_ext.engine.state import UnsupportedError, modes
from d2l_ext.engine.tape import record_inputs


def replace_function_call() -> None:
    autograd.Function.__call__ = _call_function


def _call_function(function: Any, *inputs: Any) -> Any:
    assert not function._used, (
        "Each Function instance can only be called once. Please create another instance."
    )
    function._used = True
    flush_deferred_calls()
    with autograd.pause(train_mode=modes.training):
        outputs = function.forward(*inputs)
    flush_deferred_calls()
    arrays = _unwrap(inputs)
    if not modes.recording or (node := record_inputs(arrays)) is None:
        return outputs
    results = _unwrap(outputs)
    context = results[0].context
    memories = [result.get_memory() for result in results]
    tensors = _UserFunction.apply(function, context, memories, *(a.tensor for a in arrays))
    # New NDArrays, as the function may have saved its outputs, or have returned an input.
    array_type = type(outputs[0] if isinstance(outputs, Sequence) else outputs)
    recorded = [wrap_array(Array(tensor, context, node), array_type) for tensor in tensors]
    return tuple(recorded) if isinstance(outputs, Sequence) else recorded[0]


class _UserFunction(torch.autograd.Function):
    @staticmethod
    def forward(
        state: Any, function: Any, context: DeviceContext, results: list[Tensor], *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        state.function, state.context = function, context
        return tuple(results)

    @staticmethod
    def backward(state: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise UnsupportedError("A second derivative of an autograd.Function")
        function = state.function
        if not modes.retains_graph:
            del state.function  # It holds the arrays that it saved.
        arrays = [Array(normalize_tensor(g).clone(), state.context) for g in output_gradients]
        with torch.enable_grad(), autograd.pause(train_mode=True):
            wrapped = [wrap_array(array, get_array_type(is_np_array())) for array in arrays]
            input_gradients = _unwrap(function.backward(*wrapped))
        return None, None, None, *(array.get_memory() for array in input_gradients)


def _unwrap(ndarrays: Any) -> list[Array]:
    return unwrap_arrays(ndarrays if isinstance(ndarrays, Sequence) else [ndarrays])
