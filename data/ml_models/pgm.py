"""Of ML_Notes's probabilistic graphical models, only the Markov chain is provided."""

from markov import SimpleMarkovModel

__all__ = ["SimpleMarkovModel"]
