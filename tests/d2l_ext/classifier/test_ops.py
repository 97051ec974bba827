import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special

import d2l_ext as d2l

nd, autograd, cpu = d2l.nd, d2l.autograd, d2l.mx.cpu()
Y_HAT = nd.array([[0.1, 0.3, 0.6], [0.3, 0.2, 0.5]])


def loss_and_gradient(logits, labels):
    logits = nd.array(logits)
    logits.attach_grad()
    with autograd.record():
        loss = d2l.softmax_cross_entropy(logits, nd.array(labels))
    loss.backward()
    return loss.asnumpy(), logits.grad.asnumpy()


def with_gradient(values):
    param = nd.zeros(len(values))
    param.attach_grad()
    param.grad[:] = nd.array(values)
    return param


def test_extreme_logits_do_not_overflow():
    assert d2l.softmax(nd.array([[100, -21]])).asnumpy().tolist() == [[1, 0]]
    loss, gradient = loss_and_gradient([[100, -21]], [1])
    assert (loss.tolist(), gradient.tolist()) == ([121], [[1, -1]])


@given(
    arrays(np.float32, (3, 4), elements=st.floats(-1e4, 1e4, width=32)),
    arrays(int, 3, elements=st.integers(0, 3)),
)
def test_loss_and_gradient_agree_with_scipy(logits, labels):
    expected = special.log_softmax(logits.astype(float), axis=1)
    loss, gradient = loss_and_gradient(logits, labels)
    np.testing.assert_allclose(loss, -expected[range(3), labels], rtol=1e-5, atol=1e-3)
    np.testing.assert_allclose(gradient, np.exp(expected) - np.eye(4)[labels], atol=1e-3)
    np.testing.assert_allclose(d2l.softmax(nd.array(logits)).asnumpy(), np.exp(expected), atol=1e-5)


def test_cross_entropy_adds_no_epsilon():
    loss = d2l.cross_entropy(Y_HAT, nd.array([0, 2], dtype="int32"))
    assert loss.asnumpy() == pytest.approx([-math.log(0.1), -math.log(0.5)])
    assert d2l.cross_entropy(nd.array([[1, 0]]), nd.array([1])).asscalar() == math.inf


@pytest.mark.parametrize("label", [-1, 3])
def test_out_of_range_label_gives_non_finite_loss(label):
    for loss in (d2l.cross_entropy, d2l.softmax_cross_entropy):
        assert np.isfinite(loss(Y_HAT, nd.array([0, label])).asnumpy()).tolist() == [True, False]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64", "float16", "float64"])
@pytest.mark.parametrize("shape", [(4,), (4, 1)])
def test_accuracy_accepts_any_label_dtype_and_shape(dtype, shape):
    y_hat = nd.array([[1, 0], [0, 1], [0, 1], [0, 1]])
    y = nd.array(np.array([0, 1, 1, 0]).reshape(shape), dtype=dtype)
    assert d2l.accuracy(y_hat, y) == 0.75
    for ctx in (None, cpu, [cpu]):
        assert d2l.evaluate_accuracy([(y_hat, y)] * 5, lambda X: X, ctx) == 0.75
    assert d2l.confusion_matrix([(y_hat, y)] * 2, lambda X: X).tolist() == [[2, 2], [0, 4]]


def test_one_hot_labels_are_rejected():
    with pytest.raises(ValueError, match="class indices"):
        d2l.accuracy(Y_HAT, Y_HAT)


def test_sgd_matches_hand_calculation():
    param = with_gradient([2, -4])
    d2l.sgd([param], 0.5, 4)
    assert param.asnumpy().tolist() == [-0.25, 0.5]
    with pytest.raises(ValueError, match="attach_grad"):
        d2l.sgd([nd.zeros(1)], 0.5, 4)


@pytest.mark.parametrize(
    ("scale", "theta", "expected"),
    [(1, 1, [0.6, 0.8]), (1, 9, [3, 4]), (1, None, [3, 4]), (1e30, 1, [0.6, 0.8])],
)
def test_clipping_matches_hand_calculation(scale, theta, expected):
    params = [with_gradient([3 * scale]), with_gradient([4 * scale])]
    d2l.grad_clipping(params, theta, cpu)
    assert [param.grad.asscalar() for param in params] == pytest.approx(expected)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_non_finite_gradient_is_zeroed_before_clipping(bad):
    param = with_gradient([30, bad, 40])
    with pytest.warns(RuntimeWarning, match="set to 0"):
        d2l.grad_clipping([param], 1, cpu)
    assert param.grad.asnumpy() == pytest.approx([0.6, 0, 0.8])
