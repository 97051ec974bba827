"""The local key-value store, which sums the gradients of several devices and updates weights."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NoReturn

import mxnet as mx
from mxnet.ndarray import NDArray

from d2l_ext.engine.c_api.library import raise_mxnet_error
from d2l_ext.engine.state import UnsupportedError

Key = int | str

_STORE_TYPES = (
    *("local", "local_update_cpu", "local_allreduce_cpu"),
    *("device", "local_allreduce_device", "nccl"),
)


def register_local_stores() -> None:
    mx.kv.KVStoreBase.kv_registry.update({name: partial(LocalStore, name) for name in _STORE_TYPES})


class LocalStore(mx.kv.KVStore):
    """All types behave alike: a sum is computed on the device of its first term."""

    type, rank, num_workers = "local", 0, 1

    def __init__(self, store_type: str) -> None:
        self.type = store_type
        self._values: dict[Key, NDArray] = {}
        self._updater: Any = None
        self._is_p3 = False
        self._threshold: float | None = None  # Of gradient compression.
        self._residuals: dict[tuple[Key, int], NDArray] = {}

    def __del__(self) -> None:
        """There is no native handle to free."""

    def init(self, key: Any, value: Any) -> None:
        for name, arrays in self._group_by_key(key, value).items():
            if name in self._values or len(arrays) > 1:
                raise mx.MXNetError(f"duplicate init of key {name!r}")
            with mx.autograd.pause():
                self._values[name] = arrays[0].copy()

    def push(self, key: Any, value: Any, priority: int = 0) -> None:
        with mx.autograd.pause():
            for name, arrays in self._group_by_key(key, value).items():
                stored = self._get_value(name)
                if self._threshold is not None:
                    arrays = [self._compress(name, *item) for item in enumerate(arrays)]
                context = arrays[0].context
                total = mx.nd.add_n(*(array.as_in_context(context) for array in arrays))
                if self._updater is None:
                    self._values[name] = total
                    continue
                if stored.context.device_type != "gpu":
                    self._values[name] = stored = stored.as_in_context(context)
                self._updater(name, total.as_in_context(stored.context), stored)

    def pull(
        self, key: Any, out: Any = None, priority: int = 0, ignore_sparse: bool = True
    ) -> None:
        assert out is not None
        with mx.autograd.pause():
            for name, targets in self._group_by_key(key, out).items():
                for target in targets:
                    self._get_value(name).copyto(target)

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        self.push(key, value)
        self.pull(key, value if out is None else out)

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        self.init(key, value)
        self.pull(key, out)

    def row_sparse_pull(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise_mxnet_error(UnsupportedError("Sparse storage"))

    def set_gradient_compression(self, compression_params: Mapping[str, Any]) -> None:
        if "device" not in self.type:
            raise mx.MXNetError(f"gradient compression needs a device store, not {self.type!r}")
        threshold = float(compression_params.get("threshold", 0.5))
        if compression_params.get("type") != "2bit" or threshold <= 0:
            raise mx.MXNetError(f"expected type='2bit' and threshold > 0, got {compression_params}")
        self._threshold = threshold

    def _compress(self, key: Key, device_index: int, gradient: NDArray) -> NDArray:
        """Quantise to 0 or ±threshold, and carry the error over to the next push."""
        residual = gradient + self._residuals.get((key, device_index), 0)
        quantized = residual.sign() * (residual.abs() >= self._threshold) * self._threshold
        self._residuals[key, device_index] = residual - quantized
        return quantized

    def _set_updater(self, updater: Any) -> None:
        self._updater = updater

    def _barrier(self) -> None:
        """There is no other worker to wait for."""

    def _send_command_to_servers(self, head: int, body: str) -> None:
        """There are no servers."""

    def _get_value(self, key: Key) -> NDArray:
        if key not in self._values:
            raise mx.MXNetError(f"key {key!r} has not been initialized: call init() first")
        return self._values[key]

    def _group_by_key(self, keys: Any, values: Any) -> dict[Key, list[NDArray]]:
        groups: dict[Key, list[NDArray]] = {}
        for key, array in _flatten_pairs(keys, values):
            if type(key) is not type(first_key := next(iter(self._values), key)):
                raise mx.MXNetError(f"Mixed key types are not allowed: {first_key!r} and {key!r}")
            groups.setdefault(key, []).append(array)
        return groups


def _flatten_pairs(keys: Any, values: Any) -> Iterator[tuple[Key, NDArray]]:
    if isinstance(keys, list | tuple):
        assert len(keys) == len(values), f"got {len(keys)} keys and {len(values)} values"
        for key, value in zip(keys, values, strict=True):
            yield from _flatten_pairs(key, value)
        return
    assert isinstance(keys, int | str), f"unexpected type for keys: {type(keys)}"
    for array in [values] if isinstance(values, NDArray) else values:
        assert isinstance(array, NDArray), f"expected an NDArray, got {type(array)}"
        yield keys, array.as_nd_ndarray()
