"""Functions of two or more arrays, or of an array and a scalar."""

import math
from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor

from d2l_ext.engine.devices import describe_dtype
from d2l_ext.engine.operators.registry import operator

Binary = Callable[[Tensor, Tensor], Tensor]


def _divide(a: Tensor, b: Tensor) -> Tensor:
    return a / b if a.dtype.is_floating_point else torch.div(a, b, rounding_mode="trunc")


def _compute_modulo(a: Tensor, b: Tensor) -> Tensor:
    """The result has the sign of `b`, and is 0 where `b` is 0."""
    return torch.where(b == 0, 0, torch.remainder(a, torch.where(b == 0, 1, b)))


def _compute_hypotenuse(a: Tensor, b: Tensor) -> Tensor:
    return a.hypot(b) if a.dtype.is_floating_point else a.float().hypot(b.float()).to(a.dtype)


def _define_extremum(select: Binary, selects_left: Binary, selects_right: Binary) -> Binary:
    """As in MXNet, the left operand gets all the gradient of a tie, and neither gets a NaN's."""

    def compute(a: Tensor, b: Tensor) -> Tensor:
        if b.requires_grad:
            return torch.where(selects_left(a, b), a, b.where(selects_right(a, b), math.nan))
        if a.requires_grad:
            return torch.where(selects_left(a, b), a, select(a.detach(), b))
        return select(a, b)

    return compute


@lru_cache(maxsize=1024)
def _get_scalar_tensor(scalar: float, sign: float, dtype: torch.dtype) -> Tensor:
    """PyTorch takes twice as long with a Python number. `sign` tells -0.0 from 0.0."""
    return torch.tensor(scalar, dtype=torch.float64, device="cpu").to(dtype)


def as_operand(scalar: float, like: Tensor, is_arithmetic: bool) -> Tensor:
    """`scalar` in the dtype of `like`. Arithmetic on any device accepts one that is on the CPU."""
    operand = _get_scalar_tensor(scalar, math.copysign(1, scalar), like.dtype)
    return operand if is_arithmetic or like.is_cpu else like.new_full((), operand.item())


# Each has a broadcasting form, a form for equal shapes, and one for a scalar on the right.
BINARY: dict[str, Binary] = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": _divide,
    "mod": _compute_modulo,
    "power": torch.pow,
    "hypot": _compute_hypotenuse,
    "maximum": _define_extremum(torch.maximum, torch.ge, torch.lt),
    "minimum": _define_extremum(torch.minimum, torch.le, torch.gt),
    "equal": torch.eq,
    "not_equal": torch.ne,
    "greater": torch.gt,
    "greater_equal": torch.ge,
    "lesser": torch.lt,
    "lesser_equal": torch.le,
    "logical_and": lambda a, b: (a != 0) & (b != 0),
    "logical_or": lambda a, b: (a != 0) | (b != 0),
    "logical_xor": lambda a, b: (a != 0) ^ (b != 0),
}


def _define_binary(name: str, compute: Binary) -> None:
    is_arithmetic = name in ("add", "sub", "mul", "div")

    def apply_to_arrays(lhs: Tensor, rhs: Tensor) -> Tensor:
        result = compute(lhs, rhs)
        return result.to(lhs.dtype) if result.dtype is torch.bool else result

    def apply_right_scalar(data: Tensor, *, scalar: float = 1) -> Tensor:
        if name == "power" and data.dtype.is_floating_point:
            return data**scalar  # PyTorch has quicker code for 2, 0.5 and the like.
        data = data.long() if data.dtype is torch.bool else data
        return apply_to_arrays(data, as_operand(scalar, data, is_arithmetic))

    def apply_left_scalar(data: Tensor, *, scalar: float = 1) -> Tensor:
        return apply_to_arrays(as_operand(scalar, data, is_arithmetic), data)

    # Symbols' own arithmetic calls them _Plus, _GreaterEqualScalar and so on.
    scalar_name = {"add": "plus", "sub": "minus"}.get(name, name)
    title, camel_case = scalar_name.title(), scalar_name.title().replace("_", "")
    public_names = [f"elemwise_{name}"] if is_arithmetic else []
    traits = {"takes_bfloat16": name == "add"}  # As in a residual block.
    operator(f"broadcast_{name}", f"broadcast_{scalar_name}", **traits)(apply_to_arrays)
    operator(*public_names, f"_{name}", f"_{scalar_name}", f"_{title}", same_shape=True, **traits)(
        apply_to_arrays
    )
    operator(f"_{scalar_name}_scalar", f"_{camel_case}Scalar")(apply_right_scalar)
    if name in ("sub", "div", "mod", "power"):
        operator(f"_r{scalar_name}_scalar", f"_R{camel_case}Scalar")(apply_left_scalar)


for _name, _binary in BINARY.items():
    _define_binary(_name, _binary)


@operator("add_n", "ElementWiseSum", same_shape=True)
def add_n(*args: Tensor) -> Tensor:
    return sum(args[1:], args[0])


@operator("where", mixed_types=True)
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """`condition` has the shape of `x`, or one element for each of its rows."""
    if x.shape != y.shape or x.dtype != y.dtype:
        raise ValueError(
            f"x and y must match in shape and dtype; got {tuple(x.shape)} "
            f"{describe_dtype(x.dtype)} and {tuple(y.shape)} {describe_dtype(y.dtype)}"
        )
    if condition.shape != x.shape:
        if condition.shape != x.shape[:1]:
            raise ValueError(
                f"expected condition of shape {tuple(x.shape)} or {tuple(x.shape[:1])}, "
                f"got {tuple(condition.shape)}"
            )
        condition = condition[:, *[None] * (x.ndim - 1)]
    return torch.where(condition.bool(), x, y)
