"""What scoring returns."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from markov.markup import surprise_html
from markov.scoring.protocols import Scores
from markov.vocabulary import UNKNOWN_ID


class TokenScore(NamedTuple):
    token: str
    log_prob: float
    order: int  # of the longest n-gram that matched
    oov: bool


class TokenScores(list[TokenScore]):
    """A notebook shows these as the sentence, coloured by each word's surprise."""

    def _repr_html_(self) -> str:
        return surprise_html(self)


class Evaluation(NamedTuple):
    perplexity: float
    perplexity_without_oov: float
    oov: int
    tokens: int  # with one end for each sentence, unless ends were left out
    sentences: int
    log_prob: float

    @classmethod
    def from_scores(cls, blocks: Iterable[Scores], eos: bool = True) -> Self:
        total = known = 0.0
        oov = tokens = sentences = 0
        for scores in blocks:
            unknown = np.flatnonzero(scores.ids == UNKNOWN_ID)
            in_block = float(scores.totals.sum())
            total += in_block
            known += in_block - float(scores.log_probs[unknown].sum())
            oov += len(unknown)
            sentences += len(scores.totals)
            tokens += len(scores.ids) - len(scores.totals) * (1 if eos else 2)
        if not sentences:
            raise ValueError("there is nothing to evaluate: the text has no words")
        without_oov = _safe_exp(-known / (tokens - oov)) if oov < tokens else math.nan
        return cls(_safe_exp(-total / tokens), without_oov, oov, tokens, sentences, total)


def _safe_exp(exponent: float) -> float:
    return math.exp(exponent) if exponent < 709 else math.inf
