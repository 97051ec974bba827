"""Turn a fraction to keep into an exact threshold, by radix selection over scores on disk."""

import math
import os
import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

_DIGIT_BITS = 16


class ScoredBatch(NamedTuple):
    """Consecutive records."""

    lines: Sequence[int]  # (records + 1,) where each starts, and then where the next will
    perplexities: np.ndarray  # (records,) NaN for a bad or empty one


class Bounds(NamedTuple):
    """The range of perplexities to keep in one file."""

    minimum: float
    maximum: float
    tie_count: int | None = None  # how many records at `maximum` pass, the first ones; else all

    def select_records(
        self, batches: Iterable[ScoredBatch]
    ) -> Iterator[tuple[ScoredBatch, np.ndarray]]:
        """Yield each batch with a mask of the records that pass."""
        remaining = self.tie_count
        for batch in batches:
            passed = (batch.perplexities >= self.minimum) & (batch.perplexities <= self.maximum)
            if remaining is not None:
                ties = np.flatnonzero(batch.perplexities == self.maximum)
                passed[ties[remaining:]] = False
                remaining = max(remaining - len(ties), 0)
            yield batch, passed


class ScoreSpool:
    """Holds the scores of several files in one temporary `file`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._offsets = file, [0]

    def add_file(self, batches: Iterable[ScoredBatch]) -> None:
        self._file.seek(0, os.SEEK_END)
        for batch in batches:
            pickle.dump(batch, self._file)
        self._offsets.append(self._file.tell())

    def iter_batches(self, file_index: int) -> Iterator[ScoredBatch]:
        self._file.seek(self._offsets[file_index])
        while self._file.tell() < self._offsets[file_index + 1]:
            yield pickle.load(self._file)

    def find_bounds(self, fraction: float, minimum: float) -> list[Bounds]:
        """Return each file's bounds, which keep `fraction` of all the scored records.

        Those are the lowest from `minimum` on. Ties go to the earlier record.
        """
        file_indexes = range(len(self._offsets) - 1)

        def iter_scores(indexes: Iterable[int] = file_indexes) -> Iterator[np.ndarray]:
            return (batch.perplexities for index in indexes for batch in self.iter_batches(index))

        scored_count = sum(np.count_nonzero(~np.isnan(scores)) for scores in iter_scores())
        # Positive floats sort as their bits do, so the threshold is found a digit at a time.
        bits, remaining = 0, int(fraction * scored_count + 0.5)
        for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
            histogram = np.zeros(1 << _DIGIT_BITS, np.int64)
            for scores in iter_scores():
                digits = (scores[scores >= minimum].view(np.int64) >> shift) - bits
                np.add.at(histogram, digits[(digits >= 0) & (digits < len(histogram))], 1)
            if histogram.sum() < remaining:  # `minimum` leaves less than the fraction
                return [Bounds(minimum, math.inf) for _ in file_indexes]
            digit = int(histogram.cumsum().searchsorted(remaining))
            remaining -= int(histogram[:digit].sum())
            bits = (bits + digit) << (_DIGIT_BITS if shift else 0)
        threshold, bounds = float(np.int64(bits).view(float)), []
        for index in file_indexes:
            bounds.append(Bounds(minimum, threshold, remaining))
            tie_count = sum(int((scores == threshold).sum()) for scores in iter_scores([index]))
            remaining = max(remaining - tie_count, 0)
        return bounds
