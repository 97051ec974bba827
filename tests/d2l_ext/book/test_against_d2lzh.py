"""Compare each replaced function with the published one, on inputs where that one is correct.

Intended differences are listed in docs/differences-d2l.md, and tested in test_d2lzh_faults.py.
"""

import importlib.util
import io
import re
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import d2l_ext as d2l
from d2l_ext.datasets import downloader

mx, nd, gluon, plt = d2l.mx, d2l.nd, d2l.gluon, d2l.plt
CPU = mx.cpu()
REVIEWS = [["Good " * 7 + "rare film " * 3, 1], ["film " * 600, 0]]
VOCABULARY = list("abc"), {"a": 0, "b": 1, "c": 2}
CASES = []


@pytest.fixture(scope="module")
def published():
    spec = importlib.util.spec_from_file_location("published", d2l.utils.__file__)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def case(*names, variants=(None,), marks=()):
    """The decorated function gets a module and a variant, and returns what is to be compared."""

    def register(function):
        for name in names:
            CASES.extend(
                pytest.param(name, function, v, id=f"{name}-{v}", marks=marks) for v in variants
            )

    return register


def flatten_values(value):
    if isinstance(value, list | tuple):
        return [number for item in value for number in flatten_values(item)]
    if isinstance(value, nd.NDArray):
        kind = f"{type(value).__name__} {value.dtype} {value.shape}"
        return [kind, *value.asnumpy().ravel().tolist()]
    return value.ravel().tolist() if isinstance(value, np.ndarray) else [value]


def describe_figure():
    axes = [ax for ax in plt.gcf().axes if ax.get_visible()]
    labels = [[ax.get_title(), ax.get_xlabel(), ax.get_ylabel(), ax.get_yscale()] for ax in axes]
    lines = [line.get_xydata() for ax in axes for line in ax.lines]
    return [labels, lines, [np.asarray(image.get_array()) for ax in axes for image in ax.images]]


def with_gradient(array):
    array.attach_grad()
    array.grad[:] = array * 3 + 1
    return array


def make_classifier(per_pixel):
    """Two batches, a net, and a loss with one entry for each label."""
    shape = (4, 4) if per_pixel else ()
    batches = [
        (
            nd.random.normal(shape=(n, 2, 4, 4)),
            nd.random.randint(0, 3, (n, *shape)).astype("float32"),
        )
        for n in (6, 5)  # Of 11 examples, no accuracy is a tie that float32 could round otherwise.
    ]
    net = gluon.nn.Conv2D(3, 1) if per_pixel else gluon.nn.Dense(3)
    net.initialize(ctx=[CPU])
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
    return batches, net, lambda y_hat, y: -y_hat.log_softmax(axis=1).pick(y, axis=1), trainer


@case("_get_batch", variants=["float32", "float64", "float16"])
def _(function, dtype):
    return function((nd.ones((4, 2), dtype=dtype), nd.arange(4, dtype=dtype)), [CPU, mx.cpu(1)])


@case("data_iter", variants=[1, 4, 20])
def _(function, batch_size):
    return list(function(batch_size, nd.arange(20).reshape((10, 2)), nd.arange(10)))


@case("data_iter_consecutive", "data_iter_random")
def _(function, _):
    return list(function(list(range(31)), 2, 4))


@case("download_imdb", "download_voc_pascal")
def _(function, _):
    with tarfile.open("archive.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("directory/file"), io.BytesIO())
    directory = function("../data")
    Path("../data/directory/file").unlink()
    return directory and str(Path(directory))


@case("evaluate_accuracy", variants=[False, True])
def _(function, per_pixel):
    batches, net, *_ = make_classifier(per_pixel)
    return [function(batches, net), function(batches, net, CPU), function(batches, net, [CPU])]


@case("get_fashion_mnist_labels")
def _(function, _):
    return [function(labels) for labels in (range(10), np.float32([9, 0]), [], [np.int32(3)])]


@case("get_vocab_imdb")
def _(function, _):
    return [token for token in function(REVIEWS).idx_to_token if token != "<pad>"]


@case("preprocess_imdb")
def _(function, _):
    features, labels = function(REVIEWS, d2l.get_vocab_imdb(REVIEWS))
    return [features.shape, features[0, :13], features[1], labels]


@case("grad_clipping", variants=[None, 0.5, 100])
def _(function, theta):
    params = [with_gradient(nd.arange(n)) for n in (2, 5)]
    function(params, theta, CPU)
    return [param.grad for param in params]


@case(
    "load_data_fashion_mnist",
    variants=["default", "new directory", "numpy"],
    marks=pytest.mark.slow,
)
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def _(function, variant):
    root = {"default": "~/.mxnet/datasets/fashion-mnist"}.get(variant, "new")
    mx.npx.set_np(*[variant == "numpy"] * 2)
    try:
        return [[len(batches), next(iter(batches))] for batches in function(3, root=root)]
    finally:
        mx.npx.reset_np()


@case("load_data_jay_lyrics", "load_data_time_machine")
def _(function, _):
    with zipfile.ZipFile("../data/jaychou_lyrics.txt.zip", "w") as archive:
        archive.writestr("jaychou_lyrics.txt", "山高\r\n水长山青")
    Path("../data/timemachine.txt").write_text("Zebra\nyak")
    indices, char_to_idx, idx_to_char, size = function()
    return [[idx_to_char[index] for index in indices], sorted(char_to_idx), size]


@case("predict_rnn")
def _(function, _):
    def rnn(inputs, state, params):
        return [nd.dot(inputs[0], params)], state

    return function(
        "ab", 4, rnn, nd.random.normal(shape=(3, 3)), lambda *_: (), 1, 3, CPU, *VOCABULARY
    )


@case("predict_rnn_gluon")
def _(function, _):
    model = d2l.RNNModel(gluon.rnn.GRU(4), 3)
    model.initialize()
    return function("ab", 4, model, 3, CPU, *VOCABULARY)


@case("semilogy")
def _(function, _):
    function(range(1, 3), [3, 4], "x", "y", range(1, 3), [5, 6], ["train", "test"])
    return describe_figure()


@case("sgd", variants=["float32", "float64", "float16", "array rate", "numpy rate", "mx.np"])
def _(function, variant):
    param = nd.arange(3, dtype=variant if "float" in variant else "float32")
    param = with_gradient(param.as_np_ndarray() if variant == "mx.np" else param)
    lr = {"array rate": nd.array([0.1]), "numpy rate": np.float32(0.1)}.get(variant, 0.1)
    function([param], lr, 4)
    return [param.asnumpy().tobytes()] if variant == "float64" else param


@case("show_fashion_mnist")
def _(function, _):
    function(nd.random.uniform(shape=(2, 1, 28, 28)), ["a", "b"])
    return describe_figure()


@case("show_images")
def _(function, _):
    return [function(nd.random.uniform(shape=(6, 2, 2, 3)), 2, 3).shape, describe_figure()]


@case("show_trace_2d")
def _(function, _):
    function(lambda x1, x2: x1**2 + x2**2, [(0, 0), (-1, -2)])
    return describe_figure()


@case("train", variants=[(False, 2), (True, 2), (False, 0)])
def _(function, variant):
    batches, net, loss, trainer = make_classifier(variant[0])
    function(batches, batches, net, loss, trainer, [CPU], variant[1])
    return net(batches[0][0])


@case("train_ch3", variants=["trainer", "per pixel", "sgd", "array rate", "no epochs"])
def _(function, variant):
    batches, net, loss, trainer = make_classifier(variant == "per pixel")
    net(batches[0][0])
    params = {name: param.data() for name, param in net.collect_params().items()}.values()
    rates = {"sgd": 0.1, "array rate": nd.array([0.1])}
    optimizer = (params, rates[variant]) if variant in rates else (None, None, trainer)
    function(net, batches, batches, loss, 2 * (variant != "no epochs"), 6, *optimizer)
    return list(params)


@case("train_ch5", variants=[2, 0])
def _(function, num_epochs):
    batches, net, _, trainer = make_classifier(False)
    function(net, batches, batches, 6, trainer, CPU, num_epochs)
    return net(batches[0][0])


@case("train_ch7", "train_gluon_ch7")
def _(function, _):
    def descend(params, states, lr):
        d2l.sgd(params, lr, 1)

    X = nd.random.normal(shape=(200, 2))
    optimizer = ("adam", {}) if "gluon" in function.__name__ else (descend, None, 0.01)
    function(*optimizer, X, X[:, 0] + 1)
    return describe_figure()


@pytest.mark.parametrize(("name", "run", "variant"), CASES)
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_replacement_matches_published_function(published, name, run, variant, capsys, monkeypatch):
    monkeypatch.setattr(d2l.gutils, "download", lambda *args, **kwargs: "archive.tar")
    monkeypatch.setattr(
        downloader, "download", lambda url, path, *_, **__: shutil.copy("archive.tar", path)
    )
    monkeypatch.setattr("d2l_ext.plotting.book.finish_figure", lambda *_: None)
    monkeypatch.setattr(plt, "show", lambda: None)
    results = []
    for module in (d2l.utils, published):
        plt.close("all")
        d2l.seed(0)
        returned = flatten_values(run(getattr(module, name), variant))
        results.append((returned, re.sub(r"\S+ sec", "", capsys.readouterr().out)))
    (actual, actual_log), (expected, expected_log) = results
    assert actual == [pytest.approx(x, 1e-5, 1e-6) if isinstance(x, float) else x for x in expected]
    assert actual_log == expected_log


def test_every_replaced_function_has_a_case(published):
    def is_replaced(name):
        code = getattr(getattr(d2l.utils, name), "__code__", None)
        return code is not None and code.co_filename != published.__file__

    functions = [name for name in vars(published) if not name.startswith("__")]
    assert set(filter(is_replaced, functions)) == {case.values[0] for case in CASES}
