"""Rank sampled paths by how well they read as sentences.

A path has a *junction* where the model lacks the longest n-gram that could end there, so the words
before and after it come from different sentences. An unpruned model has every n-gram of its
training text, so one junction proves that a path is not a copy, without the corpus.
"""

import math
from enum import IntFlag
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from markov.generation.successors import Prefix, SampledPaths, score_words
from markov.generation.top_k import RankedTrie, get_context, score_word
from markov.generation.unsmoothing import is_unpruned
from markov.kernels.jit import UncheckedKernel, inline_kernel
from markov.search import NOTHING
from markov.table import Table
from markov.trie import ROOT
from markov.vocabulary import END_ID

_MIN_LENGTH = 5  # words; a sentence below it is short, unless most are
_MAX_OVERLAP = 0.7  # of a sentence's words, in one run; markovify's limit too
_MIN_BRANCHING = 8  # successors: from this many on, a path probably leaves its source line
_REPEAT_WINDOW = 32  # words
ENDING_LENGTH = 3  # words
_RARITY_WEIGHT = 5.0


class RejectionReason(IntFlag):
    """The defects of a sentence. Each flag outweighs all the lower ones together."""

    SAME_ENDING = 1  # as one of the last few sentences
    OFF_TARGET = 2  # its final mark is not the one that was drawn for it
    REPEATED_BIGRAM = 4  # a pair of words comes twice
    OVERLAP = 8  # most of it is likely to be one line of the text
    UNSEEN_PAIR = 16
    SHORT = 32
    DUPLICATE = 64  # by the same call
    UNFINISHED = 128  # it ends where no sentence of the text did
    UNBALANCED = 256  # in its brackets or quotes
    COPY = 512  # it could be a line of the text


# Kernels need plain numbers.
_REPEATED_BIGRAM, _OVERLAP, _UNSEEN_PAIR = (
    RejectionReason.REPEATED_BIGRAM.value,
    RejectionReason.OVERLAP.value,
    RejectionReason.UNSEEN_PAIR.value,
)
_SHORT, _UNFINISHED, _COPY = (
    RejectionReason.SHORT.value,
    RejectionReason.UNFINISHED.value,
    RejectionReason.COPY.value,
)


class PathScores(NamedTuple):
    """Each array has one entry for each path."""

    reasons: np.ndarray  # `RejectionReason` flags
    costs: np.ndarray
    marks: np.ndarray  # the last word's entry in `Reranker.marks`
    ending_log_probs: np.ndarray  # of the last ENDING_LENGTH words and `</s>`, without context


class Reranker(NamedTuple):
    ranked: RankedTrie
    levels: np.ndarray  # (order,) the first node of each order
    is_unpruned: bool  # and of order 3 or more
    marks: np.ndarray  # (V,) each word's last code point, or 0 if that is alphanumeric

    @classmethod
    def from_table(cls, table: Table, ranked: RankedTrie) -> Self:
        trie = table.trie
        marks = [0 if word[-1].isalnum() else ord(word[-1]) for word in table.lexicon.words]
        levels = np.array([trie.level(order).start for order in range(1, trie.order + 1)])
        return cls(ranked, levels, is_unpruned(trie, ranked), np.array(marks, np.int32))

    def score_paths(self, start: Prefix, sampled: SampledPaths) -> PathScores:
        """Return each path's `RejectionReason` flags that ids can show, its cost and its ending.

        The cost adds the surprisal at the junctions and the end, where most errors are; the mean
        unigram surprisal before the ending, as rare words fit fewer contexts; and all the words'
        surprisal divided by the square root of the length. Dividing by the length would favour long
        copied runs, and not dividing would favour short sentences.
        """
        order, paths = len(self.levels), len(sampled.stops)
        reasons, costs = np.empty(paths, np.int64), np.empty(paths)
        scores = PathScores(reasons, costs, np.empty(paths, np.int64), np.empty(paths))
        _score_paths.call(self, start.ids, sampled, scores)
        if order < 3:  # no junction can be seen
            reasons &= ~(_COPY | _OVERLAP)
        if order < 2:  # the lowest cost would just repeat the most frequent words
            costs[:] = 0
        return scores

    def could_be_copy(self, ids: list[int]) -> bool:
        """Return whether a sentence, `<s>` to `</s>`, has no junction, at order 3 or more."""
        return len(self.levels) > 2 and not _scan_sentence.call(self, np.array(ids, np.int32))[1]


@inline_kernel
def _get_order(reranker: Reranker, node: int) -> int:
    order = 1
    while order < len(reranker.levels) and node >= reranker.levels[order]:
        order += 1
    return order


@inline_kernel
def _count_children(ranked: RankedTrie, context: int) -> int:
    return ranked.first_child[context + 1] - ranked.first_child[context]


@inline_kernel
def _has_repeated_bigram(words: np.ndarray) -> bool:
    for current in range(2, len(words)):
        for previous in range(max(1, current - _REPEAT_WINDOW), current):
            if words[previous] == words[current] and words[previous - 1] == words[current - 1]:
                return True
    return False


@inline_kernel
def _scan_words(reranker: Reranker, ids: np.ndarray) -> tuple[int, bool]:
    """Return the context after `<s>` and some words, and whether they have a junction."""
    context, is_new = ROOT, False
    for pos in range(len(ids)):
        node = score_word(reranker.ranked, context, ids[pos])[0]
        is_new |= _get_order(reranker, node) < min(len(reranker.levels), pos + 1)
        context = get_context(reranker.ranked, node)
    return context, is_new


@partial(UncheckedKernel, sized_by="ids")
def _scan_sentence(reranker: Reranker, ids: np.ndarray) -> tuple[int, bool]:
    return _scan_words(reranker, ids)


@partial(UncheckedKernel, sized_by="sampled")
def _score_paths(
    reranker: Reranker, start: np.ndarray, sampled: SampledPaths, scores: PathScores
) -> None:
    """Fill `scores`. `start`, (given,), is `<s>` and the prefix."""
    reasons, costs, marks, ending_log_probs = scores
    prefix_length = len(start)
    context, start_is_new = _scan_words(reranker, start)
    mean_length = prefix_length - 1 + len(sampled.words) / len(reasons)
    min_length = min(_MIN_LENGTH, 0.8 * mean_length)
    for path in range(len(reasons)):
        words, stop = (
            sampled.words[sampled.bounds[path] : sampled.bounds[path + 1]],
            sampled.stops[path],
        )
        path_reasons, costs[path] = _score_path(reranker, context, prefix_length, words, stop)
        path_reasons &= ~_COPY if start_is_new else path_reasons
        path_reasons |= (
            _SHORT if prefix_length - 1 + len(words) < min_length or not len(words) else 0
        )
        reasons[path] = path_reasons | (_REPEATED_BIGRAM if _has_repeated_bigram(words) else 0)
        body_length = max(len(words) - ENDING_LENGTH, 0)
        for word in words[:body_length]:
            costs[path] -= _RARITY_WEIGHT * reranker.ranked.log_prob[1 + word] / body_length
        marks[path] = reranker.marks[words[len(words) - 1]] if len(words) else 0
        # Kneser-Ney underrates an ending that always follows one word, so that is included too.
        ending_log_probs[path] = max(
            _score_ending(reranker.ranked, words[body_length:]),
            _score_ending(reranker.ranked, words[max(body_length - 1, 0) :]),
        )


@inline_kernel
def _score_ending(ranked: RankedTrie, words: np.ndarray) -> float:
    context, log_prob = score_words(ranked, ROOT, words)
    return log_prob + score_word(ranked, context, END_ID)[1]


@inline_kernel
def _score_path(
    reranker: Reranker, context: int, prefix_length: int, words: np.ndarray, stop: int
) -> tuple[int, float]:
    """Return the flags implied by a path's matched orders, and its cost."""
    ranked, top, length = reranker.ranked, len(reranker.levels), prefix_length - 1 + len(words)
    reasons, surprisal, total = _COPY, 0.0, 0.0
    overlap = max_overlap = 0  # of words that are likely to be from one line
    for pos in range(len(words)):
        node, log_prob = score_word(ranked, context, words[pos])
        order, total = _get_order(reranker, node), total + log_prob
        if order < min(top, prefix_length + pos + 1):
            reasons, surprisal, overlap = (
                reasons & ~_COPY,
                surprisal - log_prob,
                min(order, pos + 1),
            )
        elif overlap >= top and _count_children(ranked, context) >= _MIN_BRANCHING:
            overlap = top
        else:
            overlap += 1
        max_overlap, context = max(max_overlap, overlap), get_context(ranked, node)
        # Tuned smoothing adds pairs that the text lacks, and nothing follows those.
        is_candidate = order == 2 and reranker.is_unpruned and not _count_children(ranked, node)
        if is_candidate or (order == 1 < top and pos > 0):
            reasons |= _UNSEEN_PAIR

    # A path that reached its maximum length is whole if the text ended a sentence there.
    node, log_prob = score_word(ranked, context, END_ID)
    order = _get_order(reranker, node)
    if order < min(top, length + 2):
        reasons &= ~_COPY
        reasons |= (
            _UNFINISHED if stop == NOTHING or (stop == END_ID and reranker.is_unpruned) else 0
        )
        reasons |= _UNSEEN_PAIR if stop == END_ID and order == 1 else 0
    reasons |= _UNFINISHED if stop == NOTHING and order == 1 else 0
    reasons |= _OVERLAP if max_overlap > _MAX_OVERLAP * length else 0
    return reasons, surprisal - log_prob - total / math.sqrt(len(words) + 1)
