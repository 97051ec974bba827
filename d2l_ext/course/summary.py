"""The results of `d2l-ext reproduce` as terminal tables and a one-line summary."""

import textwrap
from collections.abc import Sequence
from enum import StrEnum

from rich.cells import cell_len

from d2l_ext.course.chapters import Result
from d2l_ext.course.metric_checks import CheckStatus, format_value
from d2l_ext.datasets.fashion_mnist_revisions import describe_revision

_MAX_COLUMN_WIDTH = 50


class ReportStatus(StrEnum):
    REPRODUCED = "Reproduced"
    PARTLY_CHECKED = "Partly checked"
    NOT_REPRODUCED = "Not reproduced"


def get_report_status(results: Sequence[Result]) -> ReportStatus:
    if not all(result.passed for result in results):
        return ReportStatus.NOT_REPRODUCED
    unchecked = any(result.count(CheckStatus.NOT_CHECKED) for result in results)
    return ReportStatus.PARTLY_CHECKED if unchecked else ReportStatus.REPRODUCED


def format_table(result: Result) -> str:
    """Format one chapter's expected and actual metrics as a text table."""
    parts = [
        result.device,
        result.mxnet and f"MXNet {result.mxnet}",
        result.revision and describe_revision(result.revision),
    ]
    where = "".join(f", {part}" for part in parts if part)
    heading = f"{result.chapter.name}: {result.chapter.title} ({result.seconds:.0f} s{where})"
    if result.failure:
        return f"{heading}\n  FAILED in {result.failure}"
    rows = [["verdict", "figure", "expected", "obtained", "source"]]
    for check in result.checks:
        metric = check.metric
        rows.append(
            [
                check.status,
                metric.name,
                metric.expected_text,
                check.actual,
                format_value(metric.source),
            ]
        )
    if not any(row[-1] for row in rows[1:]):
        rows = [row[:-1] for row in rows]
    widths = [
        max(width for width in map(cell_len, column) if width <= _MAX_COLUMN_WIDTH)
        for column in zip(*rows, strict=True)
    ]
    note = textwrap.wrap(result.note, 98, initial_indent="  ", subsequent_indent="  ")
    return "\n".join([heading, *(_format_row(row, widths) for row in rows), *note])


def _format_row(row: list[str], widths: list[int]) -> str:
    padded = [
        text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)
    ]
    if cell_len(row[2]) > widths[2] and row[3]:  # Too wide: put the actual value below it.
        padded[2:4] = [f"{row[2]}\n{' ' * (widths[0] + widths[1] + 6)}{row[3]}"]
    return "  " + "  ".join(padded).rstrip()


def format_summary(results: Sequence[Result]) -> str:
    finished = [result for result in results if not result.failure]
    ok, missed, unchecked = (sum(result.count(v) for result in finished) for v in CheckStatus)
    parts = [f"{ok} figures ok"]
    if missed:
        parts.append(f"{missed} missed")
    if unchecked:
        strict = any(result.strict and result.count(CheckStatus.NOT_CHECKED) for result in finished)
        parts.append(f"{unchecked} not checked" + (", which --strict forbids" if strict else ""))
    parts += [f"{result.chapter.name} did not finish" for result in results if result.failure]
    return f"{get_report_status(results)}: {', '.join(parts)}."
