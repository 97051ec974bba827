"""Cases of the operators that rearrange elements."""

from .registry import add_case, draw_axis

_CODES = (0, -1), (-1, 0), (-2,), (-3, -2), (0, -4, -1, 3, -2), (4, -1, 1), (0, 0, 0, 0)
add_case(
    "Reshape",
    lambda rng: ([rng.floats(2, 6, 4)], {"shape": rng.choice(*_CODES), **rng.subset(reverse=True)}),
)
add_case(
    "reshape_like",
    lambda rng: ([rng.floats(6, 2), rng.floats(*rng.choice((3, 4), (12,), (5,)))], {}),
)
add_case("expand_dims", draw_axis)
add_case("reverse", lambda rng: ([rng.floats(*rng.shape(3))], {"axis": rng.choice(0, 2, (0, 1))}))
add_case(
    "squeeze",
    lambda rng: ([rng.floats(1, rng.integer(1, 3), 1)], rng.subset(axis=rng.choice(0, 1, (0, -1)))),
)
add_case("transpose", lambda rng: ([rng.floats(*rng.shape(3))], rng.subset(axes=(1, 2, 0))))
add_case("SwapAxis", lambda rng: ([rng.floats(*rng.shape(3))], rng.subset(dim1=1, dim2=2)))
add_case(
    "Concat",
    lambda rng: ([rng.floats(2, 3), rng.floats(*rng.choice((2, 1), (2, 3)))], rng.subset(dim=0)),
)
add_case("_rnn_param_concat", lambda rng: ([rng.floats(2), rng.floats(3)], {"dim": 0}))
add_case(
    "stack", lambda rng: (list(rng.floats(3, *rng.shape())), rng.subset(axis=rng.choice(1, -1)))
)
add_case(
    "SliceChannel",
    lambda rng: (
        [rng.floats(2, 4, 3)],
        {"num_outputs": 2, **rng.subset(axis=0, squeeze_axis=True)},
    ),
)
add_case(
    "tile",
    lambda rng: ([rng.floats(*rng.shape(2))], {"reps": rng.shape(rng.integer(1, 3), high=2)}),
)
add_case(
    "repeat",
    lambda rng: ([rng.floats(*rng.shape(2))], {"repeats": 2, **rng.subset(axis=rng.choice(0, -1))}),
)
add_case("broadcast_to", lambda rng: ([rng.floats(2, 1)], {"shape": (rng.choice(0, 2, 3), 4)}))
add_case(
    "broadcast_axis", lambda rng: ([rng.floats(1, 2, 1)], {"axis": rng.choice(0, 1, 2), "size": 3})
)
add_case(
    "broadcast_like",
    lambda rng: (
        [rng.floats(1, 3), rng.floats(2, 3)],
        rng.choice({}, {"lhs_axes": (0,), "rhs_axes": (1,)}, {"lhs_axes": (), "rhs_axes": ()}),
    ),
)
add_case(
    "Pad",
    lambda rng: (
        [rng.floats(2, 2, 4, 4)],
        {
            "mode": rng.choice("constant", "edge", "reflect"),
            "pad_width": (0,) * 4 + rng.shape(4, 0, 2),
        }
        | rng.subset(constant_value=3),
    ),
)
add_case(
    "diag",
    lambda rng: ([rng.floats(*rng.shape(rng.integer(1, 3), 2))], rng.subset(k=rng.choice(-1, 1))),
)
add_case(
    "Reshape:legacy",
    lambda rng: (
        [rng.floats(2, 6, 4)],
        {"target_shape": (2, 0, 3), **rng.subset(keep_highest=True)},
    ),
)
add_case(
    "reshape_like:axes",
    lambda rng: (
        [rng.floats(2, 6), rng.floats(5, 3, 2)],
        {"lhs_begin": rng.choice(1, -1), "rhs_begin": 1, **rng.subset(lhs_end=2, rhs_end=3)},
    ),
)
add_case(
    "_split_v2",
    lambda rng: (
        [rng.floats(4, 4, 4)],
        rng.choice({"indices": (0, 1, 3)}, {"indices": (0, 1, 2, 3), "squeeze_axis": True})
        | rng.subset(axis=-1),
    ),
)
