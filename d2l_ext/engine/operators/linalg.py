"""Linear algebra on the last two axes. Any leading axes are a batch."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from d2l_ext.engine.operators.registry import operator


def _register(name: str, **traits: Any) -> Any:
    return operator(f"_linalg_{name}", f"linalg_{name}", **traits)


def _validate_square(A: Tensor) -> None:
    if A.ndim < 2 or A.shape[-1] != A.shape[-2]:
        raise ValueError(f"expected A of shape (..., n, n), got {tuple(A.shape)}")


def _get_triangle(A: Tensor, lower: bool, transpose: bool = False) -> Tensor:
    _validate_square(A)
    triangle = A.tril() if lower else A.triu()
    return triangle.mT if transpose else triangle


@_register("gemm2")
def multiply_matrices(
    A: Tensor,
    B: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1,
    axis: int = -2,
) -> Tensor:
    """`axis` indexes the matrices' rows."""
    left, right = A.movedim(axis, -2), B.movedim(axis, -2)
    left, right = left.mT if transpose_a else left, right.mT if transpose_b else right
    if left.shape[:-2] != right.shape[:-2] or left.shape[-1] != right.shape[-2]:
        raise ValueError(
            f"expected equal batch and inner dimensions, got shapes {tuple(A.shape)} and "
            f"{tuple(B.shape)} with {transpose_a=}, {transpose_b=}"
        )
    product = (left @ right).movedim(-2, axis)
    return product if alpha == 1 else alpha * product


@_register("gemm")
def multiply_and_add(
    A: Tensor,
    B: Tensor,
    C: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1,
    beta: float = 1,
    axis: int = -2,
) -> Tensor:
    product = multiply_matrices(
        A, B, transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis
    )
    if C.shape != product.shape:
        raise ValueError(f"expected C of shape {tuple(product.shape)}, got {tuple(C.shape)}")
    return product.add(C, alpha=beta)


@_register("syrk")
def multiply_by_transpose(A: Tensor, *, transpose: bool = False, alpha: float = 1) -> Tensor:
    return multiply_matrices(A, A, transpose_a=transpose, transpose_b=not transpose, alpha=alpha)


@_register("trmm")
def multiply_triangular(
    A: Tensor,
    B: Tensor,
    *,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1,
) -> Tensor:
    triangle = _get_triangle(A, lower, transpose)
    return multiply_matrices(*((B, triangle) if rightside else (triangle, B)), alpha=alpha)


@_register("trsm")
def solve_triangular(
    A: Tensor,
    B: Tensor,
    *,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1,
) -> Tensor:
    triangle = _get_triangle(A, lower, transpose)
    upper = lower == transpose
    return torch.linalg.solve_triangular(triangle, alpha * B, upper=upper, left=not rightside)


@_register("potrf")
def factorize_cholesky(A: Tensor, *, lower: bool = True) -> Tensor:
    return torch.linalg.cholesky(A, upper=not lower)


@_register("potri")
def invert_from_cholesky(A: Tensor, *, lower: bool = True) -> Tensor:
    """Return the inverse of the matrix whose Cholesky factor is `A`."""
    identity = torch.eye(A.shape[-1], dtype=A.dtype, device=A.device)
    inverse_factor = solve_triangular(A, identity, transpose=not lower, lower=lower)
    return inverse_factor.mT @ inverse_factor


@_register("gelqf", outputs=2)
def factorize_lq(A: Tensor) -> Sequence[Tensor]:
    """Return `Q`, with orthonormal rows, and the lower triangular `L`, where `A = L @ Q`."""
    if A.ndim < 2 or A.shape[-2] > A.shape[-1]:
        raise ValueError(f"expected A of shape (..., m, n) with m <= n, got {tuple(A.shape)}")
    return [factor.mT for factor in torch.linalg.qr(A.mT)]


@_register("syevd", outputs=2)
def decompose_symmetric(A: Tensor) -> Sequence[Tensor]:
    """Return the eigenvectors as rows, with the largest entry positive, and the eigenvalues."""
    eigenvalues, columns = torch.linalg.eigh(A)
    largest_entries = columns.gather(-2, columns.abs().argmax(-2, keepdim=True))
    return (columns * largest_entries.sign()).mT, eigenvalues


@_register("inverse")
def invert(A: Tensor) -> Tensor:
    return torch.linalg.inv(A)


@_register("det", has_numpy_scalars=True)
def compute_determinant(A: Tensor) -> Tensor:
    return torch.linalg.det(A)


@_register("slogdet", outputs=2, has_numpy_scalars=True)
def compute_log_determinant(A: Tensor) -> Sequence[Tensor]:
    """Return the determinant's sign, and the logarithm of its absolute value."""
    return torch.linalg.slogdet(A)


@_register("sumlogdiag")
def sum_log_diagonal(A: Tensor) -> Tensor:
    return extract_diagonal(A).log().sum(-1)


@_register("extractdiag")
def extract_diagonal(A: Tensor, *, offset: int = 0) -> Tensor:
    _validate_square(A)
    return A.diagonal(offset, -2, -1)


@_register("makediag")
def make_diagonal(A: Tensor, *, offset: int = 0) -> Tensor:
    return A.diag_embed(offset)


def _get_triangle_indices(size: int, offset: int, lower: bool, device: torch.device) -> Tensor:
    """Return rows and columns. A lower triangle is packed by row, and an upper one by column."""
    indices = torch.tril_indices(size, size, -abs(offset), device=device)
    return indices if offset < 0 or (offset == 0 and lower) else indices.flip(0)


@_register("extracttrian")
def extract_triangle(A: Tensor, *, offset: int = 0, lower: bool = True) -> Tensor:
    _validate_square(A)
    return A[..., *_get_triangle_indices(A.shape[-1], offset, lower, A.device)]


@_register("maketrian")
def make_triangle(A: Tensor, *, offset: int = 0, lower: bool = True) -> Tensor:
    side = math.isqrt(2 * A.shape[-1])
    if side * (side + 1) != 2 * A.shape[-1]:
        raise ValueError(f"expected A of shape (..., n * (n + 1) / 2), got {tuple(A.shape)}")
    size = side + abs(offset)
    matrices = A.new_zeros(*A.shape[:-1], size, size)
    matrices[..., *_get_triangle_indices(size, offset, lower, A.device)] = A
    return matrices


@operator("khatri_rao")
def multiply_khatri_rao(*matrices: Tensor) -> Tensor:
    """Return the Kronecker product of corresponding columns."""
    shapes = [tuple(matrix.shape) for matrix in matrices]
    if any(shape[1:] != (shapes[0][-1],) for shape in shapes):
        raise ValueError(f"expected matrices with equal column counts, got shapes {shapes}")
    product = matrices[0]
    for matrix in matrices[1:]:
        product = (product[:, None] * matrix).flatten(0, 1)
    return product
