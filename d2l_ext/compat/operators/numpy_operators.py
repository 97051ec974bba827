"""Fixes for `mxnet.np` operators that return wrong results, in `mx.nd` and `mx.sym` alike.

This module is imported while MXNet finishes importing, so its functions take `mx`.
"""

import functools
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from d2l_ext.compat.versions.numpy_2 import with_numpy_names


def patch_operators(mx: ModuleType) -> None:
    for namespace in (mx.nd.np, mx.sym.np):
        _patch_pad(namespace)
        _patch_choice(namespace)


def _patch_pad(namespace: Any) -> None:
    """`pad` uses the removed `numpy.compat`, and pads with 0 whatever `constant_values` is."""
    original = with_numpy_names(namespace.pad, compat=SimpleNamespace(basestring=str))

    @functools.wraps(original)
    def pad(x: Any, pad_width: Any, mode: str = "constant", **kwargs: Any) -> Any:
        padded = original(x, pad_width, mode, **kwargs)  # It also validates the arguments.
        if value := kwargs.get("constant_values"):
            return namespace._internal.pad(x, pad_width, mode="constant", constant_value=value)
        return padded

    namespace.pad = pad


def _patch_choice(namespace: Any) -> None:
    """Without replacement or weights, `choice` returns a reservoir sample in its slot order."""
    operators = namespace._internal
    if not (original := getattr(operators, "choice", None)):
        return

    @functools.wraps(original)
    def choice(*args: Any, size: Any, out: Any = None, **kwargs: Any) -> Any:
        if kwargs["replace"] or kwargs["weighted"] or size is None:
            return original(*args, size=size, out=out, **kwargs)
        sample = original(*args, size=size, **kwargs).reshape(-1)
        # Sort by random keys, because a hybridized block cannot contain the shuffle operator.
        ctx = getattr(sample, "ctx", None)
        keys = namespace.random.uniform(size=int(np.prod(size)), dtype="float64", ctx=ctx)
        indexes = namespace.take(sample, namespace.argsort(keys)).reshape(size)
        return indexes if out is None else indexes.copyto(out)

    operators.choice = choice
