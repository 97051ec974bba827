"""Choose the few values that stand for many, by one-dimensional k-means (Lloyd, 1982)."""

import numpy as np

from markov.kernels.intrinsics import select
from markov.kernels.jit import kernel

_ITERATIONS = 20


def quantize_values(
    values: np.ndarray, weights: np.ndarray, center_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return `center_count` sorted float32 centers, and the index of each value's center.

    weights: how often each value is used, above 0. A center is the weighted mean of its values, so
        that the errors cancel over a text.
    """
    distinct, counts = np.unique(values, return_counts=True)
    centers = distinct if len(distinct) <= center_count else _fit(distinct, counts, center_count)
    if not len(centers):
        return np.zeros(center_count, np.float32), np.empty(0, np.int64)
    codes = np.empty(len(values), np.int64)
    _find_bins(values, np.append((centers[:-1] + centers[1:].astype(float)) / 2, np.inf), codes)
    totals, sums = (np.bincount(codes, x, len(centers)) for x in (weights, weights * values))
    centers = np.divide(sums, totals, out=centers.astype(float), where=totals > 0)
    return np.pad(centers.astype(np.float32), (0, center_count - len(centers)), "edge"), codes


def _fit(distinct: np.ndarray, counts: np.ndarray, center_count: int) -> np.ndarray:
    """Return at most `center_count` centers for sorted values that occur `counts` times."""
    distinct = distinct.astype(float)
    # The squared error is least where the centers' density is the cube root of the values'.
    # Capping the gaps keeps an outlier, such as -99, from taking many centers.
    mass = np.cbrt(counts * np.diff(distinct, prepend=distinct[0]).clip(max=1) ** 2).cumsum()
    splits = mass.searchsorted(np.linspace(0, mass[-1], center_count + 1)[1:-1])
    sums, sizes = (np.cumulative_sum(x, include_initial=True) for x in (distinct * counts, counts))
    for _ in range(_ITERATIONS):
        edges = np.unique(np.concatenate([[0], splits, [len(distinct)]]))
        centers = np.diff(sums[edges]) / np.diff(sizes[edges])
        splits = distinct.searchsorted((centers[:-1] + centers[1:]) / 2)
    return centers


@kernel
def _find_bins(values: np.ndarray, upper_bounds: np.ndarray, codes: np.ndarray) -> None:
    """Set `codes` to `upper_bounds.searchsorted(values)`, without its mispredicted branches."""
    for i in range(len(values)):
        low, count = 0, len(upper_bounds)
        while count > 1:
            half = count >> 1
            low = select(upper_bounds[low + half - 1] < values[i], low + half, low)
            count -= half
        codes[i] = low
