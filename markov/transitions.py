"""Chains that version 0.1.0 pickled look for their matrix's class under this name."""

from markov.chain.transitions import Transitions

__all__ = ["Transitions"]
