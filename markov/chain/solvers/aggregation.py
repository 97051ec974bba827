"""The stationary distribution of a large chain, by iterative aggregation with an error check.

A small change between steps does not bound the error, as a chain may take 1e14 steps to mix. So
two random estimates are iterated, and the result is accepted once they agree in every state.

Two more vectors, the probes, reveal the slow modes: within a group of states that mixes quickly,
their ratio is soon constant. The groups' weights are then solved exactly, from the small chain
between the groups. Groups derived from the estimates would merge exactly the states on which those
agree, and could make them agree on a wrong result.
"""

import numpy as np
from scipy import sparse

from markov.chain.solvers import elimination

TOLERANCE = 1e-11  # relative, in each state
_STEPS_PER_ROUND = 30
_GROUP_COUNT = 300


def solve_iteratively(rates: sparse.csr_array, max_stalled_rounds: int) -> np.ndarray | None:
    """Return the distribution, or None if the error fails to halve in `max_stalled_rounds`."""
    size, exit_rates = rates.shape[0], rates.sum(axis=1)
    if exit_rates.min() < elimination.MIN_RATE:
        return None
    # Iterate the jump chain, whose convergence does not depend on the holding times.
    jump_matrix = elimination.normalize_rows(rates)
    backward, flows = jump_matrix.T.tocsr(), jump_matrix.tocoo()
    vectors = np.random.default_rng(0).lognormal(sigma=2, size=(size, 4))
    min_error, stalled_rounds = np.inf, 0
    while stalled_rounds < max_stalled_rounds:
        for _ in range(_STEPS_PER_ROUND):
            # A lazy step, so that a periodic chain converges too.
            vectors = 0.25 * vectors + 0.75 * (backward @ vectors)
        vectors /= vectors.sum(axis=0)
        if vectors.min() < elimination.MIN_RATE:
            return None
        estimate, other_estimate, probe, other_probe = vectors.T
        error = max(
            np.ptp(np.log(estimate / other_estimate)),
            np.abs(backward @ estimate / estimate - 1).max(),
        )
        if error < TOLERANCE:
            return estimate / exit_rates / (estimate / exit_rates).sum()
        min_error, stalled_rounds = (
            (error, 0) if error < min_error / 2 else (min_error, stalled_rounds + 1)
        )
        group = _assign_groups(np.log(probe / other_probe))
        estimate[:], other_estimate[:] = (
            _reweight_groups(estimate, group, flows),
            _reweight_groups(other_estimate, group, flows),
        )
    return None


def _assign_groups(ratio: np.ndarray) -> np.ndarray:
    """Return each state's group: sort the states by `ratio`, and split at the widest gaps."""
    order, boundaries = ratio.argsort(), np.zeros(len(ratio), np.int64)
    boundaries[1 + np.diff(ratio[order]).argsort()[1 - _GROUP_COUNT :]] = 1
    return boundaries.cumsum()[order.argsort()]


def _reweight_groups(weights: np.ndarray, group: np.ndarray, flows: sparse.coo_array) -> np.ndarray:
    """Keep the proportions within each group, and balance the flows between the groups."""
    group_count = group.max() + 1
    within = weights / np.bincount(group, weights)[group]
    pairs = group[flows.row] * group_count + group[flows.col]
    coarse = np.bincount(pairs, within[flows.row] * flows.data, group_count**2).reshape(
        group_count, group_count
    )
    return within * elimination.solve_dense(coarse)[group]
