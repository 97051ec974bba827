"""Sampling: take random steps until the constraints end the path."""

from typing import Any, Protocol

import numpy as np

from markov.search.constraints import SearchConstraints, Tree

_FIRST_RUN = 64  # steps


class RandomSuccessors(Protocol):
    """The model interface for sampling. A *context* is an integer that encodes its state."""

    def draw(
        self, context: int, excluded: np.ndarray, words: Any, pos: int, max_count: int
    ) -> tuple[int, int]:
        """Write steps into `words` from index `pos`; return their count and the next context.

        The count is 1, or 0 at a dead end. A model that is never given exclusions may write up to
        `max_count` steps, to save Python calls.
        """


def sample(
    model: RandomSuccessors,
    constraints: SearchConstraints,
    path: Tree,
    start: int,
    context: int,
    excluded: np.ndarray,
) -> int:
    """Continue a path from its node `start`, and return its last node.

    path: a tree without branches, in which each node's parent is the one before it
    excluded: (`constraints.get_max_excluded`,) scratch space
    """
    node, words = start, path.word
    stops, has_longer_stops = constraints.stops.single, len(constraints.stops.longer) > 0
    while node - start < constraints.max_steps:
        steps = node - start
        count = constraints.list_excluded(path, node, steps + 1, excluded)
        # Runs grow with the path, so that the steps past a stop cost no more than those before it.
        max_count = min(constraints.max_steps - steps, _FIRST_RUN + steps)
        drawn, context = model.draw(context, excluded[:count], words, node + 1, max_count)
        if not drawn:
            break
        if len(stops) or has_longer_stops:
            for new in range(node + 1, node + drawn + 1):
                if words[new] in stops or (
                    has_longer_stops and constraints.stops.matches_at(path, new)
                ):
                    return new
        node += drawn
    return node
