"""Where and when a chain first enters a set of states.

Both follow from conditioning on the first step. For each state i outside the set,

    x[i] = reward[i] + sum over j outside the set of P[j, i] * x[j].

A reward of 1 makes x the expected number of steps. The probability of stepping straight into a
closed class, as the reward, makes x the probability of absorption into that class.
"""

import numpy as np
from scipy import sparse

from markov.chain import graph
from markov.chain.solvers import solve_total_rewards
from markov.chain.transitions import Transitions

MAX_RESULT_ENTRIES = 250_000_000


def compute_absorption_probabilities(matrix: Transitions) -> np.ndarray:
    """Return the probability of ending in each closed class from each state, shape (classes, V)."""
    classes = graph.get_graph(matrix)
    class_of, is_closed = classes.class_of, classes.is_closed
    closed_count = np.count_nonzero(is_closed)
    if closed_count == 1:
        return np.ones((1, matrix.size))
    if closed_count * matrix.size > MAX_RESULT_ENTRIES:
        raise ValueError(
            f"{closed_count:,} closed classes and {matrix.size:,} states give more than "
            f"{MAX_RESULT_ENTRIES:,} absorption probabilities; for one start distribution, "
            "assign pi and call stationary_distribution"
        )
    is_transient = ~is_closed[class_of]
    [recurrent] = np.nonzero(~is_transient)
    coordinates = recurrent, is_closed.cumsum()[class_of[recurrent]] - 1
    shape = len(class_of), closed_count
    membership = sparse.csr_array((np.ones(len(recurrent)), coordinates), shape)
    rates = graph.build_rates(matrix)
    probabilities = solve_total_rewards(rates, is_transient, rates @ membership)
    probabilities[coordinates] = 1
    probabilities /= probabilities.sum(axis=1, keepdims=True)  # so rounding never exceeds 1
    return probabilities[: matrix.size].T


def compute_hitting_times(matrix: Transitions, targets: np.ndarray) -> np.ndarray:
    """Return the expected number of steps from each state to any of `targets`, shape (V,).

    It is infinite wherever the chain can, before it hits a target, enter a state that has no path
    to one.
    """
    rates = graph.build_rates(matrix)
    nodes = np.arange(rates.shape[0])
    is_target = np.isin(nodes, targets)
    rates.data[is_target.repeat(np.diff(rates.indptr))] = 0  # the chain stops at a target
    rates.eliminate_zeros()
    is_infinite = graph.find_ancestors(rates, ~graph.find_ancestors(rates, is_target))
    step_costs = sparse.csr_array((nodes < matrix.size)[:, None], dtype=float)  # 0 for a hub
    times = solve_total_rewards(rates, ~is_target & ~is_infinite, step_costs)[:, 0]
    return np.where(is_infinite, np.inf, times)[: matrix.size]
