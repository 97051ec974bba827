"""Read a cell's metrics from its text output and from the curves of its figures."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_CURVES_MIME_TYPE = "application/vnd.d2l-ext.curves+json"
RECORD_CURVES_CODE = f"__import__('importlib').import_module({__name__!r}).record_curves()"

# Smaller losses are mostly float32 rounding error, which differs between engines.
_MIN_LOSS = 1e-8
MEAN_LOSSES = ("mean_loss", "mean_test_loss")  # Of the first and the second curve in a loss plot.

_NUMBER = r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan\b|inf\b)"
# The text that precedes each scalar metric in any edition. The last occurrence is final.
_LABELS = {
    "loss": r"(?:^|, |train[ _])loss",
    "mean_loss": "mean_loss",
    "mean_test_loss": "mean_test_loss",
    "test_loss": "test loss",
    "valid_loss": "valid loss|val_loss",
    "content_loss": "content loss",
    "style_loss": "style loss",
    "tv_loss": "TV loss",
    "mlm_loss": "MLM loss",
    "nsp_loss": "NSP loss",
    "train_acc": "train acc",
    "test_acc": "test acc|测试精度",
    "valid_acc": "valid acc|val_acc",
    "train_rmse": "train rmse|训练log rmse",
    "valid_rmse": "valid rmse|验证log rmse",
    "class_err": "class err",
    "bbox_mae": "bbox mae",
    "perplexity": "perplexity|困惑度|train_ppl",
    "valid_perplexity": "val_ppl",
    "test_rmse": "test RMSE",
    "hit_rate": "test hit rate",
    "auc": "test AUC",
    "w_norm": "L2 norm of w|w的L2范数是?",
    "x": ", x:",
    "x1": ", x1",
    "x2": ", x2",
    "sentences": "# sentences数?",
    "vocab_size": "vocab size",
    "lines": "文本总行数",
}
# Every number in every match is an element of a vector metric.
_VECTORS = {
    "weight": r"weight: *\[([^\]]*)\]",
    "bias": r"bias: *\[([^\]]*)\]",
    "cosine": rf"cosine ?(?:sim|相似度)=({_NUMBER})",
    "examples_read": r"read (\d+) (?:\w+ )?examples",
}


def read_metrics(outputs: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Return the metrics in a cell's `outputs`. Vector elements are named as `weight[0]`."""
    curves = [f"{label} {value}" for output in outputs for label, value in _get_curves(output)]
    return parse_metrics("\n".join([*curves, *map(_get_text, outputs)]))  # Printed values win.


def parse_metrics(text: str) -> dict[str, float]:
    metrics = {}
    for name, label in _LABELS.items():
        if values := re.findall(rf"(?:{label})[:： ]*({_NUMBER})", text, re.MULTILINE):
            metrics[name] = float(values[-1])
    for name, pattern in _VECTORS.items():
        values = re.findall(_NUMBER, " ".join(re.findall(pattern, text)))
        metrics |= {f"{name}[{index}]": float(value) for index, value in enumerate(values)}
    return metrics


def _get_text(output: Mapping[str, Any]) -> str:
    if output["output_type"] == "stream":
        return str(output["text"]) if output["name"] == "stdout" else ""
    return str(output.get("data", {}).get("text/plain", ""))


def _get_curves(output: Mapping[str, Any]) -> list[tuple[str, str]]:
    return list(output.get("data", {}).get(_CURVES_MIME_TYPE, {}).items())


def remove_curves(outputs: Sequence[Mapping[str, Any]]) -> None:
    for output in outputs:
        output.get("data", {}).pop(_CURVES_MIME_TYPE, None)


def compute_mean_loss(curve: ArrayLike) -> Any:
    """Return the geometric mean of the losses along the first axis of `curve`.

    A run that converges too slowly has a higher mean, even if it ends at the correct loss.
    """
    return np.exp(np.log(np.maximum(curve, _MIN_LOSS)).mean(axis=0))


def _summarize_curves(axes: Any) -> dict[str, float]:
    """Return the last point of each labelled curve, and the means of a loss plot's curves."""
    curves = [np.asarray(line.get_xydata())[:, 1] for line in axes.lines]
    labels = legend.get_texts() if (legend := axes.get_legend()) else []
    values = {
        label.get_text(): curve[-1]
        for label, curve in zip(labels, curves, strict=False)
        if len(curve)
    }
    if axes.get_ylabel() == "loss":
        named_curves = zip(MEAN_LOSSES, curves, strict=False)
        values |= {name: compute_mean_loss(curve) for name, curve in named_curves if len(curve)}
    return values


def record_curves() -> None:
    """In the kernel: attach a summary of its curves to every displayed figure."""
    from matplotlib.figure import Figure

    def get_mime_bundle(figure: Figure, **_: object) -> dict[str, dict[str, str]]:
        values = {
            label: repr(float(value))  # As text, because JSON has no NaN.
            for axes in figure.axes
            for label, value in _summarize_curves(axes).items()
        }
        return {_CURVES_MIME_TYPE: values}

    Figure._repr_mimebundle_ = get_mime_bundle  # type: ignore[attr-defined]
