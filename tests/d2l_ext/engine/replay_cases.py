"""Replayed steps give what ordinary dispatch gives. `test_core.py` runs this file on the engine.

On a CUDA card they are real graphs. On the CPU, a launch runs the captured calls again.
"""

import numpy as np
import pytest
import torch

import d2l_ext as d2l

mx, nd, nn, autograd = d2l.mx, d2l.nd, d2l.nn, d2l.autograd

from d2l_ext.engine import replay  # noqa: E402 (MXNet must load the engine first)
from d2l_ext.engine.replay.capture import CapturedStep  # noqa: E402
from d2l_ext.engine.state import options  # noqa: E402

CTX = d2l.try_gpu()
STEP_COUNT = 8
REPLAYED, NOT_REPLAYED = {}, {}


def case(cases):
    return lambda function: cases.setdefault(function.__name__, function)


def make_batch(*shape):
    return nd.array(np.random.normal(size=shape), CTX)


def make_variable(*shape, grad_req="write"):
    (variable := make_batch(*shape)).attach_grad(grad_req)
    return variable


def train_network(hybridize, optimizer):
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Activation("relu"), nn.Dropout(0.3), nn.Dense(3))
    net.initialize(ctx=CTX)
    net.hybridize(hybridize)
    trainer = d2l.gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 0.01})
    loss = d2l.gloss.SoftmaxCrossEntropyLoss()
    for step in range(STEP_COUNT):
        X, y = make_batch(5, 2, 6, 6), nd.array(np.random.randint(3, size=5), CTX)
        with autograd.record():
            y_hat = net(X)
            losses = loss(y_hat, y)
        losses.backward()
        trainer.set_learning_rate(0.01 / (step + 1))
        trainer.step(5)
        yield from (losses, y_hat)  # Kept, so a later replay must not overwrite them.
    yield from (param.data() for param in net.collect_params().values())


@case(REPLAYED)
def batch_norm_and_dropout():
    return train_network(False, "sgd")


@case(REPLAYED)
def hybridized_network():
    return train_network(True, "nag")


@case(REPLAYED)
def state_that_is_rebound_and_gradients_that_add_up():
    W, state = make_variable(3, 3, grad_req="add"), make_batch(2, 3)
    for _ in range(STEP_COUNT):
        X = make_batch(4, 2, 3)
        with autograd.record():
            for index in range(len(X)):
                state = nd.tanh(nd.dot(state + X[index], W)) + nd.zeros(3, CTX)
            loss = state.sum()
        loss.backward()
        yield from (state, W.grad.copy())


def run_with_late_change(change):
    """Python changes its behaviour after the step has been captured, and then changes back."""
    w = make_variable(3)
    for step in range(STEP_COUNT):
        X = make_batch(3)
        with autograd.record():
            hidden = (X * w).tanh()
            if step == STEP_COUNT - 2:
                hidden = change(hidden, X)
            loss = (hidden * w).sum()
        loss.backward()
        yield from (loss, hidden, w.grad.copy())


@case(REPLAYED)
def another_branch():
    return run_with_late_change(lambda hidden, X: hidden * 2)


@case(REPLAYED)
def a_read():
    return run_with_late_change(lambda hidden, X: hidden * float(hidden.asnumpy().sum()))


@case(REPLAYED)
def a_write_to_an_input():
    def overwrite(hidden, X):
        with autograd.pause():
            X[:] = 7
        return hidden

    return run_with_late_change(overwrite)


@case(REPLAYED)
def an_error():
    def fail(hidden, X):
        with pytest.raises(mx.MXNetError):
            hidden + nd.ones(2, CTX)
        return hidden

    return run_with_late_change(fail)


@case(NOT_REPLAYED)
def two_independent_losses():
    a, b = make_variable(3), make_variable(3)
    for _ in range(STEP_COUNT):
        with autograd.record():
            first, second = (a * a).sum(), (b * b * b).sum()
        first.backward()
        second.backward()
        yield from (a.grad.copy(), b.grad.copy())


@case(NOT_REPLAYED)
def a_view_that_is_kept():
    w = make_variable(4)
    for _ in range(STEP_COUNT):
        with autograd.record():
            hidden = w * 2
            view = hidden.reshape((2, 2))
            loss = view.sum()
        loss.backward()
        view[0] = 5
        yield hidden


def run_case(function, device_types, monkeypatch):
    """Return the case's arrays, and how many steps were replayed."""
    replay.clear_cache()
    d2l.seed(0)
    calls, replay_step = [], CapturedStep.replay
    with (
        monkeypatch.context() as patch,
        torch.backends.cudnn.flags(True, False, deterministic=True),
    ):
        patch.setattr(options, "replay_device_types", device_types)
        patch.setattr(CapturedStep, "replay", lambda *a: calls.append(1) or replay_step(*a))
        return [array.asnumpy() for array in list(function())], len(calls)


@pytest.mark.parametrize("name", [*REPLAYED, *NOT_REPLAYED])
def test_replay_changes_no_result(name, monkeypatch):
    function = (REPLAYED | NOT_REPLAYED)[name]
    expected, _ = run_case(function, (), monkeypatch)
    actual, replay_count = run_case(function, ("cpu", "cuda"), monkeypatch)
    assert replay_count >= 3 if name in REPLAYED else replay_count == 0
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)
