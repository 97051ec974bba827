"""APIs of Python, NumPy, pandas and matplotlib that the book's code from around 2018 uses.

Only the kernel and the runner restore them; a plain `import d2l_ext` does not.
"""

import functools
import os
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from d2l_ext.compat import import_hooks
from d2l_ext.compat.programs import ml_notes, spawning


def restore_legacy_apis() -> None:
    # The house-price section finds its numeric columns with `dtypes != 'object'`.
    os.environ.setdefault("PANDAS_FUTURE_INFER_STRING", "0")
    vars(time).setdefault("clock", time.perf_counter)
    import_hooks.on_import("numpy", _restore_numpy_aliases)
    import_hooks.on_import("pandas", _restore_pandas_defaults)
    import_hooks.on_import("matplotlib.pyplot", _restore_stem_option)
    import_hooks.on_import("multiprocessing.pool", spawning.patch_pool)
    ml_notes.provide_ml_models()
    if not has_legacy_apis():
        sys.meta_path.append(_GluonbookFinder())  # Last, so that a user's own copy is found first.


def has_legacy_apis() -> bool:
    return any(isinstance(finder, _GluonbookFinder) for finder in sys.meta_path)


def _restore_numpy_aliases(np: ModuleType) -> None:
    builtins = {kind.__name__: kind for kind in (complex, float, int, object, str)}
    for name, value in {**builtins, "bool": np.bool_, "asscalar": lambda a: a.item()}.items():
        vars(np).setdefault(name, value)


def _restore_pandas_defaults(pd: ModuleType) -> None:
    """Restore pandas 1 defaults: `mean` skips text columns, and `get_dummies` returns uint8."""
    mean, get_dummies = pd.DataFrame.mean, pd.get_dummies
    vars(pd)["get_dummies"] = functools.wraps(get_dummies)(
        functools.partial(get_dummies, dtype="uint8")
    )

    @functools.wraps(mean)
    def compute_numeric_mean(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return mean(self, *args, **kwargs)
        except TypeError:
            return mean(self, *args, **{"numeric_only": True, **kwargs})

    pd.DataFrame.mean = compute_numeric_mean


def _restore_stem_option(plt: ModuleType) -> None:
    """Accept `use_line_collection`, which matplotlib 3.8 removed when it became the only mode."""
    stem = plt.stem

    @functools.wraps(stem)
    def stem_with_option(*args: Any, use_line_collection: bool = True, **kwargs: Any) -> Any:
        return stem(*args, **kwargs)

    vars(plt)["stem"] = stem_with_option


class _GluonbookFinder:
    """Resolves `gluonbook`, the former name of d2lzh, to d2lzh."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == "gluonbook" else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules["gluonbook"] = d2lzh = import_module("d2lzh")
        if hasattr(d2lzh, "utils"):  # Otherwise it would be imported again, unpatched.
            sys.modules["gluonbook.utils"] = d2lzh.utils
