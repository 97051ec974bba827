"""Functions of each element, or of each pair of elements after broadcasting."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from d2l_ext.engine.devices import describe_dtype
from d2l_ext.engine.operators.creation import convert_scalar
from d2l_ext.engine.operators.elementwise import unary
from d2l_ext.engine.operators.elementwise.binary import BINARY, Binary, as_operand
from d2l_ext.engine.operators.registry import OPERATORS, operator
from d2l_ext.engine.state import ParameterError

_NAMES_IN_ND = """arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil cos cosh degrees exp expm1
    fix floor log log10 log1p log2 negative radians reciprocal rint sign sin sinh sqrt square tan
    tanh trunc"""
for _name in _NAMES_IN_ND.split():
    operator(f"_npi_{_name}", rejects_booleans=True)(OPERATORS[_name].function)
operator("_npi_absolute", "_npi_abs", rejects_booleans=True)(OPERATORS["abs"].function)
operator("_npx_sigmoid", rejects_booleans=True)(OPERATORS["sigmoid"].function)
operator("_npx_relu", takes_bfloat16=True)(unary.relu)


def _define_unary(name: str, **traits: Any) -> None:
    compute: Callable[[Tensor], Tensor] = getattr(torch, name)
    operator(f"_npi_{name}", **traits)(lambda x: compute(x))


_define_unary("bitwise_not")
for _name in "isfinite", "isinf", "isnan", "isneginf", "isposinf", "logical_not":
    _define_unary(_name, result_dtype=torch.bool)


def _define_for_arrays(name: str, compute: Binary, **traits: Any) -> None:
    @operator(f"_npi_{name}", **traits)
    def apply_to_arrays(lhs: Tensor, rhs: Tensor) -> Tensor:
        if lhs.dtype is not rhs.dtype:  # PyTorch would ignore the dtype of an array without axes.
            dtype = torch.promote_types(lhs.dtype, rhs.dtype)
            lhs, rhs = lhs.to(dtype), rhs.to(dtype)
        return compute(lhs, rhs)


def _define_for_scalar(name: str, compute: Binary, is_reversible: bool, **traits: Any) -> None:
    """Arithmetic counts a boolean array as int64."""
    keeps_booleans = "result_dtype" in traits or name.startswith("bitwise")

    def get_operands(data: Tensor, scalar: float) -> tuple[Tensor, Tensor]:
        if name == "true_divide" and not data.dtype.is_floating_point:
            data = data.float()
        elif data.dtype is torch.bool and not keeps_booleans:
            data = data.long()
        return data, as_operand(scalar, data, name in _ACCEPT_HOST_SCALARS)

    @operator(f"_npi_{name}_scalar", **traits)
    def apply_right_scalar(data: Tensor, *, scalar: float = 1) -> Tensor:
        if name == "power" and data.dtype.is_floating_point:
            return data**scalar
        return compute(*get_operands(data, scalar))

    def apply_left_scalar(data: Tensor, *, scalar: float = 1) -> Tensor:
        return compute(*reversed(get_operands(data, scalar)))

    if is_reversible:
        operator(f"_npi_r{name}_scalar", **traits)(apply_left_scalar)


def _keep_dtype(compute: Binary) -> Binary:
    return lambda lhs, rhs: compute(lhs, rhs).to(lhs.dtype)


_ARITHMETIC: dict[str, Binary] = {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "true_divide": torch.true_divide,
    "mod": BINARY["mod"],
    "power": torch.pow,
}
_COMPARISONS: dict[str, Binary] = {
    "equal": torch.eq,
    "not_equal": torch.ne,
    "greater": torch.gt,
    "greater_equal": torch.ge,
    "less": torch.lt,
    "less_equal": torch.le,
}
_OTHERS: dict[str, Binary] = {
    "arctan2": _keep_dtype(torch.atan2),
    "copysign": _keep_dtype(torch.copysign),
    "ldexp": _keep_dtype(lambda lhs, rhs: lhs * rhs.exp2()),
    "bitwise_and": torch.bitwise_and,
    "bitwise_or": torch.bitwise_or,
    "bitwise_xor": torch.bitwise_xor,
    "lcm": torch.lcm,
}
_ACCEPT_HOST_SCALARS = {"add", "subtract", "multiply", "true_divide", *_COMPARISONS}
_NUMERIC = {"mod", "arctan2", "copysign", "ldexp"}
_REVERSIBLE = {"subtract", "true_divide", "mod", "power", "arctan2", "copysign", "ldexp"}

for _name, _compute in (_ARITHMETIC | _COMPARISONS | _OTHERS).items():
    _traits = {"result_dtype": torch.bool} if _name in _COMPARISONS else {}
    _array_traits = {"mixed_types": _name in _ARITHMETIC, "rejects_booleans": _name in _NUMERIC}
    _define_for_arrays(_name, _compute, **_traits, **_array_traits)
    _define_for_scalar(_name, _compute, _name in _REVERSIBLE, **_traits)
_define_for_arrays("hypot", torch.hypot)


@operator("_npi_around", rejects_booleans=True)
def round_half_even(x: Tensor, *, decimals: int = 0) -> Tensor:
    if x.dtype.is_floating_point:
        return x.round(decimals=decimals)
    if decimals >= 0:
        return x
    unit = 10**-decimals
    quotient = x.div(unit, rounding_mode="floor")
    excess = 2 * (x - quotient * unit).long() + quotient % 2  # An odd quotient breaks a tie.
    return (quotient + (excess > unit)) * unit


@operator("_npi_nan_to_num")
def replace_nonfinite(
    data: Tensor,
    *,
    copy: bool = True,
    nan: float = 0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    return data.nan_to_num(nan, posinf, neginf)


@operator("_npi_where", mixed_types=True)
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype is not y.dtype:
        names = describe_dtype(x.dtype), describe_dtype(y.dtype)
        raise TypeError("x and y are {} and {}: use astype() on one".format(*names))
    return torch.where(condition.bool(), x, y)


@operator("_npi_where_lscalar", mixed_types=True)
def where_left_scalar(condition: Tensor, x: Tensor, *, scalar: float = 0) -> Tensor:
    return torch.where(condition.bool(), convert_scalar(scalar, x.dtype), x)


@operator("_npi_where_rscalar", mixed_types=True)
def where_right_scalar(condition: Tensor, y: Tensor, *, scalar: float = 0) -> Tensor:
    return torch.where(condition.bool(), y, convert_scalar(scalar, y.dtype))


@operator("_npi_where_scalar2", result_dtype=torch.float32)
def where_scalars(condition: Tensor, *, x: float = 0, y: float = 0) -> Tensor:
    return torch.full_like(condition, y, dtype=torch.float32).masked_fill_(condition.bool(), x)


@operator("_npi_polyval", rejects_booleans=True)
def evaluate_polynomial(p: Tensor, x: Tensor) -> Tensor:
    if p.ndim != 1:
        raise ValueError(f"expected p with 1 axis, got the shape {tuple(p.shape)}")
    result = torch.zeros_like(x)
    for coefficient in p:
        result = result * x + coefficient
    return result


@operator("_npx_constraint_check", result_dtype=torch.bool)
def check_constraint(input: Tensor, *, msg: str = "Constraint violated.") -> Tensor:
    holds = input.all()
    if not holds.is_meta and not holds:
        raise ParameterError(msg)
    return holds
