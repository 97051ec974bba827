"""Plots of a classifier's training history, predictions, confusion matrix and weights.

Each function draws a new figure and returns its axes. With `path`, it saves the figure there.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from d2l_ext.classifier.history import Epoch
from d2l_ext.datasets import fashion_mnist
from d2l_ext.plotting.figure_output import File, finish_figure, to_numpy

_TRAIN, _TEST, _WRONG = "#0072b2", "#e69f00", "#c1121f"


def plot_history(history: Sequence[Epoch], path: File | None = None) -> np.ndarray:
    """Plot the training loss, and the training and test accuracy, by epoch."""
    if not history:
        raise ValueError("history must have at least one epoch")
    epochs, loss, train_acc, test_acc, _ = zip(*history, strict=True)
    margins = {"left": 0.09, "right": 0.98, "bottom": 0.16, "top": 0.9, "wspace": 0.25}
    figure, axes = plt.subplots(1, 2, figsize=(8, 3), gridspec_kw=margins)
    axes[0].plot(epochs, loss, "o-", color=_TRAIN, markersize=4)
    axes[1].plot(epochs, train_acc, "o-", color=_TRAIN, markersize=4, label="train")
    axes[1].plot(epochs, test_acc, "s--", color=_TEST, markersize=4, label="test")
    axes[1].legend(frameon=False, loc="lower right")
    for ax, title in zip(axes, ["training loss", "accuracy"], strict=True):
        ax.set(title=title, xlabel="epoch")
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
    finish_figure(figure, "history", path)
    return axes


def plot_predictions(
    X: Any,
    y: Any,
    y_hat: Any,
    count: int = 24,
    classes: Sequence[str] | None = None,
    path: File | None = None,
) -> Axes:
    """Plot the first `count` images under their predicted class, with errors framed in red.

    `y_hat` is the net's output `(n, classes)`, or the predicted classes `(n,)`. Without `classes`,
    Fashion-MNIST's own images get its names, and any others get numbers.
    """
    images, true, scores = (to_numpy(array)[:count] for array in (X, y, y_hat))
    if not 0 < len(images) == true.size == len(scores):
        raise ValueError(
            f"X, y and y_hat must have the same non-zero length; got {len(images)}, {true.size} "
            f"and {len(scores)}"
        )
    predicted = scores.argmax(axis=1) if scores.size > len(scores) else scores.ravel()
    num_classes = int(max(scores.size // len(scores), true.max() + 1, predicted.max() + 1))
    if (min_class := min(true.min(), predicted.min())) < 0:
        raise ValueError(f"labels and predictions must be non-negative; got {min_class:g}")
    known = fashion_mnist.CLASSES
    if (
        classes is None
        and num_classes <= len(known)
        and fashion_mnist.is_fashion_mnist(images, true)
    ):
        classes = known
    names = _get_class_names(
        classes, num_classes if classes is None else max(num_classes, len(classes))
    )
    figure, ax, corners = _draw_image_grid(images, columns=8, cmap="gray_r")
    for (left, top), label, prediction in zip(corners, true.ravel(), predicted, strict=True):
        if label == prediction:
            _draw_caption(ax, left, top, names[int(prediction)])
        else:
            _draw_caption(
                ax, left, top, f"✗ {names[int(prediction)]}\n(is {names[int(label)]})", _WRONG
            )
            ax.add_patch(plt.Rectangle((left, top), 1, 1, fill=False, color=_WRONG, linewidth=2))
    finish_figure(figure, "predictions", path)
    return ax


def plot_confusion(
    matrix: Any, classes: Sequence[str] | None = None, path: File | None = None
) -> Axes:
    """Plot a `confusion_matrix`, shading each count by its fraction of the true class."""
    counts = to_numpy(matrix)
    if counts.ndim != 2 or counts.shape[0] != counts.shape[1]:
        raise ValueError(f"matrix must be square; got shape {counts.shape}")
    names = _get_class_names(classes, len(counts))
    # The square root keeps the mistakes visible beside the diagonal.
    shade = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    figure = plt.figure(figsize=(5.8, 5.5))
    ax = figure.add_axes((0.2, 0.18, 0.77, 0.8))
    ax.imshow(shade, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    ax.set(xlabel="predicted", ylabel="true")
    if len(counts) <= 20:
        ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        ax.set_yticks(range(len(names)), names)
        plt.setp(ax.get_xticklabels() + ax.get_yticklabels(), parse_math=False)
        for row, column in zip(*counts.nonzero(), strict=True):
            color = "white" if shade[row, column] > 0.6 else "black"
            ax.text(column, row, counts[row, column], color=color, size=8, ha="center", va="center")
    finish_figure(figure, "confusion", path)
    return ax


def plot_weights(W: Any, classes: Sequence[str] | None = None, path: File | None = None) -> Axes:
    """Plot each column of `W` `(pixels, classes)` as an image: red positive, blue negative."""
    weights = to_numpy(W).T
    limit = float(np.abs(weights).max()) or 1.0
    figure, ax, corners = _draw_image_grid(
        weights, columns=5, cmap="RdBu_r", vmin=-limit, vmax=limit
    )
    for (left, top), name in zip(corners, _get_class_names(classes, len(weights)), strict=True):
        _draw_caption(ax, left, top, name)
    ax.set_position((0, 0, 0.86, 1))
    figure.colorbar(ax.images[0], figure.add_axes((0.88, 0.1, 0.025, 0.75)))
    finish_figure(figure, "weights", path)
    return ax


def _get_class_names(classes: Sequence[str] | None, count: int) -> Sequence[str]:
    if classes is None:
        return [str(index) for index in range(count)]
    if len(classes) != count:
        raise ValueError(f"classes must have {count} names, one per class; got {len(classes)}")
    return [str(name) for name in classes]


def _draw_image_grid(
    images: np.ndarray, columns: int, **style: Any
) -> tuple[Figure, Axes, list[tuple[float, float]]]:
    """Draw `images` as unit squares; return the figure, the axes and each top left corner.

    All images share one Axes, which renders several times faster than one Axes each.
    """
    columns = min(columns, len(images))
    width, height = 1.15 * columns + 0.05, 1.45 * math.ceil(len(images) / columns) + 0.1
    figure = plt.figure(figsize=(max(width, 1.5), height))
    ax = figure.add_axes((0, 0, 1, 1))
    corners = [
        (0.1 + 1.15 * (i % columns), 0.45 + 1.45 * (i // columns)) for i in range(len(images))
    ]
    for image, (left, top) in zip(images, corners, strict=True):
        extent = (left, left + 1, top + 1, top)
        ax.imshow(_to_square_image(image), extent=extent, interpolation="nearest", **style)
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()
    return figure, ax, corners


def _to_square_image(image: np.ndarray) -> np.ndarray:
    if image.squeeze().ndim == 2:
        return image.squeeze()
    side = math.isqrt(image.size)
    if side**2 != image.size:
        raise ValueError(f"{image.size} values cannot be shown as a square grey image")
    return image.reshape(side, side)


def _draw_caption(ax: Axes, left: float, top: float, text: str, color: str = "black") -> None:
    style = {"color": color, "size": 9, "ha": "center", "va": "bottom", "parse_math": False}
    ax.text(left + 0.5, top - 0.04, text, **style)  # type: ignore[arg-type]
