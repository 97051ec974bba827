"""Inserting, deleting, padding and overwriting elements."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from d2l_ext.engine.operators.creation import convert_scalar
from d2l_ext.engine.operators.registry import Shape, operator


def _select(data: Tensor, axis: int, indices: np.ndarray) -> Tensor:
    """NumPy has edited the list of an axis's indices, so its rules apply."""
    return data.index_select(axis, torch.as_tensor(indices, device=data.device))


@operator("_npi_delete", mixed_types=True, has_dynamic_shape=True)
def delete(
    *inputs: Tensor,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
    int_ind: int | None = None,
    axis: int | None = None,
) -> Tensor:
    """A second input lists the indices, of which those outside 0 to size - 1 are ignored."""
    data, axis = (inputs[0].flatten(), 0) if axis is None else (inputs[0], axis)
    indices = np.arange(data.shape[axis])
    if len(inputs) > 1:
        return _select(data, axis, np.setdiff1d(indices, inputs[1].flatten().tolist()))
    key = slice(start, stop, step) if int_ind is None else int_ind
    return _select(data, axis, np.delete(indices, key))


def insert(
    *inputs: Tensor,
    val: float | None = None,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
    int_ind: int | None = None,
    axis: int | None = None,
) -> Tensor:
    """The inputs are the data, the values unless `val` is set, and the indices if an array."""
    data, *rest = inputs
    data, axis = (data.flatten(), 0) if axis is None else (data, axis)
    values = rest.pop(0) if val is None else data.new_full((), convert_scalar(val, data.dtype))
    values = values.to(data.dtype)[*[None] * (data.ndim - values.ndim), ...]
    size = data.shape[axis]
    key = rest[0].long().tolist() if rest else int_ind
    indices = np.arange(size)[start:stop:step] if key is None else np.array(key, int)
    if indices.ndim == 0:
        values = values.movedim(0, axis)
    if indices.size == 1:
        indices = indices.repeat(values.shape[axis])
    shape = list(data.shape)
    shape[axis] = len(indices)
    order = np.insert(np.arange(size), indices, size + np.arange(len(indices)))
    return _select(torch.cat([data, values.expand(shape)], axis), axis, order)


operator("_npi_insert_scalar", mixed_types=True)(insert)
operator("_npi_insert_slice", mixed_types=True)(insert)
operator("_npi_insert_tensor", mixed_types=True)(insert)


@operator("_npi_pad")
def pad(
    data: Tensor,
    *,
    pad_width: tuple[Shape, ...],
    mode: Literal["constant", "edge", "reflect", "symmetric", "maximum", "minimum"] = "constant",
    constant_value: float = 0,
    reflect_type: Literal["even"] = "even",
) -> Tensor:
    widths: Sequence[Shape] = pad_width
    if list(map(len, widths)) == [1, 1]:  # One pair of numbers, for every axis.
        widths = [widths[0] + widths[1]]
    for axis, (before, after) in enumerate(np.broadcast_to(widths, (data.ndim, 2)).tolist()):
        indices = np.arange(size := data.shape[axis])
        if mode in ("edge", "reflect", "symmetric"):
            data = _select(data, axis, np.pad(indices, (before, after), mode))
            continue
        if mode == "constant":
            shape = (*data.shape[:axis], 1, *data.shape[axis + 1 :])
            filler = data.new_full(shape, convert_scalar(constant_value, data.dtype))
        else:
            filler = (torch.amax if mode == "maximum" else torch.amin)(data.detach(), axis, True)
        order = np.pad(indices, (before, after), constant_values=size)
        data = _select(torch.cat([data, filler], axis), axis, order)
    return data


def _validate_mask(data: Tensor, mask: Tensor, start_axis: int) -> None:
    if mask.shape != (expected := data.shape[start_axis : start_axis + mask.ndim]):
        raise ValueError(f"expected a mask of shape {tuple(expected)}, got {tuple(mask.shape)}")


@operator("_npi_boolean_mask_assign_scalar", mixed_types=True, in_place=True)
def assign_scalar_where(data: Tensor, mask: Tensor, *, value: float, start_axis: int = 0) -> Tensor:
    _validate_mask(data, mask, start_axis)
    mask = mask.bool()[..., *[None] * (data.ndim - start_axis - mask.ndim)]
    return data.masked_fill_(mask, convert_scalar(value, data.dtype))


@operator("_npi_boolean_mask_assign_tensor", mixed_types=True, in_place=True)
def assign_where(data: Tensor, mask: Tensor, value: Tensor, *, start_axis: int = 0) -> Tensor:
    _validate_mask(data, mask, start_axis)
    key: list[Any] = [*[slice(None)] * start_axis, mask.bool()]
    data[*key] = value.to(data.dtype, copy=True)
    return data


@operator("_npi_share_memory", mixed_types=True, result_dtype=torch.bool)
def check_shared_memory(a: Tensor, b: Tensor) -> Tensor:
    """Arrays are contiguous, so they share elements if their address ranges overlap."""
    start = max(a.data_ptr(), b.data_ptr())
    end = min(a.data_ptr() + a.nbytes, b.data_ptr() + b.nbytes)
    return a.new_full((), start < end, dtype=torch.bool)
