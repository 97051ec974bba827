"""The expected total reward that a chain collects before it leaves a set of transient nodes.

With the other nodes merged into a *sink*, node 0, the equations are x[0] = 0 and

    rates[i].sum() * x[i] = rewards[i] + rates[i] @ x.

Subtraction-free elimination first removes the nodes that add few edges. The remaining *core* is
eliminated too if it is small, and iterated if it mixes quickly. Otherwise the equations are reduced
to stationary distributions, whose solver copes with slow mixing.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.sparse.csgraph import breadth_first_order

from markov.chain.solvers import elimination
from markov.chain.solvers.elimination import MAX_DENSE_STATES, MAX_DIRECT_STATES, MAX_FILL_IN
from markov.chain.solvers.irreducible import solve_irreducible
from markov.chain.solvers.value_iteration import iterate_rewards

_MIN_CORE_SIZE = 200  # from here down, dense elimination is faster
_MAX_REVERSED_COLUMNS = 8  # for more, one expensive elimination beats a solve for each


def solve_total_rewards(
    rates: sparse.csr_array, is_transient: np.ndarray, rewards: sparse.csr_array
) -> np.ndarray:
    """Return x for each column of `rewards`, shape (nodes, columns); 0 outside `is_transient`.

    Every transient node must have a path to a node that is not transient.
    """
    nodes = np.append(is_transient.argmin(), np.flatnonzero(is_transient))  # the sink comes first
    index_of = np.where(is_transient, is_transient.cumsum(), 0)
    edges = rates[nodes[1:]].tocoo()
    merged = elimination.build_rates(edges.row + 1, index_of[edges.col], edges.data, len(nodes))
    core, rounds = elimination.eliminate_sparse(merged, _MIN_CORE_SIZE, merged.nnz * 5 // 4)
    totals = _solve_through(rounds, rewards, nodes, partial(_solve_core, core))
    if not np.isfinite(totals.max()):
        raise elimination.create_underflow_error()
    return totals


def _solve_through(
    rounds: list[elimination.EliminationRound],
    rewards: sparse.csr_array,
    nodes: np.ndarray,
    solve_core: Callable[[sparse.csr_array], np.ndarray],
) -> np.ndarray:
    """Return x for the rows `nodes` of `rewards`, given a solver for the core that `rounds` left.

    An eliminated node passes its reward to its predecessors, and gets its x from its successors.
    """
    totals, rewards, substitutions = np.zeros(rewards.shape), rewards[nodes], []
    for eliminated, inflow, outflow, exit_rates in rounds:
        visit_rewards = sparse.diags_array(1 / exit_rates) @ rewards[eliminated]
        solved, nodes = nodes[eliminated], nodes[~eliminated]
        shape = len(solved), len(totals)
        outflow = sparse.csr_array((outflow.data, nodes[outflow.indices], outflow.indptr), shape)
        substitutions.append((solved, visit_rewards, outflow))
        rewards = rewards[~eliminated] + inflow @ visit_rewards
    totals[nodes] = solve_core(rewards)
    for solved, visit_rewards, outflow in reversed(substitutions):
        totals[solved] = visit_rewards + outflow @ totals
    return totals


def _solve_core(rates: sparse.csr_array, rewards: sparse.csr_array) -> np.ndarray:
    size = rates.shape[0]
    if size <= MAX_DIRECT_STATES:
        return _solve_dense(rates, rewards)
    if (totals := iterate_rewards(rates, rewards)) is not None:
        return totals
    if rewards.shape[1] > _MAX_REVERSED_COLUMNS:
        max_edges = MAX_FILL_IN + rates.nnz
        core, rounds = elimination.eliminate_sparse(rates, MAX_DIRECT_STATES, max_edges)
        if core.shape[0] <= MAX_DENSE_STATES:
            return _solve_through(rounds, rewards, np.arange(size), partial(_solve_dense, core))
    return _solve_by_reversal(rates, rewards.toarray())


def _solve_dense(rates: sparse.csr_array, rewards: sparse.csr_array) -> np.ndarray:
    """Solve with the triangular factors of GTH elimination. Negated, their entries only add."""
    factors, exit_rates, underflow_state = elimination.eliminate_dense(rates.toarray())
    if underflow_state:
        raise elimination.create_underflow_error()
    factors = -factors[1:, 1:]
    np.fill_diagonal(factors, exit_rates[1:])
    totals = rewards.toarray()
    totals[0] = 0
    forwarded = solve_triangular(factors, totals[1:], check_finite=False)
    totals[1:] = solve_triangular(
        factors, forwarded, lower=True, unit_diagonal=True, check_finite=False
    )
    return totals


def _solve_by_reversal(rates: sparse.csr_array, rewards: np.ndarray) -> np.ndarray:
    """Solve with one stationary distribution for each column of `rewards`, and one more.

    Let the sink restart the chain uniformly, and let w be the stationary distribution. Reverse the
    flows w[i] * rates[i, j], and give the sink the outflows w[i] * rewards[i]. The balance
    equations of that graph are the equations for x, with weight 1 on the sink.
    """
    size = rates.shape[0]
    restart = sparse.csr_array((np.arange(size) > 0)[None] / size)
    restarting = sparse.vstack([restart, rates[1:]], format="csr")
    weights = solve_irreducible(restarting)
    reversed_flows = (sparse.diags_array(weights) @ restarting).T.tocsr()[1:]
    totals = np.zeros_like(rewards)
    for column in np.flatnonzero(rewards[1:].any(axis=0)):
        outflows = np.append(0, weights[1:] * rewards[1:, column])
        flows = sparse.vstack([sparse.csr_array(outflows[None]), reversed_flows], format="csr")
        reached = breadth_first_order(flows, 0, return_predecessors=False)
        balance = solve_irreducible(flows[reached][:, reached])
        if not balance[0] > elimination.MIN_RATE:
            raise elimination.create_underflow_error()
        totals[reached[1:], column] = balance[1:] / balance[0]
    return totals
