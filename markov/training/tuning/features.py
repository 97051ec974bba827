"""The masses of Kneser-Ney and of the candidate bigrams in one trie, and their features."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy import log, log1p

from markov.table.counts import Counts
from markov.training import smoothing
from markov.training.tuning import candidate_bigrams, word_classes
from markov.trie import ROOT, Trie, union
from markov.vocabulary import UNKNOWN_ID

# The owner of a mass: a seen n-gram, a candidate bigram, or a context (its back-off mass).
Kind = Literal["seen", "candidate", "context"]
Columns = list[np.ndarray]

UNKNOWN_NODE = 1 + UNKNOWN_ID  # its node


class NgramFeatures:
    """Arrays indexed by node. Below the top order, `count` is Kneser-Ney's continuation count."""

    def __init__(self, counts: Counts, thresholds: Sequence[int], growth: float) -> None:
        smoother = smoothing.kneser_ney(counts)
        self.kneser_ney = table = smoothing.estimate_table(counts, smoother, thresholds)
        keep = smoothing.get_keep_mask(counts, thresholds)
        direct_mass, _ = smoothing.discount_counts(counts.trie, smoother, keep)
        total = np.bincount(
            counts.trie.compute_parents()[1:], smoother.c[1:], counts.trie.context_count
        )

        self.trie = table.trie
        self.direct_mass, self._log_prob = direct_mass[keep], table.log_prob
        self.count, self._raw_count = smoother.c[keep].astype("f4"), counts.count[keep].astype("f4")
        self._total = total[keep[: counts.trie.context_count]].astype("f4")
        self.parents, self.suffixes = self.trie.compute_parents(), self.trie.compute_suffixes()
        self.backoff_mass = (1 - self.sum_children(self.direct_mass)).clip(1e-9).astype("f4")
        self._class_models: list[word_classes.ClassBigramModel] = []
        if self.trie.order > 1:
            # A threshold on bigrams drops those that were never seen, too.
            self._add_candidates(0 if thresholds[1] else int((growth - 1) * sum(self.trie.sizes)))

        is_seen = self.count > 0
        self._successors = self.sum_children(is_seen).astype("f4").clip(1)
        self._seen_once = self.sum_children(self.count == 1).astype("f4")
        self._raw_total = self.sum_children(self._raw_count).astype("f4").clip(1)
        lower = np.exp(self._log_prob[self.suffixes]) * is_seen
        self._covered = self.sum_children(lower).astype("f4")
        self._candidate_mass = self.sum_children(self.direct_mass * ~is_seen).astype("f4")
        self._total = self._total.clip(1)

    def sum_children(self, values: np.ndarray) -> np.ndarray:
        """Sum `values` over each context's children."""
        return np.bincount(self.parents[1:], values[1:], self.trie.context_count)

    def get_nodes(self, kind: Kind, order: int) -> np.ndarray:
        """Return the n-grams of one kind and order, or the contexts that have some."""
        if kind == "context":
            return self.trie.level(order - 1).start + np.flatnonzero(
                self.trie.count_children(order - 1)
            )
        level = self.trie.level(order)
        is_seen = self.count[level] > 0
        return level.start + np.flatnonzero(is_seen if kind == "seen" else ~is_seen & (order == 2))

    def compute(self, kind: Kind, order: int, nodes: np.ndarray) -> np.ndarray:
        """Return the feature matrix, of shape (features, nodes)."""
        if kind == "candidate":
            columns = self._compute_candidate_features(nodes)
        else:
            columns = (
                self._compute_seen_features if kind == "seen" else self._compute_context_features
            )(order, nodes)
        return np.array(columns, np.float32)

    def _add_candidates(self, max_count: int) -> None:
        """Add at most `max_count` candidate bigrams to the trie, each with its direct mass."""
        trie, words, bigrams = self.trie, self.trie.level(1), self.trie.level(2)
        unigram = np.exp(self._log_prob[words]) * (self.count[words] > 0)
        backoff_count = self._total[words] * self.backoff_mass[words]
        if not self.count[
            UNKNOWN_NODE
        ]:  # new words turn up about as often as there are words seen once
            backoff_count[UNKNOWN_ID] = np.count_nonzero(self._raw_count[words] == 1)
        seen = word_classes.Bigrams(
            self.parents[bigrams] - 1, trie.word[bigrams], self.count[bigrams]
        )
        self._class_models = word_classes.build_class_models(self.kneser_ney.lexicon, seen, unigram)
        left, right, lift = candidate_bigrams.select_bigrams(
            self._class_models, trie, backoff_count, unigram, max_count
        )
        if not len(left):
            return

        ids = np.arange(len(unigram), dtype=np.int32)
        candidates = Trie.from_levels([ids, right], [np.bincount(left, minlength=len(ids))])
        self.trie, (old, new) = union([trie, candidates], [ids, ids], len(ids))
        self.parents, self.suffixes = self.trie.compute_parents(), self.trie.compute_suffixes()

        def reindex(values: np.ndarray, fill: float = 0) -> np.ndarray:
            is_by_node = len(values) == len(trie)
            result = np.full(len(self.trie) if is_by_node else self.trie.context_count, fill, "f4")
            result[old[: len(values)]] = values
            return result

        self.direct_mass, self.backoff_mass = (
            reindex(self.direct_mass),
            reindex(self.backoff_mass, 1),
        )
        self.count, self._raw_count = reindex(self.count), reindex(self._raw_count)
        self._log_prob, self._total = reindex(self._log_prob), reindex(self._total)
        self.direct_mass[new[candidates.level(2)]] = (
            self.backoff_mass[1 + left] * unigram[right] * lift
        )

    def _compute_seen_features(self, order: int, nodes: np.ndarray) -> Columns:
        count, raw_count = self.count[nodes], self._raw_count[nodes]
        once, size = count == 1, log(count)
        columns = [once, count == 2, count == 3, size, size**2]
        if order < self.trie.order:
            repeats, variety = log(raw_count / count), log(self._successors[nodes] / raw_count)
            columns += [repeats, repeats**2, repeats * once, variety, variety * once]
        if order == 1:
            return columns

        context, suffix = self.parents[nodes], self.suffixes[nodes]
        lower, total = self._log_prob[suffix], log(self._total[context])
        columns += [lower, lower**2, lower * once, lower * size, lower * total]
        columns += [total * once, total * size, log(self.backoff_mass[context]) * once]
        columns += [log(self.count[suffix]), *self._compute_rarity_features(suffix)]

        left, right = self.trie.word[context], self.trie.word[nodes]
        # Leave one out: each class model's count includes this bigram itself.
        lifts = [
            model.compute_lift(left, right, model.count_support(left, right) - 1)
            for model in self._class_models
        ]
        lift = log1p(sum(lifts))
        columns += [lift, lift * once]
        if order == 2:
            return columns + [log1p(5 * part) for part in lifts]
        unigram = self._log_prob[1 + right]
        return [*columns, unigram, unigram * once]

    def _compute_candidate_features(self, nodes: np.ndarray) -> Columns:
        context, suffix = self.parents[nodes], self.suffixes[nodes]
        left, right = context - 1, suffix - 1
        supports = [model.count_support(left, right) for model in self._class_models]
        parts = [
            model.compute_lift(left, right, n)
            for model, n in zip(self._class_models, supports, strict=True)
        ]
        total_lift = np.sum(parts, axis=0)
        lower, total, lift = self._log_prob[suffix], log(self._total[context]), log(total_lift)
        columns = [lower, total, lift, total**2, lift**2, lower * total, lower * lift, total * lift]
        columns += [
            log(self.backoff_mass[context]),
            context == UNKNOWN_NODE,
            *self._compute_rarity_features(suffix),
        ]
        for support, part in zip(supports, parts, strict=True):
            fraction = part / total_lift
            columns += [fraction, fraction * total, log1p(support), log1p(5 * part)]
        return columns

    def _compute_context_features(self, order: int, nodes: np.ndarray) -> Columns:
        if order == 1:
            return [nodes == ROOT]
        total, successors = self._total[nodes], self._successors[nodes]
        columns = [log(total), log(total) ** 2, total == 1, log(successors), successors == 1]
        columns += [self._seen_once[nodes] / successors, self._covered[nodes]]
        columns += [log(self._raw_total[nodes] / total)]
        if order == 2:
            return [
                *columns,
                log1p(self._candidate_mass[nodes] / self.backoff_mass[nodes]),
                nodes == UNKNOWN_NODE,
            ]
        suffix = self.suffixes[nodes]
        return [*columns, log(self.backoff_mass[suffix]), log(self._total[suffix])]

    def _compute_rarity_features(self, nodes: np.ndarray) -> Columns:
        return [self.count[nodes] == 1, log(self._raw_count[nodes] / self.count[nodes])]
