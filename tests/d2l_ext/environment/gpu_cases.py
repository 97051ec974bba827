"""Cases that need two devices. test_devices.py runs them on simulated GPUs and on real ones."""

import numpy as np
import pytest

import d2l_ext as d2l

mx, nd, gluon = d2l.mx, d2l.nd, d2l.gluon
simulated = pytest.mark.skipif(
    not d2l.settings.get_simulated_gpu_count(), reason="tests the simulation"
)
GPUS = [mx.gpu(0), mx.gpu(1)]


def make_dense(ctx):
    net = gluon.nn.Dense(10, in_units=784)
    net.initialize(mx.init.Zero(), ctx=ctx)
    return net, gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})


@simulated
def test_exactly_two_gpus_are_found():
    assert d2l.try_all_gpus() == GPUS == [mx.cpu(1), mx.cpu(2)]
    assert d2l.try_gpu() == d2l.select_device("auto") == d2l.select_device("gpu") == GPUS[0]
    assert (d2l.select_device("cpu"), mx.context.num_gpus()) == (mx.cpu(), 2)


@simulated
@pytest.mark.parametrize("other", [mx.cpu(), GPUS[1]])
def test_mixed_device_operands_are_rejected(other):
    x, y = nd.ones((1, 784), GPUS[0]), nd.ones((1, 784), other)
    net, _ = make_dense(GPUS[0])
    graph = nd.CachedOp(mx.sym.var("a") + mx.sym.var("b"))
    for mix in (lambda: x + y, lambda: x.exp(out=y), lambda: nd.add_n(x, y), lambda: graph(x, y)):
        with pytest.raises(mx.MXNetError, match="different devices"):
            mix()
    with pytest.raises(RuntimeError, match="not initialized on context"):
        net(y)


def test_copies_cross_devices():
    data = [nd.full(2, i + 1, ctx) for i, ctx in enumerate(GPUS)]
    data[0][:] += data[1].copyto(GPUS[0])
    data[0].copyto(data[1])
    host = nd.zeros(2)
    host[:] = data[1]
    assert (host + nd.ones(2, mx.Context("cpu_shared"))).asnumpy().tolist() == [4, 4]
    assert data[1].as_in_context(GPUS[1]) is data[1]


@pytest.mark.parametrize("resize", [None, 28])
@pytest.mark.parametrize("data_ctx", [None, GPUS[1]])
def test_softmax_regression_stays_on_its_device(small_iters, resize, data_ctx):
    train_iter, test_iter = small_iters(ctx=data_ctx, resize=resize)
    assert {array.context for batch in train_iter for array in batch} == {data_ctx or mx.cpu()}
    net = d2l.SoftmaxRegression(784, 10, GPUS[1])
    (first,) = net.fit(train_iter, test_iter, 1)
    loss = d2l.softmax_cross_entropy
    (second,) = d2l.train_ch3(net, train_iter, test_iter, loss, 1, 100, net.params, 0.1)
    assert second.loss < first.loss
    assert {net.W.context, net.b.context, net.W.grad.context} == {GPUS[1]}
    assert d2l.confusion_matrix(test_iter, net, GPUS[1]).trace() / 150 == second.test_acc


@pytest.mark.parametrize("sizes", [(100, 51), (100, 1)])
def test_two_device_training_matches_single_device(small_iters, sizes):
    batches = [(X[:n], y[:n]) for (X, y), n in zip(small_iters()[0], sizes, strict=False)]
    loss, results = gluon.loss.SoftmaxCrossEntropyLoss(), []
    for ctx in (GPUS, mx.cpu()):
        net, trainer = make_dense(ctx)
        net.hybridize()
        history = d2l.train(batches, batches, net, loss, trainer, ctx, 2)
        results.append([*history[-1][:4], *net.weight.list_data()[-1].asnumpy().flat])
    np.testing.assert_allclose(*results, atol=1e-5)


def test_other_trainers_run_on_gpu(small_iters, capsys):
    net, trainer = make_dense(GPUS[1])
    first, second = d2l.train_ch5(net, *small_iters(), 100, trainer, GPUS[1], 2)
    assert second.loss < first.loss
    X = nd.random.normal(shape=(30, 2), ctx=GPUS[1])
    d2l.train_ch7(lambda params, *_: d2l.sgd(params, 0.1, 1), None, None, X, X[:, 0])
    d2l.train_gluon_ch7("adam", {}, X, X[:, 0])
    model = d2l.RNNModel(gluon.rnn.LSTM(4), 2)
    corpus = [0, 1] * 9, list("ab"), {"a": 0, "b": 1}
    d2l.train_and_predict_rnn_gluon(model, 4, 2, GPUS[1], *corpus, 1, 3, 1, 0.01, 2, 1, 2, ["a"])
    printed = capsys.readouterr().out
    assert (printed.count("sec per epoch"), printed.count("perplexity")) == (2, 1)
