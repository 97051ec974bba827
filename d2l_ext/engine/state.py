"""The modes that a computation runs in, and the engine's own errors."""

import threading
from dataclasses import dataclass
from typing import Any


class _ThreadModes(threading.local):
    """As in MXNet, each thread has its own."""

    recording = False
    training = False
    numpy_shapes = False  # Inside `mx.np_shape()`, arrays may have no axes or no elements.
    retains_graph = False  # The running backward pass leaves the tape usable for another.
    tracer: Any = None  # The `replay.Tracer` that follows the current recording.
    update_queue: Any = None  # Optimiser updates that `dispatch.batch_updates` has deferred.


@dataclass
class _Options:
    bfloat16: bool = False  # Convolutions and dense layers compute in it.
    simulated_gpus: int = 0  # So many GPU contexts share the real GPUs, or else the CPU.
    replay_device_types: tuple[str, ...] = ("cuda",)  # Where repeated steps are replayed.


modes = _ThreadModes()
options = _Options()


class BoundsError(IndexError):
    """An index is out of bounds. MXNet raises this as an `IndexError`, not as an `MXNetError`."""


class ParameterError(ValueError):
    """A value violates a constraint. MXNet raises this as a `ValueError`, not an `MXNetError`."""


class UnsupportedError(NotImplementedError):
    """MXNet has `feature`, and the engine does not."""

    def __init__(self, feature: str) -> None:
        super().__init__(
            f"{feature} is not supported on the torch engine. Where real MXNet has a build, "
            "--engine mxnet or D2L_EXT_ENGINE=mxnet selects it."
        )
