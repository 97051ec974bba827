"""Programs of the symbolic API: executors, modules, stores, custom operators and control flow."""

import numpy as np
from networks import Lambda, NumpyInitializer, make_sequential
from programs import autograd, gluon, mx, nd, nn, normal, program

sym, rnn = mx.sym, gluon.rnn


def raises_error(action):
    try:
        action()
        nd.waitall()
    except RuntimeError:  # Of which MXNetError is a subclass.
        return True
    return False


def build_classifier():
    hidden = sym.FullyConnected(sym.var("data"), num_hidden=6, name="hidden", lr_mult=0.5)
    hidden = sym.Activation(sym.BatchNorm(hidden, fix_gamma=False, name="norm"), "tanh")
    return sym.SoftmaxOutput(sym.FullyConnected(hidden, num_hidden=3, name="out"), name="softmax")


def compute_gradients(net, *inputs):
    """Return the outputs of `net`, and the gradients of its inputs and parameters."""
    for array in inputs:
        array.attach_grad()
    with autograd.record():
        outputs = net(*inputs)
    outputs = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    autograd.backward(outputs, [normal(*output.shape) for output in outputs])
    parameters = [p for p in net.collect_params().values() if p.grad_req != "null"]
    return outputs, [array.grad for array in inputs], [p.grad().copy() for p in parameters]


@program
def shapes_are_inferred_in_both_directions():
    a, b = sym.var("a", shape=(0, 10)), sym.var("b", shape=(0, 5))
    images = sym.var("images", shape=(0, 2, 0, 0))
    graphs = [
        sym.FullyConnected(a, num_hidden=3) + sym.var("c", shape=(4, 0)),
        sym.concat(a, b) + sym.var("c", shape=(2, 0)),
        sym.split(a, 10, squeeze_axis=True)[1] + sym.var("c", shape=(7,)),
        sym.transpose(a) * sym.var("c", shape=(10, 3)),
        sym.transpose(sym.ones((-1, -1))) + sym.var("c", shape=(2, 3)),
        sym.relu(a.reshape((-1,))) - sym.var("c", shape=(60,)),
        sym.Convolution(images, kernel=(3, 2), pad=(1, 0), num_filter=4)
        + sym.var("c", shape=(5, 4, 8, 8)),
    ]
    results = [graph.infer_shape()[:2] for graph in graphs]
    partial = sym.FullyConnected(a, num_hidden=3).infer_shape_partial()[:2]
    return results, partial, raises_error((a + b).infer_shape_partial)


@program
def types_are_inferred_in_both_directions():
    a, b = sym.var("a"), sym.var("b")
    cases = [
        (a * b, {"b": "float64"}),
        (sym.BatchNorm(a), {"a": "float16"}),
        (sym.FullyConnected(a.astype("float16"), num_hidden=2), {"a": "uint8"}),
        (sym.Embedding(a, input_dim=3, output_dim=2), {"a": "int32"}),
        (sym.shape_array(a), {"a": "float32"}),
    ]
    dtypes = [dtype for s, types in cases for group in s.infer_type(**types) for dtype in group]
    conflict = raises_error(lambda: (a * b).infer_type(a="int32", b="float32"))
    return [np.dtype(dtype).name for dtype in dtypes], conflict


@program
def executors_allocate_and_reshape_their_arrays():
    graph, ctx = sym.FullyConnected(sym.var("x"), num_hidden=2, name="fc"), mx.current_context()
    executor = graph.simple_bind(ctx, {"x": "add", "fc_weight": "write"}, x=(5, 4))
    for array in executor.arg_arrays:
        array[:] = normal(*array.shape)
    results = [executor.outputs[0].shape, executor.grad_dict["fc_bias"] is None]
    for is_train in (True, False):
        results.append(executor.forward(is_train)[0].copy())
        executor.backward(normal(5, 2))
        results += [array.copy() for array in executor.grad_arrays[:2]]
    smaller, larger = executor.reshape(x=(3, 4)), executor.reshape(allow_up_sizing=True, x=(6, 4))
    executor.arg_dict["fc_weight"][:] *= 2
    results += [smaller.forward(), larger.forward(x=normal(6, 4))]
    invalid = [lambda: executor.reshape(x=(6, 4)), lambda: executor.reshape(x=(5, 3))]
    return results, [raises_error(call) for call in (*invalid, lambda: graph.simple_bind(ctx))]


@program
def utilities_check_gradients():
    x, values = sym.var("x"), np.random.uniform(1, 2, (2, 3)).astype("float32")
    mx.test_utils.check_symbolic_forward(x * x, [values], [values**2], rtol=1e-4)
    mx.test_utils.check_symbolic_backward(x * x, [values], [values], [2 * values**2], rtol=1e-4)
    mx.test_utils.check_numeric_gradient(sym.log(x), [values], numeric_eps=1e-2, atol=1e-2)
    with mx.test_utils.environment("D2L_EXT_TEST_VARIABLE", "1"):
        value = mx.util.getenv("D2L_EXT_TEST_VARIABLE")
    wrong_gradient = [x * x, [values], [values], [values]]
    try:
        mx.test_utils.check_symbolic_backward(*wrong_gradient)
    except AssertionError:
        return value, mx.util.getenv("D2L_EXT_TEST_VARIABLE") is None
    return "a wrong gradient passed"


@program
def modules_train_save_and_predict():
    batches = mx.io.NDArrayIter(normal(16, 5), nd.arange(16) % 3, batch_size=8)
    results = []
    for contexts in ([mx.current_context()], [mx.cpu(0), mx.cpu(1)]):
        batches.reset()
        module = mx.mod.Module(build_classifier(), context=contexts)
        settings = {"learning_rate": 0.1, "momentum": 0.9}
        module.fit(batches, num_epoch=2, initializer=NumpyInitializer(), optimizer_params=settings)
        module.save_checkpoint("classifier", 2, save_optimizer_states=True)
        restored = mx.mod.Module.load("classifier", 2, load_optimizer_states=True, context=contexts)
        restored.fit(batches, num_epoch=1, optimizer_params=settings)
        results += [module.predict(batches), restored.predict(batches)]
    return results


@program
def monitors_see_intermediate_arrays():
    executor = build_classifier().simple_bind(mx.current_context(), data=(2, 4))
    executor.arg_dict["hidden_bias"][:] = 3
    monitor = mx.monitor.Monitor(1, nd.sum, pattern="hidden_output")
    monitor.install(executor)
    monitor.tic()
    executor.forward()
    names = []
    net = make_sequential(nn.Dense(2, "relu", prefix="layer_"))
    net.initialize()
    net.hybridize()
    net.register_op_hook(lambda name, operator, array: names.append(name + operator), True)
    net(normal(1, 3)).wait_to_read()
    return [entry[1:] for entry in monitor.toc()], names


@program
def stores_sum_compress_and_update():
    """It waits often, as MXNet's store races with later operators, and with its own deletion."""
    results = []
    for store_type, key in [("local", 3), ("device", "weight")]:
        store, out = mx.kv.create(store_type), nd.zeros(4)
        store.init(key, normal(4))
        if store_type == "device":
            store.set_gradient_compression({"type": "2bit", "threshold": 0.5})
        store.set_optimizer(mx.optimizer.Adam(0.1))
        for _ in range(3):
            store.push(key, [normal(4).as_in_context(mx.cpu(index)) for index in range(2)])
            nd.waitall()
            store.pull(key, out)
            results.append(out.copy())
        nd.waitall()
        store.save_optimizer_states("store.states")
        store.load_optimizer_states("store.states")
        store.pushpull(key, [normal(4).as_in_context(mx.cpu(index)) for index in range(2)], out)
        nd.waitall()
        results += [out, store.type, raises_error(lambda: store.init(key, out))]  # noqa: B023
    store = mx.kv.create()
    store.init([1, 2], [normal(2), normal(3)])
    store.pushpull([1, 2], [[normal(2), normal(2)], normal(3)], outs := [nd.zeros(2), nd.zeros(3)])
    nd.waitall()
    return results, outs


@mx.operator.register("scaled_product")
class ScaledProductProp(mx.operator.CustomOpProp):
    def __init__(self, scale):
        super().__init__()
        self.scale = float(scale)

    def list_arguments(self):
        return ["data", "weight"]

    def list_outputs(self):
        return ["product", "total"]

    def list_auxiliary_states(self):
        return ["calls"]

    def infer_shape(self, in_shape):
        return [in_shape[0]] * 2, [in_shape[0], [1]], [[1]]

    def create_operator(self, ctx, shapes, dtypes):
        return ScaledProduct(self.scale)


class ScaledProduct(mx.operator.CustomOp):
    def __init__(self, scale):
        self.scale = scale

    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], self.scale * in_data[0] * in_data[1])
        self.assign(out_data[1], req[1], in_data[0].sum())
        aux[0][:] += 1 + is_train

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        gradient = self.scale * out_grad[0]
        self.assign(in_grad[0], req[0], gradient * in_data[1] + out_grad[1])
        self.assign(in_grad[1], req[1], gradient * in_data[0])


class Function(nn.HybridBlock):
    """`forward(F, *inputs, *layers)` as a block."""

    def __init__(self, forward, *layers):
        super().__init__()
        self.function, self.layers = forward, make_sequential(*layers)

    def hybrid_forward(self, F, *inputs):
        return self.function(F, *inputs, *self.layers)


@program
def custom_operators_run_imperatively_and_in_graphs():
    settings = {"op_type": "scaled_product", "scale": 3}
    calls, results = nd.zeros(1), []
    for is_hybridized in (False, True):
        net = Function(lambda F, x, w, calls: list(F.Custom(x.exp(), w, calls, **settings)))
        net.hybridize(is_hybridized)
        x, w = normal(2, 3), normal(2, 3)
        results.append(compute_gradients(append_inputs(net, calls), x, w))
    graph = sym.Custom(data=sym.var("x"), name="op", **settings)
    executor = graph.simple_bind(mx.current_context(), x=(2,))
    executor.forward(x=normal(2), op_weight=normal(2))
    names = graph.list_arguments(), graph.list_auxiliary_states(), graph.list_outputs()
    unregistered = raises_error(lambda: nd.Custom(calls, op_type="unregistered"))
    return results, calls, names, executor.outputs, executor.aux_arrays, unregistered


def append_inputs(net, *last_inputs):
    return Function(lambda F, *inputs: net(*inputs, *last_inputs))


def scan_rows(F, X, state, dense):
    scale = X.mean()

    def step(row, previous):
        hidden = F.tanh(F.broadcast_mul(dense(row), scale) + previous)
        return hidden * 2, hidden

    return F.contrib.foreach(step, X, state)


def halve_while_large(F, X, state, dense):
    outputs, (state,) = F.contrib.while_loop(
        lambda state: state.abs().sum() > 1.5,
        lambda state: ([dense(state) + X.sum(axis=0)], [state / 2]),
        [state],
        max_iterations=8,
    )
    return outputs[0].slice_axis(0, 0, 1), state  # MXNet leaves unused rows uninitialised.


def branch_on_sign(F, X, state, dense):
    row = X.sum(axis=0)
    predicates = row.sum() > 0, row.sum() <= 0
    return [F.contrib.cond(p, lambda: dense(row) * state, lambda: row - state) for p in predicates]


CONTROL_FLOW = scan_rows, halve_while_large, branch_on_sign


@program
def control_flow_runs_imperatively_and_hybridized():
    """Hybridized, MXNet's `while_loop` fails to record and its `cond` leaves gradients
    uninitialised, so the expected gradients are its imperative ones."""
    results = []
    for forward in CONTROL_FLOW:
        net = Function(forward, nn.Dense(3, in_units=3))
        net.initialize(NumpyInitializer())
        X, state = normal(4, 2, 3), normal(2, 3) + 1
        for is_hybridized in (False, True):
            net.hybridize(is_hybridized)
            results.append(net(X, state))
            net.hybridize(is_hybridized and "PYTORCH" in mx.runtime.Features())
            results.append(compute_gradients(net, X.copy(), state.copy()))
    return results


@program
def default_states_take_the_batch_size_of_each_call():
    """Hybridized, a cell's default state is `zeros((0, n))`, whose 0 must be inferred."""

    def unroll(F, X, cell):
        return cell.unroll(3, X, merge_outputs=True)[0]

    def unroll_with_lengths(F, X, cell):
        lengths = F.ones_like(X.sum(axis=(1, 2))) * 2
        return cell.unroll(3, X, merge_outputs=True, valid_length=lengths)[0]

    nets = [
        Lambda(unroll, rnn.ZoneoutCell(rnn.RNNCell(4), 0.5, 0.5)),
        Lambda(unroll, rnn.ZoneoutCell(rnn.LSTMCell(4), 0.0, 0.5)),
        Lambda(unroll, gluon.contrib.rnn.VariationalDropoutCell(rnn.GRUCell(4), 0.5, 0.5, 0.5)),
        Lambda(unroll_with_lengths, rnn.BidirectionalCell(rnn.GRUCell(2), rnn.LSTMCell(2))),
        Lambda(lambda F, X: F.concat(X, F.zeros((0, 3, 2)), dim=2)),
    ]
    results = []
    for net in nets:
        net.initialize(NumpyInitializer())
        net.hybridize()
        results += [net(normal(batch_size, 3, 5)) for batch_size in (2, 3)]
    return results


@program
def symbols_and_operators_describe_themselves():
    parts = sym.split(sym.var("x"), 2, name="parts", attr={"lr_mult": "2"})
    attributes = [parts[1].attr(key) for key in ("_value_index", "op_name", "lr_mult")]
    initializer = sym.LeakyReLU(sym.var("x"), act_type="prelu", name="f").attr_dict()["f_gamma"]
    _, names, types = mx.operator.get_operator_arguments("Activation")
    dense_product = nd.sparse.dot(nd.ones((1, 2)), nd.ones((2, 1)))
    return attributes, initializer["__init__"], names, types, dense_product


@program
def arrays_without_axes_keep_their_shape():
    return nd.array(np.ones(())), nd.ones(1).reshape(())


@program
def numpy_and_dlpack_alias_memory():
    source = np.arange(6.0).reshape(2, 3)
    shared, copied = nd.from_numpy(source), nd.from_numpy(source, zero_copy=False)
    shared[0] = 7
    shared.wait_to_read()
    array = normal(2, 3)
    alias = nd.from_dlpack(array.to_dlpack_for_write())
    alias[1] = 5
    nd.waitall()
    return (
        source,
        source.flags.writeable,
        copied,
        array,
        nd.from_dlpack(nd.to_dlpack_for_read(array)),
    )
