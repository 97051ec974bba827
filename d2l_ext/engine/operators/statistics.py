"""Summaries of whole arrays: moments, histograms, and checks of finiteness and closeness."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from d2l_ext.engine.operators.registry import Floats, Shape, operator


@operator("moments", outputs=2)
def compute_moments(
    data: Tensor, *, axes: Shape | None = None, keepdims: bool = False
) -> Sequence[Tensor]:
    """Return the mean and the population variance."""
    variance, mean = torch.var_mean(data, axes or None, correction=0, keepdim=keepdims)
    return torch.atleast_1d(mean, variance)


@operator("_histogram", outputs=2)
def compute_histogram(
    data: Tensor,
    bins: Tensor | None = None,
    *,
    bin_cnt: int | None = None,
    range: Floats | None = None,
) -> Sequence[Tensor]:
    """Return the counts and the bin edges. The last bin includes its upper edge."""
    values = data.detach().flatten()
    if bins is not None:
        edges, indices = bins, torch.bucketize(values, bins.detach(), right=True) - 1
        is_counted = (values >= bins[0]) & (values <= bins[-1])
    elif bin_cnt and bin_cnt > 0 and range and range[0] <= range[1]:
        low, high = range if range[0] < range[1] else (range[0] - 0.5, range[1] + 0.5)
        dtype = torch.promote_types(data.dtype, torch.float32)
        steps = torch.arange(bin_cnt + 1, dtype=dtype, device=data.device)
        edges = (high * steps + low * (bin_cnt - steps)) / bin_cnt
        indices = torch.bucketize(values, edges, right=True) - 1
        is_counted = (values >= low) & (values <= high)
    else:
        raise ValueError(f"expected bin_cnt > 0 and range=(min, max), got {bin_cnt=}, {range=}")
    counts = indices.new_zeros(len(edges) - 1)
    return counts.index_add_(0, indices.clamp(0, len(counts) - 1), is_counted.long()), edges.to(
        data.dtype
    )


@operator("_contrib_allclose", same_shape=True, has_numpy_scalars=True, result_dtype=torch.float32)
def check_all_close(
    a: Tensor, b: Tensor, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = True
) -> Tensor:
    return torch.isclose(a, b, rtol, atol, equal_nan).all().byte()


@operator("all_finite", result_dtype=torch.float32)
def check_finite(data: Tensor, *, init_output: Literal[True] = True) -> Tensor:
    return data.isfinite().all().float()


@operator("multi_all_finite", mixed_types=True)
def check_all_finite(*data: Tensor, init_output: Literal[True] = True) -> Tensor:
    return torch.stack([check_finite(tensor) for tensor in data]).min()
