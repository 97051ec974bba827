import re

import numpy as np
import pytest
from scipy import special

import d2l_ext as d2l
from d2l_ext.classifier.label_validation import LabelValidator

nd, gluon = d2l.nd, d2l.gluon


def train_with_ch3(net, train_iter, test_iter, num_epochs, lr):
    loss = d2l.softmax_cross_entropy
    return d2l.train_ch3(net, train_iter, test_iter, loss, num_epochs, 100, net.params, lr)


def train_with_gluon(net, train_iter, test_iter, num_epochs, lr):
    dense = gluon.nn.Dense(10, in_units=784)
    dense.initialize()
    dense.weight.set_data(net.W.T)
    trainer = gluon.Trainer(dense.collect_params(), "sgd", {"learning_rate": lr})
    loss = gluon.loss.SoftmaxCrossEntropyLoss()
    history = d2l.train_ch3(dense, train_iter, test_iter, loss, num_epochs, 100, trainer=trainer)
    net.W[:], net.b[:] = dense.weight.data().T, dense.bias.data()
    return history


train_with_fit = d2l.SoftmaxRegression.fit


def run_numpy_epoch(W, b, batches, lr):
    """Softmax regression in float64, with the gradient written out. Updates `W` and `b`."""
    losses, correct = [], []
    for X, y in batches:
        X, y = X.asnumpy().reshape(len(X), -1).astype(float), y.asnumpy().ravel().astype(int)
        log_p = special.log_softmax(X @ W + b, axis=1)
        losses.extend(-log_p[range(len(y)), y])
        correct.extend(log_p.argmax(axis=1) == y)
        error = np.exp(log_p) - np.eye(10)[y]
        W -= lr * X.T @ error / 100
        b -= lr * error.sum(axis=0) / 100
    return np.mean(losses), np.mean(correct)


@pytest.mark.parametrize("train", [train_with_ch3, train_with_gluon, train_with_fit])
@pytest.mark.parametrize("source", ["ours", "list"])
def test_trainers_match_numpy_sgd(small_iters, train, source):
    train_iter, test_iter = small_iters()
    if source == "list":
        train_iter = [(X, y.reshape((-1, 1)).astype("int64")) for X, y in train_iter]
    net = d2l.SoftmaxRegression(784, 10)
    W, b = (param.asnumpy().astype(float) for param in net.params)
    np.random.seed(1)
    expected = [
        (*run_numpy_epoch(W, b, train_iter, 0.1), run_numpy_epoch(W, b, test_iter, 0)[1])
        for _ in range(6)
    ]
    np.random.seed(1)
    history = train(net, train_iter, test_iter, 6, 0.1)
    np.testing.assert_allclose([epoch[1:4] for epoch in history], expected, atol=1e-5)
    np.testing.assert_allclose(net.W.asnumpy(), W, atol=1e-5)
    np.testing.assert_allclose(net.b.asnumpy(), b, atol=1e-5)


def test_fit_matches_train_ch3_over_full_epoch():
    train_iter, test_iter = d2l.load_data_fashion_mnist(100)
    weights = []
    for train in (train_with_fit, train_with_ch3):
        d2l.seed(3)
        net = d2l.SoftmaxRegression(784, 10)
        train(net, train_iter, test_iter, 1, 0.1)
        weights.append(net.W.asnumpy())
    np.testing.assert_allclose(*weights, atol=1e-5)


@pytest.mark.parametrize("seed", [0, 1, 53])
def test_chapter_metrics_are_within_bands(find_failed_metrics, seed):
    d2l.seed(seed)
    assert (
        find_failed_metrics(d2l.SoftmaxRegression(784, 10).fit(*d2l.load_data_fashion_mnist(256)))
        == []
    )


def test_seed_makes_training_with_dropout_deterministic(small_iters):
    def run(seed):
        d2l.seed(seed)
        net = d2l.SoftmaxRegression(784, 10)
        loss = d2l.softmax_cross_entropy
        d2l.train_ch3(lambda X: net(nd.Dropout(X)), *small_iters(), loss, 2, 100, net.params, 0.1)
        return net.W.asnumpy().tobytes()

    assert run(5) == run(5) != run(6)


@pytest.mark.parametrize("train", [train_with_ch3, train_with_fit])
class TestBothTrainers:
    def test_prints_epoch_log_line(self, train, small_iters, capsys):
        train(d2l.SoftmaxRegression(784, 10), *small_iters(), 1, 0.1)
        out = capsys.readouterr().out
        assert re.fullmatch(
            r"epoch 1, loss \d\.\d{4}, train acc 0\.\d{3}, test acc 0\.\d{3}\n", out
        )

    def test_continues_from_other_trainers_weights(self, train, small_iters):
        net = d2l.SoftmaxRegression(784, 10)
        runs = [
            trainer(net, *small_iters(), 1, 0.05)
            for trainer in (train, train_with_fit, train_with_ch3)
        ]
        assert runs[0][0].loss > runs[1][0].loss > runs[2][0].loss

    def test_empty_or_exhausted_iterator_is_rejected(self, train, small_iters):
        net, (train_iter, test_iter) = d2l.SoftmaxRegression(784, 10), small_iters()
        with pytest.raises(ValueError, match="training iterator is empty"):
            train(net, iter(train_iter), test_iter, 2, 0.1)
        with pytest.raises(ValueError, match="evaluation iterator is empty"):
            train(net, train_iter, [], 1, 0.1)

    def test_non_finite_loss_raises(self, train, small_iters):
        with pytest.raises(FloatingPointError, match="Lower the learning rate"):
            train(d2l.SoftmaxRegression(784, 10), *small_iters(), 3, 3e38)

    def test_too_few_classes(self, train, small_iters):
        with pytest.raises(ValueError, match=r"9 outputs.*\[0, 8\]; got label 9"):
            train(d2l.SoftmaxRegression(784, 9), *small_iters(), 1, 0.1)

    def test_wrong_input_size_is_rejected(self, train, small_iters):
        with pytest.raises(ValueError, match=r"784 inputs.*1024 values"):
            train(d2l.SoftmaxRegression(784, 10), *small_iters(resize=32), 1, 0.1)

    @pytest.mark.parametrize(("num_epochs", "lr"), [(-1, 0.1), (1, -1), (1, float("nan"))])
    def test_invalid_hyperparameters_are_rejected(self, train, small_iters, num_epochs, lr):
        with pytest.raises(ValueError, match=r"num_epochs|lr"):
            train(d2l.SoftmaxRegression(784, 10), *small_iters(), num_epochs, lr)


def test_fit_without_verbose_prints_nothing(python):
    result = python("""
        import d2l_ext as d2l
        batches = [(d2l.nd.ones((2, 3)), d2l.nd.ones(2))]
        d2l.SoftmaxRegression(3, 2).fit(batches, batches, verbose=False)
    """)
    assert result.stdout + result.stderr == ""


def test_missing_optimizer_is_rejected(small_iters):
    net = d2l.SoftmaxRegression(784, 10)
    with pytest.raises(ValueError, match="params and lr, or a trainer"):
        d2l.train_ch3(net, *small_iters(), d2l.softmax_cross_entropy, 1, 100, net.params)


@pytest.mark.parametrize("trainer_name", ["train_ch3", "train_ch5", "train"])
@pytest.mark.parametrize("ctx", [d2l.mx.cpu(), d2l.mx.cpu(1)], ids=["host", "device"])
@pytest.mark.parametrize(("label", "batch_index"), [(5, 0), (5, 2), (-1, 1), (np.nan, 0)])
def test_label_outside_outputs_is_rejected_under_gluon_loss(trainer_name, ctx, label, batch_index):
    batches = [(nd.ones((2, 3), ctx), nd.array([0, 4], ctx)) for _ in range(3)]
    net, loss = gluon.nn.Dense(5), gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize(ctx=ctx)
    trainer = gluon.Trainer(net.collect_params(), "sgd")
    train = {
        "train_ch3": lambda: d2l.train_ch3(net, batches, batches, loss, 1, 2, trainer=trainer),
        "train_ch5": lambda: d2l.train_ch5(net, batches, batches, 2, trainer, ctx, 1),
        "train": lambda: d2l.train(batches, batches, net, loss, trainer, ctx, 1),
    }[trainer_name]
    assert len(train()) == 1
    batches[batch_index][1][:] = label
    with pytest.raises(ValueError, match=rf"5 outputs.*got label {label}"):
        train()


def test_device_labels_are_not_read_on_every_step(monkeypatch):
    labels = nd.array([0, 1], d2l.mx.cpu(1))
    validator = LabelValidator([])
    validator.update(labels, 2)
    with monkeypatch.context() as patch:
        patch.setattr(nd.NDArray, "asnumpy", lambda self: pytest.fail("read from the device"))
        validator.update(labels + 1, 2)
        validator.update(labels, 2)
    with pytest.raises(ValueError, match="got label 2"):
        validator.validate()
