"""The Markov chapter: a first-order chain in NumPy and SciPy, which never imports Numba.

Start with `model`, which has the public class, and `transitions`, which stores its matrix.
`graph`, `stationary` and `first_passage` analyze a chain, using the numerical code in `solvers`.
"""

from markov.chain.errors import NotFittedError, NotStochasticError, SolverError, TerminalStateError
from markov.chain.model import SimpleMarkovModel

__all__ = [
    "NotFittedError",
    "NotStochasticError",
    "SimpleMarkovModel",
    "SolverError",
    "TerminalStateError",
]
