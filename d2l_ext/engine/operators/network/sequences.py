"""Padded sequences, of shape (steps, batch, ...), or with `axis=1` (batch, steps, ...)."""

from typing import Literal

import torch
from torch import Tensor

from d2l_ext.engine.operators.creation import convert_scalar
from d2l_ext.engine.operators.registry import operator


def _broadcast_steps(data: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Return the step indices and `lengths`, shaped to broadcast against `data`."""
    if data.ndim < 2 or lengths.numel() != data.shape[1]:
        raise ValueError(
            f"expected one sequence_length for each sequence of (steps, batch, ...) = "
            f"{tuple(data.shape)}, got shape {tuple(lengths.shape)}"
        )
    ones = [1] * (data.ndim - 2)
    steps = torch.arange(len(data), device=data.device)
    return steps.reshape(-1, 1, *ones), lengths.long().reshape(1, -1, *ones)


@operator("SequenceMask", mixed_types=True)
def sequence_mask(
    data: Tensor,
    sequence_length: Tensor | None = None,
    *,
    use_sequence_length: bool = False,
    value: float = 0,
    axis: Literal[0, 1] = 0,
) -> Tensor:
    if sequence_length is None:
        return data
    steps, lengths = _broadcast_steps(data.transpose(0, axis), sequence_length)
    return data.masked_fill(
        (steps >= lengths).transpose(0, axis), convert_scalar(value, data.dtype)
    )


@operator("SequenceLast", mixed_types=True)
def sequence_last(
    data: Tensor,
    sequence_length: Tensor | None = None,
    *,
    use_sequence_length: bool = False,
    axis: Literal[0, 1] = 0,
) -> Tensor:
    data = data.transpose(0, axis)
    if sequence_length is None:
        return data[-1]
    return data.gather(
        0, (_broadcast_steps(data, sequence_length)[1] - 1).expand(1, *data.shape[1:])
    )[0]


@operator("SequenceReverse", mixed_types=True)
def sequence_reverse(
    data: Tensor,
    sequence_length: Tensor | None = None,
    *,
    use_sequence_length: bool = False,
    axis: Literal[0] = 0,
) -> Tensor:
    if sequence_length is None:
        return data.flip(0)
    steps, lengths = _broadcast_steps(data, sequence_length)
    return data.gather(
        0, torch.where(steps < lengths, lengths - 1 - steps, steps).expand(data.shape)
    )
