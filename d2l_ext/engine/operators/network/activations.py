"""Activation functions, and the softmax family."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.operators.registry import operator

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "softrelu": F.softplus,
    "softsign": F.softsign,
}


@operator("Activation", takes_bfloat16=True)
def activation(
    data: Tensor, *, act_type: Literal["relu", "sigmoid", "tanh", "softrelu", "softsign"]
) -> Tensor:
    return _ACTIVATIONS[act_type](data)


@operator("LeakyReLU")
def leaky_relu(
    data: Tensor,
    gamma: Tensor | None = None,
    *,
    act_type: Literal["leaky", "elu", "gelu", "selu", "prelu"] = "leaky",
    slope: float = 0.25,
) -> Tensor:
    """`gamma` has prelu's slopes: one, one for each channel, or for the leading axes of `data`."""
    if gamma is not None:
        if gamma.ndim == 1:
            return F.prelu(data, gamma)
        return torch.where(data > 0, data, data * gamma[..., *[None] * (data.ndim - gamma.ndim)])
    if act_type in ("leaky", "elu"):
        return (F.elu if act_type == "elu" else F.leaky_relu)(data, slope)
    return getattr(F, act_type)(data)


def _scale_logits(data: Tensor, temperature: float | None) -> Tensor:
    return data if temperature in (None, 1) else data / temperature


@operator("softmax", mixed_types=True)
def softmax(
    data: Tensor,
    length: Tensor | None = None,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: torch.dtype | None = None,
    use_length: bool = False,
) -> Tensor:
    """With `length`, normalize only that many leading entries, and set the others to 0."""
    if length is None:
        return _scale_logits(data, temperature).softmax(axis, dtype)
    logits = _scale_logits(data, temperature).movedim(axis, -1)
    is_padding = torch.arange(logits.shape[-1], device=data.device) >= length[..., None]
    masked = logits.masked_fill(is_padding, torch.finfo(logits.dtype).min)
    return masked.softmax(-1, dtype).masked_fill(is_padding, 0).movedim(-1, axis)


@operator("softmin")
def softmin(
    data: Tensor,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: torch.dtype | None = None,
    use_length: Literal[False] = False,
) -> Tensor:
    return softmax(-data, axis=axis, temperature=temperature, dtype=dtype)


@operator("log_softmax")
def log_softmax(
    data: Tensor,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: torch.dtype | None = None,
    use_length: Literal[False] = False,
) -> Tensor:
    return _scale_logits(data, temperature).log_softmax(axis, dtype)


@operator("SoftmaxActivation")
def softmax_activation(
    data: Tensor, *, mode: Literal["instance", "channel"] = "instance"
) -> Tensor:
    return data.softmax(-1 if mode == "instance" else 1)
