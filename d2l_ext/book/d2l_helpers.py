"""Patches for the helpers that both releases of `d2l.mxnet` have."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from d2l_ext import settings
from d2l_ext.datasets import archives

DATA_DIRECTORY = str(Path("..", "data"))
_PLOTS = ("plot", "show_heatmaps", "show_images", "show_list_len_pair_hist", "show_trace_2d")

type Hub = Mapping[str, tuple[str, str]]  # Each name's URL and SHA-1.


def patch_shared_helpers(d2l: ModuleType) -> None:
    from d2l_ext.book import fast_indexing
    from d2l_ext.classifier import ops
    from d2l_ext.datasets import batches
    from d2l_ext.plotting import animation, figure_output
    from d2l_ext.plotting import book as book_plots

    vars(d2l)["show_trace_2d"] = _wrap_trace_plot(d2l.show_trace_2d)
    vars(d2l).update(
        {name: book_plots.wrap_plot(getattr(d2l, name)) for name in _PLOTS},
        download_extract=partial(download_extract, d2l.DATA_HUB),
        load_data_fashion_mnist=batches.load_data_fashion_mnist,
        sgd=ops.sgd,
    )
    fast_indexing.patch_row_indexing(sys.modules["mxnet"])
    if settings.get_max_batches():
        _patch_for_batch_limit(d2l)
    animation.patch_display()
    animation.limit_animator_frames(d2l)
    figure_output.patch_pyplot_show()


def _wrap_trace_plot(plot: Callable[..., None]) -> Callable[..., None]:
    """A trace may mix numbers with one-element arrays, which NumPy no longer joins."""

    @wraps(plot)
    def plot_numbers(f: Callable[..., Any], results: Iterable[Iterable[Any]]) -> None:
        plot(f, [tuple(map(float, point)) for point in results])

    return plot_numbers


def download_extract(hub: Hub, name: str, folder: str | None = None) -> str:
    """Download and extract `hub[name]`; return the path of `folder` (default: the stem)."""
    url, sha1 = get_hub_entry(hub, name)
    folder = folder or Path(url.rpartition("/")[2]).stem
    archives.download_and_extract(url, sha1, Path(DATA_DIRECTORY), [folder])
    return str(Path(DATA_DIRECTORY, folder))


def get_hub_entry(hub: Hub, name: str) -> tuple[str, str]:
    if name not in hub:
        raise KeyError(f"{name!r} is not in DATA_HUB, which has {', '.join(hub)}")
    return hub[name]


def _patch_for_batch_limit(d2l: ModuleType) -> None:
    """Let the trainers finish on truncated epochs.

    Sections redefine some trainers in their cells, so their helpers are patched instead.
    """
    # They plot five points an epoch, after every `len(train_iter) // 5` batches.
    settings.reported_lengths.minimum = 5

    # Others plot after a fixed number of examples, possibly never, and then print the last point.
    d2l.Animator.Y = property(
        lambda self: vars(self)["Y"] or _EmptyCurves(), lambda self, Y: vars(self).update(Y=Y)
    )
    d2l.Timer.avg = lambda self: sum(self.times) / len(self.times) if self.times else math.nan


class _EmptyCurves(list[list[float]]):
    """An empty list of curves, where indexing any curve returns `[nan]`."""

    def __getitem__(self, index: Any) -> Any:
        return [math.nan]


def add_missing_attribute_hint(module: ModuleType, hint: str) -> None:
    def __getattr__(name: str) -> Any:
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}. {hint}")

    vars(module)["__getattr__"] = __getattr__
