"""Cases of `mxnet.np`'s products, solvers and decompositions."""

import numpy as np

from ..registry import FORWARD_ONLY, SIGN_FREE, add_case
from .generators import add_prefix, draw_matrices

add_case(
    "_np_dot _npi_matmul",
    lambda rng: (
        [
            rng.floats(*rng.choice((), (2,), (2, 4)), 3),
            rng.floats(*rng.choice((3,), (3, 4), (2, 3, 5), (2, 2))),
        ],
        {},
    ),
)
add_case(
    "_npi_tensordot",
    lambda rng: (
        [rng.floats(2, 3, 4), rng.floats(4, 2, 5)],
        {"a_axes_summed": (0, 2), "b_axes_summed": (1, 0)},
    ),
)
add_case(
    "_npi_tensordot_int_axes",
    lambda rng: ([rng.floats(2, 3, 3), rng.floats(3, 3, 2)], {"axes": rng.integer(0, 2)}),
)
add_case(
    "_npi_einsum",
    lambda rng: (
        [rng.floats(3, 3), rng.floats(3, 2)],
        {"subscripts": rng.choice("ij,jk", "ii,jk->kj", "...j,jk->...")},
    ),
)
add_case(
    "_npi_norm",
    lambda rng: (
        [rng.floats(3, 4)],
        {"keepdims": rng.boolean()}
        | rng.choice(
            {"flag": -2},
            {"flag": 1, "axis": (0, 1)},
            {"flag": 2, "axis": (0, 1)},
            {"flag": -1, "axis": 1, "ord": rng.choice(1, 3)},
        ),
    ),
    FORWARD_ONLY,
)
add_case(
    add_prefix("cholesky eigvalsh"), lambda rng: ([draw_matrices(rng, True)], {}), FORWARD_ONLY
)
add_case(
    add_prefix("svd eigh"), lambda rng: ([draw_matrices(rng, True)], {}), FORWARD_ONLY, SIGN_FREE
)
add_case(
    add_prefix("eig eigvals"),
    lambda rng: ([np.triu(draw_matrices(rng))], {}),
    FORWARD_ONLY,
    SIGN_FREE,
)
add_case(
    "_npi_solve",
    lambda rng: ([A := draw_matrices(rng), rng.floats(*A.shape[:-1], rng.integer(1, 3))], {}),
)
add_case(
    "_npi_tensorinv",
    lambda rng: ([(rng.floats(4, 4) + 6 * np.eye(4, dtype="float32")).reshape(2, 2, 4)], {}),
)
add_case(
    "_npi_tensorsolve",
    lambda rng: (
        [(rng.floats(4, 4) + 6 * np.eye(4, dtype="float32")).reshape(4, 2, 2), rng.floats(4)],
        {},
    ),
)
add_case(
    "_npi_pinv", lambda rng: ([rng.floats(2, 2, 5), np.float32([0.01, 0.9])], {}), FORWARD_ONLY
)
add_case(
    "_npi_pinv_scalar_rcond", lambda rng: ([rng.floats(5, 2)], rng.subset(rcond=0.9)), FORWARD_ONLY
)
