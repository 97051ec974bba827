"""A set of n-grams as two flat arrays. Counts and probabilities are arrays beside them.

The sentences "a b" and "b", at order 2, with the ids <unk> 0, <s> 1, </s> 2, a 3 and b 4:

    node          0      1      2     3      4    5    6       7       8     9
    n-gram        root   <unk>  <s>   </s>   a    b    <s> a   <s> b   a b   b </s>
    word          0      0      1     2      3    4    3       4       4     2
    first_child   1      6      6     8      8    9    10

Node i's children are `first_child[i] .. first_child[i + 1] - 1`: those of <s> are 6 and 7, and
</s> has none. The nodes of one order are a *level*, and `sizes` is (5, 4). A *level index* counts
from the start of a level: "a b" is node 8, at level index 2.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from markov import limits
from markov.kernels.intrinsics import PREFETCH_DISTANCE, prefetch, select
from markov.kernels.jit import inline_kernel, kernel, to_int64
from markov.kernels.threads import ordered_map

ROOT, ABSENT = 0, -1
_CHUNK_NODES = 1 << 16  # the least work for which a thread is used


@dataclass(frozen=True, eq=False)
class Trie:
    """Nodes are numbered by order, then lexicographically: the root, the unigrams, and so on.

    Every word has a unigram, `1 + its id`. With each n-gram comes its prefix, which is its
    parent, and, in counts and models, its suffix: the n-gram without its first word.
    """

    word: np.ndarray  # (nodes,) each n-gram's last word
    first_child: np.ndarray  # (nodes below the top order + 1,)
    sizes: tuple[int, ...]  # how many n-grams of each order, from 1

    @classmethod
    def from_levels(cls, words: Sequence[np.ndarray], children: Sequence[np.ndarray]) -> Self:
        """Build a trie from each order's last words and, below the top order, child counts."""
        sizes = tuple(map(len, words))
        limits.check_ngram_count(sum(sizes))
        first_child = np.concatenate([[1, sizes[0]], *children], dtype=np.int32)
        first_child.cumsum(out=first_child)
        return cls(np.concatenate([[0], *words], dtype=np.int32), first_child, sizes)

    def __len__(self) -> int:
        return len(self.word)

    @property
    def order(self) -> int:
        return len(self.sizes)

    @property
    def context_count(self) -> int:
        """How many nodes lie below the top order."""
        return len(self.first_child) - 1

    def level(self, order: int) -> slice:
        """Return the nodes of one order; order 0 is the root."""
        first = 1 + sum(self.sizes[: order - 1])
        return slice(first, first + self.sizes[order - 1]) if order else slice(0, 1)

    def count_children(self, order: int) -> np.ndarray:
        """Return how many children each node of one order has."""
        level = self.level(order)
        return np.diff(self.first_child[level.start : level.stop + 1])

    def compute_parents(self) -> np.ndarray:
        parents = np.zeros(len(self) + 1, np.int32)
        bincount_into(self.first_child[1:], parents)
        return parents.cumsum(out=parents)[:-1]

    def compute_suffixes(self) -> np.ndarray:
        """Return each node's suffix; ABSENT where it, or its parent's, is missing."""
        suffixes = np.zeros(len(self), np.int32)

        def link_chunk(parents: tuple[int, int]) -> None:
            _link_suffixes(self.word, self.first_child, *parents, suffixes)

        for order in range(1, self.order):
            parents, children = self.level(order), self.level(order + 1)
            first_nodes = np.arange(children.start, children.stop, _CHUNK_NODES, dtype=np.int32)
            starts = parents.start + self.first_child[parents].searchsorted(first_nodes)
            list(ordered_map(link_chunk, pairwise([*starts.tolist(), parents.stop])))
        return suffixes

    def get_ngrams(self, nodes: np.ndarray, order: int, parents: np.ndarray) -> np.ndarray:
        """Return the words of some nodes of one order; shape (n, order)."""
        rows = np.empty((len(nodes), order), np.int32)
        for column in reversed(range(order)):
            rows[:, column] = self.word.take(nodes)
            nodes = parents.take(nodes)
        return rows

    def subset(self, keep: np.ndarray) -> Trie:
        """Return the trie of the nodes in the mask `keep`, which must include their parents.

        Word ids are renumbered if unigrams are dropped.
        """
        kept_before = np.concatenate([[0], keep.cumsum(dtype=np.int32)], dtype=np.int32)
        first_child = kept_before[self.first_child[np.append(keep[: self.context_count], True)]]
        sizes = tuple(int(keep[self.level(n)].sum()) for n in range(1, self.order + 1))
        return Trie(kept_before[self.word[keep] + 1] - 1, first_child, sizes)

    def is_valid(self) -> bool:
        """Return whether kernels can traverse these arrays without going out of bounds."""
        word, first_child = self.word, self.first_child
        starts = [self.level(order).start for order in range(self.order + 1)]
        return (
            first_child[starts].tolist() == [*starts[1:], len(self)]
            and 0 <= word.min() <= word.max() < self.sizes[0]
            and _are_children_sorted(word, first_child)
        )


class TrieBuilder:
    """Builds a trie one order at a time, from n-grams in any order and with repeats."""

    def __init__(self, vocabulary_size: int) -> None:
        self._words = [np.arange(vocabulary_size, dtype=np.int32)]
        self._children: list[np.ndarray] = []

    def add_level(
        self, parents: Sequence[np.ndarray], words: Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        """Add the next order from several lists of n-grams; return their level indexes.

        parents: level indexes in the previous order; a unigram's is its word id
        words: each n-gram's last word
        """
        ends = np.cumsum([len(part) for part in words])
        limits.check_ngram_count(ends[-1])
        entries = np.empty((ends[-1], 3), np.int32)
        np.concatenate(parents, out=entries[:, 0])
        np.concatenate(words, out=entries[:, 1])
        entries[:, 2] = np.arange(len(entries), dtype=np.int32)
        scratch = np.empty_like(entries)
        _sort_by_column(entries, 1, np.zeros(len(self._words[0]) + 1, np.int32), scratch)
        _sort_by_column(scratch, 0, np.zeros(len(self._words[-1]) + 1, np.int32), entries)
        del scratch
        indexes, distinct = np.empty(len(entries), np.int32), np.empty(len(entries), np.int32)
        self._children.append(np.zeros(len(self._words[-1]), np.int32))
        self._words.append(
            distinct[: _number_ngrams(entries, indexes, distinct, self._children[-1])]
        )
        return np.split(indexes, ends[:-1])

    def finish(self) -> Trie:
        return Trie.from_levels(self._words, self._children)


def union(
    tries: Sequence[Trie], new_ids: Sequence[np.ndarray], vocabulary_size: int
) -> tuple[Trie, list[np.ndarray]]:
    """Merge tries under `new_ids`; return the result and each input node's node in it."""
    builder = TrieBuilder(vocabulary_size)
    indexes = [[ids] for ids in new_ids]
    for order in range(2, max(trie.order for trie in tries) + 1):
        parents, words, outputs = [], [], []
        for trie, ids, trie_indexes in zip(tries, new_ids, indexes, strict=True):
            if order <= trie.order:
                parents.append(trie_indexes[-1].repeat(trie.count_children(order - 1)))
                words.append(ids.take(trie.word[trie.level(order)]))
                outputs.append(trie_indexes)
        for trie_indexes, part in zip(outputs, builder.add_level(parents, words), strict=True):
            trie_indexes.append(part)
    merged = builder.finish()
    return merged, [
        np.concatenate(
            [
                [ROOT],
                *(part + merged.level(order).start for order, part in enumerate(trie_indexes, 1)),
            ],
            dtype=np.int32,
        )
        for trie_indexes in indexes
    ]


@kernel
def bincount_into(keys: np.ndarray, totals: np.ndarray) -> None:
    """Add `np.bincount(keys)` to `totals`, without 64-bit copies."""
    for key in keys:
        totals[key] += 1


@inline_kernel
def find_child(word: np.ndarray, first_child: np.ndarray, node: int, target: int) -> int:
    """Return the child of `node` with the word `target`, or ABSENT. `node` is a context."""
    if node == ROOT:
        return 1 + target
    low, count = to_int64(first_child[node]), first_child[node + 1] - first_child[node]
    while count > 1:
        half = count >> 1
        low = select(word[low + half] <= target, low + half, low)
        count -= half
    return low if count and word[low] == target else ABSENT


@kernel
def _are_children_sorted(word: np.ndarray, first_child: np.ndarray) -> bool:
    """Return whether the child ranges are consecutive and each is strictly sorted by word.

    That holds if every descent in `word` is at the start of a range, so both are counted.
    """
    descents = 0
    for node in range(2, len(word)):
        descents += word[node] <= word[node - 1]
    for parent in range(1, len(first_child) - 1):
        first, stop = first_child[parent], first_child[parent + 1]
        if not 1 <= first <= stop <= len(word):
            return False
        node = min(first, len(word) - 1)
        descents -= (first < stop) & (word[node] <= word[node - 1])
    return descents == 0


@kernel
def _link_suffixes(
    word: np.ndarray, first_child: np.ndarray, start: int, stop: int, suffixes: np.ndarray
) -> None:
    """Fill `suffixes`, (nodes,) zeros, for the children of the nodes `start:stop`.

    A node's suffix is a child of its parent's suffix.
    """
    for parent in range(start, stop):
        prefetch(first_child, suffixes[min(parent + PREFETCH_DISTANCE, stop - 1)])
        upcoming = suffixes[min(parent + PREFETCH_DISTANCE // 2, stop - 1)]
        prefetch(word, first_child[max(upcoming, ROOT)])
        parent_suffix = suffixes[parent]
        for node in range(first_child[parent], first_child[parent + 1]):
            suffixes[node] = (
                ABSENT
                if parent_suffix < 0
                else find_child(word, first_child, parent_suffix, word[node])
            )


@kernel
def _sort_by_column(
    entries: np.ndarray, column: int, starts: np.ndarray, result: np.ndarray
) -> None:
    """Sort `entries` into `result` by one column, with a stable counting sort.

    entries, result: (n, 3)
    starts: (the column's largest value + 2,) zeros; scratch space
    """
    last = len(entries) - 1
    for i in range(len(entries)):
        prefetch(starts, entries[min(i + PREFETCH_DISTANCE, last), column] + 1)
        starts[entries[i, column] + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for i in range(len(entries)):
        prefetch(starts, entries[min(i + 2 * PREFETCH_DISTANCE, last), column])
        upcoming = 3 * to_int64(starts[entries[min(i + PREFETCH_DISTANCE, last), column]])
        prefetch(result, upcoming + 2)
        index = starts[entries[i, column]]
        starts[entries[i, column]] += 1
        for field in range(3):
            result[index, field] = entries[i, field]


@kernel
def _number_ngrams(
    entries: np.ndarray, indexes: np.ndarray, words: np.ndarray, children: np.ndarray
) -> int:
    """Number the distinct n-grams of a sorted list, and return how many there are.

    entries: (n, 3) each n-gram's parent, last word and position before sorting
    indexes: (n,) receives each n-gram's number, at that position
    words: (n,) receives each distinct n-gram's last word
    children: (parents,) zeros; receives each parent's number of children
    """
    count, last_parent, last_word = 0, -1, -1
    for i in range(len(entries)):
        prefetch(indexes, entries[min(i + PREFETCH_DISTANCE, len(entries) - 1), 2])
        parent, word = entries[i, 0], entries[i, 1]
        is_new = (parent != last_parent) | (word != last_word)
        count += is_new
        children[parent] += is_new
        words[count - 1] = word
        indexes[entries[i, 2]] = count - 1
        last_parent, last_word = parent, word
    return count
