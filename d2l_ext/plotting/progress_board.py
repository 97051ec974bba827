"""A replacement for the English edition's `ProgressBoard.draw`.

The original renders a frame for every point, and adds a copy of every curve to the figure each
time, so plotting takes quadratic time. This one keeps one line per curve, and limits the frame
rate. The figure is always current, so Jupyter shows the final curves when the cell ends.
"""

from typing import Any, NamedTuple

from IPython import display
from matplotlib import pyplot as plt
from matplotlib_inline.backend_inline import set_matplotlib_formats

from d2l_ext import settings
from d2l_ext.plotting.animation import is_frame_due


class Point(NamedTuple):
    x: Any
    y: Any


def draw(self: Any, x: Any, y: Any, label: str, every_n: int = 1) -> None:
    """Add `(x, y)` to the curve `label`, which shows the mean of each `every_n` points."""
    if not hasattr(self, "raw_points"):
        self.raw_points, self.data = {}, {}
    points, curve = self.raw_points.setdefault(label, []), self.data.setdefault(label, [])
    points.append(Point(x, y))
    # A truncated epoch has fewer batches than its iterator's `len`, from which `every_n` comes.
    if len(points) < min(every_n, settings.get_max_batches() or every_n):
        return
    curve.append(Point(*(sum(values) / len(points) for values in zip(*points, strict=True))))
    points.clear()
    if self.display:
        _update_figure(self)
        if is_frame_due(self.fig):
            display.display(self.fig)
            display.clear_output(wait=True)


def _update_figure(board: Any) -> None:
    # Jupyter closes a figure at the end of its cell, and would not show it after another one.
    if board.fig is None or (not board.axes and not plt.fignum_exists(board.fig.number)):
        set_matplotlib_formats("svg")
        board.fig = board.axes.figure if board.axes else plt.figure(figsize=board.figsize)
    axes = board.axes or board.fig.gca()
    for line in getattr(board, "_lines", ()):
        if line in axes.lines:
            line.remove()
    board._lines = [
        axes.plot([p.x for p in curve], [p.y for p in curve], linestyle=style, color=color)[0]
        for curve, style, color in zip(board.data.values(), board.ls, board.colors, strict=False)
    ]
    axes.set(xlabel=board.xlabel, ylabel=board.ylabel, xscale=board.xscale, yscale=board.yscale)
    if board.xlim:
        axes.set_xlim(board.xlim)
    if board.ylim:
        axes.set_ylim(board.ylim)
    axes.legend(board._lines, list(board.data)[: len(board._lines)])
