"""Cases of `mxnet.np`'s insertion, deletion, padding and masked assignment."""

import numpy as np

from ..registry import FORWARD_ONLY, UPDATES, add_case
from .generators import draw_mask

add_case(
    "_npi_delete",
    lambda rng: rng.choice(
        ([rng.floats(4, 3)], {"int_ind": -1, "axis": rng.choice(None, 1)}),
        ([rng.floats(4, 3)], {"start": 1, "step": 2, "axis": 0}),
        ([rng.floats(4, 3), np.int64([2, 0, 2, 9])], {"axis": 0}),
    ),
    FORWARD_ONLY,
)


def draw_insertion(rng, *index_arrays, **attributes):
    """MXNet fails or crashes on most insertions of a number, so the values are an array."""
    values = rng.floats(*rng.choice((1,), (1, 3)))
    return [rng.floats(4, 3), values, *index_arrays], attributes | {"axis": 0}


add_case(
    "_npi_insert_scalar", lambda rng: draw_insertion(rng, int_ind=rng.integer(-2, 2)), FORWARD_ONLY
)
add_case(
    "_npi_insert_slice",
    lambda rng: draw_insertion(rng, start=1, step=rng.choice(1, 2)),
    FORWARD_ONLY,
)
add_case("_npi_insert_tensor", lambda rng: draw_insertion(rng, np.int64([2, 0, 2])), FORWARD_ONLY)
add_case(
    "_npi_pad",
    lambda rng: (
        [rng.floats(3, 4)],
        {
            "pad_width": ((1, 2), (0, 1)),
            "mode": rng.choice("constant", "edge", "reflect", "symmetric", "maximum", "minimum"),
        },
    ),
    FORWARD_ONLY,
)
add_case(
    "_npi_boolean_mask_assign_scalar",
    lambda rng: (
        [rng.floats(3, 4), draw_mask(rng, *rng.choice((3,), (3, 4)))],
        {"value": 7, "start_axis": 0},
    ),
    UPDATES,
)
add_case(
    "_npi_boolean_mask_assign_tensor",
    lambda rng: (
        [rng.floats(3, 4), np.array([True, False, True]), rng.floats(rng.choice(1, 2), 4)],
        {"start_axis": 0},
    ),
    UPDATES,
)
add_case("_npi_share_memory", lambda rng: ([rng.floats(), rng.floats()], {}), FORWARD_ONLY)
