"""Declare kernels, and decide when they are compiled.

Compiling a kernel takes up to a few seconds, so it runs as plain Python until it has used
_MAX_INTERPRETED_SECONDS, or gets an input of more than _MAX_INTERPRETED_SIZE elements. One that is
in the disk cache is loaded at its first call. `MARKOV_COMPILE=1` compiles every kernel at its
first call, and `NUMBA_DISABLE_JIT=1` compiles none.

Compiled kernels check no bounds, take no negative indexes and allocate nothing: their callers
validate ids and pass every buffer. Only beam search, whose heaps are lists, has `allocates`.
"""

import functools
import os
import sys
import time
import weakref
from collections.abc import Callable, Hashable, Iterator
from itertools import zip_longest
from typing import Any

import numpy as np

from markov.kernels import cache, interpreter, registry
from markov.kernels.intrinsics import to_int64, to_uint64

_MAX_INTERPRETED_SECONDS = 0.5
_COMPILER_STARTUP_SECONDS = 1.0  # added to that until the compiler is imported
_MAX_INTERPRETED_SIZE = 50_000
_BYTES_PER_ELEMENT = 8
NEVER_COMPILE = os.environ.get("NUMBA_DISABLE_JIT", "") not in ("", "0")
always_compile = os.environ.get("MARKOV_COMPILE", "") not in ("", "0")


class Kernel:
    """A function over arrays that Python calls.

    nogil: whether the machine code releases the GIL
    allocates: whether the function creates arrays or lists
    sized_by: the parameter whose length measures a call's work, or a function from the arguments
        to that size; by default the first array
    """

    def __init__(
        self,
        function: Callable[..., Any],
        nogil: bool = True,
        allocates: bool = False,
        sized_by: str | Callable[..., int] | None = None,
    ) -> None:
        functools.update_wrapper(self, function)
        self._function, self._nogil, self._allocates = function, nogil, allocates
        self._get_size = sized_by if callable(sized_by) else _make_size_getter(function, sized_by)
        self._interpreted_seconds = 0.0
        self._dispatcher: Any = None
        registry.FUNCTIONS[self] = registry.Callee(function, allocates, is_inlined=False)

    def __call__(self, *arguments: Any) -> Any:
        if interpreter.is_interpreting.get():  # the caller is a kernel, and passes views
            return self._function(*arguments)
        if self._dispatcher or self._select_dispatcher(arguments):
            return self._dispatcher(*arguments)
        start = time.thread_time()
        result = interpreter.interpret(self._function, arguments)
        self._interpreted_seconds += time.thread_time() - start
        return result

    def find_entry_point(self, arguments: tuple[Any, ...]) -> Callable[..., Any] | None:
        """Return the machine code for these types, or None while the kernel is interpreted."""
        dispatcher = self._dispatcher or self._select_dispatcher(arguments)
        return dispatcher and dispatcher.compile(tuple(map(dispatcher.typeof_pyval, arguments)))

    def _select_dispatcher(self, arguments: tuple[Any, ...]) -> Any:
        """Create and return Numba's dispatcher if this call justifies it, else return None."""
        startup_seconds = _COMPILER_STARTUP_SECONDS * ("numba" not in sys.modules)
        if not NEVER_COMPILE and (
            always_compile
            or os.path.isdir(self._cache_directory)  # noqa: PTH112 (another process may fill it)
            or self._interpreted_seconds > _MAX_INTERPRETED_SECONDS + startup_seconds
            or self._get_size(*arguments) > _MAX_INTERPRETED_SIZE
        ):
            from markov.kernels import compiler

            self._dispatcher = compiler.create_dispatcher(
                self._function, self._nogil, self._allocates
            )
        return self._dispatcher

    @functools.cached_property
    def _cache_directory(self) -> str:
        return str(cache.get_kernel_directory(self._function))


kernel = Kernel


def _make_size_getter(function: Callable[..., Any], parameter: str | None) -> Callable[..., int]:
    first = function.__code__.co_varnames.index(parameter) if parameter else 0
    return lambda *arguments: next(_iter_lengths(arguments[first:]), 0)


def _iter_lengths(values: tuple[Any, ...]) -> Iterator[int]:
    """Yield the length of each array or `bytes` in nested tuples.

    Until the compiler is imported, text counts about by its tokens, so a small file needs none.
    """
    for value in values:
        if isinstance(value, tuple):
            yield from _iter_lengths(value)
        elif isinstance(value, np.ndarray):
            yield len(value)
        elif isinstance(value, bytes):
            yield len(value) if "numba" in sys.modules else len(value) // _BYTES_PER_ELEMENT


class UncheckedKernel:
    """A kernel that skips Numba's type dispatch, which can cost more than a short call itself.

    Once it is compiled, `call` is the machine code, so callers must always pass the same types.
    While it is interpreted, `call` raises a TypeError for any others.
    """

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self._kernel = Kernel(function, **options)
        self._types: Hashable = None
        self.call: Callable[..., Any] = self._check_and_call

    def _check_and_call(self, *arguments: Any) -> Any:
        self._types = self._types or interpreter.describe_type(arguments)
        _check_types(self._kernel, self._types, arguments)
        if entry_point := self._kernel.find_entry_point(arguments):
            self.call = entry_point
        return (entry_point or self._kernel)(*arguments)


def bind_kernel(function: Kernel, bound: tuple[Any, ...], examples: tuple[Any, ...]) -> Any:
    """Bind a kernel's first arguments. The others must have the types of `examples`.

    Like an `UncheckedKernel`, the result checks types only until the kernel is compiled.
    """
    if entry_point := function.find_entry_point(bound + examples):
        return functools.partial(entry_point, *bound)
    types = interpreter.describe_type(bound + examples)
    is_flag = [isinstance(example, bool) for example in bound + examples]

    def check_and_call(*values: Any) -> Any:
        # For a boolean, machine code takes the truth value of any object.
        arguments = tuple(bool(x) if flag else x for x, flag in zip_longest(values, is_flag))
        _check_types(function, types, arguments)
        if (entry_point := function.find_entry_point(arguments)) and (target := reference()):
            # Callers keep the partial, so it is redirected in place.
            target.__setstate__((entry_point, target.args, None, None))
        return function(*arguments)

    result = functools.partial(check_and_call, *bound)
    reference: Any = weakref.ref(result)  # a cycle would keep a deleted model's file mapped
    return result


def _check_types(function: Any, expected: Hashable, arguments: tuple[Any, ...]) -> None:
    if (received := interpreter.describe_type(arguments)) != expected:
        raise TypeError(f"{function.__name__} expects the types {expected}, not {received}")


def inline_kernel(function: Callable[..., Any]) -> Any:
    """Mark a function that only kernels call. It is inlined into them."""
    register_jitable(function)
    return function


def register_jitable(function: Callable[..., Any], allocates: bool = False) -> None:
    """Let kernels call a plain Python function."""
    registry.FUNCTIONS[function] = registry.Callee(function, allocates)


def register_methods(tuple_type: type, *names: str, allocates: bool = False) -> None:
    """Let kernels call these methods of a named tuple. No other method may have their names."""
    for name in names:
        registry.METHODS[name] = registry.Callee(getattr(tuple_type, name), allocates)


@inline_kernel
def mix_hash(key: int) -> Any:
    """Spread a key's bits over the high half of an unsigned 64-bit integer."""
    bits = to_uint64(key)
    return to_uint64((bits ^ bits >> 29) * 0x9E3779B97F4A7C15)


@inline_kernel
def get_bucket(key: int, bucket_count: int) -> int:
    """Return a hash of `key` in `range(bucket_count)`, with no division."""
    return to_int64((mix_hash(key) >> 32) * to_uint64(bucket_count) >> 32)
