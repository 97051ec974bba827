"""`NgramModel`, the public interface to training, scoring, generation and storage."""

from markov.ngram.model import NgramModel

__all__ = ["NgramModel"]
