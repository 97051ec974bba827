"""Sums, products, extremes and differences along axes."""

from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor

from d2l_ext.engine.operators.creation import DType
from d2l_ext.engine.operators.gradients import cast_differentiably
from d2l_ext.engine.operators.reductions import REDUCTIONS, Reduce
from d2l_ext.engine.operators.registry import Shape, operator


@lru_cache(maxsize=1024)
def resolve_axes(ndim: int, axis: Shape | None) -> Shape:
    """None stands for all axes, and () for none. An array without axes accepts 0 and -1."""
    if axis is None or (not ndim and axis in ((0,), (-1,))):
        return tuple(range(ndim))
    if not all(-ndim <= a < ndim for a in axis):
        raise ValueError(f"expected axis from {-ndim} to {ndim - 1}, got {axis}")
    if len(axes := {a % ndim for a in axis}) < len(axis):
        raise ValueError(f"expected distinct axes, got {axis=}")
    return tuple(sorted(axes))


def reduce_axes(reduce: Reduce, data: Tensor, axis: Shape | None, keepdims: bool) -> Tensor:
    if axes := resolve_axes(data.ndim, axis):
        return reduce(data, axes, keepdims)
    return reduce(data[None], (0,), False)  # To PyTorch, no axes would mean all.


def _get_sum_dtype(data: Tensor) -> torch.dtype:
    return torch.int64 if data.dtype is torch.bool else data.dtype


def _define_accumulation(reduce: Reduce, *names: str) -> None:
    @operator(*names)
    def accumulate(
        a: Tensor, *, axis: Shape | None = None, dtype: DType = None, keepdims: bool = False
    ) -> Tensor:
        dtype = dtype or _get_sum_dtype(a)
        data = a.to(torch.promote_types(a.dtype, dtype))
        return cast_differentiably(reduce_axes(reduce, data, axis, keepdims), dtype)


def _define_selection(reduce: Reduce, *names: str, result_dtype: DType = None) -> None:
    @operator(*names, result_dtype=result_dtype)
    def select(a: Tensor, *, axis: Shape | None = None, keepdims: bool = False) -> Tensor:
        return reduce_axes(reduce, a, axis, keepdims).to(result_dtype or a.dtype)


_define_accumulation(torch.sum, "_np_sum")
_define_accumulation(REDUCTIONS["prod"], "_np_prod", "_np_product")
_define_selection(REDUCTIONS["max max_axis"], "_np_max", "_np_amax")
_define_selection(REDUCTIONS["min min_axis"], "_np_min", "_np_amin")
_define_selection(torch.all, "_np_all", result_dtype=torch.bool)
_define_selection(torch.any, "_np_any", "_np_sometrue", result_dtype=torch.bool)


@operator("_npi_mean")
def compute_mean(
    a: Tensor, *, axis: Shape | None = None, dtype: DType = None, keepdims: bool = False
) -> Tensor:
    float_dtype = a.dtype if a.dtype.is_floating_point else torch.float32
    dtype = dtype or float_dtype
    data = a.to(torch.promote_types(float_dtype, dtype))
    mean = reduce_axes(torch.mean if a.numel() else torch.sum, data, axis, keepdims)
    return cast_differentiably(mean, dtype)


def _define_search(name: str, search: Callable[..., Tensor]) -> None:
    @operator(name, result_dtype=torch.int64)
    def find_extreme(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return search(data.byte() if data.dtype is torch.bool else data, axis, keepdims)


_define_search("_npi_argmax", torch.argmax)
_define_search("_npi_argmin", torch.argmin)


@operator("_np_cumsum")
def compute_cumulative_sum(a: Tensor, *, axis: int | None = None, dtype: DType = None) -> Tensor:
    data = a.flatten() if axis is None else a
    return data.cumsum(axis or 0, dtype=dtype or _get_sum_dtype(a))


@operator("_np_trace")
def compute_trace(data: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return data.diagonal(offset, axis1, axis2).sum(-1, dtype=data.dtype)


@operator("_npi_diff", rejects_booleans=True)
def compute_differences(a: Tensor, *, n: int = 1, axis: int = -1) -> Tensor:
    return a.diff(n, axis)


@operator("_npi_ediff1d")
def compute_flat_differences(
    *inputs: Tensor,
    to_begin_arr_given: bool = False,
    to_end_arr_given: bool = False,
    to_begin_scalar: float | None = None,
    to_end_scalar: float | None = None,
) -> Tensor:
    """The inputs are the data, and then the prefix and the suffix if those are arrays."""
    data, *affixes = (tensor.flatten() for tensor in inputs)

    def get_affix(is_array: bool, scalar: float | None) -> Tensor:
        if is_array:
            return affixes.pop(0)
        return data[:0] if scalar is None else data.new_full((1,), scalar)

    prefix = get_affix(to_begin_arr_given, to_begin_scalar)
    return torch.cat([prefix, data[1:] - data[:-1], get_affix(to_end_arr_given, to_end_scalar)])
