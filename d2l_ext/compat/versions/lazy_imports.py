"""Speed up `import mxnet` by deferring dependencies that most runs never use."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from d2l_ext.compat.versions.version_shims import patch_namespace

# For quantization, test helpers, sparse arrays and downloads.
_DEFERRED_MODULES = ("scipy.stats", "scipy.sparse", "requests")


@contextmanager
def defer_imports() -> Iterator[None]:
    """Inside the block, resolve `_DEFERRED_MODULES` to proxies that import them on first use."""
    installed = [name for name in _DEFERRED_MODULES if find_spec(name.partition(".")[0])]
    with patch_namespace(sys.modules, {name: _LazyModule(name) for name in installed}):
        yield


class _LazyModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)
