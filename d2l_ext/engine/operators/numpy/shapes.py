"""Operators that rearrange, join or split arrays."""

from collections.abc import Callable, Sequence
from typing import Literal

import torch
from torch import Tensor

from d2l_ext.engine.operators import shapes
from d2l_ext.engine.operators.elementwise.unary import identity
from d2l_ext.engine.operators.numpy.reductions import resolve_axes
from d2l_ext.engine.operators.registry import Shape, operator
from d2l_ext.engine.state import ParameterError

operator("_np_copy")(identity)
operator("_npi_stack")(shapes.stack)


@operator("_np_reshape", takes_bfloat16=True)
def reshape(a: Tensor, *, newshape: Shape, order: Literal["C"] = "C") -> Tensor:
    return a.reshape(newshape)


@operator("_npx_reshape", "_npi_reshape")
def reshape_by_codes(
    a: Tensor, *, newshape: Shape, reverse: bool = False, order: Literal["C"] = "C"
) -> Tensor:
    """Each code consumes sizes of `a`: -1 is inferred, -2 copies a size, -3 drops a size of 1, -4
    copies all remaining sizes, -5 merges two, and -6 splits one into the next two codes."""
    sizes, codes = (iter(part[::-1] if reverse else part) for part in (a.shape, newshape))
    shape: list[int] = []
    try:
        for code in codes:
            if code == -2:
                shape.append(next(sizes))
            elif code == -3:
                if (size := next(sizes)) != 1:
                    raise ValueError(f"the code -3 drops a size of 1, not {size}")
            elif code == -4:
                shape += sizes
            elif code == -5:
                shape.append(next(sizes) * next(sizes))
            elif code == -6:
                shape += shapes.split_size(next(sizes), next(codes), next(codes))
            else:
                shape.append(code)
                next(sizes, None)
    except StopIteration:
        raise ValueError(f"{newshape=} consumes more axes than {tuple(a.shape)} has") from None
    return a.reshape(shape[::-1] if reverse else shape)


@operator("_np_squeeze")
def squeeze(a: Tensor, *, axis: Shape | None = None) -> Tensor:
    return shapes.squeeze(a, axis=axis) if a.ndim else a


@operator("_np_transpose")
def transpose(a: Tensor, *, axes: Shape | None = None) -> Tensor:
    if axes and len(set(axes)) < len(axes):
        raise ParameterError(f"expected distinct axes, got {axes}")
    return a.permute(tuple(reversed(range(a.ndim))) if axes is None else axes)


@operator("_np_moveaxis")
def move_axes(a: Tensor, *, source: Shape, destination: Shape) -> Tensor:
    return a.movedim(source, destination)


@operator("_npi_flip")
def flip(data: Tensor, *, axis: Shape | None = None) -> Tensor:
    return data.flip(resolve_axes(data.ndim, axis))


@operator("_np_roll")
def roll(data: Tensor, *, shift: Shape, axis: Shape | None = None) -> Tensor:
    if axis is None:
        return data.roll(shift)
    return data.roll(shift * len(axis) if len(shift) == 1 else shift, axis)


@operator("_npi_rot90")
def rotate(data: Tensor, *, k: int = 1, axes: Shape = (0, 1)) -> Tensor:
    return data.rot90(k, axes)


@operator("_npi_broadcast_to")
def broadcast_to(array: Tensor, *, shape: Shape) -> Tensor:
    """-2 keeps a size."""
    return array.expand([-1 if size == -2 else size for size in shape])


def _define_minimum_rank(name: str) -> None:
    expand: Callable[..., Sequence[Tensor]] = getattr(torch, name)

    @operator(f"_np_{name}", outputs=lambda attributes: attributes["num_args"], mixed_types=True)
    def expand_arrays(*arys: Tensor, num_args: int = 1) -> Sequence[Tensor]:
        return expand(list(arys))


def _define_join(name: str) -> None:
    join: Callable[[Sequence[Tensor]], Tensor] = getattr(torch, name)
    operator(f"_npi_{name}")(lambda *data: join(data))


for _name in "atleast_1d", "atleast_2d", "atleast_3d":
    _define_minimum_rank(_name)
for _name in "column_stack", "dstack", "hstack", "vstack":
    _define_join(_name)


@operator("_npi_concatenate", takes_bfloat16=True)
def concatenate(*data: Tensor, axis: int | None = 0) -> Tensor:
    return torch.cat([part.flatten() for part in data] if axis is None else data, axis or 0)


def _define_split(name: str, select_axis: Callable[[Tensor], int]) -> None:
    @operator(name, outputs=shapes.count_sections)
    def split(
        data: Tensor,
        *,
        indices: Shape,
        axis: int = 1,
        squeeze_axis: bool = False,
        sections: int = 0,
    ) -> Sequence[Tensor]:
        axis = select_axis(data)
        if sections and data.shape[axis] % sections:
            raise ValueError(
                f"expected a multiple of {sections=} on {axis=}, got {data.shape[axis]}"
            )
        return shapes.split_at_indices(data, indices=indices, axis=axis, sections=sections)


_define_split("_npi_hsplit", lambda data: min(data.ndim - 1, 1))
_define_split("_npi_dsplit", lambda data: 2)


@operator("_np_diag")
def diag(data: Tensor, *, k: int = 0) -> Tensor:
    return data.diag(k)


@operator("_np_diagflat")
def diagflat(data: Tensor, *, k: int = 0) -> Tensor:
    return data.diagflat(k)


@operator("_np_diagonal")
def diagonal(data: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return data.diagonal(offset, axis1, axis2)


@operator("_npi_tril")
def get_lower_triangle(data: Tensor, *, k: int = 0) -> Tensor:
    """A vector stands for the square matrix that has it in each row."""
    return (data.expand(len(data), -1) if data.ndim == 1 else data).tril(k)
