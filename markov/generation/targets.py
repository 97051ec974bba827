"""Keep the selected sentences distributed as the training text's are.

The lowest cost alone would select short sentences with stock endings. So each sentence gets a
*target*: the length, final mark and ending of unselected paths, which follow the text's. A path
with another mark, fewer words or another stock ending is penalised.

The unselected paths also estimate each ending's frequency, which gives it a *quota* within a call.
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from markov.generation.reranker import PathScores, RejectionReason
from markov.generation.successors import SampledPaths
from markov.kernels.jit import UncheckedKernel, get_bucket, inline_kernel, mix_hash, to_int64

_LENGTH_WEIGHT = 0.8  # the cost of each word less than the target's, to offset its surprisal
_RARE_LOG_PROB = -14.0  # an ending above it is a stock phrase
_STOCK_ENDING_WEIGHT = 2.0  # the cost of each nat above that, unless the target ends so
_MAX_ENDING_LENGTH = 4  # words; every shorter ending has a quota too
_QUOTA_RATIO = 1.3  # of an ending's expected count
_OVER_QUOTA_COST = 1000.0  # not a rejection reason, which would cause more rounds
_BUCKETS_PER_SENTENCE, _MAX_BUCKETS = 1024, 1 << 22
_DRAWN, _SELECTED = 0, 1
_SHORT, _UNFINISHED, _OFF_TARGET = (
    RejectionReason.SHORT.value,
    RejectionReason.UNFINISHED.value,
    RejectionReason.OFF_TARGET.value,
)

NO_TARGET = -1, 0, 0.0
type Target = tuple[int, int, float]  # length, final mark, and the ending's log probability


class EndingQuotas(NamedTuple):
    """How often each ending was drawn and selected in one call. Hash collisions are ignored."""

    counts: np.ndarray  # (buckets + 1, 2) by _DRAWN and _SELECTED; the last row has the totals
    sentence_count: int  # that the call will return

    @classmethod
    def for_sentences(cls, sentence_count: int) -> Self:
        bucket_count = min(_BUCKETS_PER_SENTENCE * max(sentence_count - 1, 0), _MAX_BUCKETS)
        return cls(np.zeros((bucket_count + 1, 2), np.int64), sentence_count)

    def add_selected(self, words: np.ndarray) -> None:
        if self.sentence_count > 1:
            _add_selected.call(words, self)


def penalize_paths(
    sampled: SampledPaths, scores: PathScores, target: Target, quotas: EndingQuotas
) -> Target:
    """Add the penalties to `scores`. Return `target`, or for NO_TARGET one from these paths."""
    return _penalize_paths.call(sampled, scores, *target, quotas)


@partial(UncheckedKernel, sized_by="sampled")
def _penalize_paths(
    sampled: SampledPaths,
    scores: PathScores,
    length: int,
    mark: int,
    ending_log_prob: float,
    quotas: EndingQuotas,
) -> Target:
    reasons, costs, marks, ending_log_probs = scores
    bounds = sampled.bounds
    if length < 0:
        sized = _find_first_without(reasons, _SHORT)
        whole = _find_first_without(reasons, _UNFINISHED)
        length = bounds[sized + 1] - bounds[sized]
        mark, ending_log_prob = marks[whole], ending_log_probs[whole]
    for path in range(len(reasons)):
        words = sampled.words[bounds[path] : bounds[path + 1]]
        excess = max(ending_log_probs[path] - _RARE_LOG_PROB, 0.0)
        if ending_log_probs[path] == ending_log_prob:
            excess *= -0.5
        costs[path] += _LENGTH_WEIGHT * max(length - len(words), 0) + _STOCK_ENDING_WEIGHT * excess
        reasons[path] |= (marks[path] != mark) * _OFF_TARGET
        if quotas.sentence_count > 1:
            costs[path] += _OVER_QUOTA_COST * _count_endings(words, quotas, _DRAWN)
    return length, mark, ending_log_prob


@inline_kernel
def _find_first_without(reasons: np.ndarray, flag: int) -> int:
    """Return the first path that lacks `flag`, or 0 if all have it."""
    for path in range(len(reasons)):
        if not reasons[path] & flag:
            return path
    return 0


@inline_kernel
def _count_endings(words: np.ndarray, quotas: EndingQuotas, column: int) -> int:
    """Count a path's endings in `column`, and return how many had already filled their quotas."""
    counts, totals, key, full_count = quotas.counts, len(quotas.counts) - 1, 0, 0
    counts[totals, column] += 1
    quota_per_draw = _QUOTA_RATIO * quotas.sentence_count / counts[totals, _DRAWN]
    for length in range(1, min(len(words), _MAX_ENDING_LENGTH) + 1):
        key = to_int64(mix_hash(key ^ words[len(words) - length]))
        bucket = get_bucket(key, totals)
        selected = counts[bucket, _SELECTED]
        # Without the draws that were selected, as those would bias the estimate upwards.
        full_count += selected + 1 > max((counts[bucket, _DRAWN] - selected) * quota_per_draw, 1.0)
        counts[bucket, column] += 1
    return full_count


@UncheckedKernel
def _add_selected(words: np.ndarray, quotas: EndingQuotas) -> None:
    _count_endings(words, quotas, _SELECTED)
