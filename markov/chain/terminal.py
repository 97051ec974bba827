"""What follows a *terminal state*: one for which no successor was observed or assigned.

The data does not say. A shop's visitor who has bought may stay a buyer ("absorb"), be replaced by
a new visitor ("restart"), or jump to any state ("uniform"), and the long run differs in each case.
"""

__lazy_modules__ = ["scipy.sparse.csgraph"]

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import dijkstra

from markov.chain.errors import NotFittedError, TerminalStateError
from markov.chain.states import StateSpace
from markov.chain.transitions import Transitions

POLICIES = ("absorb", "restart", "uniform")


def apply_policy(matrix: Transitions, policy: str, pi: np.ndarray) -> Transitions:
    """Return `matrix` with the columns of its terminal states set by `policy`."""
    is_terminal = matrix.dead_end | (matrix.column_sums == 0)
    if not is_terminal.any():
        return matrix
    fill = np.where(is_terminal, 1 / matrix.size if policy == "uniform" else 0, matrix.fill)
    matrix = replace(matrix, fill=fill, dead_end=np.zeros(matrix.size, bool))
    if policy == "restart":
        if not pi.any():
            raise NotFittedError('terminal="restart" requires pi; call fit, or assign pi')
        return replace(matrix, is_restart=is_terminal, restart=pi / pi.sum())
    if policy == "absorb":
        [states] = is_terminal.nonzero()
        indexes = matrix.offsets[states]
        return replace(
            matrix,
            offsets=matrix.offsets + np.append(0, is_terminal.cumsum()),
            rows=np.insert(matrix.rows, indexes, states),
            values=np.insert(matrix.values, indexes, 1),
        )
    return matrix


def find_reachable_dead_ends(
    matrix: Transitions, start: np.ndarray, steps: float = np.inf
) -> np.ndarray:
    """Return a mask of the dead ends whose columns are used in `steps` steps from `start`."""
    if not matrix.dead_end.any():
        return matrix.dead_end
    # Only unsmoothed fits have dead ends, so the observed entries are all the other edges.
    sources = np.flatnonzero(start)
    distances = dijkstra(matrix.excess.T, indices=sources, unweighted=True, min_only=True)
    return matrix.dead_end & (distances < min(steps, matrix.size))


def reject_dead_ends(is_used: np.ndarray, space: StateSpace) -> None:
    """Raise `TerminalStateError` if the mask `is_used` selects any dead end."""
    if count := int(is_used.sum()):
        examples = ", ".join(map(repr, space.decode(np.flatnonzero(is_used)[:3].tolist())))
        others = f" and {count - 3:,} more" if count > 3 else ""
        raise TerminalStateError(
            f"the result depends on what follows state{'s' * (count > 1)} {examples}{others}, for "
            'which no successor was observed; pass terminal="absorb" | "restart" | "uniform" to '
            "SimpleMarkovModel or from_sequences (stay there, draw from pi, or jump to any "
            "state), or assign the chain's terminal attribute"
        )
