"""Small programs whose results must not depend on the engine. Each returns nested arrays."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
from PIL import Image

import d2l_ext as d2l

mx, nd, autograd, gluon, nn = d2l.mx, d2l.nd, d2l.autograd, d2l.gluon, d2l.nn
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def normal(*shape):
    return nd.array(np.random.normal(size=shape))


def make_variable(*values, grad_req="write"):
    array = nd.array(values)
    array.attach_grad(grad_req)
    return array


def raises(action):
    try:
        action()
        nd.waitall()
    except (mx.MXNetError, IndexError, ValueError, UserWarning):
        return True
    return False


KEYS = [1, -1, slice(1, 3), (1, 2), (slice(None), 1), (1, 2, 3), (..., slice(None, None, -2))]
KEYS += [([0, 2], [1, 1]), (slice(1, None), [3, 0]), (None, 0), np.s_[::2, 1:3, -1]]


@program
def reading_by_index():
    X = normal(3, 4, 5)
    return [X[key] for key in KEYS], X[nd.array([[2, 0]])], raises(lambda: X[3]), list(X[0, 0])


@program
def writing_by_index():
    results = []
    for key in KEYS:
        X, Y = normal(3, 4, 5), normal(3, 4, 5)
        X[key], Y[key] = 7, normal(*Y[key].shape)
        results += [X, Y]
    return results


@program
def views_alias_memory_and_results_do_not():
    X = nd.arange(24).reshape((2, 3, 4))
    views = [X[1], X[:1], X.reshape((-1,)), X[0, 1:], X.detach()]
    copies = [X.T, X[:, 0], nd.reshape(X, (24,)), X.flatten(), nd.identity(X), X.copy(), X.sum(())]
    copies += [
        nd.BlockGrad(X),
        X.astype("float32"),
        X.split(2, axis=0)[0],
        nd.add_n(X),
        X.squeeze(),
    ]
    for array in views + copies:
        array += 100
    return X, views, copies, X.asnumpy()


@program
def a_convolutions_result_has_views_too():
    Y = nd.Convolution(
        normal(2, 3, 4, 4), normal(2, 3, 2, 2), kernel=(2, 2), num_filter=2, no_bias=1
    )
    first = Y[0]
    Y.reshape((-1,))[:5] = 9
    first[1] = -1
    return Y, first


@program
def gradients_are_overwritten_or_added():
    x, y = make_variable(1, 2), make_variable(3, 4, grad_req="add")
    for _ in range(2):
        with autograd.record():
            z = x * x * y
        z.backward(nd.array([1, 10]))
    return x.grad, y.grad


@program
def a_graph_is_forgotten_after_backward():
    x, state, grads = make_variable(1, 2), nd.ones(2), []
    for _ in range(3):
        with autograd.record():
            state = state * x
            unused = state + x
            loss = state.sum()
        loss.backward()
        grads.append(x.grad.copy())
    return grads, unused, raises(loss.backward)


@program
def a_graph_can_be_retained():
    x = make_variable(1, 2)
    with autograd.record():
        y, z = x.exp(), x * 3
    y.backward(retain_graph=True)
    y.backward()
    first = x.grad.copy()
    z.backward()
    return first, x.grad


@program
def what_autograd_rejects():
    def record(change):
        x = make_variable(1, 2)
        with autograd.record():
            y = x * 2
            return raises(lambda: change(x, y))

    changes = [
        lambda x, y: y.__iadd__(1),
        lambda x, y: x.__iadd__(1),
        lambda x, y: y.__setitem__(0, 1),
    ]
    return list(map(record, changes)), raises((make_variable(1) * 2).backward)


@program
def pausing_detaching_and_writing_before_backward():
    x = make_variable(1, 2)
    with autograd.record():
        with autograd.pause():
            constant = x * 5
        y = nd.zeros(2)
        y[:] = x * x * constant * x.detach() + x[0] + x.astype("float64").astype("float32")
        modes = autograd.is_recording(), autograd.is_training()
    x[:] = 3
    y.backward()
    return x.grad, modes


@program
def second_derivatives_and_custom_functions():
    class Doubling(autograd.Function):
        def forward(self, x):
            return x.round()

        def backward(self, output_gradient):
            return 2 * output_gradient

    x, z = make_variable(1, 2), make_variable(0.4, 1.7)
    with autograd.record():
        [slope] = autograd.grad(x.sin(), [x], create_graph=True)
        y = Doubling()(z * z) * z
    slope.backward()
    y.backward()
    return slope, x.grad, y, z.grad


@program
def an_unused_parameter_is_noticed():
    used, unused = nn.Dense(1, in_units=1), nn.Dense(1, in_units=1)
    (params := used.collect_params()).update(unused.collect_params())
    params.initialize(mx.init.One())
    with autograd.record():
        y = used(nd.ones((1, 1)))
    y.backward()
    is_rejected = raises(lambda: gluon.Trainer(params, "sgd").step(1))
    params.zero_grad()
    return is_rejected, used.weight.grad()


@program
def symbols():
    data = mx.sym.var("data")
    net = mx.sym.BatchNorm(
        mx.sym.Convolution(data, kernel=(2, 2), num_filter=3, name="c"), name="b"
    )
    net = mx.sym.FullyConnected(2 * net + 1, num_hidden=2, name="f")
    inner = net.get_internals()["c_output"]
    swapped = inner(data=mx.sym.var("other").exp())
    names = [net.list_arguments(), net.list_auxiliary_states(), swapped.list_arguments(), net.name]
    shapes = net.infer_shape(data=(5, 1, 3, 3)), inner.infer_shape_partial(data=(0, 2, 0, 0))[0]
    types = [np.dtype(t).name for t in net.infer_type(data="float64")[1]]
    a, b = mx.sym.var("a"), mx.sym.var("b")
    values, grads = {"a": normal(2), "b": normal(2)}, {"a": nd.zeros(2)}
    executor = mx.sym.Group([a * b - 1 / a, (a >= b) + a**2]).bind(
        values["a"].context, values, grads
    )
    outputs = executor.forward(is_train=True)
    executor.backward([nd.ones(2), nd.ones(2)])
    return json.dumps([names, shapes, types, inner.attr("kernel")]), outputs, grads["a"]


@program
def arrays_without_axes_or_elements():
    with mx.np_shape():
        X = normal(3)
        arrays = [nd.ones(()), nd.zeros((0, 2)).T, X[1], X.sum(), X.sum(axis=0), X.max()]
        arrays = [*arrays, pickle.loads(pickle.dumps(arrays[0]))]
        shapes = repr([array.shape for array in arrays])
    return shapes, raises(lambda: nd.ones(())), raises(lambda: nd.zeros((0, 2)))


@program
def an_index_out_of_bounds():
    try:
        normal(2, 3)[[0, 1], [0, 3]].asnumpy()
    except IndexError:
        return True
    return False


@program
def copies_and_pickles():
    X = normal(2, 3).astype("float16")
    return pickle.loads(pickle.dumps(X)), copy.deepcopy(X), repr(X.as_in_context(mx.cpu()))


@program
def a_data_loader_with_workers():
    transforms = gluon.data.vision.transforms
    steps = [transforms.CenterCrop(4), transforms.ToTensor(), transforms.Normalize(0.5, 0.2)]
    with mx.cpu():
        images = nd.array(np.random.randint(0, 256, (5, 6, 6, 3)), dtype="uint8")
        dataset = gluon.data.ArrayDataset(images, np.arange(5))
        loader = gluon.data.DataLoader(
            dataset.transform_first(transforms.Compose(steps)), 2, num_workers=2
        )
        return list(loader)


@program
def detection_records():
    Image.fromarray(np.random.randint(0, 256, (16, 16, 3), "uint8")).save("photo.png")
    records = mx.recordio.MXIndexedRecordIO("boxes.idx", "boxes.rec", "w")
    for index in range(4):
        header = mx.recordio.IRHeader(0, [2, 5, index, 0.1, 0.2, 0.6, 0.7], index, 0)
        records.write_idx(index, mx.recordio.pack(header, Path("photo.png").read_bytes()))
    records.close()
    with mx.cpu():
        batches = mx.image.ImageDetIter(
            2, (3, 16, 16), "boxes.rec", path_imgidx="boxes.idx", shuffle=True, rand_mirror=True
        )
        return [[batch.data, batch.label] for batch in batches]
