"""Operators that make constant or evenly spaced arrays."""

import math

import torch
from torch import Tensor

from d2l_ext.engine.operators.registry import Shape, operator

Device = torch.device | None
DType = torch.dtype | None


def convert_scalar(value: float, dtype: torch.dtype) -> float:
    """Convert as a C cast does: for an integer `dtype`, truncate and wrap around."""
    if dtype.is_floating_point:
        return value if abs(value) <= torch.finfo(dtype).max else value * math.inf
    if dtype is torch.bool:
        return bool(value)
    limits = torch.iinfo(dtype)
    if not math.isfinite(value):
        raise ValueError(f"expected a finite scalar for {limits.dtype} data, got {value}")
    return (int(value) - limits.min) % 2**limits.bits + limits.min


@operator("_full")
def full(*, shape: Shape, ctx: Device = None, dtype: DType = None, value: float) -> Tensor:
    dtype = dtype or torch.float32
    return torch.full(shape, convert_scalar(value, dtype), dtype=dtype, device=ctx)


@operator("_zeros")
def zeros(*, shape: Shape, ctx: Device = None, dtype: DType = None) -> Tensor:
    return torch.zeros(shape, dtype=dtype or torch.float32, device=ctx)


@operator("_ones")
def ones(*, shape: Shape, ctx: Device = None, dtype: DType = None) -> Tensor:
    return torch.ones(shape, dtype=dtype or torch.float32, device=ctx)


@operator("zeros_like")
def zeros_like(data: Tensor) -> Tensor:
    return data.new_zeros(data.shape)


@operator("ones_like")
def ones_like(data: Tensor) -> Tensor:
    return data.new_ones(data.shape)


@operator("_eye")
def eye(*, N: int, M: int = 0, k: int = 0, ctx: Device = None, dtype: DType = None) -> Tensor:
    return ones(shape=(N, M or N), ctx=ctx, dtype=dtype).triu(k).tril(k)


def _make_range(
    start: float, step: float, count: int, repeat: int, ctx: Device, dtype: torch.dtype
) -> Tensor:
    """As in MXNet, `start` and `step` are first converted to `dtype`: 1.5 becomes the integer 1."""
    indices = torch.arange(count, device=ctx) // repeat
    if dtype.is_floating_point:
        return (
            indices.to(torch.promote_types(dtype, torch.float32)).mul_(step).add_(start).to(dtype)
        )
    return indices.mul_(int(step)).add_(int(start)).to(dtype)


@operator("_arange")
def arange(
    *,
    start: float,
    stop: float | None = None,
    step: float = 1,
    repeat: int = 1,
    ctx: Device = None,
    dtype: DType = None,
) -> Tensor:
    if step == 0 or repeat < 1:
        raise ValueError(f"expected step != 0 and repeat >= 1, got {step=}, {repeat=}")
    start, stop = (0, start) if stop is None else (start, stop)
    count = max(math.ceil((stop - start) / step), 0) * repeat
    return _make_range(start, step, count, repeat, ctx, dtype or torch.float32)


@operator("_contrib_arange_like")
def arange_like(
    data: Tensor, *, start: float = 0, step: float = 1, repeat: int = 1, axis: int | None = None
) -> Tensor:
    shape = data.shape if axis is None else (data.shape[axis],)
    return _make_range(start, step, math.prod(shape), repeat, data.device, data.dtype).view(shape)


@operator("_linspace")
def linspace(
    *,
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Device = None,
    dtype: DType = None,
) -> Tensor:
    """Computed in float64, as in MXNet, and so on the CPU: Apple's GPU has no float64."""
    step = (stop - start) / max(num - endpoint, 1)
    values = start + step * torch.arange(num, dtype=torch.float64, device="cpu")
    return values.to(dtype or torch.float32).to(ctx)


@operator("_contrib_index_array", result_dtype=torch.int64)
def index_array(data: Tensor, *, axes: Shape | None = None) -> Tensor:
    """Return each element's own coordinates along `axes`, on a new last axis."""
    ranges = [torch.arange(size, device=data.device) for size in data.shape]
    coordinates = torch.meshgrid(ranges, indexing="ij")
    return torch.stack([coordinates[axis] for axis in axes or range(data.ndim)], -1)
