"""Markov chains and n-gram language models for Chinese text."""

# Imported on first use, so that `markov --help` and the chain never load Numba.
__lazy_modules__ = [
    "markov.chain",
    "markov.corpus.reader",
    "markov.ngram",
    "markov.precompilation",
    "markov.tokenizers.registry",
    "markov.training.count_sources",
    "markov.vocabulary",
]

from markov.chain import SimpleMarkovModel
from markov.corpus.reader import read_corpus
from markov.ngram import NgramModel
from markov.precompilation import precompile_kernels
from markov.tokenizers.registry import tokenize
from markov.training.count_sources import save_counts
from markov.vocabulary import Vocabulary

__all__ = [
    "NgramModel",
    "SimpleMarkovModel",
    "Vocabulary",
    "precompile_kernels",
    "read_corpus",
    "save_counts",
    "tokenize",
]
