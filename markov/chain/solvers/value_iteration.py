"""Expected total rewards by iteration, with upper and lower bounds on what remains to be summed.

The total is the sum over k of `gain`, the expected reward of step k. It converges only as fast as
the chain exits, which can take 1e15 steps. But `gain` and `exits`, the probability of exiting at
step k, are multiplied by the same matrix at every step, so the range of their ratio can only
shrink. The remaining exits sum to `survival`, so the remaining gains lie within that range times
`survival`. The range closes as fast as the transient nodes mix.
"""

import numpy as np
from scipy import sparse

from markov.chain.solvers import elimination

_TOLERANCE = 1e-12  # relative, in each entry
_STEPS_PER_ROUND = 10
_MAX_STALLED_ROUNDS = 4
_BLOCK_COLUMNS = 16


def iterate_rewards(rates: sparse.csr_array, rewards: sparse.csr_array) -> np.ndarray | None:
    """Return the totals for each column of `rewards`, or None if the bounds stall.

    Node 0 of `rates` is the sink.
    """
    exit_rates = rates.sum(axis=1)[1:]
    if exit_rates.min() < elimination.MIN_RATE:
        return None
    # A lazy jump chain, so that a periodic chain converges too.
    jumps = 0.9 * elimination.normalize_rows(rates)[1:]
    step = jumps[:, 1:] + 0.1 * sparse.eye_array(len(exit_rates))
    exits, totals = jumps[:, [0]].toarray(), np.zeros(rewards.shape)
    for start in range(0, rewards.shape[1], _BLOCK_COLUMNS):
        columns = slice(start, start + _BLOCK_COLUMNS)
        gain = 0.9 * rewards[1:, columns].toarray() / exit_rates[:, None]
        if (block := _sum_gains(step, exits, gain)) is None:
            return None
        totals[1:, columns] = block
    return totals


def _sum_gains(step: sparse.csr_array, exits: np.ndarray, gain: np.ndarray) -> np.ndarray | None:
    """Return the sum over k of `step^k @ gain`, or None if the error stops halving."""
    vectors = np.hstack([np.ones_like(exits), exits, gain])
    sums, min_error, stalled_rounds = np.zeros_like(vectors), np.inf, 0
    while stalled_rounds < _MAX_STALLED_ROUNDS:
        for _ in range(_STEPS_PER_ROUND):
            sums += vectors
            vectors = step @ vectors
        survival, exits, gain = np.hsplit(vectors, [1, 2])
        error = np.inf
        if exits.min() > elimination.MIN_RATE:
            with np.errstate(over="ignore", invalid="ignore"):
                ratios = gain / exits
                lower_bound = sums[:, 2:] + survival * ratios.min(axis=0)
                gap = survival * np.ptp(ratios, axis=0)
                error = (gap / np.maximum(lower_bound, elimination.MIN_RATE)).max()
            if error < _TOLERANCE:
                return lower_bound
        is_halved = error < min_error / 2
        min_error, stalled_rounds = (error, 0) if is_halved else (min_error, stalled_rounds + 1)
    return None
