"""Sorting, and the indices of extremes. NaN sorts last in either direction."""

import math
from typing import Any, Literal

import torch
from torch import Tensor

from d2l_ext.engine.operators.registry import operator


@operator("argmax")
def argmax(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    return data.argmax(axis, keepdims).to(data.dtype)


@operator("argmin")
def argmin(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    return data.argmin(axis, keepdims).to(data.dtype)


@operator("argmax_channel")
def argmax_channel(data: Tensor) -> Tensor:
    return argmax(data, axis=1)


def _sort(data: Tensor, axis: int | None, is_ascend: bool) -> tuple[Tensor, Tensor]:
    """Return the sorted values and their indices. Equal values keep their order."""
    data, axis = (data.flatten(), 0) if axis is None else (data, axis)
    if is_ascend or not data.dtype.is_floating_point:
        return data.sort(dim=axis, descending=not is_ascend, stable=True)
    keys = data.detach().nan_to_num(-math.inf, math.inf, -math.inf)
    indices = keys.argsort(dim=axis, descending=True, stable=True)
    return data.gather(axis, indices), indices


@operator("sort")
def sort(data: Tensor, *, axis: int | None = -1, is_ascend: bool = True) -> Tensor:
    return _sort(data, axis, is_ascend)[0]


@operator("argsort")
def argsort(
    data: Tensor,
    *,
    axis: int | None = -1,
    is_ascend: bool = True,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    return _sort(data, axis, is_ascend)[1].to(dtype)


@operator("topk", outputs=lambda attributes: 2 if attributes["ret_typ"] == "both" else 1)
def topk(
    data: Tensor,
    *,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: Literal["indices", "value", "both", "mask"] = "indices",
    is_ascend: bool = False,
    dtype: torch.dtype = torch.float32,
) -> Any:
    """A `k` below 1 selects every element."""
    values, order = _sort(data, axis, is_ascend)
    axis = axis or 0
    if k > values.shape[axis]:
        raise ValueError(f"expected k of at most the axis size {values.shape[axis]}, got {k}")
    top_values, indices = (
        t.narrow(axis, 0, k if k > 0 else t.shape[axis]) for t in (values, order)
    )
    if ret_typ == "mask":
        return torch.zeros_like(values).scatter(axis, indices, 1).reshape(data.shape)
    both = top_values.contiguous(), indices.to(dtype)
    return both if ret_typ == "both" else both[ret_typ == "indices"]
