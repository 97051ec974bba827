"""Replacements for d2lzh's plots that accept any number of images and any sequence type."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from IPython import display
from matplotlib import pyplot as plt

from d2l_ext.plotting.figure_output import close_saved_figures, finish_figure, has_display, to_numpy


def show_images(imgs: Any, num_rows: int, num_cols: int, scale: float = 2) -> np.ndarray:
    """Show images in a grid, row by row; return its axes, shaped `(num_rows, num_cols)`."""
    figsize = (num_cols * scale, num_rows * scale)
    figure, axes = plt.subplots(num_rows, num_cols, figsize=figsize, squeeze=False)
    for index, ax in enumerate(axes.flat):
        ax.set(xticks=[], yticks=[], visible=index < len(imgs))
        if index < len(imgs):
            ax.imshow(to_numpy(imgs[index]))
    finish_figure(figure, "images")
    return axes


def show_fashion_mnist(images: Any, labels: Sequence[str]) -> None:
    """Show square grey images in a row, each under its label."""
    _apply_book_style()
    figsize = (min(12, 1.5 * len(images)), 2)
    figure, axes = plt.subplots(1, len(images), figsize=figsize, squeeze=False)
    for ax, image, label in zip(axes.flat, images, labels, strict=False):
        pixels = to_numpy(image).squeeze()
        ax.imshow(pixels.reshape(28, 28) if pixels.ndim == 1 else pixels)
        ax.set(title=label, xticks=[], yticks=[])
    finish_figure(figure, "fashion-mnist")


def semilogy(
    x_vals: Any,
    y_vals: Any,
    x_label: str,
    y_label: str,
    x2_vals: Any = None,
    y2_vals: Any = None,
    legend: Sequence[str] | None = None,
    figsize: tuple[float, float] = (3.5, 2.5),
) -> None:
    """Plot a curve on a logarithmic scale, and a second one dotted if it is given."""
    _apply_book_style(figsize)
    ax = plt.gca()
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.semilogy(to_numpy(x_vals), to_numpy(y_vals))
    if x2_vals is not None and y2_vals is not None and len(y2_vals):
        ax.semilogy(to_numpy(x2_vals), to_numpy(y2_vals), linestyle=":")
    if legend is not None:
        ax.legend(legend)
    finish_figure(plt.gcf(), "semilogy")
    if has_display():
        plt.show()


def plot_loss(epochs: Sequence[float], losses: Sequence[float]) -> None:
    _apply_book_style((3.5, 2.5))
    plt.plot(epochs, losses)
    plt.gca().set(xlabel="epoch", ylabel="loss")
    finish_figure(plt.gcf(), "loss")


def wrap_plot(plot: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `plot` to save its figure when there is no display, unless the caller passes `axes`."""

    @functools.wraps(plot)
    def plot_and_finish(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("axes") is not None:
            return plot(*args, **kwargs)
        close_saved_figures()
        result = plot(*args, **kwargs)
        finish_figure(plt.gcf(), plot.__name__)
        return result

    return plot_and_finish


def _apply_book_style(figsize: tuple[float, float] | None = None) -> None:
    close_saved_figures()
    display.set_matplotlib_formats("svg")  # type: ignore[attr-defined]
    if figsize:
        plt.rcParams["figure.figsize"] = figsize
