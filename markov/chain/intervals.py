"""Guide tables for sampling a step in expected constant time, in a chain of any size."""

from typing import NamedTuple, Self

import numpy as np

UNOBSERVED, DEAD_END = -1, -2  # outcomes that are not a state index


class Intervals(NamedTuple):
    """For each state, a partition of [0, 1) into one interval for each outcome of a step.

    A state has an entry for each observed successor and then, if needed, one for all UNOBSERVED
    successors or for a DEAD_END. With k entries, the i-th element of `guide` is the entry whose
    interval contains i / k, so a search starts next to its result (Chen and Asau's method).

    Pickles of sampled chains refer to this class by its module, name and five fields.
    """

    offsets: np.ndarray  # (V + 1,) where each state's entries start in the other arrays
    ends: np.ndarray  # the upper bound of each interval
    outcomes: np.ndarray
    guide: np.ndarray
    missing_before: np.ndarray  # how many states below the outcome are not observed successors

    @classmethod
    def from_entries(
        cls, columns: np.ndarray, rows: np.ndarray, values: np.ndarray, fill: np.ndarray
    ) -> Self:
        """Build the tables from the fields of a `Transitions`. Columns need not sum to 1."""
        size = len(fill)
        observed_counts = np.bincount(columns, minlength=size)
        unobserved_mass = fill * (size - observed_counts)
        totals = np.bincount(columns, values, size) + unobserved_mass
        [extended_states] = np.nonzero((unobserved_mass > 0) | (totals == 0))
        insert_indexes = observed_counts.cumsum()[extended_states]
        outcomes = np.insert(
            rows, insert_indexes, np.where(totals[extended_states] > 0, UNOBSERVED, DEAD_END)
        )
        totals[totals == 0] = 1
        probabilities = np.insert(
            values / totals[columns],
            insert_indexes,
            unobserved_mass[extended_states] / totals[extended_states],
        )

        states = np.insert(columns, insert_indexes, extended_states)
        offsets = states.searchsorted(np.arange(size + 1))
        start, stop, sums = (
            offsets[states],
            offsets[states + 1],
            np.append(0, probabilities.cumsum()),
        )
        rank = np.arange(len(states)) - start
        guide = sums[1:].searchsorted(sums[start] + rank / (stop - start)).clip(start, stop - 1)
        ends = sums[1:] - sums[start]
        ends[offsets[1:] - 1] = 1  # regardless of rounding errors
        return cls(offsets, ends, outcomes, guide, outcomes - rank)
