"""Cases of `mxnet.np`'s reductions and statistics."""

from ..registry import FORWARD_ONLY, add_case
from .generators import add_prefix, draw_array, draw_mask, draw_reduction

add_case(
    "_np_sum _np_prod _npi_mean _np_max _np_min",
    lambda rng: draw_reduction(rng, rng.halves(*rng.shape(3)) + 0.25),
)
add_case(
    "_np_sum:types _npi_mean:types",
    lambda rng: (
        [draw_array(rng, dtype=rng.choice("bool", "int32", "float32"))],
        rng.subset(dtype="float64"),
    ),
    FORWARD_ONLY,
)
add_case("_np_all _np_any", lambda rng: draw_reduction(rng, draw_mask(rng, *rng.shape(3))))
add_case(
    add_prefix("std var"),
    lambda rng: (
        [rng.floats(3, 2, 4)],
        rng.subset(axis=rng.choice(0, (0, 2)), ddof=1, keepdims=True),
    ),
    FORWARD_ONLY,
)
add_case(
    add_prefix("argmax argmin"),
    lambda rng: ([rng.halves(*rng.shape(2))], rng.subset(axis=rng.choice(0, -1))),
    FORWARD_ONLY,
)
add_case("_np_cumsum", lambda rng: ([rng.floats(*rng.shape(2))], rng.subset(axis=rng.choice(0, 1))))
add_case("_npi_diff", lambda rng: ([rng.floats(3, 4)], rng.subset(n=2, axis=0)))
add_case(
    "_npi_ediff1d",
    lambda rng: (
        [rng.floats(2, 3), rng.floats(2)],
        {"to_end_arr_given": True, **rng.subset(to_begin_scalar=7)},
    ),
)
add_case(
    "_np_trace _np_diagonal",
    lambda rng: ([rng.floats(*rng.shape(3, 2))], rng.subset(offset=1, axis2=2)),
)
add_case(
    "_npi_average",
    lambda rng: rng.choice(
        ([rng.floats(2, 3)], {"weighted": False, "axis": rng.choice(None, 0)}),
        (
            [rng.floats(2, 3), rng.floats(*rng.choice((3,), (2, 3)), low=1)],
            {"axis": 1, "returned": rng.boolean()},
        ),
    ),
    FORWARD_ONLY,
)


def draw_percentiles(rng):
    interpolation = rng.choice("linear", "lower", "higher", "midpoint", "nearest")
    attributes = rng.subset(axis=rng.choice(1, (0, 2)), keepdims=True, interpolation=interpolation)
    if rng.boolean():
        return [rng.floats(2, 5, 3)], {"q_scalar": 35, **attributes}
    return [rng.floats(2, 5, 3), rng.floats(2, low=0, high=100)], attributes


add_case("_npi_percentile", draw_percentiles, FORWARD_ONLY)
add_case(
    "_npi_bincount",
    lambda rng: rng.choice(
        ([rng.random.integers(5, size=7)], rng.subset(minlength=8)),
        ([rng.random.integers(5, size=7), rng.floats(7)], {"has_weights": True}),
    ),
    FORWARD_ONLY,
)
add_case(
    "_npi_unique",
    lambda rng: (
        [rng.halves(6, 2).round().clip(1, 2)],
        rng.subset(return_index=True, return_inverse=True, return_counts=True, axis=0),
    ),
    FORWARD_ONLY,
)
add_case("_npx_nonzero", lambda rng: ([rng.halves()], {}), FORWARD_ONLY)
