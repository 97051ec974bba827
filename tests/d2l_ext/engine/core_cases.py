"""What only the engine does, or what real MXNet cannot show. `test_core.py` runs this file on the
engine, with two simulated GPUs."""

import gc
import re
import weakref
from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import d2l_ext as d2l
from benchmarks import engine_jobs, torch_jobs
from d2l_ext.engine import dispatch
from d2l_ext.engine.operators.network import normalization
from d2l_ext.engine.state import options

mx, nd, nn, autograd = d2l.mx, d2l.nd, d2l.nn, d2l.autograd
GPUS = mx.gpu(0), mx.gpu(1)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("X.sum(axis=1, keepdim=True)", "'keepdim': the valid ones are axis, keepdims, exclude"),
        ("nd.concat(X, X, axis=0)", "'axis': the valid ones are dim"),
        ("nd.Activation(X, act_type='ReLU')", "one of 'relu', 'sigmoid', .* not 'ReLU'"),
        ("nn.Activation('ReLU')(X)", "one of 'relu', 'sigmoid', .* not 'ReLU'"),
        ("X.sum(axis='rows')", "axis must be of type Shape or None, not 'rows'"),
        ("nd.clip(X, a_min=0)", "required argument a_max"),
        ("X / nd.ones(256)", r"\(256, 10\), \(256,\)"),
        ("nd.dot(X, X)", r"\(256, 10\), \(256, 10\)"),
        ("X + X.astype('int32')", "float32 and int32"),
        ("X + X.as_in_context(GPUS[1])", "different devices"),
    ],
)
def test_a_mistake_is_explained_without_blaming_the_engine(code, message):
    with pytest.raises(mx.MXNetError, match=message) as error:
        eval(code, globals() | {"X": nd.ones((256, 10))})
    assert "engine" not in str(error.value)


class Square(autograd.Function):
    def forward(self, x):
        self.save_for_backward(x)
        return x * x

    def backward(self, output_gradient):
        return 2 * self.saved_tensors[0] * output_gradient


@pytest.mark.parametrize("reduce", [nd.max, nd.square, lambda x: Square()(x)])
def test_kept_results_hold_no_activations(reduce):
    (w := nd.ones(1000)).attach_grad()
    with autograd.record():
        hidden = w * 2
        output = reduce(hidden)
        loss = output.sum()
    storage = weakref.ref(hidden.handle.tensor.untyped_storage())
    loss.backward()
    del hidden
    gc.collect()
    assert storage() is None
    assert output.size and loss.size


def test_each_gpu_has_its_own_random_stream():
    def draw(*contexts):
        mx.random.seed(7)
        return [nd.random.uniform(shape=3, ctx=ctx).asnumpy().tolist() for ctx in contexts]

    host, first, second, first_again = draw(mx.cpu(), *GPUS, GPUS[0])
    assert len({tuple(values) for values in (host, first, second, first_again)}) == 4
    assert draw(GPUS[1], GPUS[0], GPUS[0], mx.cpu()) == [second, first, first_again, host]
    for ctx in GPUS:
        mx.random.seed(3, ctx)
    assert (nd.random.normal(ctx=GPUS[0]).asscalar()) == nd.random.normal(ctx=GPUS[1]).asscalar()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
def test_simulated_gpus_share_the_card_and_pinned_memory_is_pinned():
    X = nd.ones(2, GPUS[1])
    assert X.handle.tensor.is_cuda and "@gpu(1)" in repr(X)
    for array in nd.zeros(2, mx.cpu_pinned()), X.as_in_context(mx.cpu_pinned()):
        assert array.handle.tensor.is_pinned()


@pytest.mark.parametrize("resize", [None, 96, (40, 20)])
def test_batches_made_on_a_gpu_have_the_hosts_pixels(small_iters, resize):
    _, batches = small_iters(resize=resize)
    host_batches = batches._iter_on_host(iter(np.split(np.arange(150), [100])))
    for (X, y), (host_X, host_y) in zip(batches, host_batches, strict=True):
        assert (X.context, X.shape, y.dtype) == (mx.cpu(), host_X.shape, np.int32)
        for array in X.as_in_context(GPUS[1]), X:
            np.testing.assert_allclose(array.asnumpy(), host_X.asnumpy(), atol=1.001 / 255)
        np.testing.assert_array_equal(y.as_in_context(GPUS[0]).asnumpy(), host_y.asnumpy())
        X[:] = 2  # A batch that was changed is copied, not made again.
        assert X.as_in_context(GPUS[0]).min().asscalar() == 2


def test_numpy_batches_are_made_on_the_gpu_too(small_iters, monkeypatch):
    _, batches = small_iters()
    with mx.np_shape(), mx.np_array():
        first, second = (X for X, _ in batches)
        first.as_in_ctx(GPUS[0])  # Uploads the data set.
        monkeypatch.setattr(dispatch, "copy_tensor", lambda *_: pytest.fail("a batch was copied"))
        [X] = d2l.gluon.utils.split_and_load(second, GPUS[:1])
    assert (type(X), X.ctx) == (mx.np.ndarray, GPUS[0])
    np.testing.assert_allclose(X.asnumpy()[:, 0], batches.images[100:] / 255, atol=1e-6)


@pytest.fixture
def gpu_batch_norm(monkeypatch):
    """A simulated GPU computes on the CPU, where `BatchNorm` behaves differently."""
    monkeypatch.setattr(normalization, "has_gpu_semantics", lambda data: True)


@pytest.mark.parametrize(
    ("rows", "expected_mean", "expected_variance"), [([1, 5], 0.3, 1.7), ([4], 0.4, 0.9)]
)
def test_batch_norm_on_a_gpu_updates_at_once(
    gpu_batch_norm, rows, expected_mean, expected_variance
):
    (layer := nn.BatchNorm(in_channels=1)).initialize(ctx=GPUS[0])
    with autograd.record():
        result = layer(nd.array(rows, GPUS[0]).reshape(-1, 1))
    result.backward()
    statistics = [param.data().asscalar() for param in (layer.running_mean, layer.running_var)]
    assert statistics == pytest.approx([expected_mean, expected_variance])


class LaunchCounter(TorchDispatchMode):
    """Counts PyTorch's operators, other than views, allocations and the profiler's markers."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        is_free = function.is_view or re.search("empty|view|record_function", function.__name__)
        self.count += not is_free
        return function(*args, **(kwargs or {}))


def count_pytorch_launches(name):
    """Those of one step of the PyTorch edition's trainer, with its metrics."""
    net = torch.nn.Sequential(*torch_jobs.NETWORKS[name]())
    optimizer = torch.optim.SGD(net.parameters(), 0.001, foreach=True)  # As on a GPU.
    X, y = torch.rand(2, 1, 28, 28), torch.zeros(2, dtype=torch.int64)
    with LaunchCounter() as launches:
        (loss := torch.nn.functional.cross_entropy(y_hat := net(X), y)).backward()
        optimizer.step()
        float(loss.detach() * len(X)), float((y_hat.argmax(1) == y).type(y.dtype).sum())
    return launches.count


@pytest.mark.parametrize(("name", "batch_count"), [("LeNet", 235), ("ResNet-18", 6)])
def test_an_epoch_rarely_involves_the_host(monkeypatch, name, batch_count):
    """The second epoch, in batches so small that with batch norm, any learning rate may diverge."""
    from d2l_ext.datasets.fashion_mnist import read_split

    d2l.seed(0)
    counts = Counter()
    images, labels = (array[: 2 * batch_count] for array in read_split(train=False))
    iterators = [d2l.ImageBatches(images[:n], labels[:n], 2, True) for n in (None, 4)]
    (net := nn.Sequential()).add(*engine_jobs.NETWORKS[name]())
    net.initialize(ctx=GPUS[0])
    trainer = d2l.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0})
    d2l.train_ch5(net, *iterators, 2, trainer, GPUS[0], 1)

    def spy(owner, attribute, measure):
        function = getattr(owner, attribute)
        monkeypatch.setattr(owner, attribute, lambda *a: counts.update(measure(*a)) or function(*a))

    spy(dispatch, "copy_tensor", lambda source, target: {"bytes": source.nbytes})
    spy(nd.NDArray, "asnumpy", lambda array: ["waits"])
    d2l.train_ch5(net, *iterators, 2, trainer, GPUS[0], 1)
    assert counts["bytes"] == 8 * (2 * batch_count + 4)  # An index and a label for each image.
    assert counts["waits"] <= 10


def test_a_resnet_step_launches_no_more_than_pytorch(gpu_batch_norm, monkeypatch):
    monkeypatch.setattr(options, "replay_device_types", ())  # A capture would be counted too.
    images, labels = np.zeros((8, 28, 28), "uint8"), np.zeros(8, "int32")
    (net := nn.Sequential()).add(*engine_jobs.NETWORKS["ResNet-18"]())
    net.initialize(ctx=GPUS[0])
    trainer = d2l.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0})

    def count_launches(batch_count):
        batches = [d2l.ImageBatches(images[:n], labels[:n], 2) for n in (2 * batch_count, 2)]
        with LaunchCounter() as launches:
            d2l.train_ch5(net, *batches, 2, trainer, GPUS[0], 1)
        return launches.count

    count_launches(1)  # Initializes the parameters.
    step_launches = count_launches(3) - count_launches(2)
    assert step_launches <= count_pytorch_launches("ResNet-18")
