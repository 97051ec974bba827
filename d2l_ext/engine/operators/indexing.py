"""Operators that read or write some of an array's elements. Indices may be floats."""

from collections.abc import Mapping
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.operators.creation import convert_scalar
from d2l_ext.engine.operators.registry import Attributes, Shape, operator
from d2l_ext.engine.state import BoundsError, UnsupportedError

Bounds = tuple[int | None, ...]


def _resolve_slices(
    data: Tensor, begin: Bounds, end: Bounds, step: Bounds
) -> tuple[list[slice], list[int]]:
    """Return slices with positive steps, as PyTorch requires, and the axes to reverse."""
    slices, reversed_axes = [], []
    for axis, bounds in enumerate(zip(begin, end, step or [None] * len(begin), strict=True)):
        indices = range(data.shape[axis])[slice(*bounds)]
        if indices.step < 0:
            indices = indices[::-1]
            reversed_axes.append(axis)
        slices.append(slice(indices.start, max(indices.stop, 0), indices.step))
    return slices, reversed_axes


@operator("slice", "crop")
def slice_(data: Tensor, *, begin: Bounds, end: Bounds, step: Bounds = ()) -> Tensor:
    slices, reversed_axes = _resolve_slices(data, begin, end, step)
    return data[*slices].flip(reversed_axes) if reversed_axes else data[*slices]


@operator("_slice_assign", "_crop_assign", in_place=True)
def slice_assign(
    lhs: Tensor, rhs: Tensor, *, begin: Bounds, end: Bounds, step: Bounds = ()
) -> Tensor:
    slices, reversed_axes = _resolve_slices(lhs, begin, end, step)
    lhs[*slices] = rhs.flip(reversed_axes)  # Which also copies it, in case the two overlap.
    return lhs


@operator("_slice_assign_scalar", "_crop_assign_scalar", in_place=True)
def slice_assign_scalar(
    data: Tensor, *, scalar: float = 0, begin: Bounds, end: Bounds, step: Bounds = ()
) -> Tensor:
    data[*_resolve_slices(data, begin, end, step)[0]] = convert_scalar(scalar, data.dtype)
    return data


@operator("slice_axis")
def slice_axis(data: Tensor, *, axis: int, begin: int, end: int | None) -> Tensor:
    size = data.shape[axis]
    start, stop = (n + size if n < 0 else n for n in (begin, size if end is None else end))
    return data.narrow(axis, start, stop - start)


@operator("slice_like", mixed_types=True)
def slice_like(data: Tensor, shape_like: Tensor, *, axes: Shape = ()) -> Tensor:
    for axis in axes or range(data.ndim):
        data = data.narrow(axis, 0, shape_like.shape[axis % data.ndim])
    return data


def _resolve_indices(indices: Tensor, size: int, mode: str = "clip") -> Tensor:
    integers = indices.long()
    if mode == "raise" and indices.numel() and not indices.is_meta:
        low, high = map(int, integers.aminmax())
        if low < 0 or high >= size:
            raise IndexError(f"expected indices from 0 to {size - 1}, got {low} to {high}")
    return integers % size if mode == "wrap" else integers.clamp(0, size - 1)


@operator("take", mixed_types=True)
def take(
    a: Tensor, indices: Tensor, *, axis: int = 0, mode: Literal["clip", "wrap", "raise"] = "clip"
) -> Tensor:
    taken = a.index_select(axis, _resolve_indices(indices, a.shape[axis], mode).flatten())
    return taken.unflatten(axis, indices.shape) if indices.ndim else taken.squeeze(axis)


@operator("pick", "choose_element_0index", mixed_types=True)
def pick(
    data: Tensor,
    index: Tensor,
    *,
    axis: int = -1,
    keepdims: bool = False,
    mode: Literal["clip", "wrap"] = "clip",
) -> Tensor:
    shape = list(data.shape)
    shape[axis] = 1
    if index.numel() * data.shape[axis] != data.numel():
        raise ValueError(f"expected index of shape {tuple(shape)}, got {tuple(index.shape)}")
    picked = data.gather(axis, _resolve_indices(index, data.shape[axis], mode).reshape(shape))
    return picked if keepdims else picked.squeeze(axis)


@operator("batch_take", mixed_types=True)
def batch_take(a: Tensor, indices: Tensor) -> Tensor:
    return pick(a, indices)


def _infer_embedding_weight(data: Shape, attributes: Attributes) -> Mapping[str, Shape]:
    return {"weight": (attributes["input_dim"], attributes["output_dim"])}


@operator("Embedding", parameters=_infer_embedding_weight, mixed_types=True)
def embedding(
    data: Tensor,
    weight: Tensor,
    *,
    input_dim: int,
    output_dim: int,
    dtype: torch.dtype | None = None,  # The weight's own.
    sparse_grad: bool = False,
) -> Tensor:
    if sparse_grad:
        raise UnsupportedError("Sparse storage (sparse_grad=True)")
    return F.embedding(_resolve_indices(data, input_dim), weight)


@operator("one_hot")
def one_hot(
    indices: Tensor,
    *,
    depth: int,
    on_value: float = 1,
    off_value: float = 0,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """An index that is out of range gives a row of `off_value`."""
    integers = indices.long()[..., None]
    clamped = integers.clamp(0, depth - 1)
    on_value, off_value = convert_scalar(on_value, dtype), convert_scalar(off_value, dtype)
    values = torch.full_like(integers, on_value, dtype=dtype)
    rows = indices.new_full((*indices.shape, depth), off_value, dtype=dtype)
    return rows.scatter_(-1, clamped, values.masked_fill_(clamped != integers, off_value))


@operator("_onehot_encode", mixed_types=True)
def one_hot_like(lhs: Tensor, rhs: Tensor) -> Tensor:
    """Encode the indices `lhs` in the shape of `rhs`."""
    return one_hot(lhs, depth=rhs.shape[1], dtype=rhs.dtype)


@operator("fill_element_0index", mixed_types=True)
def fill_elements(lhs: Tensor, mhs: Tensor, rhs: Tensor) -> Tensor:
    """In each row of `lhs`, set the column that `rhs` gives to the value in `mhs`."""
    return lhs.scatter(1, rhs.long()[:, None], mhs[:, None])


@operator("gather_nd", mixed_types=True)
def gather_nd(data: Tensor, indices: Tensor) -> Tensor:
    indices = indices.long()
    # On a GPU, PyTorch's own check would end the process's use of CUDA.
    if indices.numel() and not data.is_meta:
        lows, highs = torch.stack(indices.reshape(len(indices), -1).aminmax(dim=1)).tolist()
        for axis, (low, high, size) in enumerate(zip(lows, highs, data.shape, strict=False)):
            if low < -size or high >= size:
                index = high if high >= size else low
                raise BoundsError(
                    f"index {index} is out of bounds for axis {axis} with size {size}"
                )
    return data[*indices]


@operator("scatter_nd", mixed_types=True)
def scatter_nd(data: Tensor, indices: Tensor, *, shape: Shape) -> Tensor:
    return data.new_zeros(shape).index_put(tuple(indices.long()), data)


@operator("_scatter_set_nd", mixed_types=True, in_place=True)
def scatter_set_nd(lhs: Tensor, rhs: Tensor, indices: Tensor, *, shape: Shape) -> Tensor:
    return lhs.index_put_(tuple(indices.long()), rhs.clone())


@operator("_contrib_index_copy", mixed_types=True)
def index_copy(old_tensor: Tensor, index_vector: Tensor, new_tensor: Tensor) -> Tensor:
    return old_tensor.index_copy(0, index_vector.long(), new_tensor)


@operator("_contrib_boolean_mask", mixed_types=True, has_dynamic_shape=True)
def boolean_mask(data: Tensor, index: Tensor, *, axis: Literal[0] = 0) -> Tensor:
    """Select the rows where `index` is nonzero. The result's shape depends on the values."""
    if index.shape != data.shape[:1]:
        raise ValueError(
            f"expected index of shape {tuple(data.shape[:1])}, got {tuple(index.shape)}"
        )
    return data[index.bool()]


@operator("_ravel_multi_index", "ravel_multi_index")
def ravel_indices(data: Tensor, *, shape: Shape) -> Tensor:
    """Convert each column of coordinates to a flat index. The first size of `shape` may be -1."""
    flat_indices, *coordinates = data.long()
    for size, coordinate in zip(shape[1:], coordinates, strict=True):
        flat_indices = flat_indices * size + coordinate
    return flat_indices.to(data.dtype)


@operator("_unravel_index", "unravel_index")
def unravel_indices(data: Tensor, *, shape: Shape) -> Tensor:
    remainder, coordinates = data.long(), []
    for size in reversed(shape):
        coordinates.append(remainder % size if size > 0 else remainder)
        remainder = remainder // size
    return torch.stack(coordinates[::-1]).to(data.dtype)
