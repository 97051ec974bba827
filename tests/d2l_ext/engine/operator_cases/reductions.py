"""Cases of reductions, orderings and statistics."""

import numpy as np

from .registry import FORWARD_ONLY, add_case, draw_axis

_AXES = None, 0, -1, (0, 2), (), 5
add_case(
    "sum mean prod nansum nanprod max min",
    lambda rng: (
        [(rng.halves(*rng.shape(3)) + 0.25).astype(rng.choice("float32", "float64"))],
        rng.subset(axis=rng.choice(*_AXES), keepdims=True, exclude=True),
    ),
)
add_case(
    "norm",
    lambda rng: (
        [rng.floats(*rng.shape(3))],
        rng.subset(ord=1, axis=rng.choice(0, -1), keepdims=True),
    ),
)
add_case("cumsum", lambda rng: ([rng.floats(*rng.shape(2))], rng.subset(axis=rng.choice(0, 1))))
add_case("argmax argmin", lambda rng: draw_axis(rng, rng.halves(), **rng.subset(keepdims=True)))
add_case("sort", lambda rng: draw_axis(rng, **rng.subset(is_ascend=False)))
add_case("argsort", lambda rng: draw_axis(rng, **rng.subset(is_ascend=False, dtype="int32")))
add_case(
    "topk",
    lambda rng: draw_axis(
        rng,
        rng.floats(*rng.shape(low=2)),
        **rng.subset(
            k=rng.choice(0, 2), is_ascend=True, ret_typ=rng.choice("value", "both", "mask")
        ),
    ),
    FORWARD_ONLY,
)


def draw_histogram(rng):
    if rng.boolean():
        return [rng.halves(40), np.float32([-1.5, -1, 0.2, 1])], {}
    return [rng.halves(40)], {"bin_cnt": rng.choice(4, 5), "range": rng.choice((-1, 1), (0, 0))}


def draw_close_pair(rng):
    a = rng.floats(3) * rng.choice(1, 1, np.float32([1, np.nan, np.inf]))
    return [a, a + rng.choice(0, 0.01)], rng.subset(rtol=0.1, atol=0.1, equal_nan=False)


def draw_non_finite(rng):
    return np.append(rng.floats(3), np.float32(rng.choice(0, 0, 0, np.nan, -np.inf)))


add_case(
    "moments",
    lambda rng: (
        [rng.floats(2, 3, 4)],
        {"axes": rng.choice((0,), (0, 2)), **rng.subset(keepdims=True)},
    ),
)
add_case("_histogram", draw_histogram, FORWARD_ONLY)
add_case("_contrib_allclose", draw_close_pair, FORWARD_ONLY)
add_case("all_finite", lambda rng: ([draw_non_finite(rng)], {}), FORWARD_ONLY)
add_case(
    "multi_all_finite",
    lambda rng: ([draw_non_finite(rng), draw_non_finite(rng)], {"num_arrays": 2}),
    FORWARD_ONLY,
)
add_case("argmax_channel", lambda rng: ([rng.halves(3, 4)], {}), FORWARD_ONLY)
