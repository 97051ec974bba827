"""Saving figures to files when there is no notebook or screen to show them."""

import atexit
import functools
import os
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from d2l_ext import settings

type File = str | os.PathLike[str]

_FILE_BACKENDS = ("agg", "cairo", "pdf", "pgf", "ps", "svg", "template")

_open_figure_paths: dict[Figure, Path] = {}


def has_display() -> bool:
    """Return whether matplotlib's backend can show figures, rather than only write files."""
    return plt.get_backend().lower() not in _FILE_BACKENDS


def finish_figure(figure: Figure, name: str, path: File | None = None) -> None:
    """Save `figure` to `path`, or without a path and a display, to a new `name-N.png`."""
    if path is not None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=120)
        plt.close(figure)
    elif not has_display():
        close_saved_figures()
        _open_figure_paths[figure] = save_under_new_name(figure, name)


def save_under_new_name(figure: Figure, name: str) -> Path:
    """Save `figure` as the first free `name-N.png` in the figures directory; print its path."""
    directory = settings.get_figures_directory().resolve()
    directory.mkdir(parents=True, exist_ok=True)
    path = next(file for n in count(1) if not (file := directory / f"{name}-{n}.png").exists())
    save_figure(figure, path)
    print(f"figure saved to {path}")
    return path


@atexit.register
def close_saved_figures() -> None:
    """Close the saved figures, after saving again any that the caller has since drawn on."""
    while _open_figure_paths:
        figure, path = _open_figure_paths.popitem()
        if figure.stale and path.exists():
            save_figure(figure, path)
        plt.close(figure)


def save_figure(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=120, bbox_inches="tight")
    figure.stale = False


def patch_pyplot_show() -> None:
    """Make `plt.show()` save the open figures where it would otherwise show nothing."""
    show = plt.show
    if show.__code__.co_name == "show_or_save":  # Already patched for the other edition.
        return

    @functools.wraps(show)
    def show_or_save(*args: Any, **kwargs: Any) -> None:
        if has_display():
            show(*args, **kwargs)
            return
        close_saved_figures()
        for number in plt.get_fignums():
            finish_figure(plt.figure(number), "figure")
        close_saved_figures()

    plt.show = show_or_save


def to_numpy(values: Any) -> np.ndarray:
    """Convert an MXNet array, a list of them or any array-like to a NumPy array."""
    if isinstance(values, list | tuple):
        return np.array([to_numpy(value) for value in values])
    return np.asarray(values.asnumpy() if hasattr(values, "asnumpy") else values)
