"""The fast path of `SoftmaxRegression.fit`. Nothing here is needed to understand the chapter.

The model is so small that Python's overhead per operator outweighs the arithmetic. So the
prediction, the loss and the gradients are one MXNet graph, which a single call runs.
"""

import functools
import os
from typing import Any, TypeGuard

import mxnet as mx
from mxnet import nd, sym
from mxnet.base import _LIB, check_call
from mxnet.executor import Executor
from mxnet.ndarray import NDArray

from d2l_ext.classifier.history import History
from d2l_ext.classifier.metrics import Batches, compute_accuracy
from d2l_ext.classifier.numpy_training import NumpyModel
from d2l_ext.classifier.ops import mask_invalid_labels
from d2l_ext.classifier.training_loop import Step, run_epochs, validate_learning_rate
from d2l_ext.datasets.batches import ImageBatches
from d2l_ext.datasets.validation import require_nonempty, validate_input_size


def train_fused(
    W: NDArray,
    b: NDArray,
    train_iter: Batches,
    test_iter: Batches,
    num_epochs: int,
    lr: float,
    verbose: bool,
) -> History:
    """Train `W` and `b` in place."""
    validate_learning_rate(lr)
    weights = _FlatWeights(W, b)
    training = _create_model(weights, train_iter, is_train=True)
    testing = _create_model(weights, test_iter, is_train=False)
    log = print if verbose else lambda epoch: None
    try:
        train_step = functools.partial(training.train_step, lr=lr)
        return run_epochs(train_step, training.batches, testing.evaluate, num_epochs, log)
    finally:
        W[:], b[:] = weights.params["W"].T, weights.params["b"]


def _create_model(weights: "_FlatWeights", batches: Batches, is_train: bool) -> Any:
    if _is_host_images(batches, weights.values.context):
        return NumpyModel(weights.params["W"], weights.params["b"], batches)
    return _BoundGraph(weights, batches, is_train)


def _is_host_images(batches: Batches, ctx: mx.Context) -> TypeGuard[ImageBatches]:
    return type(batches) is ImageBatches and not batches.resize and batches.ctx == ctx == mx.cpu()


class _FlatWeights:
    """`W` (transposed for `FullyConnected`) and `b` in one vector, updated by one operator."""

    def __init__(self, W: NDArray, b: NDArray) -> None:
        def split_views(flat: NDArray) -> dict[str, NDArray]:
            return {"W": flat[: W.size].reshape(W.shape[::-1]), "b": flat[W.size :]}

        self.values = nd.concat(W.T.reshape(-1), b, dim=0)
        self.gradient = nd.zeros_like(self.values)
        self.params, self.grads = split_views(self.values), split_views(self.gradient)
        self.num_inputs, self.num_outputs = W.shape


class _BoundGraph:
    """The model's graph, with an executor for each shape of batch, into which it is copied."""

    def __init__(self, weights: _FlatWeights, batches: Batches, is_train: bool) -> None:
        self.weights, self.ctx, self.is_train = weights, weights.values.context, is_train
        self.executors: dict[object, Executor] = {}
        self.batches, self.batch_size = batches, getattr(batches, "batch_size", None)

    def train_step(self, X: NDArray, y: NDArray, lr: float) -> Step:
        executor, size = self._forward(X, y), len(X)
        executor.backward()
        self.batch_size = self.batch_size or size
        values, gradient = self.weights.values, self.weights.gradient
        nd.sgd_update(values, gradient, lr=lr, rescale_grad=1 / self.batch_size, out=values)
        # Copied, as the next step overwrites them before they are read.
        correct, losses = (output.copy() for output in executor.outputs[:2])
        return Step(losses, correct, size, size, self.weights.num_outputs)

    def evaluate(self) -> float:
        batches = require_nonempty(self.batches, "evaluation")
        return compute_accuracy((self._forward(X, y).outputs[0].copy(), len(X)) for X, y in batches)

    def _forward(self, X: NDArray, y: NDArray) -> Executor:
        if (key := (X.shape, y.shape)) not in self.executors:
            self.executors[key] = self._bind(X, y)
        executor = self.executors[key]
        X.copyto(executor.arg_dict["X"])
        y.reshape(-1).copyto(executor.arg_dict["y"])
        # `executor.forward` would also create new output wrappers, doubling the overhead.
        check_call(_LIB.MXExecutorForward(executor.handle, self.is_train))
        return executor

    def _bind(self, X: NDArray, y: NDArray) -> Executor:
        validate_input_size(X, self.weights.num_inputs)
        if y.size != len(X):
            raise ValueError(f"expected {len(X)} labels, one per example; got shape {y.shape}")
        X, y = nd.empty(X.shape, self.ctx), nd.empty(y.size, self.ctx)
        inputs = {"X": X, "y": y, **self.weights.params}
        # Binding would log its choice of backend to stderr.
        os.environ.setdefault("MXNET_SUBGRAPH_VERBOSE", "0")
        graph = _build_graph(self.weights.num_outputs, self.is_train)
        # Gradients are bound for testing too: without them, MXNet substitutes an operator
        # that caches the weights of the first call.
        return graph.bind(self.ctx, inputs, self.weights.grads)


@functools.cache
def _build_graph(num_outputs: int, is_train: bool) -> sym.Symbol:
    """Build a graph that outputs 1 per correct prediction; in training also losses and softmax."""
    X, y, W, b = map(sym.var, "XyWb")
    y = y.astype("float32")
    logits = sym.FullyConnected(X, W, b, num_hidden=num_outputs)
    best = logits.argmax(axis=1)
    correct = best == y
    if not is_train:
        return correct
    # MXNet's fused loss: it outputs the softmax, and its gradient is softmax - one_hot(y).
    y_hat = sym.SoftmaxOutput(logits, y)
    # The label's probability may underflow, but the largest cannot, and their ratio is known.
    losses = logits.pick(best) - logits.pick(y) - y_hat.pick(best).log()
    losses = mask_invalid_labels(losses, y, num_outputs)
    return sym.Group([sym.stop_gradient(correct), sym.stop_gradient(losses), y_hat])
