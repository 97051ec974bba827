"""What MXNet's tests import that no longer exists: nose, distutils and NumPy's old aliases."""

import functools
import sys
import unittest
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from packaging.version import Version

_NUMPY_ALIASES = {"int": int, "float": float, "object": object, "NaN": np.nan, "Inf": np.inf}
_assert_raises = unittest.TestCase().assertRaises


def _expect_exception(*exception_types: type[Exception]) -> Callable[..., Any]:
    def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(test)
        def wrapper(*args: Any, **kwargs: Any) -> None:
            _assert_raises(exception_types, test, *args, **kwargs)

        return wrapper

    return decorate


def _assert_true(condition: object, message: str = "") -> None:
    assert condition, message


def _add_module(name: str, **members: Any) -> None:
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(members)


def install_legacy_names() -> None:
    """Define the missing modules and aliases for the rest of this process."""
    vars(np).update(_NUMPY_ALIASES)
    _add_module("distutils")
    _add_module("distutils.version", LooseVersion=Version, StrictVersion=Version)
    _add_module("nose")
    _add_module(
        "nose.tools",
        assert_raises=_assert_raises,
        make_decorator=functools.wraps,
        ok_=_assert_true,
        raises=_expect_exception,
    )
