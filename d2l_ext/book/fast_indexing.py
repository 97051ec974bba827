"""A fast path for the book's cross-entropy, `y_hat[range(len(y_hat)), y]`, or with a list.

MXNet's general indexing runs a dozen operators for that key: a third of the section's time.
"""

import functools
from types import ModuleType
from typing import Any

from d2l_ext.environment import engine_selection


def _is_identity(rows: list[Any]) -> bool:
    return all(type(row) is int and row == index for index, row in enumerate(rows))


def patch_row_indexing(mx: ModuleType) -> None:
    if engine_selection.uses_torch():  # It has a path of its own.
        return
    np = mx.np
    original = np.ndarray.__getitem__

    @functools.wraps(original)
    def __getitem__(self: Any, key: Any) -> Any:
        match key:
            case tuple((list() as row_list, np.ndarray() as columns)) if (
                self.ndim == 2 and row_list and _is_identity(row_list)
            ):
                key = range(len(row_list)), columns
        match key:
            case tuple((range() as rows, np.ndarray() as columns)) if (
                self.ndim == 2
                and rows
                and columns.shape == (len(rows),)
                and columns.dtype == "int32"
            ):
                context = self.ctx
                row_indexes = np.arange(rows.start, rows.stop, rows.step, "int32", context)
                return mx.npx.gather_nd(self, np.stack([row_indexes, columns.as_in_ctx(context)]))
        return original(self, key)

    np.ndarray.__getitem__ = __getitem__
