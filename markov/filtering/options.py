"""The options of a filtering run, and its statistics."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from markov import validation
from markov.errors import FormatError


class ErrorLimit(NamedTuple):
    """How many bad records a successful run may have. At most one field is not 0."""

    record_count: int = 0
    percentage: float = 0  # of the bad and the scored records together

    @classmethod
    def from_option(cls, text: str) -> Self:
        if text.isdecimal():
            return cls(record_count=int(text))
        if re.fullmatch(r"\d*\.?\d+%", text) and float(text[:-1]) <= 100:
            return cls(percentage=float(text[:-1]))
        raise ValueError(
            f"--max-errors must be a count such as 10, or a percentage such as 5%; got {text!r}"
        )

    def check(self, stats: FilterStats) -> None:
        total = stats.bad + stats.scored
        if stats.bad > self.record_count and 100 * stats.bad > self.percentage * total:
            limit = f"{self.percentage:g}%" if self.percentage else self.record_count
            raise FormatError(
                f"{stats.bad:,} of {total:,} records were bad, more than --max-errors {limit}; "
                "the output has the others that passed"
            )


@dataclass(frozen=True)
class FilterOptions:
    """The command's options of these names. Creating an instance validates them."""

    max_perplexity: float | None = None
    keep: float | None = None
    min_perplexity: float | None = None
    annotate: bool = False
    normalize: str | None = None
    max_errors: int = 0  # bad records that do not end the run, even at the start of a file

    def __post_init__(self) -> None:
        maximum, keep, minimum = self.max_perplexity, self.keep, self.min_perplexity
        if (maximum is None) == (keep is None) and (keep is not None or minimum is None):
            raise ValueError(
                "give either --max-perplexity or --keep, and not both, or --min-perplexity alone; "
                "--keep 1 keeps all"
            )
        if maximum is not None:
            validation.validate_float("--max-perplexity", maximum)
        if keep is not None:
            validation.validate_float("--keep, which is a fraction such as 0.3,", keep, maximum=1)
        if minimum is not None:
            limit = maximum or math.inf
            validation.validate_float("--min-perplexity", minimum, allow_zero=True, maximum=limit)
        if self.normalize is not None:
            validation.validate_choice("--normalize", self.normalize, ["ccnet"])


@dataclass
class FilterStats:
    scored: int = 0
    kept: int = 0
    bad: int = 0
    unscored: int = 0  # the bad records, blank lines, and records without a word
    max_perplexity: float = 0  # of the perplexities kept

    @property
    def empty(self) -> int:
        return self.unscored - self.bad

    def add_batch(self, perplexities: np.ndarray, passed: np.ndarray) -> None:
        unscored = int(np.count_nonzero(np.isnan(perplexities)))
        self.unscored += unscored
        self.scored += len(perplexities) - unscored
        self.kept += int(np.count_nonzero(passed))
        self.max_perplexity = perplexities[passed].max(initial=self.max_perplexity)

    def merge(self, other: FilterStats) -> None:
        self.scored += other.scored
        self.kept += other.kept
        self.bad += other.bad
        self.unscored += other.unscored
        self.max_perplexity = max(self.max_perplexity, other.max_perplexity)

    def __str__(self) -> str:
        text = f"kept {self.kept:,} of {self.scored:,} records"
        if self.kept:
            text += f", with perplexities up to {self.max_perplexity:.7g}"
        skipped = [f"{n:,} {kind}" for n, kind in [(self.bad, "bad"), (self.empty, "empty")] if n]
        return text + (f"; also left out {' and '.join(skipped)}" if skipped else "")
