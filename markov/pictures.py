"""Pictures of models: a chain's transitions, a beam's tree, and a sentence coloured by surprise."""

__lazy_modules__ = ["markov.chain", "markov.chain.diagram", "matplotlib", "matplotlib.axes"]

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

from markov import search, validation
from markov.chain import SimpleMarkovModel, TerminalStateError
from markov.chain.diagram import draw_diagram
from markov.chain.states import StateSpace
from markov.markup import surprise_html

__all__ = ["plot_beam", "plot_transitions", "surprise_html"]

File = str | os.PathLike[str]

MAX_STATES = {"heatmap": 200, "graph": 20}
MAX_BEAM_NODES = 2000
_MAX_ANNOTATED_STATES = 15
_BLUE, _GREY = "#1f6fb5", "#aab2bb"


def plot_transitions(
    model: SimpleMarkovModel,
    labels: Sequence[str] | None = None,
    *,
    states: Iterable[Any] | None = None,
    kind: str = "heatmap",
    path: File | None = None,
) -> Axes:
    """Plot `P[next, current]`, or its part among `states`, as a "heatmap" or a "graph".

    `labels[i]` names state i; the default is the model's own label.
    """
    max_states = MAX_STATES[validation.validate_choice("kind", kind, MAX_STATES)]
    all_states = model.states
    selected = all_states if states is None else list(states)
    if not 0 < len(selected) <= max_states:
        raise ValueError(
            f"a {kind} shows 1 to {max_states} states, got {len(selected):,}; "
            "select them with states="
        )
    if labels is not None and len(labels) != model.status_num:
        raise ValueError(f"labels must name all {model.status_num} states, got {len(labels)}")
    indexes = StateSpace(model.status_num, all_states).encode("states", selected).tolist()
    P = model.P[np.ix_(indexes, indexes)]
    names = [str((all_states if labels is None else labels)[index]) for index in indexes]
    if kind == "heatmap":
        return _save_figure(_draw_heat_map(P, names), path)
    axes, is_defined = _create_axes(1, 1), [_has_successors(model, state) for state in selected]
    draw_diagram(axes, P * is_defined, names, _get_text_properties())
    return _save_figure(axes, path)


def _has_successors(model: SimpleMarkovModel, state: Any) -> bool:
    """Return False if the column of `state` is only a placeholder, as `terminal` is not set."""
    try:
        model.predict_next_step_status(state)
    except TerminalStateError:
        return False
    return True


def _draw_heat_map(P: np.ndarray, names: Sequence[str]) -> Axes:
    side = 2.4 + min(0.26 * len(names), 4 + 0.16 * len(names))
    axes = _create_axes(side + 1, side)
    image = axes.imshow(P, cmap="Blues", vmin=0)
    axes.figure.colorbar(image, shrink=0.8, label="P(next | current)")
    crowded = len(names) > 5
    too_wide = max(len(name.encode()) for name in names) * len(names) > 14 * side
    rotation = 90 if too_wide else 0
    axes.set_xticks(range(len(names)), names, rotation=rotation, **_get_text_properties())
    axes.set_yticks(range(len(names)), names, **_get_text_properties())
    axes.set(xlabel="current", ylabel="next")
    if len(names) <= _MAX_ANNOTATED_STATES:
        for (row, column), p in np.ndenumerate(P):
            if p >= 0.005:
                colour = "white" if p > 0.6 * P.max() else "black"
                size = 8 if crowded else 10
                axes.text(column, row, f"{p:.2f}", ha="center", va="center", c=colour, size=size)
    return axes


def plot_beam(
    steps: Iterable[Sequence[search.Path]],
    labels: Sequence[str] | None = None,
    *,
    path: File | None = None,
) -> Axes:
    """Plot the tree of a model's `trace_beam`: a column per step, with the best path on top.

    Under each word is its path's log probability. Paths that ended are boxed, and the most
    probable of them is blue.
    """
    # A dead end comes again a step later, and belongs in the column where it first stood.
    paths = {path.states: path for step in steps for path in step}
    if not 0 < len(paths) <= MAX_BEAM_NODES:
        raise ValueError(f"a tree shows 1 to {MAX_BEAM_NODES} paths, not {len(paths)}")
    start = min(paths, key=len)[:-1]
    positions = {start: (0, 0)}
    heights = [1] + [0] * (max(map(len, paths)) - len(start))
    for states in paths:
        column = len(states) - len(start)
        positions[states] = (column, heights[column])
        heights[column] += 1
    ended = [path for path in paths.values() if path.ended] or paths.values()
    best = min(ended, key=lambda path: (-path.log_prob, path.states)).states

    def format_states(states: Sequence[Any]) -> str:
        return " ".join(str(state if labels is None else labels[state]) for state in states)

    axes = _create_axes(0.4 + 0.9 * len(heights), 0.6 + 0.58 * max(heights))
    for states, (x, y) in positions.items():
        is_best = best[: len(states)] == states
        colour = _BLUE if is_best else _GREY
        if states == start:
            text, boxed = format_states(start[-2:]), False
        else:
            text = f"{format_states(states[-1:])}\n{paths[states].log_prob:.1f}"
            boxed = paths[states].ended
            parent_x, parent_y = positions[states[:-1]]
            axes.plot([parent_x + 0.28, x - 0.28], [parent_y, y], c=colour, lw=1 + is_best)
        box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colour if boxed else "none"}
        style = {
            "c": _BLUE if is_best else "#333333",
            "size": 9,
            "bbox": box,
            **_get_text_properties(),
        }
        axes.text(x, y, text, ha="center", va="center", **style)
    axes.set(xlim=(-0.5, len(heights) - 0.5), ylim=(max(heights) - 0.5, -0.5), xlabel="step")
    axes.set(xticks=range(len(heights)), yticks=[], frame_on=False)
    return _save_figure(axes, path)


@functools.cache
def _get_text_properties() -> dict[str, Any]:
    """Return Matplotlib text properties with a Chinese font and without math parsing."""

    font_manager.fontManager.addfont(Path(__file__).with_name("fonts") / "wqy-microhei.ttf")
    return {"family": ["DejaVu Sans", "WenQuanYi Micro Hei"], "parse_math": False}


def _create_axes(width: float, height: float) -> Axes:

    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def _save_figure(axes: Axes, path: File | None) -> Axes:
    if path is not None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        figure: Any = axes.figure
        figure.savefig(path, dpi=120)
        plt.close(figure)
    return axes
