"""Programs that train a network: the losses of a few steps, from the same weights and batches."""

import numpy as np
from programs import PROGRAMS, autograd, gluon, mx, nd, nn, normal, program

import d2l_ext as d2l


class NumpyInitializer(mx.init.Initializer):
    def _init_weight(self, name, array):
        array[:] = np.random.normal(size=array.shape) / np.prod(array.shape[1:]) ** 0.5


def make_sequential(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def train_network(net, X, y, loss=None, optimizer="sgd", devices=None, **settings):
    loss, devices = loss or gluon.loss.SoftmaxCELoss(), devices or [mx.current_context()]
    for param in net.collect_params(".*weight").values():
        param.init = None  # VGG's own would draw from the engine's generator.
    net.initialize(NumpyInitializer(), devices)
    net(X.as_in_context(devices[0]))
    trainer = gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 0.01, **settings})
    history = []
    for _ in range(4):
        parts = [gluon.utils.split_and_load(array, devices) for array in (X, y)]
        with autograd.record():
            losses = [loss(net(features), labels) for features, labels in zip(*parts, strict=True)]
        autograd.backward(losses)
        trainer.step(len(X))
        history.append(np.mean([part.mean().asscalar() for part in losses]))
    return history, net(X.as_in_context(devices[0]))


class Lambda(nn.HybridBlock):
    def __init__(self, forward, *layers):
        super().__init__()
        self.function, self.layers = forward, make_sequential(*layers)

    def hybrid_forward(self, F, X):
        return self.function(F, X, *self.layers)


def make_conv(channels, size=3, **settings):
    return nn.Conv2D(channels, size, padding=size // 2, **settings)


def apply_attention(F, X, keys, values):
    return F.batch_dot(F.softmax(F.batch_dot(X, keys(X), transpose_b=True)), values(X))


def unroll_cell(F, X, cell):
    return cell.unroll(5, X, merge_outputs=True)[0]


def make_zoo_factory(name):
    return lambda: gluon.model_zoo.vision.get_model(name, classes=3).features[:5]


IMAGES, TOKENS = (4, 2, 12, 12), (4, 5)
NETWORKS = {
    "perceptron": (IMAGES, lambda: nn.Dense(8, activation="relu")),
    "lenet": (
        IMAGES,
        lambda: make_sequential(
            nn.Conv2D(3, 5), nn.BatchNorm(), nn.Activation("sigmoid"), nn.MaxPool2D()
        ),
    ),
    "nin": (
        IMAGES,
        lambda: make_sequential(
            make_conv(4, activation="relu"),
            nn.MaxPool2D(3, 2),
            make_conv(3, 1),
            nn.GlobalAvgPool2D(),
        ),
    ),
    "inception": (
        IMAGES,
        lambda: Lambda(
            lambda F, X, *paths: F.concat(*(p(X) for p in paths)),
            make_conv(2, 1),
            make_conv(2, 5),
            nn.MaxPool2D(3, 1, 1),
        ),
    ),
    "densenet": (
        IMAGES,
        lambda: make_sequential(
            Lambda(lambda F, X, path: F.concat(X, path(X)), make_conv(2)),
            nn.BatchNorm(),
            nn.AvgPool2D(),
        ),
    ),
    "fully convolutional": (
        IMAGES,
        lambda: make_sequential(make_conv(3, strides=2), nn.Conv2DTranspose(3, 4, 2, 1)),
    ),
    "text cnn": (
        TOKENS,
        lambda: make_sequential(nn.Embedding(9, 4), nn.Conv1D(3, 2), nn.GlobalMaxPool1D()),
    ),
    "rnn": (TOKENS, lambda: make_sequential(nn.Embedding(9, 4), gluon.rnn.RNN(6, layout="NTC"))),
    "gru": (TOKENS, lambda: make_sequential(nn.Embedding(9, 4), gluon.rnn.GRU(6, 2, layout="NTC"))),
    "bilstm": (
        TOKENS,
        lambda: make_sequential(
            nn.Embedding(9, 4), gluon.rnn.LSTM(3, 2, "NTC", bidirectional=True)
        ),
    ),
    "cells": (
        TOKENS,
        lambda: make_sequential(nn.Embedding(9, 4), Lambda(unroll_cell, gluon.rnn.LSTMCell(3))),
    ),
    "attention": (
        TOKENS,
        lambda: make_sequential(
            nn.Embedding(9, 4),
            Lambda(apply_attention, *(nn.Dense(4, flatten=False) for _ in "kv")),
            nn.LayerNorm(),
            nn.GELU(),
        ),
    ),
    "activations": (
        IMAGES,
        lambda: make_sequential(
            make_conv(4),
            nn.PReLU(),
            nn.InstanceNorm(),
            nn.ELU(),
            nn.ReflectionPad2D(1),
            nn.SELU(),
            nn.GroupNorm(2),
            nn.Swish(),
        ),
    ),
    "pixel shuffle": (
        IMAGES,
        lambda: make_sequential(
            make_conv(4, groups=2), gluon.contrib.nn.PixelShuffle2D(2), nn.LeakyReLU(0.1)
        ),
    ),
    **{
        name: ((4, 3, 32, 32), make_zoo_factory(name))
        for name in (
            "resnet18_v1",
            "resnet18_v2",
            "vgg11_bn",
            "alexnet",
            "squeezenet1.1",
            "densenet121",
            "mobilenetv2_0.25",
        )
    },
}


def train_classifier(shape, make, hybridize):
    net = make_sequential(make(), nn.Dense(3))
    net.hybridize(hybridize)
    X = nd.array(np.random.randint(0, 9, shape)) if shape == TOKENS else normal(*shape)
    return train_network(net, X, nd.array([0, 1, 2, 1]), learning_rate=0.001)


for _name, _network in NETWORKS.items():
    PROGRAMS[_name] = lambda n=_network: train_classifier(*n, hybridize=False)
    PROGRAMS[f"{_name}, hybridized"] = lambda n=_network: train_classifier(*n, hybridize=True)

for _name in [
    "sgd",
    "nag",
    "adam",
    "adagrad",
    "adadelta",
    "rmsprop",
    "ftrl",
    "ftml",
    "signum",
    "adamax",
    "nadam",
    "dcasgd",
    "lamb",
    "lars",
    "lbsgd",
]:
    PROGRAMS[f"optimiser {_name}"] = lambda name=_name: train_network(
        nn.Dense(3), normal(4, 5), nd.arange(4) % 3, optimizer=name, wd=0.1, clip_gradient=0.3
    )

for _name in [
    "L1",
    "L2",
    "Huber",
    "Hinge",
    "SquaredHinge",
    "Logistic",
    "SigmoidBinaryCrossEntropy",
    "KLDiv",
    "PoissonNLL",
]:
    PROGRAMS[f"loss {_name}"] = lambda name=_name: train_network(
        nn.Dense(3),
        normal(4, 5),
        normal(4, 3) > 0,
        getattr(gluon.loss, f"{name}Loss")(),
        momentum=0.9,
    )


@program
def losses_of_pairs_and_sequences():
    a, b, c, signs = normal(4, 3), normal(4, 3), normal(4, 3), nd.array([1, -1, 1, -1])
    scores, words = normal(2, 6, 4), nd.array([[0, 1, -1], [2, 2, 1]])
    for array in (a, scores):
        array.attach_grad()
    with autograd.record():
        losses = [
            gluon.loss.TripletLoss()(a, b, c),
            gluon.loss.CosineEmbeddingLoss()(a, b, signs),
            gluon.loss.SDMLLoss()(a, b),
            gluon.loss.CTCLoss()(scores, words),
        ]
    autograd.backward(losses)
    return losses, a.grad, scores.grad


@program
def several_devices():
    devices = [mx.current_context(), mx.cpu(2)]  # A simulated gpu(0) is cpu(1).
    return train_network(
        make_sequential(nn.Dense(4), nn.Dense(3)),
        normal(4, 5),
        nd.arange(4) % 3,
        devices=devices,
        momentum=0.9,
    )


@program
def the_books_own_resnet():
    return train_network(
        d2l.resnet18(3), normal(4, 1, 16, 16), nd.arange(4) % 3, learning_rate=1e-5
    )


@program
def the_chapter_by_fit_and_by_train_ch3():
    images, labels = np.random.randint(0, 256, (50, 4, 4), "uint8"), np.arange(50) % 3
    batches, results = d2l.ImageBatches(images, labels, 16, shuffle=True), []
    net = d2l.SoftmaxRegression(16, 3)
    net.W[:] = normal(16, 3)
    results += net.fit(batches, batches, 2)
    results += d2l.train_ch3(
        net, batches, batches, d2l.softmax_cross_entropy, 2, 16, net.params, 0.1
    )
    return [epoch[:4] for epoch in results], net.params
