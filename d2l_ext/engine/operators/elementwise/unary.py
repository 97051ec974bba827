"""Functions of one array."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.operators.creation import convert_scalar
from d2l_ext.engine.operators.gradients import with_gradient
from d2l_ext.engine.operators.registry import operator

Unary = Callable[[Tensor], Tensor]


def _compute_cube_root(x: Tensor) -> Tensor:
    """A Newton step removes the rounding error of the exponent, so that cubes have exact roots."""
    root = (x.abs() ** (1 / 3)).copysign(x)
    return root + ((x / root.square() - root) / 3).detach().nan_to_num(0, 0, 0)


def _compute_gamma(x: Tensor) -> Tensor:
    """The result is negative where `x` is negative with an odd floor, and integral for integers."""
    result = x.to(torch.promote_types(x.dtype, torch.float32)).lgamma().exp()
    is_integer = x == x.floor()
    result = result + (is_integer * (result.round() - result)).detach().nan_to_num(0, 0, 0)
    signs = torch.where(is_integer, math.nan, 1 - 2 * x.floor().remainder(2))
    return result * torch.where(x < 0, signs, 1).detach()


def _round_half_away(x: Tensor) -> Tensor:
    return torch.where((x - x.trunc()).abs() == 0.5, x.trunc() + x.sign(), x.round())


def _round_half_down(x: Tensor) -> Tensor:
    return torch.where(x - x.floor() <= x.ceil() - x, x.floor(), x.ceil())


def _skip_integers(round_floats: Unary) -> Unary:
    """Integers stay exact, which large ones would not as floats."""
    return lambda x: round_floats(x) if x.dtype.is_floating_point else x


_NAMES_IN_PYTORCH = """arccos arccosh arcsin arcsinh arctan arctanh cos cosh erf erfinv exp expm1
    log log10 log1p log2 reciprocal rsqrt sigmoid sin sinh sqrt tan tanh"""
# These compute integers as float32, and truncate the result.
_FLOAT_FUNCTIONS: dict[str, Unary] = {
    **{name: getattr(torch, name) for name in _NAMES_IN_PYTORCH.split()},
    "cbrt": _compute_cube_root,
    "degrees": torch.rad2deg,
    "gamma": _compute_gamma,
    "gammaln": torch.lgamma,
    "radians": torch.deg2rad,
    "rcbrt": lambda x: 1 / _compute_cube_root(x),
    "softsign": F.softsign,
}
_EXACT_FUNCTIONS: dict[str, Unary] = {
    "abs": torch.abs,
    "ceil": torch.ceil,
    "fix": torch.trunc,
    "floor": torch.floor,
    "logical_not": torch.logical_not,
    "negative": torch.neg,
    "rint": _skip_integers(_round_half_down),
    "round": _skip_integers(_round_half_away),
    "sign": torch.sign,
    "square": torch.square,
    "trunc": torch.trunc,
}


def _define_unary(name: str, compute: Unary, needs_floats: bool) -> None:
    @operator(name, rejects_booleans=name != "logical_not")
    def unary(data: Tensor) -> Tensor:
        dtype = data.dtype
        result = compute(data.float() if needs_floats and not dtype.is_floating_point else data)
        return result if result.dtype is dtype else result.to(dtype)


for _name, _compute in (_FLOAT_FUNCTIONS | _EXACT_FUNCTIONS).items():
    _define_unary(_name, _compute, _name in _FLOAT_FUNCTIONS)


@operator("relu", takes_bfloat16=True)
def relu(data: Tensor) -> Tensor:
    return data.relu()


@operator("clip")
def clip(data: Tensor, *, a_min: float, a_max: float) -> Tensor:
    """An element at a bound keeps its gradient, on which PyTorch's releases differ."""
    if data.dtype.is_floating_point:
        a_min, a_max = convert_scalar(a_min, data.dtype), convert_scalar(a_max, data.dtype)
    else:
        limits = torch.iinfo(data.dtype)
        a_min, a_max = (int(min(max(bound, limits.min), limits.max)) for bound in (a_min, a_max))
    if data.requires_grad or a_min > a_max:
        return data.masked_fill(data < a_min, a_min).masked_fill_(data > a_max, a_max)
    return data.clamp(a_min, a_max)


@operator("hard_sigmoid")
def hard_sigmoid(data: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return F.hardtanh(alpha * data + beta, 0, 1)


@operator("smooth_l1")
def smooth_l1(data: Tensor, *, scalar: float = 1) -> Tensor:
    return F.smooth_l1_loss(data, torch.zeros_like(data), reduction="none", beta=scalar**-2)


@operator("_contrib_quadratic")
def evaluate_quadratic(data: Tensor, *, a: float = 0, b: float = 0, c: float = 0) -> Tensor:
    return ((a * data + b) * data + c).to(data.dtype)


@operator("_copy", "identity")
@operator("_copyto")
def identity(data: Tensor) -> Tensor:
    return data


@operator("BlockGrad", "stop_gradient")
def block_gradient(data: Tensor) -> Tensor:
    return data.detach().clone()


@operator("_contrib_gradientmultiplier")
def scale_gradient(data: Tensor, *, scalar: float = 1) -> Tensor:
    return with_gradient(data, data, lambda gradient: gradient * scalar)


@operator("_contrib_round_ste")
def round_straight_through(data: Tensor) -> Tensor:
    return with_gradient(data, _EXACT_FUNCTIONS["round"](data), torch.positive)


@operator("_contrib_sign_ste")
def sign_straight_through(data: Tensor) -> Tensor:
    return with_gradient(data, data.sign(), torch.positive)
