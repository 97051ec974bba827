"""The fast path of `SoftmaxRegression.fit` for `ImageBatches` on the CPU, on either engine.

An operator call costs more than its arithmetic here. So an update is a few NumPy calls with an
explicit gradient, and the metrics are computed for many batches at once. Classes are the first axis
of the logits, so that the softmax is vectorized over examples.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import mxnet as mx
import numpy as np
from mxnet import nd
from mxnet.ndarray import NDArray

from d2l_ext.classifier.training_loop import Step
from d2l_ext.datasets.batches import ImageBatches
from d2l_ext.datasets.validation import require_nonempty, validate_input_size

Rows = Sequence[np.ndarray]  # For each of several batches, the indices of its examples.

_BATCHES_PER_STEP = 32
# OpenBLAS multiplies small matrices without repacking them, which here halves the time.
_BLOCK_SIZE = 64


class NumpyModel:
    """Updates `W`, of shape `(outputs, inputs)`, and `b` in place.

    Iterating it gives one epoch of `train_step`'s arguments: several batches, and their labels.
    """

    def __init__(self, W: NDArray, b: NDArray, source: ImageBatches) -> None:
        validate_input_size(source.images[:, None], W.shape[1])
        self.W, self.b, self.source, self.batches = W, b, source, self
        block_count = math.ceil(min(source.batch_size, len(source.labels)) / _BLOCK_SIZE)
        self.features = np.zeros((block_count, _BLOCK_SIZE, W.shape[1]), np.float32)

    def __iter__(self) -> Iterator[tuple[Rows, NDArray]]:
        for rows in itertools.batched(self.source.iter_rows(), _BATCHES_PER_STEP):
            yield rows, nd.array(self.source.labels[np.concatenate(rows)], mx.cpu(), "int64")

    @np.errstate(all="ignore")  # The epoch loop reports a loss that is not finite.
    def train_step(self, batches: Rows, y: NDArray, lr: float) -> Step:
        W, b, labels = self.W.asnumpy(), self.b.asnumpy()[:, None], y.asnumpy()
        rate = np.float32(lr / self.source.batch_size)
        # A label that is out of range matches no class. The epoch loop reports it.
        one_hot = (np.arange(len(W))[:, None] == labels).astype(np.float32)
        shifted_logits, totals = np.empty_like(one_hot), np.empty(len(labels), np.float32)
        for columns, X in self._load_features(batches):
            logits = _compute_logits(W, b, X, columns)
            errors = np.exp(np.subtract(logits, logits.max(0), out=shifted_logits[:, columns]))
            errors /= errors.sum(0, out=totals[columns])
            errors -= one_hot[:, columns]  # Now the gradient of the logits.
            b -= rate * errors.sum(1, keepdims=True)
            padded = np.zeros((len(W), len(X), _BLOCK_SIZE), np.float32)
            np.multiply(errors, rate / 255, out=padded.reshape(len(W), -1)[:, : errors.shape[1]])
            W -= (padded.swapaxes(0, 1) @ X).sum(0)
        self.W[:], self.b[:] = W, b[:, 0]
        losses = np.log(totals) - (shifted_logits * one_hot).sum(0)
        correct = shifted_logits.argmax(0) == labels
        loss_array, correct_array = (nd.array(values, mx.cpu()) for values in (losses, correct))
        return Step(loss_array, correct_array, len(labels), len(labels), len(W))

    def evaluate(self) -> float:
        W, b = self.W.asnumpy(), self.b.asnumpy()[:, None]
        correct_count = count = 0
        for batches, y in require_nonempty(self, "evaluation"):
            features = self._load_features(batches)
            logits = np.hstack([_compute_logits(W, b, X, columns) for columns, X in features])
            correct_count += int((logits.argmax(0) == y.asnumpy()).sum())
            count += len(y)
        return correct_count / count

    def _load_features(self, batches: Rows) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield each batch's range among all the examples, and its pixels as floats in [0, 255].

        The pixels come in blocks of rows, and the last block is padded with earlier ones.
        """
        rows_of_features, start = self.features.reshape(-1, self.features.shape[-1]), 0
        for rows in batches:
            rows_of_features[: len(rows)] = self.source.images.take(rows, 0).reshape(len(rows), -1)
            blocks = self.features[: math.ceil(len(rows) / _BLOCK_SIZE)]
            yield slice(start, start := start + len(rows)), blocks


def _compute_logits(W: np.ndarray, b: np.ndarray, X: np.ndarray, columns: slice) -> np.ndarray:
    products = (W @ X.mT).swapaxes(0, 1).reshape(len(W), -1)
    return products[:, : columns.stop - columns.start] / 255 + b
