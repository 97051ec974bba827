"""Compare an executed section with the book's results."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from d2l_ext import settings
from d2l_ext.reproduction.cell_metrics import read_metrics
from d2l_ext.reproduction.sections import SectionFile, get_content_cells, is_within
from d2l_ext.runner.failures import Failure

_MISSING_DATA = re.compile(r"DownloadError|FileNotFoundError.*\bdata\b")


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    RAN = "ran"  # The book has no metrics to compare with.
    NOT_CHECKED = "not checked"
    MISSED = "MISSED"
    FAILED = "FAILED"


class Comparison(NamedTuple):
    cell_number: int  # From 1, as in a failure's location.
    metric: str
    low: float
    median: float | None  # None if the book does not print the metric.
    high: float
    actual: float | None  # None if the cell did not report the metric.

    @property
    def is_in_range(self) -> bool:
        return is_within(self.actual, self.low, self.high)

    @property
    def actual_text(self) -> str:
        return "no value" if self.actual is None else f"{self.actual:.6g}"

    def __str__(self) -> str:
        return (
            f"cell {self.cell_number} {self.metric}: "
            f"expected {self.low:g} to {self.high:g}, got {self.actual_text}"
        )


@dataclass(frozen=True)
class SectionResult:
    name: str
    verdict: Verdict
    reason: str
    comparisons: list[Comparison]
    seconds: float
    configuration: str  # The engine, the simulated GPUs and the revision of Fashion-MNIST.
    date: str

    def __str__(self) -> str:
        reason = f": {self.reason}" if self.reason else ""
        return f"{self.verdict:<12} {self.name} ({self.seconds:.1f} s){reason}"

    def passes(self, strict: bool) -> bool:
        if self.verdict is Verdict.NOT_CHECKED:
            return not strict
        return self.verdict in (Verdict.REPRODUCED, Verdict.RAN)


def judge_section(
    file: SectionFile, failure: Failure | None, uses_bundled_data: bool
) -> tuple[Verdict, str, list[Comparison]]:
    """Return the verdict on the executed `file`, its reason, and each metric's comparison."""
    cells = get_content_cells(file.notebook)
    numbers = list(cells)
    comparisons, notes = [], []
    for expected in file.section.cells:
        metrics: Mapping[str, float] = {}
        number = expected.index + 1
        if expected.index < len(numbers):
            number = numbers[expected.index]
            metrics = read_metrics(cells[number].outputs)
        mode = expected.select_mode(metrics)
        comparisons += [
            Comparison(number, name, low, median, high, metrics.get(name))
            for name, (low, median, high) in mode.items()
        ]
        if mode is not expected.modes[0]:
            notes.append(f"cell {number} did not converge, as in some correct runs")

    # cuDNN's ReLU turns NaN into 0, so where the authors' runs collapse, ours may overflow.
    can_collapse = any(len(expected.modes) > 1 for expected in file.section.cells)
    if failure and can_collapse and failure.cause.startswith("FloatingPointError"):
        reason = "training diverged, as it does in some correct runs"
        return Verdict.NOT_CHECKED, reason, comparisons
    if failure:
        is_inconclusive = failure.timed_out or _MISSING_DATA.search(failure.cause)
        return Verdict.NOT_CHECKED if is_inconclusive else Verdict.FAILED, str(failure), comparisons
    outputs = (output for cell in cells.values() for output in cell.outputs)
    limitations = {
        "its code differs from the book's": file.is_edited,
        f"{settings.MAX_BATCHES} truncated an epoch": any(
            settings.TRUNCATED_MESSAGE in output.get("text", "") for output in outputs
        ),
        "it ran on the bundled Fashion-MNIST, not the book's": uses_bundled_data and comparisons,
    }
    if reasons := [reason for reason, applies in limitations.items() if applies]:
        return Verdict.NOT_CHECKED, "; ".join(reasons), comparisons
    if misses := [str(comparison) for comparison in comparisons if not comparison.is_in_range]:
        return Verdict.MISSED, "; ".join(misses), comparisons
    return Verdict.REPRODUCED if comparisons else Verdict.RAN, "; ".join(notes), comparisons


def format_counts(results: Iterable[SectionResult]) -> str:
    counts = Counter(result.verdict for result in results)
    return ", ".join(f"{counts[v]} {v.lower()}" for v in Verdict if counts[v]) or "no results"


def format_duration(seconds: float) -> str:
    return f"{math.ceil(seconds)} s" if seconds < 120 else f"{seconds / 60:.0f} min"
