"""The chain's exception types. Each is a `MarkovError`, and so a `ValueError`."""

from markov.errors import MarkovError


class NotFittedError(MarkovError):
    """`P` or `pi` is required, and was neither fitted nor assigned."""


class NotStochasticError(MarkovError):
    """A column of a transition matrix, or an initial distribution, does not sum to 1."""


class TerminalStateError(MarkovError):
    """The result depends on a state with no observed successor, and `terminal` is not set."""


class SolverError(MarkovError):
    """No accurate result was found, because of underflow or slow convergence."""
