"""Figures that a script redraws with IPython's `display`, as the book's `Animator` does.

Outside a notebook, `display` prints only a figure's `repr`. Here it saves the last frame instead.
"""

import atexit
import functools
import math
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from IPython import display, get_ipython
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from d2l_ext.plotting.figure_output import save_figure, save_under_new_name

_SAVE_INTERVAL_SECONDS = 10  # Saving every frame would take longer than a small model's epoch.
_FRAME_INTERVAL_SECONDS = 2  # So would rendering every frame in a notebook.


@dataclass
class _Animation:
    path: Path
    saved_at: float


_animations: dict[Figure, _Animation] = {}
_frame_times: WeakKeyDictionary[Figure, float] = WeakKeyDictionary()


def patch_display() -> None:
    """Outside a notebook, make `display` save figures and keep `clear_output` out of logs."""
    original_display, original_clear_output = display.display, display.clear_output

    @functools.wraps(original_display)
    def display_or_save(*objects: Any, **kwargs: Any) -> Any:
        if _is_in_notebook() or not (objects and all(isinstance(o, Figure) for o in objects)):
            return original_display(*objects, **kwargs)
        for figure in objects:
            _add_frame(figure)
        return None

    @functools.wraps(original_clear_output)
    def clear_output(wait: bool = False) -> None:
        if _is_in_notebook() or sys.stdout.isatty():
            original_clear_output(wait)

    vars(display).update(display=display_or_save, clear_output=clear_output)


def is_frame_due(figure: Figure) -> bool:
    """Return whether to display `figure` now, and if so, start the interval to its next frame.

    Frames can be dropped only while the figure is open, as Jupyter then shows it after the cell.
    """
    now = time.monotonic()
    is_open = plt.fignum_exists(getattr(figure, "number", -1))
    if is_open and now - _frame_times.get(figure, -math.inf) < _FRAME_INTERVAL_SECONDS:
        return False
    _frame_times[figure] = now
    return True


def limit_animator_frames(d2l: ModuleType) -> None:
    """Make `d2l.Animator` update its figure for every point, but display it only when due."""
    add = d2l.Animator.add
    no_display = SimpleNamespace(display=lambda figure: None, clear_output=lambda wait: None)

    @functools.wraps(add)
    def add_point(self: Any, x: Any, y: Any) -> None:
        original_display = d2l.display
        vars(d2l)["display"] = original_display if is_frame_due(self.fig) else no_display
        try:
            add(self, x, y)
        finally:
            vars(d2l)["display"] = original_display

    d2l.Animator.add = add_point


def _is_in_notebook() -> bool:
    return hasattr(get_ipython(), "kernel")


def _add_frame(figure: Figure) -> None:
    animation = _animations.get(figure)
    if animation is None:
        _animations[figure] = _Animation(save_under_new_name(figure, "animation"), time.monotonic())
    elif time.monotonic() - animation.saved_at > _SAVE_INTERVAL_SECONDS:
        save_figure(figure, animation.path)
        animation.saved_at = time.monotonic()


@atexit.register
def save_last_frames() -> None:
    """Save each animation's last frame, and print the last point of each of its curves."""
    for figure, animation in _animations.items():
        if animation.path.exists():
            save_figure(figure, animation.path)
        if values := _format_last_values(figure):
            print(f"{animation.path.name} ends at {values}")
    _animations.clear()


def _format_last_values(figure: Figure) -> str:
    values = []
    for ax in figure.axes:
        legend = ax.get_legend()
        names = [text.get_text() for text in legend.get_texts()] if legend else []
        for index, line in enumerate(ax.lines):
            name = names[index] if index < len(names) else ax.get_ylabel() or "y"
            values += [f"{name} {y:.4g}" for y in np.asarray(line.get_xydata())[-1:, 1]]
    return ", ".join(values)
