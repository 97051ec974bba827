"""The doctor's checks. Each can crash the interpreter, so each runs in its own process.

`python -m d2l_ext.environment.probes NAME` prints one JSON object with the fields of `ProbeResult`.
"""

import json
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from d2l_ext.environment import engine_selection, errors, nvidia, torch_gpu


class ProbeResult(NamedTuple):
    passed: bool
    message: str
    error_type: str = ""  # The name of the exception's class, if the probe raised one.
    uses_torch: bool = False

    def failed_with(self, error_type: type[Exception]) -> bool:
        return self.error_type == error_type.__name__


def probe_mxnet() -> str:
    import mxnet as mx
    import numpy as np

    _run_computation(mx, mx.cpu())
    engine = engine_selection.describe_engine()
    return f"{mx.__version__} computes on the CPU ({engine}; NumPy {np.__version__})"


def probe_gpu() -> str:
    from d2l_ext.environment.devices import select_device

    ctx = select_device("gpu")
    _run_computation(import_module("mxnet"), ctx)
    return f"{ctx} computes"


def probe_torch_gpu() -> str:
    if problem := torch_gpu.find_cuda_problem():
        raise errors.UnsupportedCardError(problem)
    return f"{import_module('torch').__version__} computes on the card"


def _run_computation(mx: Any, ctx: Any) -> None:
    """Run a convolution and a fused graph, which on a GPU need cuDNN and NVRTC."""
    X = mx.nd.ones((1, 1, 3, 3), ctx)
    Y = mx.nd.Convolution(X, X[:, :, :2, :2], kernel=(2, 2), num_filter=1, no_bias=True)
    data = mx.sym.var("data")
    graph = mx.gluon.SymbolBlock((data * data + data).relu() * 2, data)
    graph.hybridize()
    if (total := graph(Y).sum().asscalar()) != 160:
        raise errors.DeviceError(f"{ctx} computed a wrong sum: expected 160, got {total}")


def probe_numba() -> str:
    import numba

    if (total := numba.njit(lambda x: x + 1)(1)) != 2:
        raise RuntimeError(f"a compiled function computed a wrong sum: expected 2, got {total}")
    return f"{numba.__version__} compiles"


def probe_data() -> str:
    read_split = import_module("d2l_ext.datasets.fashion_mnist").read_split
    return f"Fashion-MNIST, {len(read_split(True)[1])} + {len(read_split(False)[1])} images"


PROBES: dict[str, Callable[[], str]] = {
    "Engine": lambda: ", ".join(engine_selection.select_engine()),
    "MXNet": probe_mxnet,
    "d2lzh": lambda: import_module("d2lzh").__version__,
    "Numba": probe_numba,
    "Data": probe_data,
    "Driver": lambda: ", ".join(card.name for card in nvidia.list_cards()),
    "PyTorch": probe_torch_gpu,
    "GPU": probe_gpu,
}


def run_probe(name: str) -> ProbeResult:
    """Run `PROBES[name]` in this process, and describe its result or its exception."""
    try:
        message = PROBES[name]()
    except Exception as error:
        # These two wrap the real cause in advice to run the doctor.
        is_wrapper = type(error) in (errors.MXNetLoadError, errors.DeviceError)
        cause = (is_wrapper and error.__cause__) or error
        last_line = str(cause).strip().rpartition("\n")[2]  # MXNet's errors start with a trace.
        error_type = type(cause).__name__
        is_self_explanatory = type(cause).__module__ == errors.__name__
        message = last_line if is_self_explanatory else f"{error_type}: {last_line}"
        return ProbeResult(False, message, error_type)
    return ProbeResult(True, message, uses_torch=name == "Engine" and engine_selection.uses_torch())


if __name__ == "__main__":
    print("\n" + json.dumps(run_probe(sys.argv[1])._asdict()))
