"""Direct routes to PyTorch for the commonest operators, when all their inputs are float32.

On small arrays, each Python step costs a noticeable fraction of the arithmetic. These skip what the
general functions do for other types and attributes. Each result is new memory in its final shape,
so that dispatch need not look at it. The operators' differential cases test both routes.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

FastPath = Callable[..., Tensor]


def _reverse_axes(data: Tensor) -> Tensor:
    return torch.permute_copy(data, tuple(range(data.ndim - 1, -1, -1)))


_UNARY = {name: getattr(torch, name) for name in ("exp", "log", "relu", "sigmoid", "sqrt", "tanh")}
_WITHOUT_ATTRIBUTES: dict[str, FastPath] = {
    **_UNARY,
    "broadcast_add": torch.add,
    "broadcast_sub": torch.sub,
    "broadcast_mul": torch.mul,
    "broadcast_div": torch.div,
    "_copy": torch.clone,
    "softmax": lambda data: data.softmax(-1),
    "sum": lambda data: data.sum().view(1),
    "_np_sum": torch.sum,
    "_np_transpose": _reverse_axes,
    "transpose": _reverse_axes,
}
# With the scalar as a tensor on the CPU, which PyTorch takes in half the time of a Python number.
_WITH_SCALAR: dict[str, Callable[[Tensor], FastPath]] = {
    "_plus_scalar": lambda scalar: lambda data: data.add(scalar),
    "_minus_scalar": lambda scalar: lambda data: data.sub(scalar),
    "_mul_scalar": lambda scalar: lambda data: data.mul(scalar),
    "_div_scalar": lambda scalar: lambda data: data.div(scalar),
    "_rminus_scalar": lambda scalar: scalar.sub,
}
# On float32, each of these operators of `mxnet.np` computes what one of `nd` does.
_NUMPY_EQUIVALENTS = {
    **{f"_npi_{name}": name for name in ("exp", "log", "sqrt", "tanh")},
    "_npx_relu": "relu",
    "_npx_sigmoid": "sigmoid",
    "_np_copy": "_copy",
    "_npi_add": "broadcast_add",
    "_npi_subtract": "broadcast_sub",
    "_npi_multiply": "broadcast_mul",
    "_npi_true_divide": "broadcast_div",
    "_npi_add_scalar": "_plus_scalar",
    "_npi_subtract_scalar": "_minus_scalar",
    "_npi_rsubtract_scalar": "_rminus_scalar",
    "_npi_multiply_scalar": "_mul_scalar",
    "_npi_true_divide_scalar": "_div_scalar",
    "_npi_power_scalar": "_power_scalar",
}


def find_fast_path(name: str, attributes: dict[str, Any], function: FastPath) -> FastPath | None:
    """The direct route for the operator `name` with exactly these `attributes`, if it has one.

    `function` is the general route.
    """
    name = _NUMPY_EQUIVALENTS.get(name, name)
    match name, attributes:
        case "dot", {**others} if not others:
            return lambda lhs, rhs: (
                lhs.mm(rhs)
                if lhs.is_cpu and lhs.ndim == 2 == rhs.ndim
                else torch.atleast_1d(function(lhs, rhs))
            )
        case "_np_dot", {}:
            return lambda a, b: a.mm(b) if a.is_cpu and a.ndim == 2 == b.ndim else function(a, b)
        case "_np_reshape", {"newshape": shape}:
            return lambda data: torch.view_copy(data, shape)
        case "_np_sum" | "_npi_mean", {"axis": (_,) as axes} if not attributes.get("dtype"):
            reduce, keepdims = (
                getattr(torch, name.rpartition("_")[2]),
                attributes.get("keepdims", False),
            )
            return lambda data: reduce(data, axes, keepdims) if data.numel() else function(data)
        case ("Concat", {"dim": dim}) | ("_npi_concatenate", {"axis": int(dim)}):
            return lambda *data: torch.cat(data, dim)
        case _, {**others} if not others:
            return _WITHOUT_ATTRIBUTES.get(name)
        case _, {"scalar": scalar} if name in _WITH_SCALAR:
            operand = torch.tensor(scalar, dtype=torch.float64, device="cpu").float()
            return _WITH_SCALAR[name](operand)
        case "_power_scalar", {"scalar": scalar}:
            return lambda data: data.pow(scalar)
        case "Activation", {"act_type": act_type}:
            return _UNARY.get(act_type)
        case "Cast", {"dtype": dtype} if dtype in (torch.float16, torch.float64):
            return lambda data: data.to(dtype)
        case "expand_dims", {"axis": axis}:
            return lambda data: torch.unsqueeze_copy(data, axis)
        case "sum" | "mean", {"axis": (_,) as axes} if not attributes.get("exclude"):
            reduce, keepdims = getattr(torch, name), attributes.get("keepdims", False)
            return lambda data: reduce(data, axes, keepdims or data.ndim == 1)
    return None
