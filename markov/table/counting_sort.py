"""Count every n-gram of a stream of ids, in linear time.

In: whole sentences as one array of ids, each from `<s>` to `</s>`.
Out: their trie, and each node's count and suffix.

The orders are built one after another. An *occurrence* is a pair: the text position where an
n-gram starts, and that n-gram's index in its level.

1. `_sort_positions` lists the unigrams' occurrences, sorted by word.
2. `_prepend_word` stably sorts one order's occurrences by the preceding word. That gives the
   next order's occurrences, sorted, each with the index of its suffix.
3. `_rank_ngrams` finds the runs of equal n-grams, and counts each run.
4. `_link_parents` finds each new n-gram's last word and parent. Then repeat from step 2.
"""

from typing import NamedTuple

import numpy as np

from markov.kernels.intrinsics import prefetch, select
from markov.kernels.jit import inline_kernel, kernel
from markov.trie import Trie, bincount_into
from markov.vocabulary import START_ID


class _Level(NamedTuple):
    """The distinct n-grams of one order. Links are indexes into the order below."""

    word: np.ndarray  # (n,) the last one
    suffix: np.ndarray  # (n,)
    parent: np.ndarray  # (n,)
    by_first_word: np.ndarray  # (V + 1,) where the n-grams that begin with each word start


def count_ngrams(
    ids: np.ndarray, vocabulary_size: int, order: int
) -> tuple[Trie, np.ndarray, np.ndarray]:
    """Return the trie of whole sentences, `<s>` to `</s>`, with each node's count and suffix."""
    frequency = np.zeros(vocabulary_size, np.uint32)
    bincount_into(ids, frequency)
    starts = (frequency.cumsum() - frequency).astype(np.int32)
    occurrences, scratch = np.empty((len(ids), 2), np.int32), np.empty((len(ids), 2), np.int32)
    _sort_positions(ids, starts.copy(), occurrences)
    # Nothing comes before a sentence's start.
    first, sentences = starts[START_ID], frequency[START_ID]
    occurrences[sentences : sentences + first] = occurrences[:first]
    live = occurrences[sentences:]

    roots, word_range = (
        np.zeros(vocabulary_size, np.int32),
        np.arange(vocabulary_size + 1, dtype=np.int32),
    )
    lower, offset = _Level(word_range[:-1], roots, roots, word_range), 1
    last_words, children, counts, suffixes = [lower.word], [], [frequency], [roots]
    for _ in range(1, order):
        ends = starts.copy()
        _prepend_word(ids, live, ends, scratch)
        suffix, count = np.empty(len(live), np.int32), np.empty(len(live), np.uint32)
        by_first_word = np.zeros(vocabulary_size + 1, np.int32)
        live = occurrences[
            : _rank_ngrams(scratch, starts, ends, occurrences, suffix, count, by_first_word)
        ]
        size = by_first_word[-1]
        level = _Level(
            np.empty(size, np.int32), suffix[:size], np.empty(size, np.int32), by_first_word
        )
        children.append(np.zeros(len(lower.word), np.int32))
        _link_parents(lower, level, children[-1])
        last_words.append(level.word)
        counts.append(count[:size])
        suffixes.append(level.suffix + offset)
        lower, offset = level, offset + len(lower.word)
    del occurrences, scratch, live
    return (
        Trie.from_levels(last_words, children),
        np.concatenate([np.zeros(1, np.uint32), *counts]),
        np.concatenate([np.zeros(1, np.int32), *suffixes]),
    )


@inline_kernel
def _append_occurrence(
    word: int, position: int, index: int, cursors: np.ndarray, rows: np.ndarray
) -> None:
    row = cursors[word]
    cursors[word], rows[row, 0], rows[row, 1] = row + 1, position, index


@kernel
def _sort_positions(ids: np.ndarray, cursors: np.ndarray, occurrences: np.ndarray) -> None:
    """Sort the text's positions by word.

    ids: (tokens,)
    cursors: (V,) the first output row of each word; advanced past its last
    occurrences: (tokens, 2) receives the result
    """
    last = len(ids) - 1
    for position in range(len(ids)):
        prefetch(cursors, ids[min(position + 32, last)])
        prefetch(occurrences, 2 * cursors[ids[min(position + 16, last)]])
        _append_occurrence(ids[position], position, ids[position], cursors, occurrences)


@kernel
def _prepend_word(
    ids: np.ndarray, shorter: np.ndarray, cursors: np.ndarray, longer: np.ndarray
) -> None:
    """Extend each occurrence by the preceding word, and sort stably by that word.

    shorter: (n, 2) sorted occurrences, none at the start of a sentence
    cursors: (V,) the first output row of each word; advanced past its last
    longer: (tokens, 2) receives the result
    """
    last = len(shorter) - 1
    for i in range(len(shorter)):
        # Three cache misses, each of which needs the one before, are started early.
        prefetch(ids, shorter[min(i + 48, last), 0] - 1)
        prefetch(cursors, ids[shorter[min(i + 24, last), 0] - 1])
        prefetch(longer, 2 * cursors[ids[shorter[min(i + 12, last), 0] - 1]])
        position = shorter[i, 0] - 1
        _append_occurrence(ids[position], position, shorter[i, 1], cursors, longer)


@kernel
def _rank_ngrams(
    longer: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    occurrences: np.ndarray,
    suffix: np.ndarray,
    count: np.ndarray,
    by_first_word: np.ndarray,
) -> int:
    """Number the distinct n-grams. Return how many occurrences a word can still precede.

    longer: (tokens, 2) from `_prepend_word`
    starts, ends: (V,) the rows of `longer` that begin with each word
    occurrences: (tokens, 2) receives those that do not begin with `<s>`, with their new indexes
    suffix, count: receive each distinct n-gram's suffix and count
    by_first_word: (V + 1,) receives where the distinct n-grams that begin with each word start
    """
    distinct = kept = run = 0
    for word in range(len(starts)):
        previous = -1
        for i in range(starts[word], ends[word]):
            is_new = longer[i, 1] != previous
            previous = longer[i, 1]
            distinct += is_new
            run = select(is_new, 1, run + 1)
            suffix[distinct - 1], count[distinct - 1] = previous, run
            occurrences[kept, 0], occurrences[kept, 1] = longer[i, 0], distinct - 1
            kept += word != START_ID
        by_first_word[word + 1] = distinct
    return kept


@kernel
def _link_parents(lower: _Level, level: _Level, children: np.ndarray) -> None:
    """Fill `level.word` and `level.parent`.

    The parent of "a b c" is the n-gram below that begins with "a" and whose suffix is "b", which
    is the parent of "b c".

    children: (n-grams below,) zeros; receives each one's number of children
    """
    for i in range(len(level.word)):
        level.word[i] = lower.word[level.suffix[i]]
        level.parent[i] = lower.parent[level.suffix[i]]
    for word in range(len(level.by_first_word) - 1):
        parent = lower.by_first_word[word]
        for i in range(level.by_first_word[word], level.by_first_word[word + 1]):
            # Nearly always the same parent or the next, so the first step has no branch.
            parent += lower.suffix[parent] != level.parent[i]
            while lower.suffix[parent] != level.parent[i]:
                parent += 1
            level.parent[i] = parent
            children[parent] += 1
