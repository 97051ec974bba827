"""Class-based bigram models, which estimate an unseen pair from the bigrams of similar words.

北京市 may never precede 政府 in the text, while other words that end in 市 do. Each model assigns
the left and the right words to classes, and counts the distinct bigrams between classes.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from markov.kernels.jit import kernel
from markov.lexicon import Lexicon
from markov.trie import ABSENT, Trie, TrieBuilder, find_child
from markov.vocabulary import UNKNOWN_ID

_DISCOUNT = 0.9  # a single bigram between two groups says little
_AFFIX = 3  # bytes: one Chinese character, or the likes of "ing"
_MAX_LENGTH = 4 * _AFFIX


class Bigrams(NamedTuple):
    """A corpus's different bigrams; each array is (bigrams,)."""

    left: np.ndarray
    right: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True)
class ClassBigramModel:
    left: np.ndarray  # (V,) each word's group where it comes first
    right: np.ndarray  # (V,) and where it comes second
    weight: float  # among the class models, before fitting
    links: Trie  # its bigrams are the pairs of groups that occur
    count: np.ndarray  # (links' nodes + 1,) how many bigrams each stands for; 0 at ABSENT
    total: np.ndarray  # (V,) how many bigrams start in each left group
    class_prob: np.ndarray  # (V,) the unigram probability of each right group

    @classmethod
    def from_bigrams(
        cls, left: np.ndarray, right: np.ndarray, weight: float, seen: Bigrams, unigram: np.ndarray
    ) -> Self:
        builder, left_classes = TrieBuilder(len(left)), left[seen.left]
        [indexes] = builder.add_level([left_classes], [right[seen.right]])
        links = builder.finish()
        count = np.bincount(links.level(2).start + indexes, minlength=len(links) + 1)
        total = np.bincount(left_classes, minlength=len(left)).clip(1)
        class_prob = np.bincount(right, unigram, len(left)).clip(1e-20)
        return cls(
            left, right, weight, links, *(np.asarray(x, "f4") for x in (count, total, class_prob))
        )

    def count_support(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return how many different bigrams join the groups of each pair of words."""
        return self.count[find_children(self.links, 1 + self.left[left], self.right[right])]

    def compute_lift(self, left: np.ndarray, right: np.ndarray, support: np.ndarray) -> np.ndarray:
        """Return `weight` * P(right's class | left's class) / P(right's class)."""
        return self.compute_class_lift(self.left[left], self.right[right], support)

    def compute_class_lift(
        self, left: np.ndarray, right: np.ndarray, count: np.ndarray
    ) -> np.ndarray:
        return (
            self.weight * (count - _DISCOUNT).clip(0) / (self.total[left] * self.class_prob[right])
        )


def build_class_models(
    lexicon: Lexicon, seen: Bigrams, unigram: np.ndarray
) -> list[ClassBigramModel]:
    words = lexicon.to_bytes().split(b"\n")[:-1]
    identity = np.arange(len(words), dtype=np.int32)
    prefix = _assign_class_ids(np.array([word[:_AFFIX] for word in words]))
    suffix = _assign_class_ids(np.array([word[-_AFFIX:] for word in words]))
    top_successor = _find_top_neighbours(seen.left, seen.right, seen.counts, len(words))
    top_predecessor = _find_top_neighbours(seen.right, seen.left, seen.counts, len(words))
    shape = _classify_shapes(words, np.bincount(seen.left, seen.counts, len(words)))
    return [
        ClassBigramModel.from_bigrams(left, right, weight, seen, unigram)
        for left, right, weight in [
            (suffix, identity, 0.3),
            (prefix, identity, 0.2),
            (identity, prefix, 0.2),
            (identity, suffix, 0.2),
            (suffix, prefix, 0.1),
            (top_successor, identity, 0.2),
            (identity, top_predecessor, 0.2),
            (shape, identity, 0.2),
        ]
    ]


def compute_total_lift(
    models: list[ClassBigramModel], left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    lift = np.zeros(len(left), np.float32)
    for model in models:
        lift += model.compute_lift(left, right, model.count_support(left, right))
    return lift


def find_children(trie: Trie, nodes: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Return each node's child by its word; ABSENT where there is none, or the node is ABSENT."""
    found = nodes.astype(np.int32)
    _find_children(trie.word, trie.first_child, words.astype(np.int32, copy=False), found)
    return found


@kernel
def _find_children(
    word: np.ndarray, first_child: np.ndarray, words: np.ndarray, nodes: np.ndarray
) -> None:
    """Replace each of `nodes`, (n,), by its child for the corresponding one of `words`."""
    for i in range(len(nodes)):
        if nodes[i] != ABSENT:
            nodes[i] = find_child(word, first_child, nodes[i], words[i])


def _assign_class_ids(keys: np.ndarray) -> np.ndarray:
    return np.unique(keys, return_inverse=True)[1].astype(np.int32)


def _find_top_neighbours(
    word: np.ndarray, neighbour: np.ndarray, count: np.ndarray, size: int
) -> np.ndarray:
    """Return each word's most frequent neighbour; the one beside more words wins a tie."""
    popularity = np.bincount(neighbour, minlength=size)
    ranked = np.lexsort((popularity[neighbour], count))[::-1]
    words, best = np.unique(word[ranked], return_index=True)
    top = np.zeros(size, np.int32)
    top[words] = neighbour[ranked[best]]
    return top


def _classify_shapes(words: list[bytes], frequency: np.ndarray) -> np.ndarray:
    """Classify words by length and log frequency. `<unk>` joins the typical singleton."""
    length = np.fromiter(map(len, words), int, len(words)).clip(max=_MAX_LENGTH)
    length[UNKNOWN_ID] = np.bincount(length[frequency == 1], minlength=1).argmax()
    return _assign_class_ids(length + (_MAX_LENGTH + 1) * (np.log2(frequency.clip(1)) // 2))
