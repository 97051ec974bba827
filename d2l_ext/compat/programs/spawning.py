"""Code that a spawned process cannot import, such as a function from a notebook's cell.

The book assumes forked processes, which Python 3.14 no longer starts by default on any system.
"""

import functools
import io
import itertools
import pickle
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

_SERIAL_METHODS: dict[str, Callable[..., Any]] = {
    "map": lambda function, items: list(map(function, items)),
    "starmap": lambda function, items: list(itertools.starmap(function, items)),
    "imap": map,
    "imap_unordered": map,
}


def is_picklable_for_spawn(*objects: Any) -> bool:
    """Return whether a new process can unpickle `objects`: not lambdas or notebook functions."""
    main_has_file, mx = hasattr(sys.modules["__main__"], "__file__"), sys.modules.get("mxnet")

    class ProbePickler(pickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if mx and isinstance(obj, mx.nd.NDArray):
                return tuple, ()  # Arrays are always picklable; skip the copy.
            is_code = isinstance(obj, type | FunctionType)
            if is_code and obj.__module__ == "__main__" and not main_has_file:
                raise pickle.PicklingError(obj)
            return NotImplemented

    try:
        ProbePickler(io.BytesIO()).dump(objects)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError):
        return False
    return True


def patch_pool(module: ModuleType) -> None:
    """Make `multiprocessing.pool.Pool` map such a function in this process, instead of hanging."""

    def patch_method(name: str, map_serially: Callable[..., Any]) -> None:
        original = getattr(module.Pool, name)

        @functools.wraps(original)
        def method(self: Any, func: Any, iterable: Any, *args: Any, **kwargs: Any) -> Any:
            spawns = not isinstance(self, module.ThreadPool) and (
                self._ctx.get_start_method() != "fork"
            )
            if spawns and not self._initializer and not is_picklable_for_spawn(func):
                return map_serially(func, iterable)
            return original(self, func, iterable, *args, **kwargs)

        setattr(module.Pool, name, method)

    for name, map_serially in _SERIAL_METHODS.items():
        patch_method(name, map_serially)
