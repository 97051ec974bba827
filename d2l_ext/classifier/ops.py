"""Softmax, its losses and the parameter update."""

import math
import warnings
from collections.abc import Iterable
from numbers import Real
from typing import Any

import mxnet as mx
import numpy as np
from mxnet import nd
from mxnet.ndarray import NDArray

from d2l_ext.datasets.accelerator import fuse_updates


def softmax(X: NDArray, axis: int = -1) -> NDArray:
    """Convert logits to probabilities along `axis`. Subtracting the maximum prevents overflow."""
    return X.softmax(axis=axis)


def log_softmax(X: NDArray, axis: int = -1) -> NDArray:
    """Return `log(softmax(X))`, which stays finite where the probability underflows to zero."""
    return X.log_softmax(axis=axis, temperature=1)  # MXNet's own kernel; oneDNN's is less exact.


def cross_entropy(y_hat: NDArray, y: NDArray) -> NDArray:
    """Return `-log(y_hat[i, y[i]])` for each row `i` of the probabilities `y_hat`."""
    y = align_labels(y_hat, y)
    return mask_invalid_labels(-y_hat.pick(y, axis=1).log(), y, y_hat.shape[1])


def softmax_cross_entropy(logits: NDArray, y: NDArray) -> NDArray:
    """Return `cross_entropy(softmax(logits), y)`, with finite values and gradients."""
    y = align_labels(logits, y)
    losses = -log_softmax(logits, axis=1).pick(y, axis=1)
    return mask_invalid_labels(losses, y, logits.shape[1])


def mask_invalid_labels(losses: Any, y: Any, num_classes: int) -> Any:
    """Make `losses` non-finite where `y` is outside `[0, num_classes)`, which `pick` clips."""
    return losses / (y.clip(0, num_classes - 1) == y)


def align_labels(y_hat: NDArray, y: NDArray) -> NDArray:
    """Return the labels `y` in the shape of `y_hat.argmax(axis=1)` and the dtype of `y_hat`."""
    shape = y_hat.shape[:1] + y_hat.shape[2:]
    if y.shape != shape:
        if y.size != math.prod(shape):
            raise ValueError(
                f"predictions of shape {y_hat.shape} need class indices of shape {shape}; "
                f"got labels of shape {y.shape}"
            )
        y = y.reshape(shape)
    return y.astype(y_hat.dtype, copy=False)


def sgd(params: Iterable[NDArray], lr: float | NDArray, batch_size: int) -> None:
    """Apply one step of mini-batch SGD in place: `param -= lr * param.grad / batch_size`."""
    is_scalar_rate = isinstance(lr, Real) and isinstance(batch_size, Real)
    with fuse_updates():
        for param in params:
            grad = param.grad
            if grad is None:
                raise ValueError("a parameter has no gradient: call attach_grad() on it first")
            if is_scalar_rate and param.dtype == np.float32:
                # The formula below as one operator, which supports only float32 `nd` arrays.
                param, grad = param.as_nd_ndarray(), grad.as_nd_ndarray()
                nd.sgd_update(param, grad, lr=lr, rescale_grad=1 / batch_size, out=param)
            else:
                param[:] = param - lr * grad / batch_size


def grad_clipping(params: Iterable[NDArray], theta: float | None, ctx: mx.Context) -> None:
    """Scale the gradients so that their joint norm is at most `theta`.

    Entries that are NaN or infinite become zero, with a warning.
    """
    if theta is None:
        return
    grads = [param.grad for param in params]
    norm = _compute_global_norm(grads, ctx)
    if not math.isfinite(norm):
        for grad in grads:
            values = grad.asnumpy()
            if not np.isfinite(values).all():
                message = "gradients that were NaN or infinite were set to 0; try a lower lr"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
                grad[:] = np.nan_to_num(values, nan=0, posinf=0, neginf=0)
        # Squares may overflow in float32. On the CPU, as Apple's GPU has no float64.
        doubles = [grad.as_in_context(mx.cpu()).astype("float64") for grad in grads]
        norm = _compute_global_norm(doubles, mx.cpu())
    if norm > theta:
        for grad in grads:
            grad *= theta / norm


def _compute_global_norm(arrays: list[NDArray], ctx: mx.Context) -> float:
    squares = [array.square().sum().as_in_context(ctx) for array in arrays]
    return math.sqrt(sum(float(square.asscalar()) for square in squares))
