"""Cases at bounds, with NaN and infinity, and in integer and half types: `NAME:VARIANT`."""

import numpy as np

from .registry import FORWARD_ONLY, add_case

_FLOATS = np.nan, np.inf, -np.inf, 0, 1, -1, 0.5, -0.5, 1.5, -2.5, 8, 27, -64
_SMALL_INTEGERS = 0, 1, 2, 5, 8, 27, 64, 100
_LARGE_INTEGERS = 16777217, 50000001, -50000001, 2**31 - 1, 0, -3


def add_variant(variant, names, draw, *categories):
    add_case(" ".join(f"{name}:{variant}" for name in names.split()), draw, *categories)


def draw_floats(rng, *shape):
    return rng.random.choice(_FLOATS, shape).astype(rng.choice("float32", "float32", "float16"))


def draw_small_integers(rng, *shape):
    return rng.random.choice(_SMALL_INTEGERS, shape).astype(rng.choice("uint8", "int8", "int32"))


def draw_large_integers(rng, *shape):
    return rng.random.choice(_LARGE_INTEGERS, shape).astype(rng.choice("int32", "int64"))


_ROUNDING = "ceil fix floor rint round trunc"
_COMPARISONS = "equal not_equal greater greater_equal lesser lesser_equal logical_and logical_xor"
_EXACT_BINARY = " ".join(
    f"broadcast_{name}" for name in f"add sub mul mod maximum minimum {_COMPARISONS}".split()
)
_EXACT_SCALAR = "_plus_scalar _rminus_scalar _mul_scalar _maximum_scalar _greater_equal_scalar"

add_variant(
    "non-finite",
    f"{_ROUNDING} abs sign logical_not cbrt rcbrt sqrt log reciprocal sigmoid tanh gamma",
    lambda rng: ([draw_floats(rng, 30)], {}),
    FORWARD_ONLY,
)
add_variant(
    "non-finite",
    f"{_EXACT_BINARY} broadcast_div broadcast_hypot",
    lambda rng: (list(draw_floats(rng, 2, 30)), {}),
    FORWARD_ONLY,
)
add_variant(
    "non-finite",
    "sum mean max min prod nanprod",
    lambda rng: ([draw_floats(rng, 30, 2)], {"axis": 1}),
    FORWARD_ONLY,
)
add_variant(
    "gradient",
    "broadcast_maximum broadcast_minimum _maximum _minimum",
    lambda rng: (list(draw_floats(rng, 2, 30)), {}),
)
add_variant(
    "gradient",
    "_maximum_scalar _minimum_scalar",
    lambda rng: ([draw_floats(rng, 30)], {"scalar": rng.choice(0, 1)}),
)
add_variant(
    "gradient",
    "clip",
    lambda rng: ([draw_floats(rng, 30)], {"a_min": -1, "a_max": rng.choice(1, -2)}),
)
add_variant(
    "large",
    _ROUNDING,
    lambda rng: ([rng.choice(np.float32([8388609, -1e30]), draw_large_integers(rng, 9))], {}),
    FORWARD_ONLY,
)
add_variant("large", "negative sign relu", lambda rng: ([draw_large_integers(rng, 9)], {}))
add_variant("large", _EXACT_BINARY, lambda rng: (list(draw_large_integers(rng, 2, 20)), {}))
add_variant(
    "large", _EXACT_SCALAR, lambda rng: ([draw_large_integers(rng, 9)], {"scalar": 50000001})
)
add_variant("large", "max min sort", lambda rng: ([draw_large_integers(rng, 4, 3)], {"axis": 1}))
add_variant(
    "large",
    "clip",
    lambda rng: ([draw_large_integers(rng, 9)], {"a_min": -0.5, "a_max": rng.choice(1e9, 1e30)}),
)
add_variant(
    "large",
    "norm",
    lambda rng: ([rng.floats(3, 4) * rng.choice(1e20, 1e37)], rng.subset(axis=1)),
)
add_variant(
    "large",
    "broadcast_hypot",
    lambda rng: (list(rng.floats(2, 4) * 1e30), {}),
    FORWARD_ONLY,
)
add_variant("integers", "sqrt cbrt square abs", lambda rng: ([draw_small_integers(rng, 20)], {}))
add_variant("integers", _EXACT_BINARY, lambda rng: (list(draw_small_integers(rng, 2, 20)), {}))
add_variant(
    "integers",
    _EXACT_SCALAR,
    lambda rng: ([draw_small_integers(rng, 20)], {"scalar": rng.choice(2.5, 100)}),
)
add_variant(
    "integers",
    "sum mean prod max argmax",
    lambda rng: ([draw_small_integers(rng, 4, 3).astype("int32")], {"axis": 1}),
)


def draw_integer_range(rng):
    start, step = rng.choice(0, 0.7, 16777217), rng.choice(1.5, 0.5, 2)
    return [], {
        "start": start,
        "stop": start + 6,
        "step": step,
        "dtype": rng.choice("int32", "int64"),
    }


add_variant("integers", "_arange", draw_integer_range)
add_variant(
    "overflow",
    "_full",
    lambda rng: (
        [],
        {"shape": (2,), "value": rng.choice(-1, 7e4), "dtype": rng.choice("uint8", "float16")},
    ),
)
add_variant(
    "overflow",
    "SequenceMask",
    lambda rng: (
        list(map(np.float16, [rng.floats(3, 2), [1, 2]])),
        {"use_sequence_length": True, "value": -1e6},
    ),
)
add_variant(
    "too-long",
    "CTCLoss",
    lambda rng: ([rng.floats(rng.integer(2, 5), 2, 4), np.float32([[1, 1, 1], [1, 2, 0]])], {}),
    FORWARD_ONLY,
)
add_variant(
    "overflow",
    "clip",
    lambda rng: ([draw_floats(rng, 30)], {"a_min": 0, "a_max": 1e9}),
    FORWARD_ONLY,
)
