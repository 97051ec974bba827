"""The book's three trainers: compute the loss, backpropagate, and update the parameters."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import mxnet as mx
from mxnet import autograd, gluon, nd
from mxnet.ndarray import NDArray

from d2l_ext.classifier.history import Epoch, History
from d2l_ext.classifier.metrics import Batches, Net, count_correct, evaluate_accuracy
from d2l_ext.classifier.ops import sgd
from d2l_ext.classifier.training_loop import Step, run_epochs, validate_learning_rate
from d2l_ext.datasets.batches import move_batch, split_batch

type Loss = Callable[[NDArray, NDArray], NDArray]


def train_ch3(
    net: Net,
    train_iter: Batches,
    test_iter: Batches,
    loss: Loss,
    num_epochs: int,
    batch_size: int,
    params: Iterable[NDArray] | None = None,
    lr: float | NDArray | None = None,
    trainer: gluon.Trainer | None = None,
) -> History:
    """Train by `sgd` on `params` at the rate `lr`, or by a Gluon `trainer`; print each epoch.

    As in the book, gradients are divided by `batch_size` in the short last batch too.
    """
    params = list(params or [])
    ctx = params[0].context if params else None
    if trainer is None and (not params or lr is None):
        raise ValueError("train_ch3 has no optimizer: pass both params and lr, or a trainer")
    if not batch_size > 0:
        raise ValueError(f"batch_size must be positive; got {batch_size!r}")
    validate_learning_rate(lr)

    def train_step(X: NDArray, y: NDArray) -> Step:
        X, y = move_batch((X, y), ctx)
        with autograd.record():
            y_hat = net(X)
            batch_loss = loss(y_hat, y).sum()
        batch_loss.backward()
        if trainer is None:
            sgd(params, lr, batch_size)
        else:
            trainer.step(batch_size)
        return _make_step(batch_loss, y_hat, y)

    evaluate = partial(evaluate_accuracy, test_iter, net, ctx)
    return run_epochs(train_step, train_iter, evaluate, num_epochs)


def train_ch5(
    net: Net,
    train_iter: Batches,
    test_iter: Batches,
    batch_size: int,
    trainer: gluon.Trainer,
    ctx: mx.Context,
    num_epochs: int,
) -> History:
    """Train a Gluon classifier on `ctx` with softmax cross-entropy; print each epoch."""
    loss = gluon.loss.SoftmaxCrossEntropyLoss()

    def train_step(X: NDArray, y: NDArray) -> Step:
        X, y = move_batch((X, y), ctx)
        with autograd.record():
            y_hat = net(X)
            losses = loss(y_hat, y)
        losses.backward()
        trainer.step(batch_size)
        return _make_step(losses, y_hat, y)

    print("training on", ctx)
    evaluate = partial(evaluate_accuracy, test_iter, net, ctx)
    return run_epochs(train_step, train_iter, evaluate, num_epochs, _print_with_time)


def train(
    train_iter: Batches,
    test_iter: Batches,
    net: Net,
    loss: Loss,
    trainer: gluon.Trainer,
    ctx: mx.Context | Sequence[mx.Context],
    num_epochs: int,
) -> History:
    """Train a Gluon classifier on one or more devices, splitting each batch across them."""
    devices = [ctx] if isinstance(ctx, mx.Context) else ctx

    def train_step(X: NDArray, y: NDArray) -> Step:
        Xs, ys, batch_size = split_batch((X, y), devices)
        with autograd.record():
            y_hats = [net(part) for part in Xs]
            losses = list(map(loss, y_hats, ys))
        autograd.backward(losses)
        for idle in devices[len(Xs) :]:  # A last batch may be too small to reach every device.
            _zero_gradients(trainer, idle)
        trainer.step(batch_size)
        correct = map(count_correct, y_hats, ys)
        num_losses, num_outputs = sum(part.size for part in losses), y_hats[0].shape[1]
        return Step(_gather_sums(losses), _gather_sums(correct), num_losses, y.size, num_outputs)

    print("training on", ctx)
    evaluate = partial(evaluate_accuracy, test_iter, net, devices)
    return run_epochs(train_step, train_iter, evaluate, num_epochs, _print_with_time)


def _make_step(loss: NDArray, y_hat: NDArray, y: NDArray) -> Step:
    num_labels = y.size
    return Step(loss, count_correct(y_hat, y), num_labels, num_labels, num_outputs=y_hat.shape[1])


def _zero_gradients(trainer: gluon.Trainer, device: mx.Context) -> None:
    """Zero the gradients on `device`, which `trainer.step` would otherwise reject as stale."""
    for param in trainer._params:
        if param.grad_req != "null":
            param.grad(device)[:] = 0
            param.data(device)._fresh_grad = True


def _gather_sums(arrays: Iterable[NDArray]) -> NDArray:
    """Return a vector with the sum of each of `arrays`, on the device of the first."""
    sums = [array.sum() for array in arrays]
    return nd.concat(*(total.as_in_context(sums[0].context) for total in sums), dim=0)


def _print_with_time(epoch: Epoch) -> None:
    print(f"{epoch}, time {epoch.seconds:.1f} sec")
