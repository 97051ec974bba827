"""Programs that use `mxnet.np` and `mxnet.npx`, as the second and the English edition do."""

import pickle

import numpy as onp
from networks import NumpyInitializer, make_sequential
from programs import KEYS, autograd, gluon, mx, nd, nn, program, raises

np, npx = mx.np, mx.npx


def numpy_program(function):
    return program(mx.use_np(function))


def draw(*shape):
    return np.array(onp.random.normal(size=shape), dtype="float32")


def raises_type_error(action):
    try:
        action()
    except TypeError:
        return True
    return False


@numpy_program
def numpy_reading_by_index():
    X, y = draw(3, 4, 5), np.array([2, 0, 3])
    keys = [*KEYS, (), X > 0, X[:, 0, 0] > 0, y[:2], np.array(1), (range(3), y), slice(2, 2)]
    keys += [(range(2, -1, -1), y.astype("int32"), -y), (slice(None), y), (y[:2], 1)]
    keys += [[2, -1], ([0, 1, 2], y), [True, False, True]]
    return [X[key] for key in keys], list(y), raises(lambda: X[range(3), y + 1].asnumpy())


@numpy_program
def numpy_writing_by_index():
    results = []
    for key in [
        *KEYS,
        np.array([True, False, True], dtype="bool"),
        (range(3), np.array([2, 0, 3])),
    ]:
        X, Y = draw(3, 4, 5), draw(3, 4, 5)
        X[key], Y[key] = 7, draw(*Y[key].shape)
        results += [X, Y]
    row, element, reshaped = X[1], X[0, 0][1], X.reshape(-1)
    row += 1
    element[()], reshaped[:] = 9, 0
    return results, X


@numpy_program
def numpy_scalars_booleans_and_empty_arrays():
    X, empty = draw(2, 3), np.zeros((0, 3))
    total, mask = X.sum(), X > 0
    with mx.cpu():  # `repr` names any other device.
        texts = repr(np.array(2)), repr(np.arange(2) > 0), f"{np.array(0.25):.1f}", str(X.dtype)
    return (
        [total, total * X, -total, total.astype("int32"), total.copy(), total.T, float(total)],
        [mask.sum(), mask.mean(), mask * X, mask + 1, ~mask & mask, mask.astype("float32")],
        [empty.sum(axis=0), empty.T, np.concatenate([empty, X]), empty.dot(X.T), empty + 1],
        texts,
    )


@numpy_program
def numpy_gradients():
    (x := draw(4)).attach_grad()
    (scale := np.array(3.0)).attach_grad("add")
    for _ in range(2):
        with autograd.record():
            hidden = np.where(x > 0, x * scale, 0) + np.exp(x).detach() * x
            loss = np.dot(hidden, x) + hidden[np.array([1, 1])].sum() + np.linalg.norm(x) * x[0]
        loss.backward()
    return loss, x.grad, scale.grad, type(x.grad) is np.ndarray


@numpy_program
def numpy_and_nd_share_memory_and_the_tape():
    (x := draw(2, 3)).attach_grad()
    x.as_nd_ndarray()[0] = 1
    with autograd.record():
        y = nd.softmax(x.as_nd_ndarray()).as_np_ndarray() * x
    y.backward()
    errors = map(raises_type_error, (lambda: nd.exp(x), lambda: npx.relu(x.as_nd_ndarray())))
    return x, y, x.grad, list(errors)


@numpy_program
def numpy_functions_in_python():
    X, v = draw(3, 3), np.arange(6)
    return (
        [
            np.split(v, 1),
            np.array_split(v, 4),
            np.meshgrid(v, v[:2]),
            np.outer(v, v),
            np.resize(v, 8),
        ],
        [np.linalg.norm(X, order) for order in (None, 1, 2, "fro", "inf")],
        [
            np.linalg.det(X),
            np.linalg.slogdet(X),
            np.take(v, np.array(2)),
            np.nonzero(v),
            np.argsort(X),
        ],
        [
            np.full((), 3),
            np.linspace(0, 1, 3),
            np.tile(v, 2),
            np.maximum(v > 2, 0.5),
            np.nanmedian(v),
        ],
        [np.random.randint(5).shape, np.random.normal(X).shape, np.random.uniform(size=()).shape],
        [onp.sum(v), onp.exp(v), npx.one_hot(v[1], 3), npx.topk(v, k=2), npx.softmax(X)],
    )


@numpy_program
def numpy_saving_and_pickling():
    arrays = {"scalar": np.array(2), "empty": np.ones((0, 2)), "mask": draw(3) > 0}
    npx.save("arrays", arrays)
    copies = [*npx.load("arrays").values(), *pickle.loads(pickle.dumps(list(arrays.values())))]
    return copies, [type(array) is np.ndarray for array in copies]


@program
def numpy_blocks_load_the_parameters_of_nd():
    """As the model zoo's files are."""
    (net := make_sequential(nn.Dense(2, in_units=3))).initialize(NumpyInitializer())
    net.save_parameters("parameters")
    with mx.np_shape(), mx.np_array():
        (net := make_sequential(nn.Dense(2))).load_parameters("parameters", mx.current_context())
        return net(draw(4, 3))


class Classifier(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.features = nn.HybridSequential()
        self.features.add(nn.Conv2D(3, 3), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D())
        self.output = nn.Dense(4)

    def hybrid_forward(self, F, X):
        features = self.features(X)
        return self.output(F.np.concatenate([features - features.mean(), features[:, :1]], axis=1))


def train(net, X, optimizer, hybridize):
    net.initialize(NumpyInitializer())
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 0.1})
    loss = gluon.loss.SoftmaxCrossEntropyLoss()
    for _ in range(3):
        with autograd.record():
            outputs = net(X)
            losses = loss(outputs, np.ones(outputs.shape[:-1]))
        losses.backward()
        trainer.step(len(X))
    net.save_parameters("parameters")
    net.load_parameters("parameters")
    return losses, net(X)


@numpy_program
def numpy_gluon_with_deferred_shapes():
    return [train(Classifier(), draw(4, 2, 6, 6), "sgd", hybridize) for hybridize in (False, True)]


@numpy_program
def numpy_recurrent_layers():
    net = nn.Sequential()
    net.add(nn.Embedding(5, 3), gluon.rnn.LSTM(4, 2, bidirectional=True), gluon.rnn.GRU(3))
    return train(net, np.arange(8).reshape(4, 2) % 5, "nag", False)


@numpy_program
def numpy_training_on_two_devices():
    devices, results = [mx.cpu(0), mx.cpu(1)], []
    for update_on_kvstore in False, True:
        (net := nn.Dense(2)).initialize(NumpyInitializer(), devices)
        trainer = gluon.Trainer(net.collect_params(), "sgd", update_on_kvstore=update_on_kvstore)
        parts = gluon.utils.split_and_load(draw(4, 3), devices)
        with autograd.record():
            losses = [(net(part) ** 2).sum() for part in parts]
        autograd.backward(losses)
        trainer.step(4)
        npx.waitall()  # Before MXNet's store is deleted.
        results.append(net.weight.list_data())
    return results


@numpy_program
def numpy_data_loader():
    dataset = gluon.data.ArrayDataset(draw(5, 2), onp.arange(5))
    batches = [*gluon.data.DataLoader(dataset, 2)]
    return batches, gluon.utils.split_and_load(draw(4, 2), [mx.cpu(), mx.cpu()])
