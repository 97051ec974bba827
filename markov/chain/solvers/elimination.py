"""The state elimination of Grassmann, Taksar and Heyman (GTH, 1985), dense and sparse.

A state is eliminated by redirecting its inflows to its successors. Once the other states'
probabilities are known, its own is its inflow divided by its exit rate. There is no subtraction,
so even a probability of 1e-200 has a small relative error.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from markov.chain.errors import SolverError

MAX_DIRECT_STATES = 2000  # always solved by dense elimination, which takes cubic time
MAX_DENSE_STATES = 5000  # solved that way if iteration is no alternative
MAX_FILL_IN = 5_000_000  # edges that sparse elimination may add
MIN_RATE = 1e-290  # a smaller rate may have lost terms to underflow
_BLOCK_SIZE = 64


def build_rates(
    source: np.ndarray, target: np.ndarray, values: np.ndarray, size: int
) -> sparse.csr_array:
    """Sum the edges from `source` to `target` into a matrix of rates, without self-loops."""
    is_edge = (source != target) & (values > 0)
    coordinates = source[is_edge].astype(np.int32), target[is_edge].astype(np.int32)
    return sparse.csr_array((values[is_edge], coordinates), (size, size))


def normalize_rows(rates: sparse.csr_array) -> sparse.csr_array:
    """Return the jump chain: `rates`, scaled so that each row sums to 1."""
    scaled = rates.copy()
    scaled.data /= rates.sum(axis=1).repeat(np.diff(rates.indptr))
    return scaled


def create_underflow_error() -> SolverError:
    return SolverError(
        "the result is outside the range of floating point: one part of the chain reaches another "
        f"with a probability below {MIN_RATE:g}"
    )


def solve_dense(rates: np.ndarray) -> np.ndarray:
    """Return the stationary distribution of the irreducible `rates`, ignoring the diagonal."""
    order = np.arange(len(rates))
    factors, exit_rates, underflow_state = eliminate_dense(rates.copy())
    if underflow_state:  # that state's exit rate underflowed, so eliminate all the others
        order[[0, underflow_state]] = underflow_state, 0
        factors, exit_rates, underflow_state = eliminate_dense(rates[np.ix_(order, order)])
        if underflow_state:
            raise create_underflow_error()
    # Substitute in log space: the states between two likely states may underflow.
    logs = np.zeros(len(rates))
    with np.errstate(divide="ignore"):
        for k in range(1, len(rates)):
            inflows = logs[:k] + np.log(factors[:k, k] / exit_rates[k])
            max_inflow = max(inflows.max(), -1e300)
            logs[k] = max_inflow + np.log(np.exp(inflows - max_inflow).sum())
    weights = np.exp(logs - logs.max())[order]
    return weights / weights.sum()


def eliminate_dense(rates: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Eliminate every state but 0, from the last, in place.

    Return the factors, the exit rates, and the state whose exit rate underflowed, or 0. Among the
    states below k, column k holds the inflows of k, and row k its outflows over its exit rate.
    """
    exit_rates = np.ones(len(rates))
    for stop in range(len(rates), 1, -_BLOCK_SIZE):
        start = max(stop - _BLOCK_SIZE, 1)
        for k in reversed(range(start, stop)):
            eliminated = slice(k + 1, stop)
            rates[k, :k] += rates[k, eliminated] @ rates[eliminated, :k]
            rates[:k, k] += rates[:k, eliminated] @ rates[eliminated, k]
            exit_rates[k] = rates[k, :k].sum()
            if exit_rates[k] < MIN_RATE:
                return rates, exit_rates, k
            rates[k, :k] /= exit_rates[k]
        # Update the remaining states for the whole block with one matrix product.
        rates[:start, :start] += rates[:start, start:stop] @ rates[start:stop, :start]
    return rates, exit_rates, 0


class EliminationRound(NamedTuple):
    """States that were eliminated together."""

    eliminated: np.ndarray  # (states before the round,) bool
    inflow: sparse.csr_array  # (kept, eliminated)
    outflow: sparse.csr_array  # (eliminated, kept), with rows that sum to 1
    exit_rates: np.ndarray  # (eliminated,)


def eliminate_sparse(
    rates: sparse.csr_array, size: int, max_edges: int
) -> tuple[sparse.csr_array, list[EliminationRound]]:
    """Eliminate states until `size` remain, or until there would be over `max_edges` edges.

    Each round takes the states that cause less fill-in than any of their neighbours. No two of
    those are adjacent, so they can be eliminated together. Return the remaining rates, and the
    rounds.
    """
    rng, rounds = np.random.default_rng(0), []
    while (state_count := rates.shape[0]) > size:
        source, target = rates.nonzero()
        exit_rates = rates.sum(axis=1)
        in_degrees, out_degrees = np.bincount(target, minlength=state_count), np.diff(rates.indptr)
        fill_in = in_degrees * out_degrees.astype(float)
        cost = np.where(exit_rates < MIN_RATE, np.inf, fill_in + rng.random(state_count))
        eliminated = cost < np.inf
        eliminated[np.where(cost[source] > cost[target], source, target)] = False
        is_stalled = eliminated.sum() < state_count / 500
        added_edges = (fill_in - in_degrees - out_degrees)[eliminated].sum()
        if is_stalled or rates.nnz + added_edges > max_edges:
            break
        kept = rates[~eliminated]
        inflow, outflow = kept[:, eliminated], normalize_rows(rates[eliminated][:, ~eliminated])
        rounds.append(EliminationRound(eliminated, inflow, outflow, exit_rates[eliminated]))
        flows = (kept[:, ~eliminated] + inflow @ outflow).tocoo()
        rates = build_rates(flows.row, flows.col, flows.data, flows.shape[0])
    return rates, rounds


def back_substitute(distribution: np.ndarray, rounds: list[EliminationRound]) -> np.ndarray:
    """Extend the `distribution` of the states that `eliminate_sparse` kept to all states."""
    for eliminated, inflow, _, exit_rates in reversed(rounds):
        weights = np.empty(len(eliminated))
        weights[~eliminated], weights[eliminated] = distribution, distribution @ inflow / exit_rates
        distribution = weights / weights.sum()
    return distribution
