"""Numerical solvers over sparse rates, accurate in each entry even where 1 - p rounds to 1.

`rates[i, j]` is the flow from node i to node j, and the diagonal is empty.
"""

from markov.chain.solvers.irreducible import solve_irreducible
from markov.chain.solvers.rewards import solve_total_rewards

__all__ = ["solve_irreducible", "solve_total_rewards"]
