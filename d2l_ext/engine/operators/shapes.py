"""Operators that rearrange elements, and compute nothing."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from d2l_ext.engine.operators.registry import Attributes, Shape, operator


def resolve_shape(old: Sequence[int], codes: Sequence[int], reverse: bool = False) -> list[int]:
    """Return the sizes that MXNet's reshape `codes` give. Each code consumes sizes of `old`.

    0 copies a size, -1 is inferred, -2 copies all remaining sizes, -3 merges two, and -4 splits
    one into the next two codes.
    """
    sizes, remaining_codes = (
        iter(part[::-1] if reverse else part) for part in (list(old), list(codes))
    )
    new: list[int] = []
    try:
        for code in remaining_codes:
            if code == -2:
                new += sizes
            elif code == -3:
                new.append(next(sizes) * next(sizes))
            elif code == -4:
                new += split_size(next(sizes), next(remaining_codes), next(remaining_codes))
            elif code == 0:
                new.append(next(sizes))
            else:
                new.append(code)
                next(sizes, None)
    except StopIteration:
        raise ValueError(f"shape={tuple(codes)} consumes more axes than {tuple(old)} has") from None
    known_size = math.prod(size for size in new if size != -1)
    if new.count(-1) == 1 and known_size:
        new[new.index(-1)] = math.prod(old) // known_size
    return new[::-1] if reverse else new


def split_size(size: int, first: int, second: int) -> tuple[int, int]:
    """Return two factors of `size`. One of `first` and `second` may be -1, and is inferred."""
    return size // second if first < 0 else first, size // first if second < 0 else second


@operator("Reshape", "reshape")
def reshape(
    data: Tensor,
    *,
    shape: Shape = (),
    reverse: bool = False,
    target_shape: Shape = (),
    keep_highest: bool = False,
) -> Tensor:
    """In the deprecated `target_shape`, 0 is the inferred size."""
    if target_shape and not shape:
        shape = tuple(size or -1 for size in target_shape)
        shape = (0, *shape[1:]) if keep_highest else shape
    return data.reshape(resolve_shape(data.shape, shape, reverse))


@operator("reshape_like", mixed_types=True)
def reshape_like(
    lhs: Tensor,
    rhs: Tensor,
    *,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
) -> Tensor:
    """Replace a range of the axes of `lhs` by a range of those of `rhs`; by default, all."""
    shape = list(lhs.shape)
    shape[lhs_begin:lhs_end] = rhs.shape[rhs_begin:rhs_end]
    return lhs.reshape(shape)


@operator("Flatten", "flatten", takes_bfloat16=True)
def flatten(data: Tensor) -> Tensor:
    return data.reshape(len(data), -1)


@operator("expand_dims")
def expand_dims(data: Tensor, *, axis: int) -> Tensor:
    return data.unsqueeze(axis)


@operator("squeeze")
def squeeze(data: Tensor, *, axis: Shape | None = None) -> Tensor:
    if axis and any(data.shape[a] != 1 for a in axis):
        raise ValueError(f"expected size 1 on {axis=}, got shape {tuple(data.shape)}")
    return data.squeeze() if axis is None else data.squeeze(axis)


@operator("transpose")
def transpose(data: Tensor, *, axes: Shape = ()) -> Tensor:
    return data.permute(axes or tuple(reversed(range(data.ndim))))


@operator("SwapAxis", "swapaxes")
def swap_axes(data: Tensor, *, dim1: int = 0, dim2: int = 0) -> Tensor:
    return data.transpose(dim1, dim2)


@operator("reverse", "flip")
def flip(data: Tensor, *, axis: Shape) -> Tensor:
    return data.flip(axis)


@operator("Concat", "concat", takes_bfloat16=True)
@operator("_rnn_param_concat")
def concat(*data: Tensor, dim: int = 1) -> Tensor:
    return torch.cat(data, dim)


@operator("stack")
def stack(*data: Tensor, axis: int = 0) -> Tensor:
    return torch.stack(data, axis)


@operator("SliceChannel", "split", outputs=lambda attributes: attributes["num_outputs"])
def split(
    data: Tensor, *, num_outputs: int, axis: int = 1, squeeze_axis: bool = False
) -> Sequence[Tensor]:
    size = data.shape[axis]
    if size % num_outputs or (squeeze_axis and size != num_outputs):
        relation = "equal to" if squeeze_axis else "a multiple of"
        raise ValueError(f"expected a size {relation} {num_outputs=} on {axis=}, got {size}")
    return data.unbind(axis) if squeeze_axis and data.ndim > 1 else data.chunk(num_outputs, axis)


def count_sections(attributes: Attributes) -> int:
    return attributes["sections"] or len(attributes["indices"])


@operator("_split_v2", outputs=count_sections)
def split_at_indices(
    data: Tensor, *, indices: Shape, axis: int = 1, squeeze_axis: bool = False, sections: int = 0
) -> Sequence[Tensor]:
    """Split into equal `sections`, or at `indices`, which are the parts' starts."""
    parts = data.tensor_split(sections or indices[1:], axis)
    return [squeeze(part, axis=(axis,)) for part in parts] if squeeze_axis else parts


@operator("tile")
def tile(data: Tensor, *, reps: Shape) -> Tensor:
    return data.tile(reps)


@operator("repeat")
def repeat(data: Tensor, *, repeats: int, axis: int | None = None) -> Tensor:
    return data.repeat_interleave(repeats, axis)


@operator("broadcast_to")
def broadcast_to(data: Tensor, *, shape: Shape) -> Tensor:
    if len(shape) != data.ndim:
        raise ValueError(f"expected a shape of {data.ndim} axes, got {shape}")
    return data.expand([new or old for new, old in zip(shape, data.shape, strict=True)])


@operator("broadcast_axis", "broadcast_axes")
def broadcast_axis(data: Tensor, *, axis: Shape = (), size: Shape = ()) -> Tensor:
    shape = list(data.shape)
    for index, new in zip(axis, size, strict=True):
        shape[index] = new
    return data.expand(shape)


@operator("broadcast_like", mixed_types=True)
def broadcast_like(
    lhs: Tensor, rhs: Tensor, *, lhs_axes: Shape | None = None, rhs_axes: Shape | None = None
) -> Tensor:
    if lhs_axes is None or rhs_axes is None:
        return broadcast_to(lhs, shape=rhs.shape)
    if not lhs_axes or len(lhs_axes) != len(rhs_axes):
        raise ValueError(f"expected axes of equal, nonzero length, got {lhs_axes=}, {rhs_axes=}")
    return broadcast_axis(lhs, axis=lhs_axes, size=tuple(rhs.shape[a] for a in rhs_axes))


@operator("Pad", "pad")
def pad(
    data: Tensor,
    *,
    mode: Literal["constant", "edge", "reflect"],
    pad_width: Shape,
    constant_value: float = 0,
) -> Tensor:
    """`pad_width` has a pair for each axis. PyTorch lists them from the last axis back."""
    if len(pad_width) != 2 * data.ndim or any(pad_width[:4]):
        raise ValueError(
            f"expected pad_width of {2 * data.ndim} values, the first four 0, got {pad_width}"
        )
    widths = [n for axis in range(data.ndim - 1, 1, -1) for n in pad_width[2 * axis : 2 * axis + 2]]
    if mode == "constant":
        return torch.nn.functional.pad(data, widths, value=constant_value)
    return torch.nn.functional.pad(data, widths, "replicate" if mode == "edge" else mode)


@operator("diag")
def diag(data: Tensor, *, k: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    if data.ndim == 1:
        return data.diag(k)
    if not (diagonal := data.diagonal(k, axis1, axis2)).shape[-1]:
        raise ValueError(f"expected k within the shape {tuple(data.shape)}, got {k}")
    return diagonal


@operator("shape_array", result_dtype=torch.int64)
def shape_array(data: Tensor) -> Tensor:
    return torch.tensor(data.shape, dtype=torch.int64, device=data.device)


@operator("size_array", result_dtype=torch.int64)
def size_array(data: Tensor) -> Tensor:
    return torch.tensor([data.numel()], dtype=torch.int64, device=data.device)
