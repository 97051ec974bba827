"""Select held-out lines. None may be in the counts, or the fit would overfit to duplicates."""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, takewhile
from zlib import crc32

import numpy as np

from markov.tokenizers.normalization import split_tokens

_HELDOUT_FRACTION = 0.2  # of the distinct lines
_MAX_HELDOUT_WORDS = 150_000  # words; more would make the fit slower, and no better


class HeldoutSplitter:
    """Samples lines from segmented text while it is counted, as a pipe allows only one pass."""

    def __init__(self) -> None:
        self._sample = _Sample(_HELDOUT_FRACTION)
        self._hashes = [np.empty(0, np.int64)]

    def observe_block(self, block: bytes) -> None:
        lines = _split_lines(block)
        self._sample.add_lines(lines)
        self._hashes.append(_hash_lines(lines))

    def get_heldout_lines(self) -> Counter[bytes]:
        """Return the sampled distinct lines, each with its number of occurrences."""
        return self._sample.get_lines()

    def select_unseen_lines(self, blocks: Iterable[bytes]) -> list[bytes]:
        """Return distinct lines of `blocks` that the training text does not contain."""
        sample, seen = _Sample(1), np.sort(np.concatenate(self._hashes))
        for lines in map(_split_lines, blocks):
            hashes = _hash_lines(lines)
            is_new = seen.searchsorted(hashes) == seen.searchsorted(hashes, "right")
            sample.add_lines([line for line, new in zip(lines, is_new, strict=True) if new])
        return list(sample.get_lines())


class _Sample:
    """The lines with the lowest checksums: a sample with all duplicates, independent of order."""

    def __init__(self, fraction: float) -> None:
        self._limit, self._words = fraction * 2**32, 0
        self._copies: Counter[bytes] = Counter()

    def add_lines(self, lines: list[bytes]) -> None:
        taken = [line for line in lines if crc32(line) < self._limit]
        self._copies.update(taken)
        self._words += sum(map(_count_words, taken))
        if self._words > 2 * _MAX_HELDOUT_WORDS:
            self._copies, self._words = self.get_lines(), 0

    def get_lines(self) -> Counter[bytes]:
        ranked = sorted(self._copies, key=lambda line: (crc32(line), line))
        words_before = accumulate(map(_count_words, ranked), initial=0)
        count = len(list(takewhile(lambda words: words < _MAX_HELDOUT_WORDS, words_before)))
        if count < len(ranked):
            self._limit = crc32(ranked[count])
        return Counter({line: self._copies[line] for line in ranked if crc32(line) < self._limit})


def _split_lines(block: bytes) -> list[bytes]:
    """Split a block into lines with single spaces, so that equal sentences are equal bytes."""
    sentences = filter(None, map(split_tokens, block.decode().split("\n")))
    return [" ".join(words).encode() for words in sentences]


def _count_words(line: bytes) -> int:
    return line.count(b" ") + 1


def _hash_lines(lines: list[bytes]) -> np.ndarray:
    return np.fromiter(map(hash, lines), np.int64, len(lines))
