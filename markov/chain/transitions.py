"""A sparse transition matrix: the observed entries, and one fill value for each column."""

__lazy_modules__ = ["scipy.sparse"]

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csc_array

from markov.chain.errors import NotStochasticError
from markov.chain.intervals import Intervals
from markov.chain.validation import SUM_TOLERANCE, read_weights

_BLOCK_ENTRIES = 1 << 22  # a dense matrix is converted in blocks of this size
_MAX_SQUARED_STATES = 100
_MAX_SORTED_SUCCESSORS = 100  # a longer column is partitioned before it is sorted
_ROUNDED_SUM_TOLERANCE = 0.025  # for probabilities that were typed with two decimals


@dataclass(frozen=True, eq=False)
class Transitions:
    """`P[next, current]`, with the observed entries sorted by column, then by row.

    Many states can restart from one distribution, so that column is stored only once.
    """

    offsets: np.ndarray  # (V + 1,) the index of each column's first entry, then their count
    rows: np.ndarray  # (observed,)
    values: np.ndarray  # (observed,)
    fill: np.ndarray  # (V,) the value of each column's other entries
    dead_end: np.ndarray  # (V,) bool: no successor was observed, so the column is a placeholder
    is_restart: np.ndarray  # (V,) bool: the column equals `restart`; its `fill` is 0
    restart: np.ndarray  # (V,)

    @classmethod
    def from_entries(
        cls, columns: np.ndarray, rows: np.ndarray, values: np.ndarray, fill: np.ndarray
    ) -> Self:
        """Build a matrix without dead ends or restarts."""
        return cls.from_offsets(columns.searchsorted(np.arange(len(fill) + 1)), rows, values, fill)

    @classmethod
    def from_offsets(
        cls, offsets: np.ndarray, rows: np.ndarray, values: np.ndarray, fill: np.ndarray
    ) -> Self:
        no_states = np.zeros(len(fill), bool)
        return cls(offsets, rows, values, fill, no_states, no_states, np.zeros(len(fill)))

    @classmethod
    def from_zeros(cls, size: int) -> Self:
        return cls.from_entries(np.empty(0, int), np.empty(0, int), np.empty(0), np.zeros(size))

    @classmethod
    def from_steps(
        cls, current_states: np.ndarray, next_states: np.ndarray, size: int, alpha: float
    ) -> Self:
        """Estimate P[j, i] = (steps from i to j + alpha) / (steps from i + alpha * V)."""
        pairs, counts = np.unique(current_states * size + next_states, return_counts=True)
        columns, rows = np.divmod(pairs, size)
        step_counts = np.bincount(current_states, minlength=size)
        totals, dead_end = step_counts + alpha * size, step_counts == 0
        fill = np.divide(alpha, totals, out=np.full(size, 1 / size), where=~dead_end)
        matrix = cls.from_entries(columns, rows, (counts + alpha) / totals[columns], fill)
        return replace(matrix, dead_end=dead_end)

    @classmethod
    def from_matrix(cls, matrix: Any, size: int, name: str) -> Self:
        """Convert a dense or SciPy sparse matrix, whose columns need not sum to 1."""
        is_sparse = hasattr(matrix, "tocsc")
        if not is_sparse:
            matrix = np.asarray(matrix)
        if matrix.shape != (size, size):
            raise ValueError(f"{name} must have shape {(size, size)}, got {matrix.shape}")
        fill = np.zeros(size)
        if is_sparse:
            matrix = matrix.tocsc(copy=True)
            matrix.sum_duplicates()
            if not matrix.data.min(initial=1) > 0:
                matrix.eliminate_zeros()
            values = read_weights(name, matrix.data)
            transitions = cls.from_offsets(matrix.indptr, matrix.indices, values, fill)
        else:
            blocks, width = [], max(1, _BLOCK_ENTRIES // size)
            for first in range(0, size, width):
                block = read_weights(name, matrix[:, first : first + width].T)
                column_min = fill[first : first + width] = block.min(axis=1)
                columns, rows = np.nonzero(block > column_min[:, None])
                blocks.append((columns + first, rows, block[columns, rows]))
            columns, rows, values = map(np.concatenate, zip(*blocks, strict=True))
            transitions = cls.from_entries(columns, rows, values, fill)
        epsilon = np.finfo(matrix.dtype if matrix.dtype.kind == "f" else float).eps
        transitions.reject_transposed(name, float(epsilon))
        return transitions

    def __getstate__(self) -> dict[str, np.ndarray]:
        names = [field.name for field in fields(self) if field.name != "offsets"]
        return {name: getattr(self, name) for name in ["columns", *names]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore the fields. Older pickles lack the restart fields, and include stale caches."""
        defaults = self.from_entries(*(state[key] for key in ("columns", "rows", "values", "fill")))
        vars(self).update({key: state.get(key, value) for key, value in vars(defaults).items()})

    @property
    def size(self) -> int:
        return len(self.fill)

    @cached_property
    def _keys(self) -> np.ndarray:
        """The flat indexes of the observed entries, followed by a sentinel."""
        return np.append(self.columns * self.size + self.rows, self.size**2)

    @cached_property
    def columns(self) -> np.ndarray:
        """The column of each observed entry."""
        return np.arange(self.size).repeat(np.diff(self.offsets))

    @cached_property
    def excess(self) -> csc_array:
        """The observed entries minus their column's fill value, shape (V, V)."""
        differences = self.values - self.fill[self.columns] if self.fill.any() else self.values
        index_type = np.int32 if len(differences) < 2**31 else np.int64  # as csgraph requires
        indexes = (x.astype(index_type, copy=False) for x in (self.rows, self.offsets))
        return csc_array((differences, *indexes), (self.size, self.size))

    @cached_property
    def column_sums(self) -> np.ndarray:
        counts, observed = np.diff(self.offsets), np.zeros(self.size)
        observed[counts > 0] = np.add.reduceat(self.values, self.offsets[:-1][counts > 0])
        unobserved_counts = self.size - counts
        return observed + self.fill * unobserved_counts + self.is_restart * self.restart.sum()

    @cached_property
    def intervals(self) -> Intervals:
        fill = np.where(self.dead_end, 0, self.fill)
        return Intervals.from_entries(self.columns, self.rows, self.values, fill)

    @cached_property
    def cumulative(self) -> np.ndarray:
        """Each state's cumulative distribution as a row, shape (V, V); all 0 for a dead end."""
        sums = self.to_dense().T.cumsum(axis=1) * ~self.dead_end[:, None]
        return sums / np.where(sums[:, -1:] > 0, sums[:, -1:], 1)

    @cached_property
    def restart_cumulative(self) -> np.ndarray:
        sums = self.restart.cumsum()
        return sums / sums[-1]

    def map_entries(self, function: Callable[..., np.ndarray], *others: Self) -> Self:
        """Apply an elementwise `function` to this matrix and to `others` of the same structure."""
        operands = (self, *others)
        fill = function(*(matrix.fill for matrix in operands))
        fill[self.is_restart] = 0
        return replace(
            self,
            values=function(*(matrix.values for matrix in operands)),
            fill=fill,
            restart=function(*(matrix.restart for matrix in operands)),
            dead_end=np.zeros(self.size, bool),
        )

    def get_entries(self, current_states: np.ndarray, next_states: np.ndarray) -> np.ndarray:
        """Return `P[next_states, current_states]` for two index arrays of equal shape."""
        keys = current_states * self.size + next_states
        indexes = self._keys.searchsorted(keys)
        is_observed = self._keys[indexes] == keys
        entries = np.where(
            self.is_restart[current_states], self.restart[next_states], self.fill[current_states]
        )
        entries[is_observed] = self.values[indexes[is_observed]]
        return entries

    def get_column(self, state: int) -> np.ndarray:
        column = np.full(self.size, self.fill[state])
        next_states, probabilities = self._get_stored_entries(state)
        column[next_states] = probabilities
        return column

    def get_diagonal(self) -> np.ndarray:
        return np.where(self.is_restart, self.restart, self.fill) + self.excess.diagonal()

    def to_dense(self) -> np.ndarray:
        matrix = np.zeros((self.size, self.size), self.values.dtype, order="F")
        filled = np.flatnonzero(self.fill)
        matrix[:, filled] = self.fill[filled]
        matrix[:, self.is_restart] = self.restart[:, None]
        matrix[self.rows, self.columns] = self.values
        return matrix

    def advance(self, distribution: np.ndarray) -> np.ndarray:
        """Return `P @ distribution`, both of shape (V,)."""
        restarted = self.restart * distribution[self.is_restart].sum()
        return self.excess @ distribution + self.fill @ distribution + restarted

    def advance_by(self, steps: int, distribution: np.ndarray) -> np.ndarray:
        """Return `P^steps @ distribution`, by repeated squaring where that is faster.

        A stochastic matrix is renormalized, as its rounding errors would grow with `steps`.
        """
        is_stochastic = np.abs(self.column_sums - 1).max() <= SUM_TOLERANCE
        if self.size > _MAX_SQUARED_STATES or steps <= 30 + self.size:
            divisors = self.column_sums if is_stochastic else 1
            for _ in range(steps):
                distribution = self.advance(distribution / divisors)
            return distribution
        power = self.to_dense()
        for bit in range(steps.bit_length()):
            if is_stochastic:
                power /= power.sum(axis=0)
            if steps >> bit & 1:
                distribution = power @ distribution
            power = power @ power
        return distribution

    def reject_transposed(self, name: str, epsilon: float) -> None:
        """Reject a matrix whose rows sum to 1 and whose columns do not.

        Sums of 0 are ignored, since a state may have no successors in either convention.
        """
        column_errors = _compute_sum_errors(self.column_sums)
        column = column_errors.argmax()
        if (column_error := column_errors[column] - epsilon * self.size) <= 0:
            return
        row_error = _compute_sum_errors(self.advance(np.ones(self.size))).max()
        if row_error < min(_ROUNDED_SUM_TOLERANCE, column_error / 2):
            raise NotStochasticError(
                f"the rows of {name} sum to 1 and column {column} sums to "
                f"{self.column_sums[column]:.7g}, but the convention is P[next, current]; "
                "pass the transpose, P.T"
            )

    def find_top_successors(self, state: int, k: int) -> list[tuple[float, int]]:
        """Return up to `k` (log probability, state) pairs, best first and then by index."""
        states, probabilities = self._get_stored_entries(state)
        fill = 0.0 if self.dead_end[state] else float(self.fill[state])
        if fill and np.count_nonzero(probabilities > fill) < k:
            # The unobserved states tie, so only the k lowest indexes can be among the top k.
            lowest = _find_nth_missing(states, np.arange(min(k, self.size - len(states))))
            states = np.concatenate([states, lowest])
            probabilities = np.concatenate([probabilities, np.full(len(lowest), fill)])
        if len(states) > _MAX_SORTED_SUCCESSORS + k:
            is_candidate = probabilities >= np.partition(probabilities, -k)[-k]
            states, probabilities = states[is_candidate], probabilities[is_candidate]
        best = np.lexsort((states, -probabilities))[:k]
        return list(zip(np.log(probabilities[best]).tolist(), states[best].tolist(), strict=True))

    def _get_stored_entries(self, state: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and values in the column of `state` that do not come from `fill`."""
        if self.is_restart[state]:
            [next_states] = self.restart.nonzero()
            return next_states, self.restart[next_states]
        span = slice(*self.offsets[state : state + 2].tolist())
        return self.rows[span], self.values[span]


def _compute_sum_errors(sums: np.ndarray) -> np.ndarray:
    return np.where(sums > 0, np.abs(sums - 1), 0)


def _find_nth_missing(present: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Return the `n`-th non-negative integers, counted from 0, not in the sorted `present`."""
    missing_before = present - np.arange(len(present))
    return n + missing_before.searchsorted(n, "right")
