"""Indexing and reshaping that are no registered operators. Most share the array's memory."""

import math
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter, methodcaller
from typing import Any

import torch
from torch import Tensor

from d2l_ext.engine.operators.indexing import gather_nd
from d2l_ext.engine.operators.registry import Kernel, Operator, Shape
from d2l_ext.engine.operators.shapes import resolve_shape


def _index(data: Tensor, *, key: Any) -> Tensor:
    """As in MXNet, a view if the elements are contiguous, and else a copy."""
    return data[key].contiguous()


def _reshape(data: Tensor, *, sizes: Shape, element_count: int | None) -> Tensor:
    return (data if element_count is None else data.view(-1)[:element_count]).view(*sizes)


def _gather(data: Tensor, *indices: Tensor) -> Tensor:
    integers = [index.long() for index in indices]
    if data.is_cpu:
        with suppress(IndexError):  # `gather_nd` raises it as MXNet does.
            return data[*integers]
    return gather_nd(data, torch.stack(integers))


@lru_cache(maxsize=64)
def make_range(indices: range, device: torch.device) -> Tensor:
    """The result is shared, so it must only be read."""
    return torch.arange(indices.start, indices.stop, indices.step, device=device)


GATHER = Kernel(Operator("indexing", _gather, mixed_types=True, is_numpy=True), {})
_INDEX = Operator("indexing", _index, returns_view=True, has_numpy_scalars=True)
_RESHAPE = Operator("reshape", _reshape, returns_view=True, has_numpy_scalars=True)


@lru_cache(maxsize=4096)
def bind_index(key: Any, ndim: int) -> Kernel:
    """`key` is an int, a slice with a positive step, or a tuple of those."""
    kernel = Kernel(_INDEX, {"key": key})
    if (type(key) is int and ndim > 1) or (type(key) is slice and key.step is None):
        kernel.fast_path = itemgetter(key)  # Whole rows are contiguous.
    elif type(key) is tuple and slice in map(type, key):  # Its result has an axis.
        kernel.fast_path = lambda data: data[key].contiguous()
    return kernel


@lru_cache(maxsize=4096)
def bind_reshape(shape: Shape, codes: Shape, reverse: bool) -> Kernel:
    """A smaller size views the first elements, as in MXNet, whose Python then rejects it."""
    sizes = resolve_shape(shape, codes, reverse)
    element_count, available_count = math.prod(sizes), math.prod(shape)
    if min(sizes, default=0) < 0 or element_count > available_count:
        raise ValueError(f"cannot reshape an array of shape {tuple(shape)} into {codes}")
    prefix_count = None if element_count == available_count else element_count
    kernel = Kernel(_RESHAPE, {"sizes": sizes or [()], "element_count": prefix_count})
    if sizes and prefix_count is None:
        kernel.fast_path = methodcaller("view", *sizes)
    return kernel
