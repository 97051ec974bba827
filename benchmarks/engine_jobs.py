"""The script that times the book's networks through MXNet's interface, on either engine."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import d2l_ext as d2l
from benchmarks import engine_workloads as workloads
from benchmarks.engine_workloads import HIDDEN_SIZE, IMAGE_WORKLOADS, VOCABULARY_SIZE

mx, nd, nn = d2l.mx, d2l.nd, d2l.nn


def make_lenet() -> list[Any]:
    features = [nn.Conv2D(6, 5, activation="sigmoid"), nn.MaxPool2D()]
    features += [nn.Conv2D(16, 5, activation="sigmoid"), nn.MaxPool2D()]
    return [*features, *(nn.Dense(n, "sigmoid") for n in (120, 84)), nn.Dense(10)]


def make_alexnet() -> list[Any]:
    layers = [nn.Conv2D(96, 11, 4, activation="relu"), nn.MaxPool2D(3, 2)]
    layers += [nn.Conv2D(256, 5, padding=2, activation="relu"), nn.MaxPool2D(3, 2)]
    layers += [nn.Conv2D(n, 3, padding=1, activation="relu") for n in (384, 384, 256)]
    layers += [nn.MaxPool2D(3, 2), nn.Dense(4096, "relu"), nn.Dropout(0.5)]
    return [*layers, nn.Dense(4096, "relu"), nn.Dropout(0.5), nn.Dense(10)]


def make_resnet() -> list[Any]:
    layers = [nn.Conv2D(64, 7, 2, 3), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(3, 2, 1)]
    for channels in (64, 128, 256, 512):
        downsamples = channels > 64
        layers += [d2l.Residual(channels, downsamples, 1 + downsamples), d2l.Residual(channels)]
    return [*layers, nn.GlobalAvgPool2D(), nn.Dense(10)]


NETWORKS: dict[str, Callable[[], list[Any]]] = {
    "LeNet": make_lenet,
    "AlexNet": make_alexnet,
    "ResNet-18": make_resnet,
}


class NumpyXavier(mx.init.Initializer):  # type: ignore[name-defined]
    """So that both engines start from the same weights."""

    def _init_weight(self, name: str, array: Any) -> None:
        limit = (6 * array.shape[0] * array.shape[1] / array.size / sum(array.shape[:2])) ** 0.5
        array[:] = np.random.uniform(-limit, limit, array.shape)


def prepare_classifier(name: str, ctx: Any) -> tuple[Any, Any, Any]:
    """Return the network, its trainer, and the data iterators, as a section makes them."""
    batch_size, image_size, learning_rate = IMAGE_WORKLOADS[name]
    d2l.seed(0)
    net = nn.Sequential()
    net.add(*NETWORKS[name]())
    net.initialize(NumpyXavier(), ctx)
    trainer = d2l.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": learning_rate})
    return net, trainer, d2l.load_data_fashion_mnist(batch_size, image_size)


def train_gru(ctx: Any, epoch_count: int) -> float:
    """Train a GRU from scratch with the book's trainer; return the seconds that it took."""

    def make_parameters() -> list[Any]:
        shapes = workloads.GRU_SHAPES
        params = [nd.random.normal(scale=0.01, shape=shape, ctx=ctx) for shape in shapes]
        for param in params:
            param.attach_grad()
        return params

    start = time.perf_counter()
    d2l.train_and_predict_rnn(
        workloads.make_gru(nd.dot, nd.sigmoid, nd.tanh),
        make_parameters,
        lambda batch_size, size, ctx: (nd.zeros((batch_size, size), ctx),),
        *(HIDDEN_SIZE, VOCABULARY_SIZE, ctx, workloads.CORPUS, None, None, False, epoch_count),
        *(workloads.RNN_STEP_COUNT, 100, 0.01, workloads.RNN_BATCH_SIZE, epoch_count + 1, 0, []),
    )
    nd.waitall()
    return time.perf_counter() - start


def time_steps(device: str, name: str, count: int) -> tuple[float, float]:
    """One batch that is already on the device, again and again."""
    ctx = mx.Context(device)
    net, trainer, (train_iter, _) = prepare_classifier(name, ctx)
    X, y = (array.as_in_context(ctx) for array in next(iter(train_iter)))
    loss = d2l.gloss.SoftmaxCrossEntropyLoss()

    def run_step() -> float:
        with d2l.autograd.record():
            losses = loss(net(X), y)
        losses.backward()
        trainer.step(len(X))
        nd.waitall()
        return float(losses.mean().asscalar())

    return workloads.time_steps(run_step, count)


def time_epochs(device: str, name: str, count: int) -> tuple[float, float]:
    """The mean seconds of an epoch with its evaluation, the first included; the last accuracy."""
    ctx = mx.Context(device)
    nd.ones(1, ctx).asscalar()  # Starts the device.
    if name == "GRU":
        return train_gru(ctx, count) / count, 0
    net, trainer, iterators = prepare_classifier(name, ctx)
    history = d2l.train_ch5(net, *iterators, IMAGE_WORKLOADS[name].batch_size, trainer, ctx, count)
    return sum(epoch.seconds for epoch in history) / count, history[-1].test_acc


if __name__ == "__main__":
    workloads.run_job({"steps": time_steps, "epochs": time_epochs})
