"""Long-run distributions of any chain: periodic, reducible or nearly reducible."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from markov.chain import graph
from markov.chain.solvers import elimination, solve_irreducible
from markov.chain.transitions import Transitions

_PAGERANK_TOLERANCE = 1e-12  # on the sum of the absolute errors
_MAX_POWER_ITERATIONS = 500


def compute_stationary(matrix: Transitions, start: np.ndarray) -> np.ndarray:
    """Return the long-run average of the distributions that follow `start`, shape (V,).

    The chain is eventually absorbed into a closed class. Each has one stationary distribution,
    which is weighted by the probability of absorption into that class.
    """
    rates, classes = graph.build_rates(matrix), graph.get_graph(matrix)
    class_of, is_closed = classes.class_of, classes.is_closed
    start = np.pad(start, (0, len(class_of) - matrix.size))

    result = _compute_class_weights(rates, start, class_of, is_closed)[class_of]
    by_class, sizes = class_of.argsort(kind="stable"), np.bincount(class_of)
    rates, ends = rates[by_class][:, by_class], sizes.cumsum()
    for class_index in np.flatnonzero(is_closed & (sizes > 1)):
        span = slice(ends[class_index] - sizes[class_index], ends[class_index])
        states = by_class[span]
        if result[states[0]]:
            weights = solve_irreducible(rates[span, span])
            result[states] *= weights / weights[states < matrix.size].sum()
    return result[: matrix.size] / result[: matrix.size].sum()


def compute_pagerank(matrix: Transitions, damping: float) -> np.ndarray:
    """Return the stationary distribution of `damping * P + (1 - damping) / V`, shape (V,).

    Each step multiplies the error by at most `damping`, which bounds it by the last change. With
    `damping` near 1 the iteration can stall, and the general solver takes over.
    """
    uniform = np.full(matrix.size, 1 / matrix.size)
    ranks, teleport = uniform, (1 - damping) / matrix.size
    for _ in range(_MAX_POWER_ITERATIONS):
        previous, ranks = ranks, damping * matrix.advance(ranks / matrix.column_sums) + teleport
        change = np.abs(ranks - previous).sum() + np.finfo(float).eps
        if damping * change < _PAGERANK_TOLERANCE * (1 - damping):
            return ranks
    return compute_stationary(matrix.map_entries(lambda p: damping * p + teleport), uniform)


def _compute_class_weights(
    rates: sparse.csr_array, start: np.ndarray, class_of: np.ndarray, is_closed: np.ndarray
) -> np.ndarray:
    """Return the probability of absorption into each class, from the distribution `start`.

    Each closed class is collapsed to one state that restarts the chain. That chain visits those
    states in proportion to their absorption probabilities, so one solve gives them all.
    """
    weights, closed = np.zeros(len(is_closed)), np.flatnonzero(is_closed)
    transient = np.flatnonzero(~is_closed[class_of])
    if len(closed) == 1 or not start[transient].any():
        weights[closed] = 1 if len(closed) == 1 else np.bincount(class_of, start)[closed]
        return weights
    # Node 0 is the restart, followed by the closed classes and then by the transient states.
    node_of = is_closed.cumsum()[class_of]
    node_of[transient] = 1 + len(closed) + np.arange(len(transient))
    edges, size = rates.tocoo(), 1 + len(closed) + len(transient)
    closed_nodes = 1 + np.arange(len(closed))
    source = np.concatenate([node_of[edges.row], np.zeros_like(node_of), closed_nodes])
    target = np.concatenate([node_of[edges.col], node_of, np.zeros_like(closed)])
    values = np.concatenate([edges.data, start, np.ones(len(closed))])
    restarting = elimination.normalize_rows(elimination.build_rates(source, target, values, size))
    reached, visits = breadth_first_order(restarting, 0, return_predecessors=False), np.zeros(size)
    visits[reached] = solve_irreducible(restarting[reached][:, reached])
    weights[closed] = visits[closed_nodes]
    if not weights.sum() > elimination.MIN_RATE:
        raise elimination.create_underflow_error()
    return weights / weights.sum()
