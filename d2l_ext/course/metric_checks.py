"""The expected metrics of a notebook, and their comparison with the measured values.

data/figures/<notebook>.json lists them. Each has an expression that is evaluated in the notebook's
kernel after the last cell, so the notebooks contain no checking code.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from d2l_ext.environment import engine_selection


class CheckStatus(StrEnum):
    OK = "ok"
    MISS = "MISS"
    NOT_CHECKED = "not checked"


@dataclass(frozen=True)
class ExpectedMetric:
    name: str
    expression: str
    expected: Any
    tolerance: float = 0
    band: Sequence[float] = ()  # The lowest and highest value, instead of a tolerance.
    source: Any = None  # What the source notebook printed.
    only_if: str = "True"  # Where this expression is false, the metric is not checked,
    optional: bool = False  # or, if this is set, not even listed.
    revision: str = ""  # If set, the metric applies only to this revision of Fashion-MNIST.

    @property
    def expected_text(self) -> str:
        if self.band:
            return f"{format_value(self.band[0])} to {format_value(self.band[1])}"
        return format_value(self.expected) + (f" ± {self.tolerance:g}" if self.tolerance else "")


@dataclass(frozen=True)
class MetricCheck:
    metric: ExpectedMetric
    status: CheckStatus
    actual: str = ""


def check_metric(metric: ExpectedMetric, measurement: Mapping[str, Any]) -> MetricCheck:
    """Compare `metric` with its `measurement`, as written by `write_measurements`."""
    if "error" in measurement:
        return MetricCheck(metric, CheckStatus.MISS, measurement["error"])
    if "value" not in measurement:
        return MetricCheck(metric, CheckStatus.NOT_CHECKED)
    value = measurement["value"]
    in_band = metric.band and isinstance(value, float) and metric.band[0] <= value <= metric.band[1]
    if in_band or is_close(value, metric.expected, metric.tolerance):
        return MetricCheck(metric, CheckStatus.OK, format_value(value))
    formats_equal = format_value(value) == format_value(metric.expected)
    return MetricCheck(
        metric, CheckStatus.MISS, repr(value) if formats_equal else format_value(value)
    )


def is_close(actual: Any, expected: Any, tolerance: float) -> bool:
    if isinstance(expected, list):
        return (
            isinstance(actual, list)
            and len(actual) == len(expected)
            and all(is_close(a, b, tolerance) for a, b in zip(actual, expected, strict=True))
        )
    if isinstance(expected, int | float) and isinstance(actual, int | float):
        return abs(actual - expected) <= tolerance  # False for NaN.
    return bool(actual == expected)


def format_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(format_value, value))}]"
    if isinstance(value, float):
        return f"{value:.5f}".rstrip("0").rstrip(".") if abs(value) >= 1e-3 else f"{value:.3g}"
    return "" if value is None else str(value)


def write_measurements(
    expressions: Sequence[tuple[str, str]], namespace: dict[str, Any], path: str
) -> None:
    """In the kernel: evaluate each `(expression, condition)`, and write the results as JSON."""

    def measure(expression: str, condition: str) -> dict[str, Any]:
        try:
            return {"value": eval(expression, namespace)} if eval(condition, namespace) else {}
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"}

    mx = sys.modules.get("mxnet")
    measurements = {
        "device": str(namespace.get("ctx", "cpu(0)")),
        "mxnet": f"{mx.__version__} ({engine_selection.describe_engine()})" if mx else "",
        "figures": [measure(*pair) for pair in expressions],
    }
    Path(path).write_text(json.dumps(measurements, default=_to_json), encoding="utf-8")


def _to_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)
