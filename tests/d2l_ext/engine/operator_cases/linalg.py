"""Cases of linear algebra, in float64 so that poor conditioning stays within the tolerance."""

import numpy as np

from .registry import FORWARD_ONLY, add_case


def draw_matrices(rng, count=1, size=3):
    batch_shape = rng.choice((), (2,), (2, 1))
    return list(rng.floats(count, *batch_shape, size, size).astype("float64") + 4 * np.eye(size))


def draw_positive_definite(rng):
    [A] = draw_matrices(rng)
    return [A @ A.swapaxes(-1, -2)], {}


def draw_product(rng, count):
    attributes = rng.subset(transpose_a=True, transpose_b=True, alpha=2, axis=rng.choice(0, -3))
    return list(rng.floats(count, 3, 3, 3)), attributes | (rng.subset(beta=3) if count == 3 else {})


def draw_triangular(rng):
    A, B = draw_matrices(rng, 2)
    attributes = rng.subset(transpose=True, rightside=True, lower=False, alpha=2)
    return [np.triu(A) if "lower" in attributes else np.tril(A), B], attributes


def draw_offset(rng):
    return rng.subset(offset=rng.choice(-1, 2))


add_case("_linalg_gemm2", lambda rng: draw_product(rng, 2))
add_case("_linalg_gemm", lambda rng: draw_product(rng, 3))
add_case("_linalg_syrk", lambda rng: ([rng.floats(2, 3, 4)], rng.subset(transpose=True, alpha=2)))
add_case("_linalg_trmm _linalg_trsm", draw_triangular)
add_case("_linalg_syevd", draw_positive_definite)
add_case("_linalg_potrf", lambda rng: (draw_positive_definite(rng)[0], rng.subset(lower=False)))
add_case(
    "_linalg_potri",
    lambda rng: ((case := draw_triangular(rng))[0][:1], {"lower": "lower" not in case[1]}),
)
add_case("_linalg_gelqf", lambda rng: ([rng.floats(2, rng.integer(2, 4), 3).astype("float64")], {}))
add_case(
    "_linalg_inverse _linalg_det _linalg_slogdet _linalg_sumlogdiag",
    lambda rng: (draw_matrices(rng), {}),
)
add_case("_linalg_extractdiag _linalg_makediag", lambda rng: (draw_matrices(rng), draw_offset(rng)))
add_case(
    "_linalg_extracttrian",
    lambda rng: (draw_matrices(rng, size=4), draw_offset(rng) | rng.subset(lower=False)),
)
add_case(
    "_linalg_maketrian",
    lambda rng: ([rng.floats(2, rng.choice(3, 6, 5))], draw_offset(rng) | rng.subset(lower=False)),
)
add_case(
    "khatri_rao",
    lambda rng: ([rng.floats(rows, 2) for rows in rng.shape(rng.integer(2, 3))], {}),
    FORWARD_ONLY,
)
