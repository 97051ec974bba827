"""Simulated GPUs: `mx.gpu(i)` becomes `mx.cpu(i + 1)`, and mixing devices is an error.

This module is imported while MXNet finishes importing, so its functions take `mx`.
"""

import ctypes
from collections.abc import Iterable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from d2l_ext import settings
from d2l_ext.environment import engine_selection

_COPY_OPERATORS = (b"_copyto", b"_npi_copyto")


def simulate_gpus(mx: ModuleType, count: int) -> None:
    """Make `mx` report `count` GPUs: on the engine's real GPUs if it has any, else on the CPU."""
    if engine_selection.uses_torch() and mx.context.num_gpus():  # The engine maps them itself.
        settings.warn_once(f"simulating {count} GPU(s) on this machine's real ones")
        return
    _map_contexts(mx, count)
    settings.warn_once(f"simulating {count} GPU(s) on the CPU: gpu(i) is shown as cpu(i + 1)")


def _map_contexts(mx: ModuleType, count: int) -> None:
    initialize = mx.Context.__init__

    def __init__(self: Any, device_type: Any, device_id: int = 0) -> None:
        # A device_id >= count is not mapped and fails on first use, as `try_all_gpus` expects.
        if device_type == "gpu" and 0 <= device_id < count:
            device_type, device_id = "cpu", device_id + 1
        initialize(self, device_type, device_id)

    mx.Context.__init__ = __init__
    mx.context.num_gpus = mx.npx.num_gpus = mx.util.get_gpu_count = lambda: count


def reject_mixed_devices(mx: ModuleType) -> None:
    """Make real MXNet raise, as with GPUs, when an operator's arrays are on different devices."""
    is_updating = ContextVar("is_updating", default=False)

    def check_devices(operands: Iterable[Any], out: Any) -> None:
        outputs = [] if out is None else [out] if isinstance(out, mx.nd.NDArray) else out
        devices = {_describe_device(array.context) for array in (*operands, *outputs)}
        if len(devices) > 1 and not is_updating.get():
            raise mx.MXNetError(
                f"The operands are on different devices: {' and '.join(sorted(devices))}. "
                "Move them to one with as_in_context() or copyto()."
            )

    copies = {_get_operator_handle(mx, name) for name in _COPY_OPERATORS}
    invoke, call_graph = mx.nd.register._imperative_invoke, mx.nd.CachedOp.__call__
    update = mx.optimizer.Updater.__call__

    def checked_invoke(handle: int, args: Any, keys: Any, values: Any, out: Any, *rest: Any) -> Any:
        if handle not in copies:
            check_devices(args, out)
        return invoke(handle, args, keys, values, out, *rest)

    def checked_call_graph(self: Any, *args: Any, **kwargs: Any) -> Any:
        check_devices(args, kwargs.get("out"))
        return call_graph(self, *args, **kwargs)

    def unchecked_update(*args: Any) -> None:
        # A Trainer's key-value store moves its weights to the gradient's device only if that is
        # a real GPU. The resulting mix comes from the simulation, not from the user's code.
        token = is_updating.set(True)
        try:
            update(*args)
        finally:
            is_updating.reset(token)

    mx.optimizer.Updater.__call__ = unchecked_update
    mx.nd.register._imperative_invoke = checked_invoke
    mx.nd.CachedOp.__call__ = checked_call_graph  # Hybridized blocks.


def _describe_device(ctx: Any) -> str:
    """Return the name of the device of `ctx`. Shared and pinned memory count as `cpu(0)`."""
    if ctx.device_type == "cpu" and ctx.device_id > 0:
        return f"simulated gpu({ctx.device_id - 1})"
    return str(ctx) if ctx.device_type == "gpu" else "cpu(0)"


def _get_operator_handle(mx: ModuleType, name: bytes) -> int | None:
    handle = ctypes.c_void_p()
    mx.base.check_call(mx.base._LIB.NNGetOpHandle(name, ctypes.byref(handle)))
    return handle.value
