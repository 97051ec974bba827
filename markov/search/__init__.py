"""Beam search and sampling over any model that can name a context's successors.

In: a model, a start and `SearchConstraints`. Out: paths of ids.

This code runs in two ways. For the chain it is plain Python, and for the n-gram model Numba
compiles it (see `generation.successors`). So it uses only what Numba supports: loops, lists, arrays
and named tuples, and no negative index.
"""

from markov.search.beam import Beam, Path, beam_search
from markov.search.constraints import NOTHING, Phrases, SearchConstraints, Tree
from markov.search.sampling import sample

__all__ = [
    "NOTHING",
    "Beam",
    "Path",
    "Phrases",
    "SearchConstraints",
    "Tree",
    "beam_search",
    "sample",
]
