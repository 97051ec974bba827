"""Each chapter's latest result, stored beside a report so that later runs can extend it."""

import json
from dataclasses import asdict, fields
from pathlib import Path

import nbformat

from d2l_ext.course.chapters import Chapter, Result
from d2l_ext.course.metric_checks import CheckStatus, ExpectedMetric, MetricCheck
from d2l_ext.runner.failures import Failure

_STORE_NAME = ".d2l-ext-results"


def save_result(result: Result, report_directory: Path) -> None:
    record = {field.name: getattr(result, field.name) for field in fields(result)}
    del record["chapter"]
    path = _get_path(result.chapter, report_directory)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(".tmp")
    temporary_path.write_text(json.dumps(record, default=asdict), encoding="utf-8")
    temporary_path.replace(path)


def load_result(chapter: Chapter, report_directory: Path) -> Result | None:
    """Return the stored result of `chapter`, or None if it is missing or unreadable."""
    try:
        record = json.loads(_get_path(chapter, report_directory).read_bytes())
        record["notebook"] = nbformat.from_dict(record["notebook"])
        record["failure"] = record["failure"] and Failure(**record["failure"])
        record["checks"] = [
            MetricCheck(ExpectedMetric(**c["metric"]), CheckStatus(c["status"]), c["actual"])
            for c in record["checks"]
        ]
        return Result(chapter, **record)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _get_path(chapter: Chapter, report_directory: Path) -> Path:
    return report_directory / _STORE_NAME / f"{chapter.name}.json"
