"""Autograd's switches, variables and gradients."""

from typing import Any

from d2l_ext.engine import replay, tape
from d2l_ext.engine.arrays import Array, flush_deferred_calls
from d2l_ext.engine.c_api.arrays import NEW_ARRAYS, get_optional_arrays
from d2l_ext.engine.c_api.library import Ref, c_function, get_value, put_list, put_value
from d2l_ext.engine.state import modes

NO_GRADIENT, ADD_GRADIENT = 0, 3  # MXNet's codes for grad_req.

c_function("MXAutogradIsRecording")(lambda out: put_value(out, modes.recording))
c_function("MXAutogradIsTraining")(lambda out: put_value(out, modes.training))


@c_function("MXAutogradSetIsRecording")
def set_recording(is_on: Any, previous: Ref) -> None:
    put_value(previous, modes.recording)
    modes.recording = bool(get_value(is_on))
    if modes.recording:
        replay.start_tracing()


@c_function("MXAutogradSetIsTraining")
def set_training(is_on: Any, previous: Ref) -> None:
    put_value(previous, modes.training)
    modes.training = bool(get_value(is_on))


@c_function("MXAutogradMarkVariables")
def mark_variables(count: Any, arrays: list[Array], requests: Any, grads: list[Array]) -> None:
    for array, request, grad in zip(arrays, requests, grads, strict=True):
        if request == NO_GRADIENT:
            tape.mark_constant(array, grad)
        else:
            tape.mark_variable(array, grad, accumulates=request == ADD_GRADIENT)


@c_function("MXAutogradBackwardEx")
def run_backward(
    head_count: int,
    heads: list[Array],
    head_gradient_handles: Any,
    variable_count: int,
    variables: list[Array],
    retain_flag: Any,
    create_graph_flag: Any,
    train_mode: Any,
    out: Ref,
    out_storage_types: Ref,
) -> None:
    """With variables, this is `autograd.grad`. Gradients follow the mode of the forward pass."""
    head_gradients = get_optional_arrays(head_gradient_handles, head_count)
    retain, create_graph = get_value(retain_flag) > 0, get_value(create_graph_flag) > 0
    if modes.tracer is not None and not (variable_count or retain or any(head_gradients)):
        modes.tracer.run_backward(heads)
        return
    flush_deferred_calls()
    if not variable_count:
        tape.run_backward(heads, head_gradients, retain)
        return
    gradients = tape.compute_gradients(variables, heads, head_gradients, retain, create_graph)
    put_list(None, out, [NEW_ARRAYS.add(gradient) for gradient in gradients])
    put_list(None, out_storage_types, [0] * len(gradients))
