"""Shims for what MXNet 1.9.1 expects of older Python, NumPy, SciPy and IPython."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

_NUMPY_CONSTANTS = {
    "PZERO": 0.0,
    "NZERO": -0.0,
    "PINF": float("inf"),
    "NINF": float("-inf"),
    "Inf": float("inf"),
    "NAN": float("nan"),
    "NaN": float("nan"),
}
_NUMPY_RENAMED = {
    "alltrue": "all",
    "sometrue": "any",
    "round_": "round",
    "product": "prod",
    "trapz": "trapezoid",
}
_NUMPY_FINANCIAL = ("mirr", "npv", "pmt", "ppmt", "pv", "rate")


@contextmanager
def provide_removed_numpy_names() -> Iterator[None]:
    """Inside the block, give NumPy the removed names that `mxnet.numpy` copies on import."""
    import numpy as np

    def in1d(ar1: Any, ar2: Any, *args: Any, **kwargs: Any) -> Any:
        return np.isin(ar1, ar2, *args, **kwargs).reshape(-1)

    def msort(a: Any) -> Any:
        return np.sort(a, axis=0)

    present = vars(np)
    names = {
        **_NUMPY_CONSTANTS,
        **{old: present.get(new) for old, new in _NUMPY_RENAMED.items()},
        **{name: partial(_call_financial, name) for name in _NUMPY_FINANCIAL},
        "in1d": in1d,
        "msort": msort,
    }
    with patch_namespace(present, names):
        yield


def _call_financial(name: str, *args: Any, **kwargs: Any) -> Any:
    if find_spec("numpy_financial") is None:
        raise NotImplementedError(f"{name} has moved out of NumPy: pip install numpy-financial")

    def to_numpy(value: Any) -> Any:
        return value.asnumpy() if hasattr(value, "asnumpy") else value

    function = getattr(import_module("numpy_financial"), name)
    return function(*map(to_numpy, args), **{key: to_numpy(kwargs[key]) for key in kwargs})


@contextmanager
def provide_distutils_version() -> Iterator[None]:
    """Inside the block, stub `distutils.version`, which MXNet uses to compare NumPy versions."""

    def parse_version(version: str) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", version)[:3]))

    package, module = ModuleType("distutils"), ModuleType("distutils.version")
    vars(module).update(LooseVersion=parse_version, StrictVersion=parse_version)
    with patch_namespace(sys.modules, {"distutils": package, "distutils.version": module}):
        yield


@contextmanager
def suppress_syntax_warnings() -> Iterator[None]:
    """Suppress the warnings that compiling MXNet's invalid escape sequences emits."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        yield


def patch_scipy_sparse(mx: ModuleType) -> None:
    """Stop `nd.array` from accessing `scipy.sparse.csr`, which SciPy 2 will remove."""
    if mx.nd.utils.spsp is not None:
        mx.nd.utils.spsp = mx.nd.sparse.spsp = _ScipySparse()


class _ScipySparse:
    def __getattr__(self, name: str) -> Any:
        if name == "csr":
            return self
        if name == "csr_matrix" and "scipy.sparse" not in sys.modules:
            return self._CsrPlaceholder
        return getattr(import_module("scipy.sparse"), name)

    class _CsrPlaceholder:
        """For `isinstance` checks before SciPy is imported, when nothing can be a `csr_matrix`."""

        def __new__(cls, *args: Any, **kwargs: Any) -> Any:
            return import_module("scipy.sparse").csr_matrix(*args, **kwargs)


def restore_set_matplotlib_formats(display: ModuleType) -> None:
    """Restore the function that IPython 9 removed. Outside IPython it does nothing."""

    def set_matplotlib_formats(*formats: str, **kwargs: Any) -> None:
        from IPython import get_ipython

        if get_ipython() is not None:
            from matplotlib_inline import backend_inline

            backend_inline.set_matplotlib_formats(*formats, **kwargs)

    vars(display)["set_matplotlib_formats"] = set_matplotlib_formats


@contextmanager
def patch_namespace(namespace: dict[str, Any], names: dict[str, Any]) -> Iterator[None]:
    """Inside the block, add to `namespace` the items of `names` that it lacks."""
    missing = names.keys() - namespace.keys()
    namespace.update({name: names[name] for name in missing})
    try:
        yield
    finally:
        for name in missing:
            if namespace.get(name) is names[name]:
                del namespace[name]
