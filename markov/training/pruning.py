"""Relative-entropy pruning (Stolcke, 1998): drop the n-grams whose loss changes a model least."""

import numpy as np

from markov import validation
from markov.table import Table
from markov.trie import ROOT
from markov.vocabulary import END_ID, START_ID


def prune_table(table: Table, threshold: float | None, size: int | None) -> Table:
    """Prune to a `threshold` or `size`, keeping all unigrams and each kept n-gram's prefix and
    suffix.
    """
    if (threshold is None) == (size is None):
        raise ValueError("give either a threshold or a size to prune to, and not both")
    if threshold is not None:
        min_importance = np.log1p(
            validation.validate_float("threshold", threshold, allow_zero=True)
        )
        keep = _compute_importance(table) >= min_importance
    else:
        size = validation.validate_integer(
            "size, which includes every 1-gram,", size, table.trie.sizes[0]
        )
        keep = np.zeros(len(table.trie), bool)
        # Ties go to the lower order, so no n-gram is kept before its prefix or suffix.
        keep[np.argsort(-_compute_importance(table), kind="stable")[: 1 + size]] = True
    kept = table.subset(keep)
    return Table.from_log_probs(kept.lexicon, kept.trie, kept.log_prob)


def _compute_importance(table: Table) -> np.ndarray:
    """Return the relative entropy of dropping each n-gram, or of any n-gram that needs it if
    larger.
    """
    trie = table.trie
    parents, suffixes = trie.compute_parents(), trie.compute_suffixes()
    prob = np.exp(table.log_prob.clip(max=0), dtype=float)
    lower = prob[suffixes]
    leftover = 1 - np.bincount(parents[1:], prob[1:], trie.context_count)
    backoff_mass = 1 - np.bincount(parents[1:], lower[1:], trie.context_count)

    history = prob.copy()  # how probable each n-gram is as a context
    history[ROOT], history[1 + START_ID] = 1, prob[1 + END_ID]
    importance = np.full(len(trie), np.inf)
    for order in range(2, trie.order + 1):
        level = trie.level(order)
        context, ngram_prob, lower_prob = parents[level], prob[level], lower[level]
        history[level] *= history[context]
        remaining = leftover[context].clip(0)
        new_backoff = np.log(
            (remaining + ngram_prob + 1e-300)
            / (backoff_mass[context].clip(0) + lower_prob + 1e-300)
        )
        log_prob_change = table.log_prob[suffixes[level]] + new_backoff - table.log_prob[level]
        change = ngram_prob * log_prob_change + remaining * (new_backoff - table.backoff[context])
        importance[level] = (-history[context] * change).clip(0)
    for order in range(trie.order, 2, -1):
        level = trie.level(order)
        for needed in (parents, suffixes):
            np.maximum.at(importance, needed[level], importance[level].copy())
    return importance
