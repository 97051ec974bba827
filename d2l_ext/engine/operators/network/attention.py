"""The matrix products of multi-head attention, on projections interleaved by head.

A projection has the shape (steps, batch, heads * parts * head_size), and its parts are the query,
key and value, or some of those. Attention weights are (batch * heads, query steps, key steps).
"""

import math
from collections.abc import Sequence

from torch import Tensor

from d2l_ext.engine.operators.registry import operator


@operator("_contrib_div_sqrt_dim")
def divide_by_sqrt_dim(data: Tensor) -> Tensor:
    return data / math.sqrt(data.shape[-1])


def _split_heads(projections: Tensor, heads: int, part_count: int) -> Sequence[Tensor]:
    """Return each part as (batch * heads, steps, head_size)."""
    if projections.ndim != 3 or projections.shape[2] % (heads * part_count):
        raise ValueError(
            f"expected projections of shape (steps, batch, {heads} * {part_count} * head_size), "
            f"got {tuple(projections.shape)}"
        )
    step_count, batch_size, _ = projections.shape
    parts = projections.reshape(step_count, batch_size * heads, part_count, -1)
    return parts.transpose(0, 1).unbind(2)


def _merge_heads(values: Tensor, heads: int) -> Tensor:
    return values.transpose(0, 1).reshape(values.shape[1], len(values) // heads, -1)


@operator("_contrib_interleaved_matmul_selfatt_qk")
def score_self_attention(queries_keys_values: Tensor, *, heads: int) -> Tensor:
    queries, keys, _ = _split_heads(queries_keys_values, heads, 3)
    return divide_by_sqrt_dim(queries) @ keys.mT


@operator("_contrib_interleaved_matmul_selfatt_valatt")
def apply_self_attention(queries_keys_values: Tensor, attention: Tensor, *, heads: int) -> Tensor:
    return _merge_heads(attention @ _split_heads(queries_keys_values, heads, 3)[2], heads)


@operator("_contrib_interleaved_matmul_encdec_qk")
def score_cross_attention(queries: Tensor, keys_values: Tensor, *, heads: int) -> Tensor:
    [queries], [keys, _] = _split_heads(queries, heads, 1), _split_heads(keys_values, heads, 2)
    return divide_by_sqrt_dim(queries) @ keys.mT


@operator("_contrib_interleaved_matmul_encdec_valatt")
def apply_cross_attention(keys_values: Tensor, attention: Tensor, *, heads: int) -> Tensor:
    return _merge_heads(attention @ _split_heads(keys_values, heads, 2)[1], heads)
