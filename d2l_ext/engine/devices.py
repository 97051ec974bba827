"""Which PyTorch device an MXNet context is, and which PyTorch type an MXNet dtype."""

import functools
import os
from dataclasses import dataclass

import numpy as np
import torch

from d2l_ext.engine.state import options
from d2l_ext.environment.torch_gpu import find_cuda_problem

CPU, GPU, CPU_PINNED, CPU_SHARED = 1, 2, 3, 5
KINDS = {CPU: "cpu", GPU: "gpu", CPU_PINNED: "cpu_pinned", CPU_SHARED: "cpu_shared"}

# In the order of MXNet's type codes.
DTYPE_NAMES = ("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool")
DTYPES = {name: getattr(torch, name) for name in DTYPE_NAMES}
# bfloat16 is only a way of storing float32 results: MXNet's Python never sees it.
NUMPY_TYPES = {torch.bfloat16: np.float32} | {t: np.dtype(name).type for name, t in DTYPES.items()}


def get_dtype_code(dtype: torch.dtype) -> int:
    return DTYPE_NAMES.index(np.dtype(NUMPY_TYPES[dtype]).name)


def normalize_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype is torch.bfloat16 else dtype


def describe_dtype(dtype: torch.dtype) -> str:
    return str(normalize_dtype(dtype)).removeprefix("torch.")


@functools.cache
def list_gpus() -> list[torch.device]:
    """The device behind each `mx.gpu(i)`. Simulated GPUs take the real ones in turn."""
    if torch.cuda.device_count() and find_cuda_problem() is None:
        _configure_cuda()
        gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    elif torch.backends.mps.is_available():
        gpus = [torch.device("mps", 0)]
    else:
        return []
    return [gpus[index % len(gpus)] for index in range(options.simulated_gpus or len(gpus))]


def _configure_cuda() -> None:
    """Follow MXNet's defaults, and the environment variables that change them."""
    torch.backends.cudnn.benchmark = os.environ.get("MXNET_CUDNN_AUTOTUNE_DEFAULT") != "0"
    uses_tf32 = os.environ.get("MXNET_CUDA_ALLOW_TENSOR_CORE") != "0"
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = uses_tf32


@dataclass(frozen=True, slots=True, eq=False)
class DeviceContext:
    """An MXNet context. `get_context` interns them, so they compare by identity."""

    kind: int
    index: int
    device: torch.device

    @property
    def is_host(self) -> bool:
        """All CPU contexts share one memory, except `cpu(1)` ... when they simulate GPUs."""
        is_simulated = self.kind == CPU and self.index > 0 and options.simulated_gpus > 0
        return self.kind != GPU and not is_simulated

    @property
    def is_pinned(self) -> bool:
        return self.kind == CPU_PINNED and any(gpu.type == "cuda" for gpu in list_gpus())

    def __str__(self) -> str:
        return f"{KINDS[self.kind]}({self.index})"


@functools.cache
def get_context(kind: int, index: int) -> DeviceContext:
    if kind != GPU:
        return DeviceContext(kind, index, torch.device("cpu"))
    gpus = list_gpus()
    if not 0 <= index < len(gpus):
        hint = ""
        if gpus and index > 0:
            hint = f"; --simulate-gpus {index + 1} (D2L_EXT_SIMULATE_GPUS) runs this code on them"
        elif torch.cuda.device_count() and (problem := find_cuda_problem()):
            hint = f"; {problem}"
        raise ValueError(f"there is no gpu({index}): PyTorch can use {len(gpus)} GPU(s){hint}")
    return DeviceContext(kind, index, gpus[index])


HOST = get_context(CPU, 0)


def parse_context(context: object) -> DeviceContext:
    """From an `mx.Context`, or from its text, such as `gpu(0)`."""
    name, _, index = str(context).rstrip(")").partition("(")
    kinds = [kind for kind in KINDS if KINDS[kind] == name]
    if not kinds or not index.isdecimal():
        raise ValueError(f"ctx must be a context, such as cpu(0), not {context!r}")
    return get_context(kinds[0], int(index))


def synchronize(device: torch.device) -> None:
    """Wait for the device's queued work. On the CPU, PyTorch has finished when it returns."""
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
