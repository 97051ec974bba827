"""Shapes of which only a part is known. As in `sym`, 0 is an unknown size, and () unknown rank."""

from collections.abc import Sequence

from d2l_ext.engine.operators import Shape
from d2l_ext.engine.state import modes


class DegenerateShape(tuple[int, ...]):
    """A known shape with no axes or no elements, which as a plain tuple would mean unknown."""

    def __bool__(self) -> bool:
        return True


def mark_known(shape: Sequence[int]) -> Shape:
    """The shape of an actual array, as inference represents it."""
    return tuple(shape) if min(shape, default=0) > 0 else DegenerateShape(shape)


def is_known(shape: Shape) -> bool:
    return min(shape, default=0) > 0 or type(shape) is DegenerateShape


def decode_shape(sizes: Sequence[int]) -> Shape:
    """From MXNet's notation. Inside `mx.np_shape()`, -1 is an unknown size, and 0 a real one."""
    if modes.numpy_shapes and min(sizes, default=0) >= 0:
        return mark_known(sizes)
    return tuple(max(size, 0) for size in sizes)


def encode_shape(shape: Shape) -> Shape | None:
    """Into MXNet's notation, where inside `mx.np_shape()`, None is a shape of unknown rank."""
    if not modes.numpy_shapes or is_known(shape):
        return shape
    return tuple(size or -1 for size in shape) or None


def merge_shapes(previous: Shape, inferred: Shape) -> Shape:
    if not previous or not inferred:
        return previous or inferred
    pairs = list(zip(previous, inferred, strict=False))
    if len(previous) != len(inferred) or any(a and b and a != b for a, b in pairs):
        raise ValueError(f"Shape inconsistent: provided {previous}, inferred {inferred}")
    if DegenerateShape in (type(previous), type(inferred)):
        return previous if type(previous) is DegenerateShape else inferred
    return tuple(a or b for a, b in pairs)
