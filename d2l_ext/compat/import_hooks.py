"""Hooks that run around another package's import, without triggering that import."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

type AfterHook = Callable[[ModuleType], None]
type ContextHook = Callable[[], AbstractContextManager[None]]
type SelectSpec = Callable[[ModuleSpec | None], ModuleSpec | None]


def on_import(
    name: str,
    after: AfterHook,
    during: ContextHook = nullcontext,
    select_spec: SelectSpec = lambda found: found,
) -> None:
    """Call `after(module)` whenever `name` is imported; both happen inside `during()`.

    `select_spec` receives the spec that Python found, or None, and returns the one to import.
    If `name` is already imported, `after` is called immediately.
    """
    module = sys.modules.get(name)
    if module is None:
        sys.meta_path.insert(0, _Finder(name, after, during, select_spec))
    else:
        after(module)


@contextmanager
def temporary_hook(name: str, after: AfterHook, during: ContextHook) -> Iterator[None]:
    """Like `on_import`, but only for imports inside the `with` block."""
    sys.meta_path.insert(0, finder := _Finder(name, after, during, lambda found: found))
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


@contextmanager
def atomic_import(package: str) -> Iterator[None]:
    """Make a failed or interrupted import of `package` inside the block safe to retry.

    Python keeps the submodules of a failed package in `sys.modules` and never rebinds them, so
    they are removed. SIGINT is deferred to the end of the block, because the package's own
    dependencies have the same problem.
    """
    pending_signals: list[int] = []
    defers_sigint = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    try:
        if defers_sigint:
            signal.signal(signal.SIGINT, lambda number, frame: pending_signals.append(number))
        try:
            yield
        finally:
            if defers_sigint:
                signal.signal(signal.SIGINT, signal.default_int_handler)
        if pending_signals:
            raise KeyboardInterrupt
    except BaseException:
        for name in [name for name in sys.modules if name.startswith(f"{package}.")]:
            del sys.modules[name]
        raise


class _Finder:
    """Delegates the search for one module to the other finders, and wraps its loader."""

    def __init__(
        self, name: str, after: AfterHook, during: ContextHook, select_spec: SelectSpec
    ) -> None:
        self.name, self.after, self.during, self.select_spec = name, after, during, select_spec

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self.name:
            return None
        remaining_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in remaining_finders)
        spec = self.select_spec(next(filter(None, specs), None))
        if spec is not None and spec.origin is not None:
            spec.loader = _Loader(spec.loader, self)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, finder: _Finder) -> None:
        self._loader, self._finder = loader, finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        with self._finder.during():
            self._loader.exec_module(module)
            self._finder.after(module)
