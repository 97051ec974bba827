"""Constant, evenly spaced and window arrays."""

import math

import torch
from torch import Tensor

from d2l_ext.engine.operators import creation
from d2l_ext.engine.operators.creation import Device, DType
from d2l_ext.engine.operators.registry import Floats, Shape, operator

operator("_npi_zeros")(creation.zeros)
operator("_npi_ones")(creation.ones)
operator("_npi_arange")(creation.arange)


@operator("_npi_full_like")
def full_like(a: Tensor, *, fill_value: float, ctx: Device = None, dtype: DType = None) -> Tensor:
    return creation.full(shape=a.shape, ctx=a.device, dtype=dtype or a.dtype, value=fill_value)


@operator("_npi_eye")
def eye(
    *, N: int, M: int | None = None, k: int = 0, ctx: Device = None, dtype: DType = None
) -> Tensor:
    return creation.ones(shape=(N, N if M is None else M), ctx=ctx, dtype=dtype).triu(k).tril(k)


@operator("_npi_identity")
def identity(*, shape: Shape, ctx: Device = None, dtype: DType = None) -> Tensor:
    return eye(N=shape[0], ctx=ctx, dtype=dtype)


@operator("_npi_indices")
def list_indices(
    *, dimensions: Shape, dtype: torch.dtype = torch.int32, ctx: Device = None
) -> Tensor:
    ranges = [torch.arange(size, device=ctx) for size in dimensions]
    return torch.stack(torch.meshgrid(ranges, indexing="ij")).to(dtype)


@operator("_npi_diag_indices_from", result_dtype=torch.int64)
def list_diagonal_indices(data: Tensor) -> Tensor:
    if data.ndim < 2 or len(set(data.shape)) > 1:
        raise ValueError(f"expected at least 2 axes of equal size, got {tuple(data.shape)}")
    return torch.arange(len(data), device=data.device).repeat(data.ndim, 1)


@operator("_npi_logspace")
def logspace(
    *,
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    base: float = 10,
    ctx: Device = None,
    dtype: DType = None,
) -> Tensor:
    exponents = creation.linspace(
        start=start, stop=stop, num=num, endpoint=endpoint, dtype=torch.float64
    )
    return (base**exponents).to(dtype or torch.float32).to(ctx)


def _define_window(name: str, coefficients: Floats) -> None:
    """Each window is a sum of cosines."""

    @operator(f"_npi_{name}")
    def window(*, M: int, ctx: Device = None, dtype: DType = None) -> Tensor:
        angles = torch.linspace(0, 2 * math.pi, max(M, 0), dtype=torch.float64, device="cpu")
        terms = [weight * (index * angles).cos() for index, weight in enumerate(coefficients)]
        values = torch.ones_like(angles) if M == 1 else torch.stack(terms).sum(0)
        return values.to(dtype or torch.float32).to(ctx)


_define_window("hanning", (0.5, -0.5))
_define_window("hamming", (0.54, -0.46))
_define_window("blackman", (0.42, -0.5, 0.08))
