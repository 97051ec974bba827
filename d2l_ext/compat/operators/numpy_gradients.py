"""Fixes for the `mxnet.np` operators to which real MXNet gives a wrong or a zero gradient.

This module is imported while MXNet finishes importing, so its functions take `mx`.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np


def patch_gradients(mx: ModuleType) -> None:
    for namespace in (mx.nd.np, mx.sym.np):
        _patch_wrong_gradients(namespace)
        _patch_moments(mx, namespace)
        _patch_decompositions(mx, namespace)
        _patch_matrix_norms(mx, namespace)
    for name in ("atleast_1d", "atleast_2d", "atleast_3d"):
        for namespace in (mx.np, mx.nd.np, mx.sym.np):
            setattr(namespace, name, _wrap_reshaping(mx, getattr(namespace, name)))
        mx.np.multiarray._NUMPY_ARRAY_FUNCTION_DICT[getattr(np, name)] = getattr(mx.np, name)


def _may_need_gradient(mx: ModuleType, array: Any) -> bool:
    is_symbol = isinstance(array, mx.sym.Symbol)
    return is_symbol or (mx.autograd.is_recording() and array.dtype.kind == "f")


def _get_interface(mx: ModuleType, array: Any) -> Any:
    return mx.sym if isinstance(array, mx.sym.Symbol) else mx.nd


def _reshape_like(mx: ModuleType, array: Any, template: Any) -> Any:
    interface = _get_interface(mx, array)  # Its `reshape_like` rejects an array without axes.
    return interface.npx.reshape_like(interface.np.expand_dims(array, 0), template)


def _patch_wrong_gradients(namespace: Any) -> None:
    """Express the operators whose gradients are wrong through those whose gradients are right.

    `where` with one scalar sends the gradient to the elements that were not selected, `arctan2` of
    a scalar swaps its operands, and `rot90` turns the gradient the wrong way if `k` is odd.
    """
    operators, full_like = namespace._internal, namespace.full_like
    rotate = operators.rot90

    def where_lscalar(condition: Any, y: Any, scalar: float, out: Any = None) -> Any:
        return operators.where(condition, full_like(y, scalar), y, out=out)

    def where_rscalar(condition: Any, x: Any, scalar: float, out: Any = None) -> Any:
        return operators.where(condition, x, full_like(x, scalar), out=out)

    def rarctan2_scalar(x2: Any, scalar: float, out: Any = None, is_int: bool = False) -> Any:
        return operators.arctan2(full_like(x2, scalar), x2, out=out)

    def rot90(data: Any, k: int, axes: tuple[int, int]) -> Any:
        rotated = rotate(data, k=k - k % 2, axes=axes)
        return namespace.swapaxes(operators.flip(rotated, axes[1]), *axes) if k % 2 else rotated

    for function in where_lscalar, where_rscalar, rarctan2_scalar, rot90:
        setattr(operators, function.__name__, function)


def _patch_moments(mx: ModuleType, namespace: Any) -> None:
    """`var` and `std` have a gradient of zero. Where one may be needed, compute them in steps."""
    operators = namespace._internal

    def wrap_moment(original: Callable[..., Any], finish: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def compute_moment(a: Any, out: Any = None, **options: Any) -> Any:
            if not _may_need_gradient(mx, a):
                return original(a, out=out, **options)
            axis, keepdims = options.get("axis"), options.get("keepdims", False)
            a = a.astype(dtype) if (dtype := options.get("dtype")) is not None else a
            squares = namespace.square(a - a.mean(axis, keepdims=True))
            variance = squares.mean(axis, keepdims=keepdims)
            if ddof := options.get("ddof"):  # A symbol has no shape from which to take the count.
                count = namespace.ones_like(squares).sum(axis, keepdims=keepdims)
                variance = variance * (count / (count - ddof))
            return finish(variance, out=out)

        return compute_moment

    operators.var = wrap_moment(operators.var, functools.partial(namespace.multiply, x2=1))
    operators.std = wrap_moment(operators.std, namespace.sqrt)


def _wrap_reshaping(mx: ModuleType, original: Callable[..., Any]) -> Callable[..., Any]:
    """`atleast_1d` and its like have a gradient of zero, so only their shapes are used."""

    @functools.wraps(original)
    def reshape(*arrays: Any, **options: Any) -> Any:
        results = original(*arrays, **options)
        if options or not any(_may_need_gradient(mx, array) for array in arrays):
            return results
        if len(arrays) == 1:
            return _reshape_like(mx, arrays[0], results)
        return [_reshape_like(mx, array, results[index]) for index, array in enumerate(arrays)]

    return reshape


def _patch_decompositions(mx: ModuleType, namespace: Any) -> None:
    """`pinv`, `eigh` and `eigvalsh` have a gradient of zero, so their results act as constants.

    Each gets its differential added, for a change in the operand that is zero but has a gradient.
    """
    linalg, multiply = namespace.linalg, namespace.matmul
    pinv, eigh, eigvalsh = linalg.pinv, linalg.eigh, linalg.eigvalsh

    def transpose(matrix: Any) -> Any:
        return namespace.swapaxes(matrix, -1, -2)

    def stop_gradient(a: Any) -> Any:
        return _get_interface(mx, a).stop_gradient(a.as_nd_ndarray()).as_np_ndarray()

    @functools.wraps(pinv)
    def invert(a: Any, *args: Any, **options: Any) -> Any:
        inverse = pinv(a, *args, **options)
        if not _may_need_gradient(mx, a):
            return inverse
        constant = stop_gradient(a)
        change = a - constant
        # Golub and Pereyra, 1973: -P dA P + P P' dA' (I - A P) + (I - P A) dA' P' P.
        left = multiply(multiply(inverse, transpose(inverse)), transpose(change))
        right = multiply(transpose(multiply(inverse, change)), inverse)
        left = left - multiply(multiply(left, constant), inverse)
        right = right - multiply(multiply(inverse, constant), right)
        return inverse - multiply(multiply(inverse, change), inverse) + left + right

    def rotate_change(a: Any, vectors: Any) -> Any:
        """Return the symmetric part of the change in `a`, in the basis of its eigenvectors."""
        change = a - stop_gradient(a)
        return multiply(multiply(transpose(vectors), (change + transpose(change)) / 2), vectors)

    def perturb_values(values: Any, rotated: Any) -> Any:
        return values + namespace.diagonal(rotated, axis1=-2, axis2=-1)

    @functools.wraps(eigvalsh)
    def compute_eigenvalues(a: Any, UPLO: str = "L") -> Any:
        if not _may_need_gradient(mx, a):
            return eigvalsh(a, UPLO)
        values, vectors = eigh(a, UPLO)
        return perturb_values(values, rotate_change(a, vectors))

    @functools.wraps(eigh)
    def decompose(a: Any, UPLO: str = "L") -> Any:
        if not _may_need_gradient(mx, a):
            return eigh(a, UPLO)
        values, vectors = eigh(a, UPLO)
        rotated = rotate_change(a, vectors)
        gaps = namespace.expand_dims(values, -2) - namespace.expand_dims(values, -1)
        mixing = rotated / namespace.where(gaps == 0, float("inf"), gaps)
        return perturb_values(values, rotated), vectors + multiply(vectors, mixing)

    linalg.pinv, linalg.eigh, linalg.eigvalsh = invert, decompose, compute_eigenvalues


def _patch_matrix_norms(mx: ModuleType, namespace: Any) -> None:
    """The matrix norms of order ±2, and of order ±1 without `axis`, have wrong gradients."""
    original = namespace.linalg.norm

    @functools.wraps(original)
    def compute_norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
        if ord not in (1, -1, 2, -2) or not _may_need_gradient(mx, x):
            return original(x, ord, axis, keepdims)
        if axis is None and isinstance(x, mx.nd.NDArray) and x.ndim == 2:  # A symbol has no `ndim`.
            axis = 0, 1
        result = original(x, ord, axis, keepdims)
        if abs(ord) == 1 or not (isinstance(axis, tuple) and len(axis) == 2):
            return result
        singular_values = namespace.linalg.svd(namespace.moveaxis(x, axis, (-2, -1)))[1]
        extreme = singular_values.max(-1) if ord == 2 else singular_values.min(-1)
        return _reshape_like(mx, extreme, result) if keepdims else extreme

    namespace.linalg.norm = compute_norm
