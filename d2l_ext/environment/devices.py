"""Device selection and random seeds."""

import random

import mxnet as mx
import numpy as np
from mxnet import nd

from d2l_ext import settings
from d2l_ext.environment import engine_selection, nvidia
from d2l_ext.environment.errors import DeviceError, NoGpuError, UnsupportedCardError


def seed(value: int) -> None:
    """Seed Python, NumPy and MXNet, so that weights, shuffles and dropout repeat exactly."""
    if not 0 <= value < 2**32:
        raise ValueError(f"seed must be between 0 and {2**32 - 1}; got {value}")
    random.seed(int(value))
    np.random.seed(value)
    mx.random.seed(int(value))


def select_device(device: str = "auto") -> mx.Context:
    """Return the context for `device`: "cpu", "gpu" or "auto".

    Without a working GPU, "auto" returns the CPU and "gpu" raises `DeviceError`.
    """
    if device not in ("auto", "cpu", "gpu"):
        raise ValueError(f"device must be 'auto', 'cpu' or 'gpu'; got {device!r}")
    if device == "cpu":
        return mx.cpu()
    try:
        return _find_working_gpu()
    except DeviceError as error:
        if device == "auto":
            return mx.cpu()
        raise DeviceError(f"No GPU can be used: {error}. See `d2l-ext doctor`.") from error


def _find_working_gpu() -> mx.Context:
    failures: list[DeviceError] = []
    for index, incompatibility in enumerate(_list_incompatibilities()):
        try:
            if incompatibility:
                raise UnsupportedCardError(incompatibility)
            _run_smoke_test(mx.gpu(index))
        except DeviceError as error:
            failures.append(error)
        else:
            return mx.gpu(index)
    raise type(failures[0])("; ".join(map(str, failures)))


def _list_incompatibilities() -> list[str | None]:
    """Return one entry per GPU: why the engine has no kernels for it, or None."""
    if settings.get_simulated_gpu_count():
        return [None]
    if engine_selection.uses_torch():
        if not (gpu_count := mx.context.num_gpus()):
            raise NoGpuError("PyTorch finds no GPU, or is a CPU build")
        return [None] * gpu_count
    if not mx.runtime.Features().is_enabled("CUDA"):
        raise NoGpuError("this is MXNet's CPU build (`make gpu` sets up the card)")
    # Ask the driver first: MXNet may abort the process on a card that it has no kernels for.
    return [card.incompatibility for card in nvidia.list_cards()]


def _run_smoke_test(ctx: mx.Context) -> None:
    """Run one MXNet kernel and one cuBLAS kernel on `ctx`; raise `DeviceError` if either fails."""
    try:
        X = nd.array([[1, 2], [3, 4]], ctx=ctx)
        total = nd.dot(X, X + 1).sum().asscalar()
    except mx.MXNetError as error:
        cause = str(error).strip().splitlines()[-1]
        raise DeviceError(f"{ctx} failed a small computation: {cause}") from error
    if total != 74:
        raise DeviceError(f"{ctx} failed a small computation: expected 74, got {total}")
