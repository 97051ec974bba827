"""Per-channel means and broadcasts as matrix products, for the book's batch norm from scratch.

On a CPU, real MXNet reduces over the axes (0, 2, 3) one element at a time, with an index
computation for each. It does so in `mean`, and in the gradient of each operand that is broadcast
from (1, channels, 1, 1): three quarters of that section's time.

This module is imported while MXNet finishes importing, so its functions take `mx`.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

_MIN_SIZE = 50_000  # Below this, the extra operator calls cost more than they save.


def patch_channel_reductions(mx: ModuleType) -> None:
    _patch_mean(mx, mx.nd.NDArray, mx.nd)
    _patch_mean(mx, mx.np.ndarray, mx.np)


def _is_large_cpu_batch(array: Any) -> bool:
    return bool(
        array.ndim == 4
        and array.size >= _MIN_SIZE
        and array.dtype == np.float32
        and array.stype == "default"
        and array.ctx.device_type == "cpu"
    )


def _patch_mean(mx: ModuleType, array_class: Any, namespace: Any) -> None:
    original = array_class.mean

    @functools.wraps(original)
    def mean(self: Any, *args: Any, **kwargs: Any) -> Any:
        if args or kwargs != {"axis": (0, 2, 3), "keepdims": True} or not _is_large_cpu_batch(self):
            return original(self, *args, **kwargs)
        _patch_arithmetic(mx, array_class, namespace)  # Only now, as it slows every other use.
        batch_size, channel_count = self.shape[:2]
        ones = namespace.ones((1, batch_size), ctx=self.ctx)
        sums = namespace.dot(ones, self.reshape(batch_size, -1)).reshape(channel_count, -1)
        return (original(sums, axis=1) / batch_size).reshape(1, channel_count, 1, 1)

    array_class.mean = mean


@functools.cache
def _patch_arithmetic(mx: ModuleType, array_class: Any, namespace: Any) -> None:
    def expand(operand: Any, batch: Any) -> Any:
        """Return `operand`, in the shape of `batch` if it has one value for each channel."""
        shape = batch.shape
        if not (
            operand.shape == (1, *shape[1:2], 1, 1)
            and _is_large_cpu_batch(batch)
            and (operand.dtype, operand.ctx) == (batch.dtype, batch.ctx)
        ):
            return operand
        plane = namespace.ones((1, shape[2] * shape[3]), ctx=batch.ctx)
        image = namespace.dot(operand.reshape(-1, 1), plane).reshape(1, -1)
        return namespace.dot(namespace.ones((shape[0], 1), ctx=batch.ctx), image).reshape(shape)

    def wrap_operator(operator: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        @functools.wraps(operator)
        def apply_expanded(left: Any, right: Any) -> Any:
            if type(left) is type(right) is array_class and mx.autograd.is_recording():
                left, right = expand(left, right), expand(right, left)
            return operator(left, right)

        return apply_expanded

    for name in ("__add__", "__sub__", "__mul__", "__truediv__"):
        setattr(array_class, name, wrap_operator(getattr(array_class, name)))
