"""Following one recording, from `record()` to `backward()`."""

import weakref
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from d2l_ext.engine import tape
from d2l_ext.engine.arrays import Array, TapeNode, Variable
from d2l_ext.engine.devices import DeviceContext
from d2l_ext.engine.dispatch import Results, execute
from d2l_ext.engine.operators import Kernel
from d2l_ext.engine.replay.capture import CapturedStep, estimate_bytes, get_address
from d2l_ext.engine.replay.history import (
    MAX_CALL_COUNT,
    ArraySpec,
    Call,
    Ending,
    clear_cache,
    history,
    run_calls,
)
from d2l_ext.engine.state import modes, options

RUNS_BEFORE_CAPTURE = 3
MAX_CAPTURED_STEPS = 16
MAX_MEMORY_FRACTION = 1 / 8  # Of the card, for all graphs. A larger step keeps the GPU busy anyway.


def start_tracing() -> None:
    devices = options.replay_device_types
    is_in_use = "cpu" in devices or ("cuda" in devices and torch.cuda.is_initialized())
    if modes.tracer is None and is_in_use:
        if history.call_count > MAX_CALL_COUNT:
            clear_cache()
        modes.tracer = Tracer()


class DeferredArray(Array):
    """A result that has only its shape and dtype, until its `tensor` or `node` is first read."""

    __slots__ = ("spec", "tracer")

    def __init__(self, spec: ArraySpec, tracer: "Tracer") -> None:
        self.spec, self.tracer, self.context = spec, tracer, tracer.context

    def __getattr__(self, name: str) -> Any:
        if name in ("tensor", "node"):
            self.tracer.abandon()
        return object.__getattribute__(self, name)

    @property
    def shape(self) -> torch.Size:
        return self.spec.shape

    @property
    def dtype(self) -> torch.dtype:
        return self.spec.dtype

    def resolve(self, tensor: Tensor, node: TapeNode | None) -> None:
        self.tensor, self.node = tensor, node
        del self.tracer


class Tracer:
    context: DeviceContext

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.next_calls = history.first_calls
        self.is_deferring = True  # No call has been run yet.
        self.inputs: dict[int, Array] = {}
        self.mutated_slots: set[int] = set()
        # Weak, so that results are freed as usual, and the survivors are those that the user holds.
        self.arrays: list[weakref.ref[Array]] = []
        self.slots: dict[int, int] = {}  # By `id`, which a later array may reuse.

    def trace_call(self, kernel: Kernel, arrays: Sequence[Array]) -> Results:
        key = self._describe_call(kernel, arrays) if modes.recording else None
        if key is None:
            self.abandon()
            return execute(kernel, arrays)
        call = self.next_calls.get(key)
        results: Any
        if self.is_deferring and call is not None and call.leads_to_capture:
            results = [DeferredArray(spec, self) for spec in call.results]
        else:
            self._flush()
            modes.tracer = None  # For good, if the call raises.
            returned = execute(kernel, arrays)
            modes.tracer = self
            results = returned if isinstance(returned, list) else [returned]
            if call is None:
                slots = [self.slots[id(array)] for array in arrays]
                specs = [ArraySpec(result.shape, result.dtype) for result in results]
                call = Call(
                    kernel, modes.training, slots, len(self.arrays), specs, results is returned
                )
                self.next_calls[key] = call
                history.call_count += 1
        self.calls.append(call)
        self.next_calls = call.next_calls
        for result in results:
            self._assign_slot(result)
        return results if call.returns_list else results[0]

    def _describe_call(self, kernel: Kernel, arrays: Sequence[Array]) -> Hashable | None:
        """All that determines the call's computation, or None if it cannot be replayed."""
        context = kernel.context or arrays[0].context
        if not self.arrays:
            if context.device.type not in options.replay_device_types:
                return None
            self.context = context
        if context is not self.context or not kernel.operator.is_replayable:
            return None
        key: list[Hashable] = [kernel, modes.training, modes.numpy_shapes]
        mutated_inputs = kernel.operator.mutated_inputs
        for index, array in enumerate(arrays):
            slot = self._find_slot(array)
            if slot is None:
                description = self._add_input(array, index in mutated_inputs)
                if description is None:
                    return None
                key.append(description)
            elif index in mutated_inputs and slot not in self.mutated_slots:
                return None
            else:
                key.append(slot)
        return tuple(key)

    def _add_input(self, array: Array, is_mutated: bool) -> Hashable | None:
        tensor, is_variable = array.tensor, isinstance(array.node, Variable)
        is_traceable = tensor.requires_grad if is_variable else not array.is_on_tape
        if array.context is not self.context or not is_traceable:
            return None
        slot = self._assign_slot(array)
        self.inputs[slot] = array
        if is_mutated:
            self.mutated_slots.add(slot)
        address = tensor.data_ptr() if is_variable or is_mutated else None
        return self.context, tensor.shape, tensor.stride(), tensor.dtype, is_variable, address

    def _assign_slot(self, array: Array) -> int:
        self.slots[id(array)] = slot = len(self.arrays)
        self.arrays.append(weakref.ref(array))
        return slot

    def _find_slot(self, array: Array) -> int | None:
        slot = self.slots.get(id(array))
        return slot if slot is not None and self.arrays[slot]() is array else None

    def _find_live_results(self) -> dict[int, Any]:
        arrays = ((slot, reference()) for slot, reference in enumerate(self.arrays))
        return {slot: array for slot, array in arrays if array and slot not in self.inputs}

    def _flush(self) -> None:
        """Run the deferred calls, and defer no more."""
        if self.is_deferring:
            self.is_deferring = False
            tracer, modes.tracer = modes.tracer, None
            arrays = run_calls(self.calls, self.inputs)
            modes.tracer = tracer
            for slot, result in self._find_live_results().items():
                result.resolve(arrays[slot].tensor, arrays[slot].node)

    def abandon(self) -> None:
        """Leave the rest of this step to ordinary dispatch."""
        if modes.tracer is self:
            modes.tracer = None
        self._flush()

    def run_backward(self, heads: Sequence[Array]) -> None:
        modes.tracer = None
        results = self._find_live_results()
        head_slots: Any = tuple(map(self._find_slot, heads))
        is_whole_step = all(slot in results for slot in head_slots)
        key: Any = is_whole_step and (self.calls[-1], Ending(head_slots, tuple(results)))
        step = history.captured_steps.get(key)
        if step is not None and self.is_deferring and not self._has_aliased_inputs(step):
            for result, tensor in zip(results.values(), step.replay(self.inputs), strict=True):
                result.resolve(tensor, None)
            return
        self._flush()
        tape.run_backward(heads, [None] * len(heads), retain=False)
        # A branch that is still on the tape awaits another `backward`, which a graph cannot serve.
        arrays = [*results.values(), *self.inputs.values()]
        if key and all(isinstance(a.node, Variable) or not a.is_on_tape for a in arrays):
            history.run_counts[key] += 1
            if history.run_counts[key] == RUNS_BEFORE_CAPTURE:
                self._capture(key)

    def _has_aliased_inputs(self, step: CapturedStep) -> bool:
        """Whether a copied input shares memory that the step mutates."""
        mutated = {get_address(self.inputs[slot].tensor) for slot in self.mutated_slots}
        copied = (get_address(self.inputs[slot].tensor) for slot in step.buffers)
        return bool(mutated) and not mutated.isdisjoint(copied)

    def _capture(self, key: tuple[Call, Ending]) -> None:
        device, steps = self.context.device, history.captured_steps
        budget = float("inf")
        if device.type == "cuda":
            budget = torch.cuda.get_device_properties(device).total_memory * MAX_MEMORY_FRACTION
        if (spare_bytes := budget - estimate_bytes(self.calls)) < 0:
            return
        if (
            len(steps) >= MAX_CAPTURED_STEPS
            or sum(s.byte_count for s in steps.values()) > spare_bytes
        ):
            clear_cache()  # The steps that are still in use come back.
            return
        with suppress(RuntimeError):  # It waits for the GPU, or memory is short: it stays as it is.
            steps[key] = CapturedStep(
                self.calls, key[1], self.inputs, self.mutated_slots, self.context
            )
            for call in self.calls:
                call.leads_to_capture = True
