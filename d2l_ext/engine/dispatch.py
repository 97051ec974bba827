"""Running a kernel on arrays: their context, the tape, and where the results go."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, float32

from d2l_ext.engine.arrays import Array, TapeNode, flush_deferred_calls
from d2l_ext.engine.devices import DeviceContext, describe_dtype, normalize_dtype
from d2l_ext.engine.operators import Kernel, gradients
from d2l_ext.engine.operators.optimizers.tensor_group import TensorGroup
from d2l_ext.engine.random_streams import select_stream
from d2l_ext.engine.state import modes
from d2l_ext.engine.tape import record_inputs

Results = Array | list[Array]  # A list, unless the operator's function returns one tensor.


def invoke(kernel: Kernel, inputs: Sequence[Array]) -> Results:
    """The results of `kernel`, each in memory of its own unless the operator returns a view."""
    tracer = modes.tracer
    return execute(kernel, inputs) if tracer is None else tracer.trace_call(kernel, inputs)


def execute(kernel: Kernel, inputs: Sequence[Array]) -> Results:
    """`invoke`, without replay. Every `nd` call passes through here, so each line is costly."""
    context = kernel.context or inputs[0].context
    if kernel.returns_view:
        inputs[0].normalize()
    needs_checks = len(inputs) != kernel.unchecked_input_count
    is_recording = modes.recording
    tensors, parents = [], []
    for array in inputs:
        tensor, parent = array.tensor, array.node
        if parent is not None:
            if is_recording and parent.parents is not None:
                parents.append(parent)
            else:
                tensor = tensor.detach()
        if tensor.dtype is not float32:
            needs_checks = True
        if array.context is not context:
            check_contexts(context, inputs)
        tensors.append(tensor)
    node = None
    if parents:
        node = TapeNode(parents) if len(parents) == len(tensors) else record_inputs(inputs)
    if needs_checks:
        if kernel.operator.is_random:
            select_stream(context)
        result = kernel.apply(tensors)
    elif kernel.fast_path is not None:
        return Array(kernel.fast_path(*tensors), context, node)
    else:
        result = kernel.function(*tensors)
    if not isinstance(result, Tensor):
        parts = (kernel.shape_scalar(_unshare(part, tensors), tensors) for part in result)
        return [Array(part, context, node) for part in parts]
    if not tensors:
        result = result.pin_memory() if context.is_pinned else result
    elif not kernel.returns_view and (result._base is not None or result is tensors[0]):
        result = _unshare(result, tensors)
    return Array(result if result.ndim else kernel.shape_scalar(result, tensors), context, node)


def _unshare(result: Tensor, inputs: Sequence[Tensor]) -> Tensor:
    """PyTorch's `transpose` and the like give views, where MXNet's operators give new arrays."""
    storage = result.untyped_storage().data_ptr()
    for tensor in inputs:
        if tensor.untyped_storage().data_ptr() == storage:
            return gradients.apply_with_surrogates(_clone_contiguous, [result])
    return result


def _clone_contiguous(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def invoke_into(kernel: Kernel, inputs: Sequence[Array], outs: Sequence[Array]) -> None:
    """Run `kernel`, and write its results into the memory of `outs`."""
    flush_deferred_calls()
    operator = kernel.operator
    check_contexts(kernel.context or (inputs or outs)[0].context, [*inputs, *outs])
    if modes.recording:
        _check_assignable(inputs, outs)
    if operator.in_place and (not outs or outs[0] is inputs[0]):
        memories = [array.get_memory() for array in inputs]
        if modes.update_queue is None or not operator.name.endswith("_update"):
            kernel.apply_in_place(memories)
        else:
            kernel.check_inputs(memories)
            modes.update_queue.setdefault(kernel, []).append(memories)
        return
    results = execute(kernel, inputs)
    results = results if isinstance(results, list) else [results]
    if len(outs) != len(results):
        raise ValueError(f"out must have {len(results)} array(s), not {len(outs)}")
    for out, result in zip(outs, results, strict=True):
        if (dtype := normalize_dtype(result.dtype)) is not normalize_dtype(out.dtype):
            raise TypeError(f"out must be {describe_dtype(dtype)}, not {describe_dtype(out.dtype)}")
        _write(result.tensor, out, result.node)


def copy_array(source: Array, out: Array) -> None:
    """Copy `source` into `out`: the one operation that may cross devices and types."""
    flush_deferred_calls()
    node = None
    if modes.recording:
        _check_assignable([source], [out])
        node = record_inputs([source])
    tensor = source.tensor if node or source.node is None else source.tensor.detach()
    _write(_unshare(tensor, [out.tensor]), out, node)


def copy_tensor(source: Tensor, target: Tensor) -> None:
    # CUDA has read pageable memory when the call returns, so the host need not wait for the GPU.
    is_staged = target.is_cuda and source.is_cpu and not source.is_pinned()
    target.copy_(source, non_blocking=is_staged)


def _write(tensor: Tensor, out: Array, node: TapeNode | None) -> None:
    memory = out.get_memory()
    if tensor.shape != memory.shape:
        raise ValueError(
            f"out must have the shape {tuple(tensor.shape)}, not {tuple(memory.shape)}"
        )
    if node is None:
        copy_tensor(tensor, memory)
    else:
        out.tensor, out.node = gradients.copy_differentiably(tensor, memory), node


def _check_assignable(inputs: Sequence[Array], outs: Sequence[Array]) -> None:
    is_recorded = any(array.is_on_tape for array in inputs)
    if any(out.is_on_tape or (is_recorded and out in inputs) for out in outs):
        raise ValueError(
            "Inplace operations (+=, -=, x[:]=, etc) are not supported when recording with "
            "autograd: the array is part of the computational graph. Assign to a new array, or "
            "write inside autograd.pause()."
        )


@contextmanager
def batch_updates() -> Iterator[None]:
    """Defer in-place optimiser updates, and run those of one kernel together at the end."""
    queue: dict[Kernel, list[list[Tensor]]] = {}
    previous, modes.update_queue = modes.update_queue, queue
    try:
        yield
    finally:
        modes.update_queue = previous
        for kernel, calls in queue.items():
            if len({tensors[0].data_ptr() for tensors in calls}) == len(calls):
                kernel.function(*map(TensorGroup, zip(*calls, strict=True)))
            else:  # A weight is updated twice, which one fused call would do in parallel.
                for tensors in calls:
                    kernel.function(*tensors)


def check_contexts(context: DeviceContext, arrays: Sequence[Array]) -> None:
    for array in arrays:
        if array.context is not context and not (array.context.is_host and context.is_host):
            raise ValueError(
                f"The operands are on different devices: {context} and {array.context}. "
                "Move them to one with as_in_context() or copyto()"
            )
