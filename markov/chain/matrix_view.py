"""Stand in for the dense `P` of a large chain, which has 4 GB for 22,000 states.

The source notebook evaluates `np.sum(P == 0)` and `np.where(P == 0, p, P)`. NumPy's dispatch
protocols let such expressions run on the sparse `Transitions`.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from markov.chain.transitions import Transitions
from markov.chain.validation import read_weights

MAX_ARRAY_STATES = 2000  # up to here, `P` is a plain array of at most 32 MB
_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_MAX_INDEXED_FRACTION = 1 / 8  # a larger selection takes less memory from the dense array


class MatrixView(NDArrayOperatorsMixin):
    """A (V, V) array that computes comparisons, `np.where`, sums and indexing sparsely.

    Any other use builds the dense array, which then backs every operation, writes included.
    """

    ndim = 2

    def __init__(self, matrix: Transitions, *, writeable: bool = True) -> None:
        self._matrix, self._writeable = matrix, writeable
        self._array: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self._matrix.size, self._matrix.size

    @property
    def size(self) -> int:
        return self._matrix.size**2

    @property
    def dtype(self) -> np.dtype:
        return self._matrix.values.dtype

    def sum(self, axis: Any = None, *args: Any, keepdims: bool = False, **kwargs: Any) -> Any:
        if args or kwargs or axis not in (None, 0, 1, -1, -2) or self._array is not None:
            return self._densify().sum(axis, *args, keepdims=keepdims, **kwargs)
        matrix = self._matrix.map_entries(lambda entries: entries.astype(float))
        by_row = axis in (1, -1)
        sums = matrix.advance(np.ones(matrix.size))[:, None] if by_row else matrix.column_sums[None]
        sums = sums.astype(np.zeros(0, self.dtype).sum().dtype)
        # One axis has length 1 by now. Summing again gives NumPy's result shape.
        return sums.sum(axis, keepdims=True) if keepdims else sums.sum(axis)

    def __getitem__(self, key: Any) -> Any:
        if self._array is None:
            # Indexing two zero-stride grids gives the coordinates that any NumPy key selects.
            grids = [
                np.broadcast_to(grid, self.shape) for grid in np.indices(self.shape, sparse=True)
            ]
            rows, columns = (grid[key] for grid in grids)
            is_slice = np.may_share_memory(rows, grids[0])
            writes_through = is_slice and self._writeable  # so it needs the dense array
            if rows.size <= _MAX_INDEXED_FRACTION * self.size and not writes_through:
                entries = self._matrix.get_entries(columns, rows)
                entries.flags.writeable = not is_slice
                return entries[()]
        return self._densify()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if not self._writeable:
            raise ValueError("P is read-only; assign a modified copy to the chain's P")
        self._densify()[key] = value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._densify(), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if ufunc in _COMPARISONS and method == "__call__" and not kwargs:
            return _apply_elementwise(ufunc, inputs)
        return getattr(ufunc, method)(*_densify_all(inputs), **_densify_all(kwargs))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where and len(args) == 3:
            return _apply_elementwise(np.where, args)
        if args and args[0] is self:
            if function is np.sum:
                return self.sum(*_densify_all(args[1:]), **_densify_all(kwargs))
            if function is np.count_nonzero:
                return (self != 0).sum(*args[1:], **kwargs)
            if function in (np.shape, np.ndim, np.size):
                return function(np.broadcast_to(0, self.shape), *args[1:], **kwargs)
        return function(*_densify_all(args), **_densify_all(kwargs))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'MatrixView' object has no attribute {name!r}")
        return getattr(self._densify(), name)

    def __len__(self) -> int:
        return self._matrix.size

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self._densify())

    def __contains__(self, value: Any) -> bool:
        return bool(np.sum(self == value))

    def __bool__(self) -> bool:
        raise ValueError("the truth value of a matrix is ambiguous; use any() or all()")

    def __repr__(self) -> str:
        return f"<MatrixView of shape {self.shape}, dtype {self.dtype}; np.asarray() densifies it>"

    def _densify(self) -> Any:
        if self._array is None:
            self._array = self._matrix.to_dense()
            self._array.flags.writeable = self._writeable
        return self._array


def expose_matrix(matrix: Transitions) -> Any:
    """Return `matrix` as a read-only array or, if it is large, as a read-only `MatrixView`."""
    view = MatrixView(matrix, writeable=False)
    return view if matrix.size > MAX_ARRAY_STATES else np.asarray(view)


def read_matrix(name: str, value: Any, size: int) -> Transitions:
    """Convert a dense matrix, a SciPy sparse matrix or, without densifying it, a `MatrixView`."""
    if not _is_sparse_view(value) or value.shape != (size, size):
        return Transitions.from_matrix(value, size, name)
    matrix = value._matrix.map_entries(lambda entries: read_weights(name, entries).copy())
    is_stored = matrix.values != matrix.fill[matrix.columns]
    if not matrix.values[is_stored].all():  # a zero among fill values has no sparse form
        return Transitions.from_matrix(value, size, name)
    offsets = np.append(0, is_stored.cumsum())[matrix.offsets]
    rows, values = matrix.rows[is_stored], matrix.values[is_stored]
    matrix = replace(matrix, offsets=offsets, rows=rows, values=values)
    matrix.reject_transposed(name, float(np.finfo(float).eps))
    return matrix


def _is_sparse_view(value: Any) -> bool:
    return isinstance(value, MatrixView) and value._array is None


def _apply_elementwise(function: Callable[..., np.ndarray], operands: Any) -> Any:
    """Return a view if `operands` are finite scalars and views of one matrix, else an array."""
    matrices = [operand._matrix for operand in operands if _is_sparse_view(operand)]
    scalars = [x for x in operands if isinstance(x, Real) and abs(float(x)) < np.inf]
    if len(matrices) + len(scalars) < len(operands) or not all(
        matrix.rows is matrices[0].rows and matrix.is_restart is matrices[0].is_restart
        for matrix in matrices
    ):
        return function(*_densify_all(operands))

    def apply(*entries: np.ndarray) -> np.ndarray:
        remaining = iter(entries)
        return function(*(next(remaining) if _is_sparse_view(x) else x for x in operands))

    return MatrixView(matrices[0].map_entries(apply, *matrices[1:]))


def _densify_all(value: Any) -> Any:
    """Replace each view in nested tuples, lists and dicts with its dense array."""
    if isinstance(value, dict):
        return {key: _densify_all(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_densify_all, value))
    if isinstance(value, tuple):
        return tuple(map(_densify_all, value))
    return value._densify() if isinstance(value, MatrixView) else value
