"""Run cases on this process's engine. Arguments: the result file, a device, and operator names."""

import pickle
import signal
import sys
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import numpy as np
import operator_cases as cases
from cpu_oracle import use_cpu_semantics

import d2l_ext as d2l

mx = import_module("mxnet")  # After d2l_ext, which chooses the engine.
nd, autograd = mx.nd, mx.autograd


def find_function(namespace, case_name):
    name = case_name.partition(":")[0]
    for prefix, module in (
        ("_np_", namespace.np),
        ("_npi_", namespace.np._internal),
        ("_npx_", namespace.npx),
    ):
        if name.startswith(prefix):
            return getattr(module, name.removeprefix(prefix))
    for module in ("contrib", "image", "linalg"):
        if name.startswith(f"_{module}_"):
            return getattr(getattr(namespace, module), name.removeprefix(f"_{module}_"))
    if name.startswith("_random_") and name.endswith("_like"):
        return getattr(namespace.random, name.removeprefix("_random_"))
    return getattr(namespace._internal if name[0] == "_" else namespace, name)


def as_list(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def infer_shapes(name, arrays, attributes):
    inputs = [mx.sym.var(f"input{i}", shape=array.shape) for i, array in enumerate(arrays)]
    inputs = [symbol.as_np_ndarray() if mx.is_np_array() else symbol for symbol in inputs]
    outputs = as_list(find_function(mx.sym, name)(*inputs, **attributes))
    symbol = mx.sym.load_json(mx.sym.Group(outputs).tojson())
    return [np.array(shape) for shape in symbol.infer_shape()[1]]


def make_array(values, ctx, dtype):
    return mx.np.array(values, dtype, ctx) if mx.is_np_array() else nd.array(values, ctx, dtype)


def run_case(name, seed, ctx):
    rng = cases.CaseGenerator(seed)
    values, attributes = cases.CASES[name](rng)
    arrays = [make_array(value, ctx, value.dtype) for value in values]
    operator = find_function(nd, name)
    if name in cases.REPEATED:
        samples = np.array([operator(*arrays, **attributes).asnumpy() for _ in range(600)])
        return {"samples": [samples]}
    if name in cases.UPDATES:
        group_count = attributes.get("num_weights", 1)
        attributes["out"] = arrays[:: len(arrays) // group_count][:group_count]
    if name.startswith("preloaded"):
        attributes["out"] = arrays[: -2 : (len(arrays) - 2) // group_count]
    if name == "_copyto":
        attributes["out"] = arrays.pop()
    is_differentiable = name not in cases.FORWARD_ONLY | cases.RANDOM | cases.UPDATES
    variables = [array for array in arrays if np.dtype(array.dtype).kind == "f"] * is_differentiable
    if name in ("Embedding", "softmax_cross_entropy"):  # MXNet rejects a gradient for indices.
        variables = [arrays[name == "Embedding"]]
    is_training = seed % 2 and name != "RNN:projection"  # MXNet cannot train that on the CPU.
    for array in variables:
        array.attach_grad()
    with (
        autograd.record() if variables else autograd.train_mode() if is_training else nullcontext()
    ):
        results = as_list(operator(*arrays, **attributes))
    outcome = {"results": [result.asnumpy() for result in results]}
    if not mx.is_np_array():
        outcome["results"] = list(map(np.atleast_1d, outcome["results"]))
    if name in cases.SIGN_FREE:
        outcome["results"] = list(map(abs, outcome["results"]))
    if attributes.get("act_type") == "selu":
        variables = []  # Below zero, MXNet's gradient is not the function's.
    if variables and all(result.dtype.kind == "f" for result in outcome["results"]):
        weights = [np.asarray(rng.random.uniform(-2, 2, r.shape), "float32") for r in results]
        heads = zip(weights, results, strict=True)
        autograd.backward(results, [make_array(weight, ctx, r.dtype) for weight, r in heads])
        outcome["gradients"] = [array.grad.asnumpy() for array in variables]
    if name == "mp_lamb_update_phase2":
        arrays.pop()  # MXNet does not update the master copy.
    outcome["inputs afterwards"] = [array.asnumpy() for array in arrays]
    if (
        is_differentiable and seed < 6 and name not in ("_npi_dstack", "_npi_hstack")
    ):  # MXNet cannot.
        outcome["inferred shapes"] = infer_shapes(name, arrays, attributes)
    return outcome


def get_outcome(name, seed, ctx):
    """Return arrays by kind, or the error's message."""
    print(f"{name}, seed {seed}", file=sys.stderr)  # The last line names a case that crashes.
    is_numpy = name.startswith("_np")
    errors = (mx.MXNetError, ValueError) if is_numpy else mx.MXNetError
    try:
        with mx.np_shape(is_numpy), mx.np_array(is_numpy):
            return run_case(name, seed, ctx)
    except errors as error:
        return str(error)


def main(result_path, device_type, *names):
    signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # MXNet's own handler can deadlock.
    d2l.seed(0)
    use_cpu_semantics()
    if "torch" in sys.modules:  # Whatever is made without naming its device then fails.
        sys.modules["torch"].set_default_device("meta")
    with mx.Context(device_type) as ctx:
        outcomes = {
            name: [get_outcome(name, seed, ctx) for seed in range(cases.count_seeds(name))]
            for name in names or cases.CASES
        }
    Path(result_path).write_bytes(pickle.dumps(outcomes))


if __name__ == "__main__":
    main(*sys.argv[1:])
