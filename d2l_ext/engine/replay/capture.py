"""A step's forward and backward pass as a CUDA graph."""

import functools
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from d2l_ext.engine import tape
from d2l_ext.engine.arrays import Array, Variable
from d2l_ext.engine.devices import DeviceContext
from d2l_ext.engine.random_streams import select_stream
from d2l_ext.engine.replay.history import Call, Ending, run_calls

Outputs = tuple[list[Tensor], dict[int, Tensor]]  # The live results, and the gradients by slot.


class CaptureError(RuntimeError):
    """The step does something that a graph would not repeat."""


class CapturedStep:
    """A graph reads fixed addresses. Variables and mutated inputs have those already, and every
    other input is copied into a buffer before each launch."""

    def __init__(
        self,
        calls: Sequence[Call],
        ending: Ending,
        inputs: Mapping[int, Array],
        mutated_slots: Collection[int],
        context: DeviceContext,
    ) -> None:
        self.context, self.byte_count = context, estimate_bytes(calls)
        self.is_random = any(call.kernel.operator.is_random for call in calls)
        variable_slots = [s for s, array in inputs.items() if isinstance(array.node, Variable)]
        tensors = {slot: array.tensor.data for slot, array in inputs.items()}
        copied_slots = sorted(inputs.keys() - {*variable_slots, *mutated_slots})
        self.buffers = {slot: tensors[slot].clone() for slot in copied_slots}
        run_step = functools.partial(
            _run_step, calls, ending, tensors | self.buffers, variable_slots, context
        )
        is_cuda = context.device.type == "cuda"
        with _use_side_stream(context.device):
            _rehearse(run_step, [tensors[slot] for slot in mutated_slots], context)
            # Elsewhere there is nothing to gain, but the tests check all the rest in this way.
            self.launch = _capture_graph(run_step) if is_cuda else run_step

    def replay(self, inputs: Mapping[int, Array]) -> list[Tensor]:
        """Store the variables' gradients; return the live results, in memory of their own."""
        if self.buffers:
            sources = [inputs[slot].tensor.data for slot in self.buffers]
            torch._foreach_copy_(list(self.buffers.values()), sources)
        if self.is_random:
            select_stream(self.context)
        results, gradients = self.launch()
        tape.store_gradients({inputs[slot].node: value for slot, value in gradients.items()})  # type: ignore[misc]
        copies = [torch.empty_like(result) for result in results]
        torch._foreach_copy_(copies, results)
        return copies


def estimate_bytes(calls: Sequence[Call]) -> int:
    """The memory that a graph keeps to itself: every result, and a gradient for each."""
    return 2 * sum(s.shape.numel() * s.dtype.itemsize for call in calls for s in call.results)


def _run_step(
    calls: Sequence[Call],
    ending: Ending,
    tensors: Mapping[int, Tensor],
    variable_slots: Sequence[int],
    context: DeviceContext,
) -> Outputs:
    inputs = {slot: Array(tensor.data, context) for slot, tensor in tensors.items()}
    for slot in variable_slots:  # Nothing is stored here, so each may be its own gradient buffer.
        tape.mark_variable(inputs[slot], inputs[slot], accumulates=False)
    arrays = run_calls(calls, inputs)
    heads = [arrays[slot] for slot in ending.heads]
    gradients = tape.differentiate(heads, [None] * len(heads), retain=False)
    results = [arrays[slot].tensor.detach() for slot in ending.live_results]
    input_addresses = {get_address(array.tensor) for array in inputs.values()}
    if len({get_address(result) for result in results} - input_addresses) < len(results):
        raise CaptureError("a result is a view of another array")
    slots = {inputs[slot].node: slot for slot in variable_slots}
    return results, {slots[variable]: gradient for variable, gradient in gradients.items()}


def get_address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _rehearse(
    run_step: Callable[[], Outputs], mutated: list[Tensor], context: DeviceContext
) -> None:
    """Run the step and undo its effects. Raise if it depends on the host."""
    generator = select_stream(context)
    random_state, host_state = generator.get_state(), torch.get_rng_state()
    backups = [tensor.clone() for tensor in mutated]
    try:
        with _forbid_waits(context.device):
            run_step()
    finally:
        generator.set_state(random_state)
        for tensor, backup in zip(mutated, backups, strict=True):
            tensor.copy_(backup)
        has_drawn_on_host = not torch.equal(host_state, torch.get_rng_state())
        torch.set_rng_state(host_state)
    if has_drawn_on_host:
        raise CaptureError("the step draws random numbers on the host")


@contextmanager
def _forbid_waits(device: torch.device) -> Iterator[None]:
    """Make PyTorch raise where it would wait for the GPU, to read a value or to copy one in."""
    if device.type != "cuda":
        yield
        return
    previous = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # It calls itself a prototype.
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(previous)


@contextmanager
def _use_side_stream(device: torch.device) -> Iterator[None]:
    """CUDA cannot capture its default stream."""
    if device.type != "cuda":
        yield
        return
    main, side = torch.cuda.current_stream(device), _get_side_stream(device)
    side.wait_stream(main)
    try:
        with torch.cuda.device(device), torch.cuda.stream(side):
            yield
    finally:
        main.wait_stream(side)


@functools.cache
def _get_side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def _capture_graph(run_step: Callable[[], Outputs]) -> Callable[[], Outputs]:
    torch.cuda.empty_cache()  # The rehearsal's blocks, which only the side stream could reuse.
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(capture_error_mode="thread_local")
    try:
        outputs = run_step()
    finally:
        graph.capture_end()

    def launch() -> Outputs:
        graph.replay()
        return outputs

    return launch
