"""Products, norms, solvers and decompositions."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from d2l_ext.engine.operators.network import layers
from d2l_ext.engine.operators.numpy.reductions import reduce_axes, resolve_axes
from d2l_ext.engine.operators.numpy.statistics import as_floats
from d2l_ext.engine.operators.registry import Shape, operator

_EUCLIDEAN_FLAGS, _NUCLEAR_FLAG = (-2, 1), 2  # How MXNet's Python passes `ord`s that are no number.


@operator("_np_dot")
def dot(a: Tensor, b: Tensor) -> Tensor:
    if not a.ndim or not b.ndim:
        return a * b
    return layers.dot(a, b.movedim(-2, 0) if b.ndim > 2 else b)


@operator("_npi_matmul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@operator("_npi_tensordot")
def contract_axes(a: Tensor, b: Tensor, *, a_axes_summed: Shape, b_axes_summed: Shape) -> Tensor:
    if not a.ndim or not b.ndim:
        return a * b
    sizes = [a.shape[axis] for axis in a_axes_summed], [b.shape[axis] for axis in b_axes_summed]
    if sizes[0] != sizes[1]:  # PyTorch would broadcast an axis of size 1.
        raise ValueError("the summed axes differ in size: {} and {}".format(*sizes))
    return torch.tensordot(a, b, (list(a_axes_summed), list(b_axes_summed)))


@operator("_npi_tensordot_int_axes")
def contract_last_axes(a: Tensor, b: Tensor, *, axes: int) -> Tensor:
    return contract_axes(
        a, b, a_axes_summed=tuple(range(-axes, 0)), b_axes_summed=tuple(range(axes))
    )


@operator("_npi_einsum")
def einsum(*data: Tensor, subscripts: str, optimize: int = 0) -> Tensor:
    return torch.einsum(subscripts, *data).to(data[0].dtype)


@operator("_npi_norm")
def compute_norm(
    data: Tensor,
    *,
    ord: float = 2,
    axis: Shape | None = None,
    keepdims: bool = False,
    flag: int = -1,
) -> Tensor:
    floats = as_floats(data)
    if flag not in _EUCLIDEAN_FLAGS and len(axes := resolve_axes(data.ndim, axis)) == 2:
        order = "nuc" if flag == _NUCLEAR_FLAG else ord
        return torch.linalg.matrix_norm(floats, order, axis or axes, keepdims).to(data.dtype)

    def reduce(vectors: Tensor, axes: Shape, keepdims: bool) -> Tensor:
        return torch.linalg.vector_norm(vectors, ord, axes, keepdims)

    return reduce_axes(reduce, floats, axis, keepdims).to(data.dtype)


@operator("_npi_cholesky")
def factorize_cholesky(A: Tensor) -> Tensor:
    return torch.linalg.cholesky(A)


@operator("_npi_solve")
def solve(A: Tensor, B: Tensor) -> Tensor:
    if B.ndim == A.ndim - 1:
        return torch.linalg.solve(A, B[..., None])[..., 0]
    return torch.linalg.solve(A, B)


@operator("_npi_tensorinv")
def invert_tensor(a: Tensor, *, ind: int = 2) -> Tensor:
    size = math.prod(a.shape[ind:])
    return a.reshape(size, size).inverse().reshape(a.shape[ind:] + a.shape[:ind])


@operator("_npi_tensorsolve")
def solve_tensor_equation(a: Tensor, b: Tensor, *, a_axes: Shape = ()) -> Tensor:
    a = a.movedim(a_axes, tuple(range(-len(a_axes), 0)))
    shape = a.shape[-(a.ndim - b.ndim) :]  # As in NumPy, all axes if the ranks are equal.
    return torch.linalg.solve(a.reshape(b.numel(), b.numel()), b.flatten()).reshape(shape)


@operator("_npi_pinv")
def pseudo_invert(A: Tensor, rcond: Tensor, *, hermitian: bool = False) -> Tensor:
    return torch.linalg.pinv(A, rtol=rcond)


@operator("_npi_pinv_scalar_rcond")
def pseudo_invert_with_scalar(
    A: Tensor, *, rcond: float = 1e-15, hermitian: bool = False
) -> Tensor:
    return torch.linalg.pinv(A, rtol=rcond)


@operator("_npi_svd", outputs=3)
def decompose_singular_values(A: Tensor) -> Sequence[Tensor]:
    if A.ndim < 2 or A.shape[-2] > A.shape[-1]:
        raise ValueError(f"expected A of shape (..., m, n) with m <= n, got {tuple(A.shape)}")
    return torch.linalg.svd(A, full_matrices=False)


def _require_real(values: Tensor) -> Tensor:
    if not values.is_meta and values.imag.any():
        raise ValueError("A has complex eigenvalues, and MXNet has no complex dtype")
    return values.real.contiguous()


@operator("_npi_eig", outputs=2)
def decompose_eigenvalues(A: Tensor) -> Sequence[Tensor]:
    return list(map(_require_real, torch.linalg.eig(as_floats(A.detach()))))


@operator("_npi_eigvals")
def compute_eigenvalues(A: Tensor) -> Tensor:
    return _require_real(torch.linalg.eigvals(as_floats(A.detach())))


@operator("_npi_eigh", outputs=2)
def decompose_symmetric(A: Tensor, *, UPLO: Literal["L", "U"] = "L") -> Sequence[Tensor]:
    return torch.linalg.eigh(as_floats(A), UPLO)


@operator("_npi_eigvalsh")
def compute_symmetric_eigenvalues(A: Tensor, *, UPLO: Literal["L", "U"] = "L") -> Tensor:
    return torch.linalg.eigvalsh(as_floats(A), UPLO)
