"""Losses that are single operators. Gluon composes its other losses from elementwise ones."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.operators.indexing import pick
from d2l_ext.engine.operators.registry import operator


@operator("softmax_cross_entropy")
def softmax_cross_entropy(data: Tensor, label: Tensor) -> Tensor:
    if data.ndim != 2 or label.shape != data.shape[:1]:
        raise ValueError(
            "expected data of shape (batch, classes) and label of shape (batch,), "
            f"got {tuple(data.shape)} and {tuple(label.shape)}"
        )
    return -pick(data.log_softmax(-1), label).sum()


@operator("CTCLoss", "ctc_loss", "_contrib_CTCLoss", "_contrib_ctc_loss", mixed_types=True)
def ctc_loss(
    data: Tensor,
    label: Tensor,
    data_lengths: Tensor | None = None,
    label_lengths: Tensor | None = None,
    *,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: Literal["first", "last"] = "first",
) -> Tensor:
    """`data` is (steps, batch, classes). Without lengths, a label ends at its first padding.

    A label that no alignment fits into its sequence has a loss and a gradient of 0, as in MXNet.
    """
    if data.ndim != 3 or label.ndim != 2 or len(label) != data.shape[1]:
        raise ValueError(
            "expected data of shape (steps, batch, classes) and label of shape (batch, length), "
            f"got {tuple(data.shape)} and {tuple(label.shape)}"
        )
    step_count, batch_size, class_count = data.shape
    if label.shape[1] > step_count:
        raise ValueError(
            f"expected a label length of at most the {step_count} steps of data, "
            f"got {label.shape[1]}"
        )
    if data.is_meta:
        return data.new_empty(batch_size)
    blank, padding = (0, 0) if blank_label == "first" else (class_count - 1, -1)
    if label_lengths is None:
        label_lengths = (label != padding).cumprod(1).sum(1)
    if data_lengths is not None:  # The padding may hold anything, even NaN.
        is_padding = torch.arange(step_count, device=data.device)[:, None] >= data_lengths
        data = data.masked_fill(is_padding[..., None], 0)
    device = "cpu" if data.is_mps else data.device  # Apple's GPU has no CTC loss.
    losses = F.ctc_loss(
        data.log_softmax(2).to(device),
        label.long().clamp(0, class_count - 1).to(device),
        (step_count,) * batch_size if data_lengths is None else data_lengths.long().tolist(),  # type: ignore[arg-type]
        label_lengths.long().tolist(),  # type: ignore[arg-type]
        blank,
        reduction="none",
        zero_infinity=True,
    )
    return losses.to(data.device)
