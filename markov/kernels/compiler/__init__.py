"""Compile kernels with Numba. Importing this takes as long as a small job, so `jit` defers it."""

from collections.abc import Callable
from typing import Any

import numba

from markov.kernels.compiler.disk_cache import DiskCache
from markov.kernels.compiler.events import install_listener
from markov.kernels.compiler.pipeline import Pipeline

install_listener()


def create_dispatcher(function: Callable[..., Any], nogil: bool, allocates: bool) -> Any:
    """Return a callable that loads or compiles `function` for the types of its arguments."""
    options: dict[str, Any] = {
        "nogil": nogil,
        "_nrt": allocates,  # without the runtime, passing an array costs no reference counting
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "pipeline_class": Pipeline,
    }
    dispatcher: Any = numba.njit(function, **options)
    dispatcher._cache = DiskCache(function)
    return dispatcher
