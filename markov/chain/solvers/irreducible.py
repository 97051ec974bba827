"""Choose between elimination and iteration for the stationary distribution of one class."""

import numpy as np
from scipy import sparse

from markov.chain.errors import SolverError
from markov.chain.solvers import aggregation, elimination
from markov.chain.solvers.elimination import MAX_DENSE_STATES, MAX_DIRECT_STATES, MAX_FILL_IN


def solve_irreducible(rates: sparse.csr_array) -> np.ndarray:
    """Return the stationary distribution of the strongly connected graph `rates`."""
    if rates.shape[0] <= MAX_DIRECT_STATES:
        return elimination.solve_dense(rates.toarray())
    if (distribution := aggregation.solve_iteratively(rates, max_stalled_rounds=3)) is not None:
        return distribution
    core, rounds = elimination.eliminate_sparse(rates, MAX_DIRECT_STATES, MAX_FILL_IN + rates.nnz)
    if core.shape[0] <= MAX_DENSE_STATES:
        return elimination.back_substitute(elimination.solve_dense(core.toarray()), rounds)
    # Long paths slow the iteration most, and are the cheapest to eliminate.
    core, rounds = elimination.eliminate_sparse(rates, MAX_DIRECT_STATES, 2 * rates.nnz)
    if (distribution := aggregation.solve_iteratively(core, max_stalled_rounds=20)) is not None:
        return elimination.back_substitute(distribution, rounds)
    raise SolverError(
        f"the solver did not converge: {rates.shape[0]:,} states mix too slowly for iteration, and "
        "have too many transitions for elimination; merge states, or smooth with alpha="
    )
