"""Chapter 7's experiment: fit a linear model with some optimizer, and plot the loss."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from mxnet import autograd, gluon, init, nd
from mxnet.ndarray import NDArray

from d2l_ext.classifier.training_loop import validate_epoch_count
from d2l_ext.datasets.batches import iter_batches
from d2l_ext.plotting.book import plot_loss

_EXAMPLES_PER_POINT = 100


def train_ch7(
    trainer_fn: Callable[[list[NDArray], Any, Any], object],
    states: Any,
    hyperparams: Any,
    features: NDArray,
    labels: NDArray,
    batch_size: int = 10,
    num_epochs: int = 2,
) -> None:
    """Train with `trainer_fn(params, states, hyperparams)`, given each batch's mean gradient."""
    w = nd.random.normal(scale=0.01, shape=(features.shape[1], 1), ctx=features.context)
    b = nd.zeros(1, features.context)
    w.attach_grad()
    b.attach_grad()

    def loss(X: NDArray, y: NDArray) -> NDArray:
        return (nd.dot(X, w) + b - y.reshape((-1, 1))).square().mean() / 2

    def update() -> None:
        trainer_fn([w, b], states, hyperparams)

    _train(loss, update, features, labels, batch_size, num_epochs)


def train_gluon_ch7(
    trainer_name: str,
    trainer_hyperparams: dict[str, Any],
    features: NDArray,
    labels: NDArray,
    batch_size: int = 10,
    num_epochs: int = 2,
) -> None:
    """Train with one of Gluon's optimizers."""
    net, l2_loss = gluon.nn.Dense(1), gluon.loss.L2Loss()
    net.initialize(init.Normal(sigma=0.01), ctx=features.context)
    trainer = gluon.Trainer(net.collect_params(), trainer_name, trainer_hyperparams)

    def loss(X: NDArray, y: NDArray) -> NDArray:
        return l2_loss(net(X), y)

    _train(loss, lambda: trainer.step(batch_size), features, labels, batch_size, num_epochs)


def _train(
    loss: Callable[[NDArray, NDArray], NDArray],
    update: Callable[[], object],
    features: NDArray,
    labels: NDArray,
    batch_size: int,
    num_epochs: int,
) -> None:
    def compute_full_loss() -> float:
        return float(loss(features, labels).mean().asscalar())

    validate_epoch_count(num_epochs)
    curve, example_count, start = {0: compute_full_loss()}, 0, time.perf_counter()
    for _ in range(num_epochs):
        order = np.random.permutation(len(features))  # As Gluon's DataLoader shuffles.
        for X, y in iter_batches(order, batch_size, features, labels):
            with autograd.record():
                batch_loss = loss(X, y)
            batch_loss.backward()
            update()
            example_count += len(X)
            # Record when the count crosses a multiple; at batch size 64 it seldom equals one.
            if example_count % _EXAMPLES_PER_POINT < len(X):
                curve[example_count] = compute_full_loss()
    curve[example_count] = compute_full_loss()
    seconds = (time.perf_counter() - start) / max(num_epochs, 1)
    print(f"loss: {curve[example_count]:f}, {seconds:f} sec per epoch")
    plot_loss([count / max(example_count, 1) * num_epochs for count in curve], list(curve.values()))
