"""Sums, products, extremes and norms along axes."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import torch
from torch import Tensor

from d2l_ext.engine.operators.gradients import with_gradient
from d2l_ext.engine.operators.registry import Shape, operator

Reduce = Callable[[Tensor, Shape, bool], Tensor]  # Of the data, the axes and `keepdims`.


@lru_cache(maxsize=1024)
def _resolve_axes(ndim: int, axis: Shape | None, exclude: bool = False) -> Shape:
    if not axis:
        return tuple(range(ndim))
    if not all(-ndim <= a < ndim for a in axis):
        raise ValueError(f"expected axis from {-ndim} to {ndim - 1}, got {axis}")
    named = {a % ndim for a in axis}
    return tuple(a for a in range(ndim) if (a in named) != exclude)


def _compute_mean(data: Tensor, axes: Shape, keepdims: bool) -> Tensor:
    if data.dtype.is_floating_point:
        return data.mean(axes, keepdims)
    count = math.prod(data.shape[axis] for axis in axes)
    return data.sum(axes, keepdims).div(count, rounding_mode="trunc")


def _compute_product(data: Tensor, axes: Shape, keepdims: bool) -> Tensor:
    for axis in reversed(axes):
        data = data.prod(axis, keepdims)
    return data


def _define_extremum(select: Callable[..., Tensor]) -> Reduce:
    """Every element that ties gets all of the gradient, where PyTorch would split it."""

    def reduce(data: Tensor, axes: Shape, keepdims: bool) -> Tensor:
        if not data.requires_grad:
            return select(data, axes, keepdims)
        extremes = select(data.detach(), axes, True)
        result = with_gradient(data, extremes, lambda gradient: gradient * (data == extremes))
        return result if keepdims else result.squeeze(axes)

    return reduce


REDUCTIONS: dict[str, Reduce] = {
    "sum sum_axis": torch.sum,
    "nansum": torch.nansum,
    "mean": _compute_mean,
    "prod": _compute_product,
    "nanprod": lambda data, axes, keepdims: _compute_product(
        data.masked_fill(data.isnan(), 1), axes, keepdims
    ),
    "max max_axis": _define_extremum(torch.amax),
    "min min_axis": _define_extremum(torch.amin),
}


def _define_reduction(names: str, reduce: Reduce) -> None:
    @operator(*names.split())
    def reduction(
        data: Tensor, *, axis: Shape | None = None, keepdims: bool = False, exclude: bool = False
    ) -> Tensor:
        ndim, dtype = data.ndim, data.dtype
        if not (axes := _resolve_axes(ndim, axis, exclude)):
            return data  # To PyTorch, no axes would mean all.
        result = reduce(data, axes, keepdims or ndim == 1)
        return result if result.dtype is dtype else result.to(dtype)


for _names, _reduce in REDUCTIONS.items():
    _define_reduction(_names, _reduce)


@operator("norm")
def norm(
    data: Tensor,
    *,
    ord: Literal[1, 2] = 2,
    axis: Shape | None = None,
    out_dtype: torch.dtype | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The 2-norm divides by the largest magnitude first, so that no square overflows."""
    axes, out_dtype = _resolve_axes(data.ndim, axis), out_dtype or data.dtype
    floats = data.to(torch.float64 if torch.float64 in (data.dtype, out_dtype) else torch.float32)
    if ord == 1:
        return floats.abs().sum(axes, keepdims).to(out_dtype)
    limits = torch.finfo(floats.dtype)
    scale = floats.detach().abs().amax(axes, True).clamp_(limits.tiny, limits.max)
    if not data.dtype.is_floating_point:
        scale.fill_(1)  # Its rounding could take an integral norm below the integer.
    result = torch.linalg.vector_norm(floats / scale, 2, axes, True) * scale
    return (result if keepdims else result.squeeze(axes)).to(out_dtype)


@operator("cumsum")
def cumsum(a: Tensor, *, axis: int | None = None, dtype: torch.dtype | None = None) -> Tensor:
    return (a.flatten() if axis is None else a).cumsum(axis or 0, dtype=dtype or a.dtype)
