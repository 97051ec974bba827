"""Accuracy and the confusion matrix."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import mxnet as mx
import numpy as np
from mxnet.ndarray import NDArray

from d2l_ext.classifier.ops import align_labels
from d2l_ext.datasets.accelerator import group_results
from d2l_ext.datasets.batches import move_batch, split_batch
from d2l_ext.datasets.validation import require_nonempty

type Net = Callable[[NDArray], NDArray]
type Batches = Iterable[Sequence[NDArray]]
type Devices = mx.Context | Sequence[mx.Context] | None


def accuracy(y_hat: NDArray, y: NDArray) -> float:
    """Return the fraction of rows of `y_hat` (logits or probabilities) whose argmax is `y`."""
    return read_sum(count_correct(y_hat, y)) / y.size


def count_correct(y_hat: NDArray, y: NDArray) -> NDArray:
    """Return the number of correct predictions as an array, without waiting for it."""
    y_hat = y_hat.astype("float32", copy=False)  # Half precision cannot count past 2,048.
    return (y_hat.argmax(axis=1) == align_labels(y_hat, y)).sum()


def evaluate_accuracy(data_iter: Batches, net: Net, ctx: Devices = None) -> float:
    """Return the accuracy of `net` on `data_iter`, with batches moved to `ctx` if given."""
    predictions = _iter_predictions(data_iter, net, ctx)
    return compute_accuracy((count_correct(y_hat, y), y.size) for y_hat, y in predictions)


def compute_accuracy(batches: Iterable[tuple[NDArray, int]]) -> float:
    """Return the overall accuracy from each batch's `(correct count, label count)`."""
    correct, num_labels = 0.0, 0
    for group in group_results(batches):
        correct += read_sum(*(batch_correct for batch_correct, _ in group))
        num_labels += sum(batch_labels for _, batch_labels in group)
    return correct / num_labels


def read_sum(array: NDArray, *others: NDArray) -> float:
    """Return the sum of the elements of all the arrays. Blocks until MXNet has computed them."""
    if others:  # Join them on the device, so that one transfer brings them all.
        parts = (part.as_in_context(array.context).reshape(-1) for part in (array, *others))
        array = mx.nd.concat(*parts, dim=0)
    return float(array.asnumpy().sum(dtype=float))


def confusion_matrix(data_iter: Batches, net: Net, ctx: Devices = None) -> np.ndarray:
    """Count the predictions of `net` on `data_iter`, indexed `[true class, predicted class]`."""
    pairs = []
    for y_hat, y in _iter_predictions(data_iter, net, ctx):
        classes = y_hat.shape[1]
        pairs.append([a.asnumpy().ravel() for a in (align_labels(y_hat, y), y_hat.argmax(axis=1))])
    true, predicted = np.concatenate(pairs, axis=1).astype(int)
    if (outside := true[(true < 0) | (true >= classes)]).size:
        raise ValueError(f"labels must be in [0, {classes - 1}], one per output; got {outside[0]}")
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)


def _iter_predictions(
    data_iter: Batches, net: Net, ctx: Devices
) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield `(net output, labels)` for each device's part of each batch."""
    for batch in require_nonempty(data_iter, "evaluation"):
        if ctx is None or isinstance(ctx, mx.Context):
            X, y = move_batch(batch, ctx)
            yield net(X), y
        else:
            Xs, ys, _ = split_batch(batch, ctx)
            yield from zip(map(net, Xs), ys, strict=True)
