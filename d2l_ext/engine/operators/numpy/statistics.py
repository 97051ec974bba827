"""Variances, weighted averages, percentiles and counts of values."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from d2l_ext.engine.operators.creation import DType
from d2l_ext.engine.operators.numpy.reductions import compute_mean, reduce_axes, resolve_axes
from d2l_ext.engine.operators.registry import Attributes, Shape, operator

_UNIQUE_OPTIONS = "return_index", "return_inverse", "return_counts"


def as_floats(data: Tensor) -> Tensor:
    return data.to(torch.promote_types(data.dtype, torch.float32))


def _define_dispersion(name: str, measure: Callable[..., Tensor]) -> None:
    @operator(name, rejects_booleans=True)
    def compute_dispersion(
        a: Tensor,
        *,
        axis: Shape | None = None,
        dtype: DType = None,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Tensor:
        def reduce(data: Tensor, axes: Shape, keepdims: bool) -> Tensor:
            return measure(data, axes, correction=ddof, keepdim=keepdims)

        return reduce_axes(reduce, as_floats(a), axis, keepdims).to(dtype or a.dtype)


_define_dispersion("_npi_std", torch.std)
_define_dispersion("_npi_var", torch.var)


@operator(
    "_npi_average", outputs=lambda attributes: 1 + attributes["returned"], rejects_booleans=True
)
def compute_average(
    a: Tensor,
    weights: Tensor | None = None,
    *,
    axis: Shape | None = None,
    returned: bool = False,
    weighted: bool = True,
) -> Any:
    """With `returned`, also their sum: one number, unless `weights` has the shape of `a`."""
    axes = resolve_axes(a.ndim, axis)
    if weights is None:
        average = compute_mean(a, axis=axis, dtype=a.dtype)
        total = a.new_full((), math.prod(a.shape[index] for index in axes))
    else:
        if weights.shape == a.shape:
            total = reduce_axes(torch.sum, weights, axis, False).to(a.dtype)
        else:
            if len(axes) != 1 or weights.shape != (a.shape[axes[0]],):
                raise ValueError(
                    f"expected weights of shape {tuple(a.shape)}, or one for each index of a "
                    f"single axis; got {tuple(weights.shape)} with {axis=}"
                )
            weights = weights[:, *[None] * (a.ndim - 1 - axes[0])]
            total = weights.sum().to(a.dtype)
        average = (reduce_axes(torch.sum, a * weights, axis, False) / total).to(a.dtype)
    return (average, total) if returned else average


@operator("_npi_percentile", mixed_types=True)
def compute_percentiles(
    a: Tensor,
    q: Tensor | None = None,
    *,
    axis: Shape | None = None,
    interpolation: Literal["linear", "lower", "higher", "midpoint", "nearest"] = "linear",
    keepdims: bool = False,
    q_scalar: float | None = None,
) -> Tensor:
    data, axes = as_floats(a.detach()), resolve_axes(a.ndim, axis)
    percents = data.new_full((), q_scalar or 0) if q is None else q.detach().to(data.dtype)
    if not a.is_meta and not ((percents >= 0) & (percents <= 100)).all():
        raise ValueError(f"expected percentiles from 0 to 100, got {percents.tolist()}")
    kept_axes = [index for index in range(a.ndim) if index not in axes]
    kept_shape = [a.shape[index] for index in kept_axes]
    # Not `torch.quantile`, which rejects more than 16 million elements.
    values = data.permute((*axes, *kept_axes)).reshape(-1, *kept_shape).sort(0).values
    ranks = percents.flatten() * (len(values) - 1) / 100
    lower, higher = values[ranks.floor().long()], values[ranks.ceil().long()]
    fractions = ranks.frac()[:, *[None] * len(kept_shape)]
    result = {
        "linear": lambda: lower.lerp(higher, fractions),
        "lower": lambda: lower,
        "higher": lambda: higher,
        "midpoint": lambda: (lower + higher) / 2,
        "nearest": lambda: torch.where(fractions < 0.5, lower, higher),
    }[interpolation]()
    if keepdims:
        kept_shape = [1 if index in axes else size for index, size in enumerate(a.shape)]
    return result.reshape((*percents.shape, *kept_shape))


@operator("_npi_bincount", mixed_types=True, has_dynamic_shape=True)
def count_bins(
    data: Tensor, weights: Tensor | None = None, *, minlength: int = 0, has_weights: bool = False
) -> Tensor:
    counts = data.bincount(None if weights is None else weights.detach(), minlength)
    return counts.to(data.dtype if weights is None else weights.dtype)


def _count_unique_outputs(attributes: Attributes) -> int:
    return 1 + sum(attributes[name] for name in _UNIQUE_OPTIONS)


@operator("_npi_unique", outputs=_count_unique_outputs, has_dynamic_shape=True)
def find_unique(
    data: Tensor,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Sequence[Tensor]:
    data = data.detach().flatten() if axis is None else data.detach()
    values, inverse, counts = data.unique(return_inverse=True, return_counts=True, dim=axis)
    positions = torch.arange(len(inverse), device=data.device)
    first = torch.empty_like(counts).scatter_reduce_(
        0, inverse, positions, "amin", include_self=False
    )
    extras = zip(
        (first, inverse, counts), (return_index, return_inverse, return_counts), strict=True
    )
    return [values, *(extra for extra, is_requested in extras if is_requested)]


@operator("_npx_nonzero", "_npi_nonzero", result_dtype=torch.int64, has_dynamic_shape=True)
def find_nonzero(x: Tensor) -> Tensor:
    return torch.atleast_1d(x).nonzero()
