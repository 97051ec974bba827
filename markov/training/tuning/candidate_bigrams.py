"""Select the unseen bigrams worth adding to the table, without enumerating all V² pairs.

A candidate raises p(w | h) from its backed-off value by a factor of 1 + lift. Omitting it costs
about `backoff_count(h) * p(w) * divergence(lift)` in log likelihood. The lift is constant within a
pair of word classes, so its best pairs join the left words that back off most with the most
probable right words, and a threshold on the cost lists only those.
"""

import math

import numpy as np

from markov.training.tuning.word_classes import ClassBigramModel, compute_total_lift, find_children
from markov.trie import ABSENT, Trie
from markov.vocabulary import END_ID, START_ID

_OVERSAMPLING = 2  # as the class models also list duplicates and seen bigrams
_BOOST = 2  # the typical factor by which fitting scales a lift
_MIN_LOG_COST = -20  # a log cost
_SPAN = 1000.0  # wider than the range of any logs here


def select_bigrams(
    models: list[ClassBigramModel],
    seen: Trie,
    backoff_count: np.ndarray,
    unigram: np.ndarray,
    max_count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the left words, right words and lifts of up to `max_count` bigrams not in `seen`."""
    pairs = np.empty(0, np.int64)
    if max_count > 0 and seen.sizes[1]:
        searches = [_PairSearch(model, backoff_count, unigram) for model in models]
        pairs = _list_candidates(searches, _OVERSAMPLING * (max_count + seen.sizes[1]))
    left, right = (pairs >> 32).astype(np.int32), pairs.astype(np.int32)
    is_new = (find_children(seen, 1 + left, right) == ABSENT) & (
        (left != START_ID) | (right != END_ID)
    )
    left, right = left[is_new], right[is_new]
    lift = compute_total_lift(models, left, right)
    if len(lift) <= max_count:
        return left, right, lift
    cost = backoff_count[left] * unigram[right] * _compute_divergence(lift)
    best = np.sort(np.argpartition(-cost, max_count)[:max_count])
    return left[best], right[best], lift[best]


def _compute_divergence(lift: np.ndarray) -> np.ndarray:
    lift = _BOOST * lift.astype(float)
    return (1 + lift) * np.log1p(lift) - lift


def _list_candidates(searches: list[_PairSearch], target_count: int) -> np.ndarray:
    """Lower the threshold until `target_count` pairs qualify; each is `left << 32 | right`."""
    threshold = max(search.max_log_cost.max() for search in searches)
    while threshold > _MIN_LOG_COST:
        found = sum(search.count_pairs(threshold, target_count)[2].sum() for search in searches)
        if found >= target_count:
            break
        threshold -= min(max(math.log(target_count / (found + 1)), 0.25), 2)
    pairs = np.concatenate(
        [search.list_pairs(max(threshold, _MIN_LOG_COST), target_count) for search in searches]
    )
    pairs.sort()
    return pairs[np.diff(pairs, prepend=-1) > 0]


class _WordClasses:
    """The words of each class, in descending order of weight."""

    def __init__(self, word_class: np.ndarray, weight: np.ndarray) -> None:
        self.log_weight = np.log(weight.clip(1e-30))
        self._words = np.lexsort((-weight, word_class))
        self._keys = _SPAN * word_class[self._words] - self.log_weight[self._words]
        self._starts = word_class[self._words].searchsorted(np.arange(word_class.max() + 1))
        self.max_log_weight = self.log_weight[self._words[self._starts]]

    def count(self, classes: np.ndarray, threshold: np.ndarray) -> np.ndarray:
        """Count the words of each class whose log weight is at least `threshold`."""
        return self._keys.searchsorted(_SPAN * classes - threshold, "right") - self._starts[classes]

    def take_first(
        self, classes: np.ndarray, counts: np.ndarray, max_count: int
    ) -> tuple[np.ndarray, ...]:
        """Return each class's first `counts` words, and their indexes in `classes`."""
        if (total := counts.sum()) > max_count:  # as when thousands of words weigh the same
            counts = np.diff((counts.cumsum() * (max_count / total)).astype(np.int64), prepend=0)
        owner = np.arange(len(classes)).repeat(counts)
        shift = self._starts[classes] - (counts.cumsum() - counts)
        return self._words[shift[owner] + np.arange(len(owner))], owner


class _PairSearch:
    """Lists the word pairs whose log cost under one class model reaches a threshold."""

    def __init__(
        self, model: ClassBigramModel, backoff_count: np.ndarray, unigram: np.ndarray
    ) -> None:
        self._lefts, self._rights = (
            _WordClasses(model.left, backoff_count),
            _WordClasses(model.right, unigram),
        )
        links = model.links.level(2)
        self._left, self._right = model.links.compute_parents()[links] - 1, model.links.word[links]
        lift = model.compute_class_lift(self._left, self._right, model.count[links])
        self._gain = np.log(_compute_divergence(lift).clip(1e-30))
        max_log_weight = (
            self._lefts.max_log_weight[self._left] + self._rights.max_log_weight[self._right]
        )
        self.max_log_cost = self._gain + max_log_weight  # for each pair of groups

    def count_pairs(
        self, threshold: float, max_count: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return left words, each with a right class and the number of its words that qualify."""
        links = np.flatnonzero(self.max_log_cost >= threshold)
        left, right, remaining = (
            self._left[links],
            self._right[links],
            threshold - self._gain[links],
        )
        counts = self._lefts.count(left, remaining - self._rights.max_log_weight[right])
        words, link = self._lefts.take_first(left, counts, max_count)
        remaining = remaining[link] - self._lefts.log_weight[words]
        return words, right[link], self._rights.count(right[link], remaining)

    def list_pairs(self, threshold: float, max_count: int) -> np.ndarray:
        left, classes, counts = self.count_pairs(threshold, max_count)
        right, owner = self._rights.take_first(classes, counts, max_count)
        return left[owner] << 32 | right
