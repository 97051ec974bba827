"""Draw a small chain as a labelled graph: a circle for each state, an arrow for each transition.

Points are complex numbers, in inches.
"""

import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.bezier import BezierSegment
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path

_NODE_COLOUR, _EDGE_COLOUR = "#dcebf7", "#1f6fb5"
_CHARACTER_WIDTH, _LINE_HEIGHT = 0.085, 0.17  # at 10 points
_MAX_LINE_CHARACTERS, _MAX_LINES = 10, 3
_NODE_GAP = 0.85
_LOOP_REACH = 0.75  # from a node's edge to its self-loop's control points


def draw_diagram(
    axes: Axes, P: np.ndarray, names: Sequence[str], text_style: Mapping[str, Any]
) -> None:
    """Draw the non-zero entries of `P[next, current]` on `axes`, and resize its figure to fit."""
    labels = [
        textwrap.wrap(name, _MAX_LINE_CHARACTERS, max_lines=_MAX_LINES, placeholder="…")
        for name in names
    ]
    radius = max(map(_measure_radius, labels))
    centres, outward = _lay_out_nodes(P, 2 * radius + _NODE_GAP)
    for centre, lines in zip(centres, labels, strict=True):
        point = centre.real, centre.imag
        axes.add_patch(Circle(point, radius, fc=_NODE_COLOUR, ec=_EDGE_COLOUR, zorder=2))
        axes.text(*point, "\n".join(lines), ha="center", va="center", size=10, **text_style)
    for target, source in zip(*P.nonzero(), strict=True):
        if source == target:
            curve = _route_loop(centres[source], outward[source], radius)
        else:
            curve = _route_edge(centres[source], centres[target], radius)
        _draw_edge(axes, curve, P[target, source], label_position=0.5 if source == target else 0.4)

    margin = radius + _LOOP_REACH
    limits = [(x.min() - margin, x.max() + margin) for x in (centres.real, centres.imag)]
    axes.set(xlim=limits[0], ylim=limits[1], aspect="equal")
    axes.set_axis_off()
    figure: Any = axes.figure
    figure.set_size_inches(np.ptp(limits, axis=1))


def _measure_radius(lines: list[str]) -> float:
    """Return the radius of a circle around `lines`. East Asian characters are twice as wide."""
    widths = (sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line) for line in lines)
    width, height = _CHARACTER_WIDTH * max(widths, default=0), _LINE_HEIGHT * len(lines)
    return max(0.22, np.hypot(width, height) / 2 + 0.04)


def _lay_out_nodes(P: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes' centres and the directions of their self-loops.

    The nodes are in a row if only consecutive states are linked, and otherwise on a circle.
    """
    indexes = np.arange(len(P))
    if (np.abs(np.subtract(*P.nonzero())) <= 1).all():
        return spacing * indexes + 0j, np.full(len(P), 1j)
    outward = 1j * np.exp(-2j * np.pi * indexes / len(P))
    return 1.2 * spacing / (2 * np.sin(np.pi / len(P))) * outward, outward


def _route_edge(start: complex, end: complex, radius: float) -> np.ndarray:
    """Return a cubic Bézier curve that bends left, so that opposite edges do not overlap."""
    direction, bend = (end - start) / abs(end - start), np.exp(0.26j)
    reaches = np.array([radius, radius + (abs(end - start) - 2 * radius) / 3])
    return np.append(start + reaches * direction * bend, end - reaches[::-1] * direction / bend)


def _route_loop(centre: complex, outward: complex, radius: float) -> np.ndarray:
    reaches = np.array([0, _LOOP_REACH, _LOOP_REACH, 0]) + radius
    return centre + outward * reaches * np.exp(0.45j * np.array([1, 1, -1, -1]))


def _draw_edge(axes: Axes, curve: np.ndarray, probability: float, label_position: float) -> None:
    points = np.column_stack([curve.real, curve.imag])
    path = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
    width = 0.6 + 1.4 * min(probability, 1)
    axes.add_patch(
        FancyArrowPatch(
            path=path, arrowstyle="-|>", mutation_scale=12, color=_EDGE_COLOUR, lw=width
        )
    )
    x, y = BezierSegment(points)(label_position)
    # Show two significant digits of p, or of 1 - p if p would round to 1.
    digits = 2 - int(np.log10(1 - probability)) if 0.995 <= probability < 1 else 2
    text = f"{probability:.{digits}g}"
    box = {"boxstyle": "round,pad=0.1", "fc": "white", "ec": "none"}
    axes.text(x, y, text, ha="center", va="center", size=8, bbox=box)
