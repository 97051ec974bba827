"""Softmax regression, as in section 3.6 of the book."""

import mxnet as mx
from mxnet import nd
from mxnet.ndarray import NDArray

from d2l_ext.classifier.fused_training import train_fused
from d2l_ext.classifier.history import History
from d2l_ext.classifier.metrics import Batches
from d2l_ext.datasets.validation import validate_input_size, validate_positive_integer


class SoftmaxRegression:
    """One weight for each input and class, and one bias for each class.

    `net(X)` gives the logits. The softmax itself is part of the loss, `softmax_cross_entropy`,
    where it cannot overflow.
    """

    def __init__(self, num_inputs: int, num_outputs: int, ctx: mx.Context | None = None) -> None:
        validate_positive_integer("num_inputs", num_inputs)
        validate_positive_integer("num_outputs", num_outputs)
        self.W = nd.random.normal(scale=0.01, shape=(num_inputs, num_outputs), ctx=ctx)
        self.b = nd.zeros(num_outputs, ctx=ctx)
        self.W.attach_grad()
        self.b.attach_grad()

    @property
    def params(self) -> list[NDArray]:
        return [self.W, self.b]

    def __call__(self, X: NDArray) -> NDArray:
        num_inputs = len(self.W)
        validate_input_size(X, num_inputs)
        X = X.reshape((-1, num_inputs)).astype("float32", copy=False)
        return nd.dot(X, self.W) + self.b

    def fit(
        self,
        train_iter: Batches,
        test_iter: Batches,
        num_epochs: int = 5,
        lr: float = 0.1,
        verbose: bool = True,
    ) -> History:
        """Train as `train_ch3` does with `softmax_cross_entropy`, but several times faster.

        The batch size is `train_iter.batch_size`, or else the size of the first batch.
        """
        return train_fused(self.W, self.b, train_iter, test_iter, num_epochs, lr, verbose)
