"""The back-off table: the representation of trained, loaded, pruned and mixed models."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from markov.lexicon import Lexicon
from markov.trie import ROOT, Trie
from markov.vocabulary import START_ID

LN_10 = math.log(10)
LOG_ZERO = -99 * LN_10  # the ARPA format's stand-in for the log of 0
MAX_ABS_LOG = 1e9  # the bound on values in a file, so that their sums stay finite


@dataclass(frozen=True, eq=False)
class Table:
    """log p(w | h) is the n-gram's own, or else `backoff[h]` plus that of h's suffix.

    Logs are natural. Back-off weights are arbitrary, so nothing may assume interpolation.
    """

    lexicon: Lexicon
    trie: Trie
    log_prob: np.ndarray  # (nodes,) float32
    backoff: np.ndarray  # (nodes below the top order,) float32

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of n-grams of each order."""
        return self.trie.sizes

    def subset(self, keep: np.ndarray) -> Table:
        words = np.flatnonzero(keep[self.trie.level(1)])
        lexicon = self.lexicon if len(words) == len(self.lexicon) else self.lexicon.select(words)
        backoff = self.backoff[keep[: self.trie.context_count]]
        return Table(lexicon, self.trie.subset(keep), self.log_prob[keep], backoff)

    @classmethod
    def from_probabilities(
        cls, lexicon: Lexicon, trie: Trie, prob: np.ndarray, backoff: np.ndarray
    ) -> Self:
        """Build an interpolated model's table. The float32 arrays become logs in place."""
        for weights in (prob, backoff):
            np.log(weights.clip(np.finfo(np.float32).tiny, 1, out=weights), out=weights)
        prob[ROOT], backoff[ROOT], prob[1 + START_ID] = 0, 0, LOG_ZERO
        return cls(lexicon, trie, prob, backoff)

    @classmethod
    def from_log_probs(cls, lexicon: Lexicon, trie: Trie, log_prob: np.ndarray) -> Self:
        """Choose the back-off weights with which every context's probabilities sum to 1.

        Where no weight can do that, the context's own probabilities are scaled.
        """
        log_prob = log_prob.clip(max=0).astype(np.float32)
        backoff = np.zeros(trie.context_count, np.float32)
        log_prob[trie.word == START_ID] = LOG_ZERO
        parents, suffixes = trie.compute_parents(), trie.compute_suffixes()
        # Track each context's actual total: the back-off weights would amplify rounding errors.
        total = np.zeros(trie.context_count)
        for order in range(1, trie.order + 1):
            contexts, level = trie.level(order - 1), trie.level(order)
            context_index, size = parents[level] - contexts.start, contexts.stop - contexts.start

            def sum_by_context(
                logs: np.ndarray, context_index: np.ndarray = context_index, size: int = size
            ) -> np.ndarray:
                return np.bincount(context_index, np.exp(logs, dtype=float), size)

            # The suffix's probability mass on words that have no n-gram in this context.
            backoff_mass = total[suffixes[contexts]] - sum_by_context(log_prob[suffixes[level]])
            explicit_mass, is_saturated = sum_by_context(log_prob[level]), backoff_mass < 1e-12
            target_mass = np.where(is_saturated, 1, np.minimum(explicit_mass, 1 - 1e-7))
            scale = np.divide(
                target_mass, explicit_mass, out=np.ones(size), where=explicit_mass > 0
            )
            log_prob[level] = np.minimum(log_prob[level] + np.log(scale)[context_index], 0)
            backoff[contexts] = np.log(
                np.divide(1 - target_mass, backoff_mass, out=np.ones(size), where=~is_saturated)
            )
            backoff[contexts][explicit_mass == 0] = 0
            backed_off = np.exp(backoff[contexts], dtype=float) * backoff_mass.clip(0)
            total[contexts] = sum_by_context(log_prob[level]) + backed_off
        log_prob[ROOT] = 0
        return cls(lexicon, trie, log_prob, backoff)
