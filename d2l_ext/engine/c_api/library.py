"""The object that MXNet takes for its native library, and C's calling conventions."""

import ctypes
import itertools
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from d2l_ext.engine.state import BoundsError, ParameterError, UnsupportedError

Ref = Any  # What `ctypes.byref` returns: an output parameter.
CFunction = Callable[..., None]

_FUNCTIONS: dict[str, CFunction] = {}
_FEATURES = {
    "Sparse": "Sparse storage",
    "KVStore": "A distributed key-value store",
    "AutogradGetSymbol": "autograd.get_symbol",
    "Profil": "The profiler",
}
ERRORS = (ArithmeticError, LookupError, OSError, RuntimeError, TypeError, ValueError)


def c_function(*names: str) -> Callable[[CFunction], CFunction]:
    """Register the decorated function as each of the C functions `names`."""

    def register(function: CFunction) -> CFunction:
        _FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


class Library:
    def __getattr__(self, name: str) -> Callable[..., int]:
        def call(*arguments: Any) -> int:
            try:
                _FUNCTIONS.get(name, reject_call)(*arguments)
            except ERRORS as error:
                raise_mxnet_error(error)
            return 0

        def reject_call(*arguments: Any) -> None:
            features = [feature for part, feature in _FEATURES.items() if part in name]
            raise UnsupportedError(features[0] if features else f"MXNet's function {name}")

        setattr(self, name, call)  # So that it is found directly from now on.
        return call


def raise_mxnet_error(error: Exception, prefix: str = "", suffix: str = "") -> NoReturn:
    """Programs expect every error from the library to be an `MXNetError`."""
    mxnet_error = sys.modules["mxnet.base"].MXNetError
    if isinstance(error, (mxnet_error, BoundsError, ParameterError)):
        raise error
    if isinstance(error, UnsupportedError):
        prefix = suffix = ""
    raise mxnet_error(f"{prefix}{error}{suffix}") from None


class HandleTable[T](dict[int, T]):
    """The objects that MXNet's Python holds by number, until it frees them."""

    _numbers = itertools.count(1)

    def add(self, item: T) -> int:
        number = next(self._numbers)
        self[number] = item
        return number

    def put(self, out: Ref, item: T) -> None:
        put_value(out, self.add(item))

    def lookup(self, handle: Any) -> T:
        return self[get_value(handle)]

    def free(self, handle: Any) -> None:
        self.pop(getattr(handle, "value", 0), None)


def get_value(argument: Any) -> Any:
    """MXNet passes some numbers and strings as they are, and some as `ctypes` objects."""
    return getattr(argument, "value", argument)


def get_text(argument: Any) -> str:
    return get_value(argument).decode()


def put_value(out: Ref, result: Any) -> None:
    out._obj.value = result


def put_list(size: Ref | None, out: Ref, items: Sequence[Any]) -> None:
    """Point `out` at a new C array, which the pointer keeps alive."""
    pointer = out._obj
    pointer.contents = pointer._type_.from_buffer((pointer._type_ * (len(items) + 1))(*items))
    if size is not None:
        put_value(size, len(items))


def put_texts(size: Ref | None, out: Ref, texts: Iterable[str]) -> None:
    put_list(size, out, [item.encode() for item in texts])


def put_bytes(size: Ref, out: Ref, content: bytes) -> None:
    """For a `char *` that may hold zeros. It is valid until this thread's next such result."""
    _thread_storage.buffer = ctypes.create_string_buffer(content)
    ctypes.c_void_p.from_buffer(out._obj).value = ctypes.addressof(_thread_storage.buffer)
    put_value(size, len(content))


_thread_storage = threading.local()
