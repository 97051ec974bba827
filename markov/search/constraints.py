"""The constraints of a search: when a path ends, and which steps are excluded."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, Self

import numpy as np

NOTHING = -1  # pads a row of ids, and stands for a successor or a parent that doesn't exist


def bisect_left(ids: np.ndarray, count: int, word: int) -> int:
    """Return the insertion index of `word` in the sorted `ids[:count]`."""
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        if ids[middle] < word:
            low = middle + 1
        else:
            high = middle
    return low


def insert_sorted(ids: np.ndarray, count: int, word: int) -> int:
    """Insert `word` into the sorted `ids[:count]` unless present; return the new count."""
    index = bisect_left(ids, count, word)
    if index < count and ids[index] == word:
        return count
    for pos in range(count, index, -1):
        ids[pos] = ids[pos - 1]
    ids[index] = word
    return count + 1


class Tree(NamedTuple):
    """A prefix tree of paths. A *node* stands for the path that ends at it."""

    word: Any  # by node, in a list or an array
    parent: Any  # by node; NOTHING for the first

    def ends_with(self, node: int, backwards: np.ndarray, row: int, first_column: int) -> bool:
        """Return whether a path ends with `backwards[row, first_column:]`, as in `Phrases`."""
        for column in range(first_column, backwards.shape[1]):
            word = backwards[row, column]
            if word == NOTHING:
                break
            if node == NOTHING or self.word[node] != word:
                return False
            node = self.parent[node]
        return True

    def has_same_suffix(self, one: int, other: int, length: int) -> bool:
        """Return whether a path and a longer `other` have the same last `length` ids."""
        for _ in range(length):
            if one == NOTHING or self.word[one] != self.word[other]:
                return False
            one, other = self.parent[one], self.parent[other]
        return True


class Phrases(NamedTuple):
    """Runs of one or more ids."""

    single: Collection[int]  # ascending, where they may be excluded
    longer: np.ndarray = np.empty((0, 2), np.int32)  # one a row, backwards, then NOTHINGs

    @classmethod
    def from_sequences(cls, phrases: Iterable[tuple[int, ...]]) -> Self:
        sequences = list(phrases)
        single = np.array(sorted({x[0] for x in sequences if len(x) == 1}), np.int32)
        longer = [phrase[::-1] for phrase in sequences if len(phrase) > 1]
        if not longer:
            return cls(single)
        width = max(map(len, longer))
        return cls(single, np.array([x + (NOTHING,) * (width - len(x)) for x in longer], np.int32))

    def count_phrases(self) -> int:
        return len(self.single) + len(self.longer)

    def matches_at(self, tree: Tree, node: int) -> bool:
        for row in range(len(self.longer)):
            if tree.ends_with(node, self.longer, row, 0):
                return True
        return tree.word[node] in self.single

    def list_completing(self, tree: Tree, node: int, ids: np.ndarray, count: int) -> int:
        """Insert into `ids[:count]` each id that would complete a phrase; return the new count."""
        if count:
            for word in self.single:
                count = insert_sorted(ids, count, word)
        else:  # a long list of banned words is only copied
            for word in self.single:
                ids[count] = word
                count += 1
        for row in range(len(self.longer)):
            if tree.ends_with(node, self.longer, row, 1):
                count = insert_sorted(ids, count, self.longer[row, 0])
        return count


class SearchConstraints(NamedTuple):
    """Steps are counted from 1, after the start."""

    max_steps: int
    stops: Phrases
    banned: Phrases = Phrases(())
    min_steps: int = 0  # the first step at which a stop is allowed
    end: int = NOTHING  # one of the stops, which is not a word and so comes one step later
    no_repeat: int = 0  # no run of this many ids occurs twice

    def get_max_excluded(self, length: int) -> int:
        """Return the capacity that `list_excluded` needs for a path of `length` ids."""
        return (
            self.banned.count_phrases()
            + self.stops.count_phrases()
            + (length if self.no_repeat else 0)
        )

    def list_excluded(self, tree: Tree, node: int, step: int, ids: np.ndarray) -> int:
        """Put into `ids` what a path may not take as this step, ascending; return how many."""
        count = self.banned.list_completing(tree, node, ids, 0)
        if step < self.min_steps:
            count = self.stops.list_completing(tree, node, ids, count)
        elif step == self.min_steps:
            count = insert_sorted(ids, count, self.end)
        previous = node if self.no_repeat else NOTHING
        while previous != NOTHING:
            if tree.has_same_suffix(tree.parent[previous], node, self.no_repeat - 1):
                count = insert_sorted(ids, count, tree.word[previous])
            previous = tree.parent[previous]
        return count
