"""The sequences of calls that recordings have made, as a trie, and running one again.

Within a step, each array has a slot: its index in the order in which arrays first appear, whether
as an input from outside or as a result.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from d2l_ext.engine.arrays import Array
from d2l_ext.engine.dispatch import execute
from d2l_ext.engine.operators import Kernel
from d2l_ext.engine.state import modes

MAX_CALL_COUNT = 50_000  # Steps that never repeat would grow the trie without end.


class ArraySpec(NamedTuple):
    shape: torch.Size
    dtype: torch.dtype


class Ending(NamedTuple):
    """How a step ends: the slots of its heads, and of the results that the user still holds."""

    heads: tuple[int, ...]
    live_results: tuple[int, ...]


@dataclass(slots=True, eq=False)
class Call:
    """A node of the trie."""

    kernel: Kernel
    training: bool
    input_slots: Sequence[int]
    first_result_slot: int
    results: Sequence[ArraySpec]
    returns_list: bool
    next_calls: dict[Hashable, "Call"] = field(default_factory=dict)
    leads_to_capture: bool = False


@dataclass
class History:
    first_calls: dict[Hashable, Call] = field(default_factory=dict)
    call_count: int = 0
    # By a step's last call and its ending: how often it has run, and what replays it.
    run_counts: Counter[tuple[Call, Ending]] = field(default_factory=Counter)
    captured_steps: dict[tuple[Call, Ending], Any] = field(default_factory=dict)


history = History()


def clear_cache() -> None:
    """Forget all steps, which frees the GPU memory of the captured ones."""
    vars(history).update(vars(History()))


def run_calls(calls: Sequence[Call], inputs: Mapping[int, Array]) -> dict[int, Array]:
    """Record `calls` on `inputs`; return the array of every slot."""
    arrays = dict(inputs)
    previous = modes.recording, modes.training
    try:
        for call in calls:
            modes.recording, modes.training = True, call.training
            results = execute(call.kernel, [arrays[slot] for slot in call.input_slots])
            results = results if isinstance(results, list) else [results]
            arrays.update(enumerate(results, call.first_result_slot))
    finally:
        modes.recording, modes.training = previous
    return arrays
