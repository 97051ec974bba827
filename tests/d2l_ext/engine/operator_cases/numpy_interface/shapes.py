"""Cases of `mxnet.np`'s rearranging, joining and splitting."""

from ..registry import FORWARD_ONLY, add_case
from .generators import add_prefix, draw_array

add_case("_np_copy _np_squeeze _np_transpose", lambda rng: ([draw_array(rng)], {}))
add_case(
    "_np_reshape",
    lambda rng: (
        [rng.floats(2, 3, 2)],
        {"newshape": rng.choice(-1, (4, -1), (6, 2), (0, 2), (5,))},
    ),
)
add_case(
    "_npx_reshape",
    lambda rng: (
        [rng.floats(4, 1, 6)],
        {"newshape": rng.choice((-2, -1), (-2, -3, -4), (-5, 6), (-6, 2, -1, -4), (-3, -4))},
    ),
)
add_case(
    "_np_moveaxis",
    lambda rng: (
        [rng.floats(2, 3, 4)],
        rng.choice({"source": 0, "destination": -1}, {"source": (0, 1), "destination": (2, 0)}),
    ),
)
add_case("_npi_flip", lambda rng: ([rng.floats(2, 3)], {"axis": rng.choice(None, 0, (0, 1))}))
add_case(
    "_np_roll",
    lambda rng: (
        [rng.floats(3, 4)],
        {"shift": rng.integer(-5, 5), "axis": rng.choice(None, 1, (0, 1))},
    ),
)
add_case(
    "_npi_rot90",
    lambda rng: (
        [rng.floats(2, 3, 4)],
        {"k": rng.integer(-1, 4), "axes": rng.choice((0, 1), (1, 2))},
    ),
)
add_case(
    "_npi_broadcast_to",
    lambda rng: ([rng.floats(3, 1)], {"shape": rng.choice((2, 3, 4), (-2, 2), (4, 4))}),
)
add_case(
    "_np_atleast_1d _np_atleast_2d _np_atleast_3d",
    lambda rng: ([draw_array(rng), draw_array(rng)], {}),
    FORWARD_ONLY,
)
add_case(
    add_prefix("column_stack dstack hstack vstack"),
    lambda rng: ([*rng.floats(3, *rng.shape(rng.integer(1, 2)))], {}),
)
add_case(
    add_prefix("stack concatenate"),
    lambda rng: ([*rng.floats(3, 2, 4)], {"axis": rng.choice(0, -1)}),
)
add_case("_npi_concatenate:flat", lambda rng: ([rng.floats(), rng.floats()], {"axis": None}))
add_case(
    "_npi_hsplit",
    lambda rng: (
        [rng.floats(*rng.choice((6,), (2, 6)))],
        rng.choice({"indices": (0, 1, 4)}, {"indices": (), "sections": 3}),
    ),
)
add_case("_npi_dsplit", lambda rng: ([rng.floats(2, 1, 6)], {"indices": (0, 2), "axis": 2}))
add_case(
    "_np_diag _np_diagflat _npi_tril",
    lambda rng: ([rng.floats(*rng.shape(rng.integer(1, 2), 2))], {"k": rng.integer(-1, 1)}),
)
