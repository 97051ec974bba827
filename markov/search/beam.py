"""Beam search: keep the best few paths at each step. Greedy search keeps one."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from markov.search.constraints import NOTHING, SearchConstraints, Tree

ACTIVE, STOPPED, DEAD_END = range(3)  # STOPPED: at a stop or at the last step
_INITIAL_CAPACITY = 512  # nodes


class BestSuccessors(Protocol):
    """The model interface for beam search. A *context* is an integer that encodes its state."""

    def count_ids(self) -> int:
        """Return the number of distinct ids."""

    def find_best(self, context: int, excluded: np.ndarray, k: int) -> list[tuple[float, int]]:
        """Return the `k` best (log probability, id) pairs, best first; the lower id wins a tie."""

    def get_next_context(self, context: int, word: int) -> int:
        """Return the context one step later."""


class Path(NamedTuple):
    states: tuple[Any, ...]  # the start, then the steps
    log_prob: float  # of the steps alone
    ended: bool  # at a stop, at the last step, or where nothing can follow


class Beam(NamedTuple):
    """Every path that a beam kept, stored as a prefix tree with one node per step.

    Each array has one entry for each node: the start's, then each step's paths, best first.
    """

    word: np.ndarray
    parent: np.ndarray
    context: np.ndarray
    log_prob: np.ndarray  # of the steps alone
    length: np.ndarray  # the number of steps
    state: np.ndarray  # GOING, STOPPED or DEAD_END

    @classmethod
    def from_prefix(cls, start: np.ndarray, context: int) -> Self:
        nodes = len(start)
        word, parent = np.array(start, np.int32), np.arange(NOTHING, nodes - 1, dtype=np.int64)
        contexts, lengths = np.full(nodes, context, np.int32), np.zeros(nodes, np.int32)
        return cls(word, parent, contexts, np.zeros(nodes), lengths, np.zeros(nodes, np.int8))

    def with_capacity(self, size: int, capacity: int) -> Beam:
        """Return a copy of the first `size` nodes, with space for `capacity` more."""
        return Beam(*(np.concatenate([x[:size], np.empty(capacity, x.dtype)]) for x in self))

    def find_ended(self) -> np.ndarray:
        return np.flatnonzero(self.state != ACTIVE)

    def get_steps(self, node: int) -> list[int]:
        words, parents, backwards = self.word.data, self.parent.data, []
        for _ in range(self.length[node]):
            backwards.append(words[node])
            node = parents[node]
        return backwards[::-1]

    def trace(self) -> list[list[Path]]:
        """Return each step's paths. A dead end appears again in the step that detects it."""
        prefix_length = int(self.length.searchsorted(1))
        start = Path(
            tuple(self.word[:prefix_length].tolist()),
            0.0,
            bool(self.state[prefix_length - 1] == STOPPED),
        )
        paths, trace = [start] * prefix_length, [[start]] if start.ended else []
        columns = self.parent, self.word, self.log_prob, self.length, self.state
        for parent, word, log_prob, step, state in zip(
            *(column[prefix_length:].tolist() for column in columns), strict=True
        ):
            paths.append(Path((*paths[parent].states, word), log_prob, state == STOPPED))
            trace += [[]] if step > len(trace) else []
            trace[-1].append(paths[-1])
        for node in np.flatnonzero(self.state == DEAD_END):
            trace += [[]] if self.length[node] == len(trace) else []
            trace[self.length[node]].append(paths[node]._replace(ended=True))
        return trace


def advance_beam(
    model: BestSuccessors,
    constraints: SearchConstraints,
    width: int,
    beam: Beam,
    size: int,
    live: np.ndarray,
) -> tuple[int, np.ndarray]:
    """Take steps while the arrays have capacity after `size` nodes; return `size` and `live`.

    live: the active nodes, sorted by their paths' ids, so that a lower row wins a tie
    """
    tree = Tree(beam.word, beam.parent)
    while len(live) and size + min(width, len(live) * model.count_ids()) <= len(beam.word):
        excluded = np.empty(constraints.get_max_excluded(size), np.int32)
        # Asking each path for `width` successors would be quadratic. So each pushes two, and
        # more only when its last candidate has been popped.
        candidates = [(0.0, 0, 0, 0) for _ in range(0)]  # empty, in a way that tells Numba its type
        for row in range(len(live)):
            push_candidates(
                model, constraints, beam, excluded, live[row], row, 0, min(width, 2), candidates
            )
        active, full = candidates[:0], size + width
        while candidates and size < full:
            cost, row, word, pushed = heappop(candidates)
            parent, node, size = live[row], size, size + 1
            beam.word[node], beam.parent[node], beam.log_prob[node] = word, parent, -cost
            beam.context[node] = model.get_next_context(beam.context[parent], word)
            beam.length[node] = beam.length[parent] + 1
            stopped = beam.length[node] == constraints.max_steps or constraints.stops.matches_at(
                tree, node
            )
            beam.state[node] = STOPPED if stopped else ACTIVE
            if not stopped:
                heappush(active, (0.0, row, word, node))
            if pushed and size < full:
                push_candidates(
                    model, constraints, beam, excluded, parent, row, pushed, 4 * pushed, candidates
                )
        live = np.array([heappop(active)[3] for _ in range(len(active))], np.int64)
    return size, live


def push_candidates(
    model: BestSuccessors,
    constraints: SearchConstraints,
    beam: Beam,
    excluded: np.ndarray,
    node: int,
    row: int,
    first: int,
    stop: int,
    candidates: list[tuple[float, int, int, int]],
) -> None:
    """Push a path's successors of rank `first` to `stop` on the heap `candidates`.

    A candidate is (cost, the path's row, word, `stop` if more successors may follow, else 0).
    """
    step = beam.length[node] + 1
    count = constraints.list_excluded(Tree(beam.word, beam.parent), node, step, excluded)
    best = model.find_best(beam.context[node], excluded[:count], stop)
    if not best and step > constraints.min_steps:
        beam.state[node] = DEAD_END
    so_far = float(beam.log_prob[node])
    for rank in range(first, len(best)):
        log_prob, word = best[rank]
        heappush(candidates, (-(so_far + log_prob), row, word, stop if rank == stop - 1 else 0))


def beam_search(
    model: BestSuccessors,
    constraints: SearchConstraints,
    start: np.ndarray,
    context: int,
    width: int,
    advance: Callable[..., tuple[int, np.ndarray]] = advance_beam,
) -> Beam:
    """Keep the `width` best extensions at each step; ended ones go no further.

    Of equally probable paths, the one with the lower ids wins. `advance` may be a kernel.
    """
    beam, size = Beam.from_prefix(start, context), len(start)
    live = np.array([size - 1], np.int64)
    if not constraints.max_steps:
        beam.state[live] = STOPPED
        return beam
    while len(live):
        max_extensions = min(width, len(live) * int(model.count_ids()))  # it may be an int32
        beam = beam.with_capacity(size, max(_INITIAL_CAPACITY, size, max_extensions))
        size, live = advance(model, constraints, width, beam, size, live)
    return Beam(*(column[:size] for column in beam))
