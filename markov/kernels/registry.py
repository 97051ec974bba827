"""The plain Python functions and methods that kernels may call. `jit` adds them."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Callee(NamedTuple):
    function: Callable[..., Any]
    allocates: bool = False
    is_inlined: bool = True


FUNCTIONS: dict[Callable[..., Any], Callee] = {}  # by the object that the source calls
METHODS: dict[str, Callee] = {}  # by name
