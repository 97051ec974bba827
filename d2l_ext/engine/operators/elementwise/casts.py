"""Conversions between dtypes and storage types."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from d2l_ext.engine.operators.gradients import cast_differentiably
from d2l_ext.engine.operators.registry import operator
from d2l_ext.engine.state import UnsupportedError


@operator("cast_storage")
def cast_storage(data: Tensor, *, stype: Literal["default", "csr", "row_sparse"]) -> Tensor:
    if stype != "default":
        raise UnsupportedError(f"Sparse storage ({stype=})")
    return data


@operator("Cast", "cast")
@operator("amp_cast")
def cast(data: Tensor, *, dtype: torch.dtype) -> Tensor:
    return cast_differentiably(data, dtype)


@operator("amp_multicast", outputs=lambda attributes: attributes["num_outputs"], mixed_types=True)
def amp_multicast(*data: Tensor, num_outputs: int, cast_narrow: bool = False) -> Sequence[Tensor]:
    """Cast all inputs to the widest of their dtypes, or to the narrowest."""
    select = min if cast_narrow else max
    dtype = select((tensor.dtype for tensor in data), key=lambda dtype: dtype.itemsize)
    return [tensor.to(dtype) for tensor in data]
