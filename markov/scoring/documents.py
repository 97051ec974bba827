"""Scores of whole documents, whose lines are sentences. Lines without a word are left out."""

from collections.abc import Sequence

import numpy as np

from markov.corpus.reader import Block, Sentence
from markov.scoring.protocols import LineScorer, Scores
from markov.vocabulary import START_ID

_MAX_EXPONENT = 709  # of e, in a float


def compute_log_probs(
    scorer: LineScorer, block: Block, bos: bool, eos: bool, keep_empty: bool = True
) -> np.ndarray:
    """Return one log probability per item. An empty item is skipped unless `keep_empty`."""
    is_plain = isinstance(block.sentences, str)
    keep_empty_lines = keep_empty or not is_plain
    scores = scorer.score(block.segment(), keep_empty=keep_empty_lines, bos=bos, eos=eos)
    if is_plain or (keep_empty and len(scores.totals) == len(block.sentences)):
        return scores.totals
    totals, tokens = _sum_by_item(scores, block, eos)
    return totals if keep_empty else totals[tokens > 0]


def compute_perplexities(
    scorer: LineScorer, block: Block, bos: bool = True, eos: bool = True
) -> np.ndarray:
    """Return one perplexity per item; NaN for an item without words."""
    scores = scorer.score(block.segment(), bos=bos, eos=eos)
    totals, tokens = _sum_by_item(scores, block, eos)
    exponent = np.divide(-totals, tokens, out=np.full(len(tokens), np.nan), where=tokens > 0)
    return np.exp(exponent.clip(max=_MAX_EXPONENT))


def _sum_by_item(scores: Scores, block: Block, eos: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the log probability and the number of scored tokens of each item."""
    words = np.diff(np.flatnonzero(scores.ids == START_ID), append=len(scores.ids)) - 2
    is_flat = isinstance(block.sentences, str) or len(block.sentences) == len(words)
    lines = np.ones(len(words), int) if is_flat else _count_lines(block.sentences)
    starts = lines.cumsum() - lines
    totals = np.add.reduceat(np.where(words, scores.totals, 0), starts)
    tokens = np.add.reduceat(np.where(words, words + bool(eos), 0), starts)
    return np.where(tokens, totals, scores.totals[starts]), tokens


def _count_lines(items: Sequence[Sentence]) -> np.ndarray:
    """Count each item's lines as `Block.segment` does, where a CR also ends a line."""
    texts = (item if isinstance(item, str) else "" for item in items)
    return np.array([1 + x.count("\n") + (x.count("\r") if "\r" in x else 0) for x in texts])
