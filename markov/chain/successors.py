"""Adapt a transition matrix to the protocols of `markov.search`, with the last state as context.

A chain's constraints only say where to stop, so the `excluded` argument is always empty.
"""

from bisect import bisect
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from math import floor

import numpy as np

from markov import search
from markov.chain.intervals import UNOBSERVED
from markov.chain.transitions import Transitions

_MAX_BUFFERED_STATES = 256  # so that a state fits in one byte
_BREAK_EVEN_STEPS = 20  # setting up one state's buffer takes as long as this many steps
_INITIAL_BATCH_SIZE, _INITIAL_BUFFER_SIZE, _MAX_BATCH_SIZE = 64, 256, 4096


def sample_path(
    matrix: Transitions, constraints: search.SearchConstraints, start: int, rng: np.random.Generator
) -> list[int]:
    """Return a random walk from `start`, which ends at a dead end or as `constraints` say."""
    path = search.Tree([start], range(search.NOTHING, constraints.max_steps))
    excluded = np.empty(constraints.get_max_excluded(0), int)
    last = search.sample(SuccessorSampler(matrix, rng), constraints, path, 0, start, excluded)
    del path.word[last + 1 :]
    return path.word


class TopSuccessors:
    """The most probable successors of each state, cached for one beam search."""

    def __init__(self, matrix: Transitions) -> None:
        self._size, self._find_top_successors = matrix.size, cache(matrix.find_top_successors)

    def count_ids(self) -> int:
        return self._size

    def find_best(self, context: int, excluded: np.ndarray, k: int) -> list[tuple[float, int]]:
        return self._find_top_successors(int(context), k)

    def get_next_context(self, context: int, word: int) -> int:
        return word


class SuccessorSampler:
    """Draws the steps of one random walk."""

    def __init__(self, matrix: Transitions, rng: np.random.Generator) -> None:
        self._matrix, self._rng = matrix, rng
        self._uniforms = chain.from_iterable(
            map(np.ndarray.tolist, _iter_uniform_batches(rng, _INITIAL_BATCH_SIZE))
        )
        self._buffers: list[Iterator[int]] = []

    def draw(
        self, context: int, excluded: np.ndarray, words: list[int], pos: int, max_count: int
    ) -> tuple[int, int]:
        size = self._matrix.size
        is_long = size <= _MAX_BUFFERED_STATES and pos > _BREAK_EVEN_STEPS * size
        sample = self._sample_from_buffers if is_long else self._sample_from_intervals
        words += sample(context, max_count)
        return len(words) - pos, words[-1]

    def _sample_from_intervals(self, state: int, steps: int) -> list[int]:
        """Take up to `steps` steps, each by finding the interval that contains a random number."""
        # Indexing a memoryview is several times as fast as indexing its array.
        offsets, ends, outcomes, guide, missing_before = (x.data for x in self._matrix.intervals)
        path = []
        for uniform in islice(self._uniforms, steps):
            start, stop = offsets[state], offsets[state + 1]
            entry = guide[start + floor(uniform * (stop - start))]
            while ends[entry] <= uniform:
                entry += 1
            outcome = outcomes[entry]
            if outcome >= 0:
                state = outcome
            elif outcome == UNOBSERVED:
                nth = floor(next(self._uniforms) * (self._matrix.size - (entry - start)))
                state = nth + bisect(missing_before, nth, start, entry) - start
            elif self._matrix.is_restart[state]:
                state = bisect(self._matrix.restart_cumulative.data, next(self._uniforms))
            else:
                break
            path.append(state)
        return path

    def _sample_from_buffers(self, state: int, steps: int) -> Iterator[int]:
        """Take up to `steps` steps, each from its state's buffer of successors drawn in advance.

        NumPy makes dozens of draws in the time of one. They are independent of each other and of
        the walk, so drawing them early changes no probability.
        """
        self._buffers = self._buffers or [
            chain.from_iterable(_iter_successor_batches(ends, self._rng))
            for ends in self._matrix.cumulative
        ]
        path = [state]
        # Each state is read back as soon as it is appended. An empty buffer ends the path.
        path.extend(islice(map(next, map(self._buffers.__getitem__, path)), steps))
        return islice(path, 1, None)


def _iter_successor_batches(ends: np.ndarray, rng: np.random.Generator) -> Iterator[bytes]:
    """Yield random successors of a state without end, from its row of `Transitions.cumulative`."""
    if ends[-1]:
        for batch in _iter_uniform_batches(rng, _INITIAL_BUFFER_SIZE):
            yield ends.searchsorted(batch, "right").astype(np.uint8).tobytes()


def _iter_uniform_batches(rng: np.random.Generator, size: int) -> Iterator[np.ndarray]:
    while True:
        yield rng.random(size)
        size = min(2 * size, _MAX_BATCH_SIZE)
