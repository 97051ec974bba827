"""Raw n-gram counts: unpruned, mergeable, and the only input of estimation."""

import copy
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from markov import limits
from markov.errors import LimitError
from markov.lexicon import Lexicon
from markov.table.counting_sort import count_ngrams
from markov.tokenizers.protocol import Tokenizer
from markov.trie import Trie, union
from markov.vocabulary import END_ID, MARKERS, UNKNOWN_ID
from markov.word_table import MISSING

# Counting takes about 30 bytes a token, so a longer text is counted in parts and merged.
MAX_TOKENS_PER_PART = 1 << 27


@dataclass(frozen=True, eq=False)
class Counts:
    """How often each n-gram occurs. The words are sorted, so equal texts give equal arrays."""

    lexicon: Lexicon
    trie: Trie
    count: np.ndarray  # (nodes,)
    tokenizer: Tokenizer | None = None  # None for token lists
    spacing: Mapping[str, int] = field(default_factory=dict)  # `detokenizer` votes; additive

    @classmethod
    def from_text(cls, blocks: Iterable[bytes], order: int) -> Counts:
        """Count blocks of segmented lines."""
        parts: list[Counts] = []
        lexicon, pending, tokens = Lexicon(), [], 0
        for block in blocks:
            pending.append(lexicon.add_sentences(block))
            tokens += len(pending[-1])
            if tokens >= MAX_TOKENS_PER_PART:
                parts.append(cls._from_ids(lexicon, pending, order))
                lexicon, tokens = Lexicon(), 0
                # Merging only parts of like size keeps the total work near linear.
                while len(parts) > 1 and len(parts[-2].trie) < 2 * len(parts[-1].trie):
                    parts[-2:] = [cls.merge(parts[-2:])]
        return cls.merge([*parts, cls._from_ids(lexicon, pending, order)])

    @classmethod
    def _from_ids(cls, lexicon: Lexicon, blocks: list[np.ndarray], order: int) -> Self:
        """Count blocks of ids. Clears `blocks` to free their memory first."""
        lexicon, new_ids = lexicon.sorted()
        ids, end = np.empty(sum(map(len, blocks)), np.int32), 0
        for block in blocks:
            new_ids.take(block, out=ids[end : end + len(block)], mode="clip")
            end += len(block)
        blocks.clear()
        trie, count, suffixes = count_ngrams(ids, len(lexicon), order)
        counts = cls(lexicon, trie, count)
        vars(counts)["suffixes"] = suffixes
        return counts

    @classmethod
    def merge(cls, parts: Sequence[Counts]) -> Counts:
        """Return the counts of all the parts' texts. They share one order and one tokenizer."""
        if len(parts) == 1:
            return parts[0]
        lexicon, new_ids = Lexicon.merge([part.lexicon for part in parts])
        return cls._merge_renumbered(parts, new_ids, lexicon)

    @classmethod
    def _merge_renumbered(
        cls, parts: Sequence[Counts], new_ids: Sequence[np.ndarray], lexicon: Lexicon
    ) -> Self:
        trie, nodes = union([part.trie for part in parts], new_ids, len(lexicon))
        # No n-gram is more frequent than its words.
        frequency = np.concatenate([part.frequency for part in parts])
        if np.bincount(np.concatenate(new_ids), frequency).max() > limits.OCCURRENCES:
            raise LimitError(f"a word occurs more than {limits.OCCURRENCES:,} times: use less text")
        count = np.zeros(len(trie), np.uint32)
        for part, part_nodes in zip(parts, nodes, strict=True):
            np.add.at(count, part_nodes, part.count)
        spacing: Counter[str] = Counter()
        for part in parts:
            spacing.update(part.spacing)
        return cls(lexicon, trie, count, parts[0].tokenizer, spacing)

    @cached_property
    def suffixes(self) -> np.ndarray:
        return self.trie.compute_suffixes()

    @property
    def frequency(self) -> np.ndarray:
        """Each word's count, by id."""
        return self.count[self.trie.level(1)]

    @property
    def sentence_count(self) -> int:
        return int(self.frequency[END_ID])

    def with_metadata(self, tokenizer: Tokenizer | None, spacing: Mapping[str, int]) -> Counts:
        """Return a copy with this tokenizer and spacing votes, keeping cached suffixes."""
        counts = copy.copy(self)
        vars(counts).update(tokenizer=tokenizer, spacing=spacing)
        return counts

    def truncate(self, order: int) -> Counts:
        if order == self.trie.order:
            return self
        top, trie = self.trie.level(order), self.trie
        lower = Trie(trie.word[: top.stop], trie.first_child[: top.start + 1], trie.sizes[:order])
        return Counts(self.lexicon, lower, self.count[: top.stop], self.tokenizer, self.spacing)

    def keep_frequent_words(self, min_count: int, max_vocab: int | None) -> Counts:
        """Send rare words to `<unk>`. Of equally frequent words, those that sort first stay."""
        frequency = self.frequency[len(MARKERS) :].astype(np.int64)
        kept = np.flatnonzero(frequency >= min_count)
        if max_vocab is not None:
            kept = np.sort(kept[np.argsort(-frequency[kept], kind="stable")[:max_vocab]])
        if len(kept) == len(frequency):
            return self
        return self.with_vocabulary(self.lexicon.select(kept + len(MARKERS)))

    def with_vocabulary(self, lexicon: Lexicon) -> Counts:
        """Return the counts over `lexicon`; words that it lacks become `<unk>`."""
        new_ids = lexicon.find_words(self.lexicon.to_bytes())
        new_ids[new_ids == MISSING] = UNKNOWN_ID
        return self._merge_renumbered([self], [new_ids], lexicon)

    def subtract(self, part: Counts) -> Counts:
        """Return the counts of the text without `part`, which must be a subset of it."""
        ids = [np.arange(len(self.lexicon)), self.lexicon.find_words(part.lexicon.to_bytes())]
        _, (_, nodes) = union([self.trie, part.trie], ids, len(self.lexicon))
        count = self.count.copy()
        count[nodes] -= part.count
        keep = count > 0
        keep[: 1 + len(MARKERS)] = True
        lexicon = self.lexicon.select(np.flatnonzero(keep[self.trie.level(1)]))
        return Counts(lexicon, self.trie.subset(keep), count[keep], self.tokenizer, self.spacing)

    def split_shards(self, shard_count: int) -> list[Counts]:
        """Split the counts into `shard_count` parts, which merge to the original.

        An n-gram goes to the shard that a hash of its first word names. That is the same in any
        text, so shard i of one text need only ever be merged with shard i of another.
        """
        words = self.lexicon.to_bytes().split(b"\n")[:-1]
        word_shard = (np.fromiter(map(zlib.crc32, words), np.uint32) % shard_count).astype(
            np.uint16
        )
        shard_of, by_order = word_shard, []
        for order in range(2, self.trie.order + 1):
            shard_of = shard_of.repeat(
                self.trie.count_children(order - 1)
            )  # children follow parents
            nodes = shard_of.argsort(kind="stable") + self.trie.level(order).start
            by_order.append(
                np.split(nodes, np.bincount(shard_of, minlength=shard_count).cumsum()[:-1])
            )
        shards = [
            self._build_shard(word_shard == i, [parts[i] for parts in by_order])
            for i in range(shard_count)
        ]
        return [replace(shards[0], spacing=self.spacing), *shards[1:]]

    def _build_shard(self, is_owned: np.ndarray, levels: list[np.ndarray]) -> Counts:
        """Build one shard from the unigram mask `is_owned` and the nodes of each higher order.

        Other words of those n-grams stay in the vocabulary, with a count of 0.
        """
        word, first_child = self.trie.word, self.trie.first_child
        used = is_owned | (np.arange(len(is_owned)) < len(MARKERS))
        for nodes in levels:
            used[word[nodes]] = True
        new_ids = used.cumsum(dtype=np.int32) - 1
        last_words = [new_ids[used], *(new_ids[word[nodes]] for nodes in levels)]
        children = [(self.trie.count_children(1) * is_owned)[used]] if levels else []
        children += [first_child[nodes + 1] - first_child[nodes] for nodes in levels[:-1]]
        count = [self.count[:1], (self.frequency * is_owned)[used], *map(self.count.take, levels)]
        lexicon = self.lexicon.select(np.flatnonzero(used))
        trie = Trie.from_levels(last_words, children)
        return Counts(lexicon, trie, np.concatenate(count), self.tokenizer)

    def __sizeof__(self) -> int:
        """Return the arrays' size in bytes, which Dask uses to decide when to spill."""
        arrays = (*self.lexicon.arrays, self.trie.word, self.trie.first_child, self.count)
        return sum(array.nbytes for array in arrays)
