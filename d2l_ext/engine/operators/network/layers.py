"""Dense layers, matrix products and dropout."""

import math
from collections.abc import Mapping
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.devices import describe_dtype
from d2l_ext.engine.operators.linalg import multiply_matrices
from d2l_ext.engine.operators.registry import Attributes, Shape, operator
from d2l_ext.engine.state import modes, options


def in_working_precision(*tensors: Tensor | None) -> list[Tensor]:
    """Cast float32 operands to bfloat16 if that is enabled, for convolutions and dense layers."""
    lower = torch.float32 if options.bfloat16 else None
    return [t.bfloat16() if t is not None and t.dtype is lower else t for t in tensors]  # type: ignore[misc]


def _infer_dense_parameters(data: Shape, attributes: Attributes) -> Mapping[str, Shape]:
    input_count = math.prod(data[1:]) if attributes["flatten"] else data[-1]
    return {"weight": (attributes["num_hidden"], input_count), "bias": (attributes["num_hidden"],)}


@operator("FullyConnected", parameters=_infer_dense_parameters, takes_bfloat16=True)
def fully_connected(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    num_hidden: int,
    no_bias: bool = False,
    flatten: bool = True,
) -> Tensor:
    rows = data.reshape(len(data), -1) if flatten and data.ndim != 2 else data
    if weight.shape != (expected_shape := (num_hidden, rows.shape[-1])):
        raise ValueError(
            f"Shape inconsistent: expected weight of shape {expected_shape} for data of shape "
            f"{tuple(data.shape)}, got {tuple(weight.shape)}"
        )
    operands = rows, weight, bias
    return F.linear(*(in_working_precision(*operands) if options.bfloat16 else operands))


@operator("dot")
def dot(
    lhs: Tensor, rhs: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """Sums over the last axis of `lhs` and the first of `rhs`; if transposed, the other end."""
    if not lhs.dtype.is_floating_point:
        raise TypeError(f"the operands must be floats, not {describe_dtype(lhs.dtype)}")
    lhs = lhs.movedim(0, -1) if transpose_a else lhs
    rhs = rhs.movedim(-1, 0) if transpose_b else rhs
    multiply = torch.matmul if rhs.ndim <= 2 else _contract
    if not lhs.is_cuda:
        return multiply(lhs, rhs)
    # MXNet uses TF32 in its layers, but not here.
    backend = torch.backends.cuda.matmul
    uses_tf32, backend.allow_tf32 = backend.allow_tf32, False
    try:
        return multiply(lhs, rhs)
    finally:
        backend.allow_tf32 = uses_tf32


def _contract(lhs: Tensor, rhs: Tensor) -> Tensor:
    if lhs.shape[-1] != len(rhs):  # PyTorch would broadcast an axis of size 1.
        raise ValueError(f"the summed axes differ in size: {lhs.shape[-1]} and {len(rhs)}")
    return torch.tensordot(lhs, rhs, dims=1)


@operator("batch_dot")
def batch_dot(
    lhs: Tensor, rhs: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    if lhs.ndim < 3 or lhs.shape[:-2] != rhs.shape[:-2]:
        raise ValueError(
            "expected at least 3 axes and equal batch dimensions, "
            f"got shapes {tuple(lhs.shape)} and {tuple(rhs.shape)}"
        )
    return multiply_matrices(lhs, rhs, transpose_a=transpose_a, transpose_b=transpose_b)


@operator("Dropout", takes_bfloat16=True, is_random=True)
def dropout(
    data: Tensor,
    *,
    p: float = 0.5,
    mode: Literal["training", "always"] = "training",
    axes: Shape = (),
) -> Tensor:
    """Along `axes`, all elements are kept or dropped together."""
    is_active = modes.training or mode == "always"
    if not axes:
        return F.dropout(data, p, is_active)
    shape = [1 if a in axes else size for a, size in enumerate(data.shape)]
    return data * F.dropout(data.new_ones(shape), p, is_active)
