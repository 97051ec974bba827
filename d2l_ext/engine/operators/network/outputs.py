"""Output layers, which end a symbolic network.

Each returns its prediction, and sends back the gradient of its loss whatever gradient it receives.
"""

import math
from collections.abc import Callable, Mapping
from typing import Literal

import torch
from torch import Tensor

from d2l_ext.engine.operators.gradients import with_gradient
from d2l_ext.engine.operators.indexing import one_hot
from d2l_ext.engine.operators.registry import Attributes, Shape, operator

Normalization = Literal["null", "batch", "valid"]


@operator("make_loss")
def make_loss(data: Tensor) -> Tensor:
    return with_gradient(data, data, torch.ones_like)


@operator("MakeLoss")
def make_scaled_loss(
    data: Tensor,
    *,
    grad_scale: float = 1,
    valid_thresh: float = 0,
    normalization: Normalization = "null",
) -> Tensor:
    divisor: Tensor | int = math.prod(data.shape[:-1]) if normalization == "batch" else 1
    if normalization == "valid":
        divisor = (data > valid_thresh).sum().clamp(min=1)
    return with_gradient(data, data, lambda grad: torch.full_like(grad, grad_scale) / divisor)


def _infer_regression_label(data: Shape, attributes: Attributes) -> Mapping[str, Shape]:
    return {"label": data[:1] if data[1:] == (1,) else data}


def _define_regression(
    name: str, predict: Callable[[Tensor], Tensor], differentiate: Callable[[Tensor], Tensor]
) -> None:
    """`differentiate` maps the prediction's error to the gradient."""

    @operator(f"{name}RegressionOutput", parameters=_infer_regression_label)
    def regression_output(data: Tensor, label: Tensor, *, grad_scale: float = 1) -> Tensor:
        if len(label) != len(data) or label.numel() != data.numel():
            raise ValueError(
                f"expected label of shape {tuple(data.shape)}, got {tuple(label.shape)}"
            )
        prediction = predict(data)
        error = prediction.detach() - label.detach().reshape(data.shape)
        scale = grad_scale / math.prod(data.shape[1:])
        return with_gradient(data, prediction, lambda _: differentiate(error) * scale)


_define_regression("Linear", torch.positive, torch.positive)
_define_regression("Logistic", torch.sigmoid, torch.positive)
_define_regression("MAE", torch.positive, torch.sign)


def _infer_class_label(data: Shape, attributes: Attributes) -> Mapping[str, Shape]:
    return {
        "label": (data[0], math.prod(data[2:])) if attributes.get("multi_output") else data[:-1]
    }


@operator("SoftmaxOutput", "Softmax", parameters=_infer_class_label)
def softmax_output(
    data: Tensor,
    label: Tensor,
    *,
    grad_scale: float = 1,
    ignore_label: float = -1,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: Normalization = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0,
) -> Tensor:
    """Return probabilities, with the gradient of their cross-entropy.

    The classes are on axis 1 with `multi_output`, on the last axis with `preserve_shape`, and
    otherwise on all axes but the first. A `label` in the shape of `data` holds distributions.
    """
    shape, label = data.shape, label.detach()
    if multi_output:
        logits = data.reshape(*shape[:2], -1)
    else:
        logits = (
            data.reshape(-1, shape[-1], 1) if preserve_shape else data.reshape(len(data), -1, 1)
        )
    probabilities = logits.detach().softmax(1)
    row_count, class_count, position_count = probabilities.shape

    def compute_loss_gradient() -> Tensor:
        if label.shape == shape:
            return probabilities.reshape(shape) - label
        labels, smoothing = label.reshape(row_count, -1), 0 if multi_output else smooth_alpha
        targets = one_hot(
            labels,
            depth=class_count,
            on_value=1 - smoothing,
            off_value=smoothing / max(class_count - 1, 1),
            dtype=probabilities.dtype,
        )
        is_valid = labels.trunc() != int(ignore_label)
        error = probabilities - targets.mT
        error = (error * is_valid[:, None] if use_ignore else error).reshape(shape)
        if normalization == "valid":
            return error / is_valid.sum().clamp(min=1)
        return error / (position_count * (row_count if normalization == "batch" else 1))

    return with_gradient(
        data,
        probabilities.reshape(shape),
        lambda grad: compute_loss_gradient() * (grad_scale * grad if out_grad else grad_scale),
    )


@operator("SVMOutput", parameters=_infer_class_label)
def svm_output(
    data: Tensor,
    label: Tensor,
    *,
    margin: float = 1,
    regularization_coefficient: float = 1,
    use_linear: bool = False,
) -> Tensor:
    """Return `data`, with the gradient of a one-versus-all hinge loss, squared unless linear."""
    signs = one_hot(label, depth=data.shape[-1], on_value=1, off_value=-1, dtype=data.dtype)
    violations = (margin - signs * data.detach()).relu()
    slopes = violations.sign() if use_linear else 2 * violations
    return with_gradient(data, data, lambda _: -regularization_coefficient * signs * slopes)
