"""Estimate the training text's relative frequencies from a smoothed table.

Discounting takes most of the mass of an n-gram that was seen once, and little of a frequent one's.
Renormalising a context's observed n-grams would therefore favour stock phrases at every step.
"""

import numpy as np

from markov.generation.top_k import RankedTrie
from markov.table.backoff import LOG_ZERO
from markov.trie import ROOT, Trie
from markov.vocabulary import END_ID

# Of the discounts. The remaining bias towards frequent n-grams makes walks more fluent.
_RESTORED_FRACTION = 0.55


def is_unpruned(trie: Trie, ranked: RankedTrie) -> bool:
    """Return whether the order is 3 or more, and every n-gram has a child or ends a sentence."""
    if trie.order < 3 or not trie.sizes[2]:
        return False
    return bool(_find_continued(trie)[ranked.suffix[trie.level(3).start :]].all())


def estimate_log_frequencies(trie: Trie, ranked: RankedTrie) -> np.ndarray:
    """Return each node's approximate log(count(h w) / count(h)).

    Each n-gram's interpolated mass is removed, and its context's missing mass is shared equally.
    Unigrams stay as they are.
    """
    parents, prob = trie.compute_parents(), np.exp(ranked.log_prob.clip(max=0))
    interpolated = np.exp(ranked.backoff.clip(max=0))[parents] * prob[ranked.suffix]
    is_observed = np.ones(len(trie), bool)
    if is_unpruned(trie, ranked):  # tuned smoothing adds bigrams, and nothing follows those
        is_observed[trie.level(2)] = _find_continued(trie)[trie.level(2)]
    direct = (prob - interpolated).clip(0) * is_observed
    missing = (1 - np.bincount(parents, direct)).clip(0) / np.bincount(parents, is_observed).clip(1)
    frequency = (direct + _RESTORED_FRACTION * missing[parents] * is_observed).clip(
        np.exp(LOG_ZERO)
    )
    return np.where(parents == ROOT, ranked.log_prob, np.log(frequency)).astype(np.float32)


def _find_continued(trie: Trie) -> np.ndarray:
    """Return a mask of the contexts that have a child or end a sentence."""
    return (np.diff(trie.first_child) > 0) | (trie.word[: trie.context_count] == END_ID)
