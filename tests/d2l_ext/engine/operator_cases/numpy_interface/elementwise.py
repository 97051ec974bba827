"""Cases of `mxnet.np`'s elementwise functions."""

import numpy as np

from ..registry import FORWARD_ONLY, add_case
from .generators import add_prefix, draw_array, draw_mask, draw_pair

add_case(
    add_prefix(
        """absolute arcsinh arctan cos cosh degrees exp expm1 negative radians sign sin sinh square
        tanh"""
    )
    + " _npx_relu _npx_sigmoid",
    lambda rng: ([draw_array(rng, dtype=rng.choice("float32", "float32", "float64", "bool"))], {}),
)
add_case(
    add_prefix("arccos arcsin arctanh cbrt log log10 log1p log2 reciprocal sqrt tan"),
    lambda rng: ([draw_array(rng, 0.1, 0.9)], {}),
)
add_case("_npi_arccosh", lambda rng: ([draw_array(rng, 1.5, 4)], {}))
add_case(add_prefix("ceil fix floor rint trunc"), lambda rng: ([rng.halves()], {}), FORWARD_ONLY)
add_case(
    "_npi_around", lambda rng: ([rng.halves() * 5], {"decimals": rng.integer(-1, 1)}), FORWARD_ONLY
)
add_case(
    add_prefix("isfinite isinf isnan isneginf isposinf logical_not nan_to_num"),
    lambda rng: ([rng.random.choice(np.float32([0, 1, np.nan, np.inf, -np.inf]), rng.shape())], {}),
    FORWARD_ONLY,
)
add_case("_npi_bitwise_not", lambda rng: ([rng.halves().astype(rng.choice("int32", "bool"))], {}))
add_case(
    add_prefix("add subtract multiply true_divide mod power arctan2 copysign hypot ldexp"),
    lambda rng: (draw_pair(rng), {}),
)
add_case(
    add_prefix("add:mixed multiply:mixed true_divide:mixed"),
    lambda rng: (
        draw_pair(rng, 1, dtypes=(rng.choice("int32", "bool"), rng.choice("float32", "float64"))),
        {},
    ),
    FORWARD_ONLY,
)
add_case(
    add_prefix("bitwise_and bitwise_or bitwise_xor lcm"),
    lambda rng: (draw_pair(rng, -9, 9, ("int32", "int32")), {}),
)
add_case(
    add_prefix("bitwise_and_scalar bitwise_or_scalar bitwise_xor_scalar lcm_scalar"),
    lambda rng: ([draw_array(rng, -9, 9, "int32")], {"scalar": 6.0}),
)
_COMPARISONS = "equal not_equal greater greater_equal less less_equal"
add_case(
    add_prefix(_COMPARISONS),
    lambda rng: (draw_pair(rng, dtypes=("int32", rng.choice("int32", "int32", "float32"))), {}),
    FORWARD_ONLY,
)
add_case(
    add_prefix(" ".join(f"{name}_scalar" for name in _COMPARISONS.split())),
    lambda rng: ([rng.halves().astype(rng.dtype())], {"scalar": rng.choice(0.0, 1.5)}),
    FORWARD_ONLY,
)
add_case(
    add_prefix("""add_scalar subtract_scalar rsubtract_scalar multiply_scalar true_divide_scalar
    rtrue_divide_scalar mod_scalar rmod_scalar power_scalar rpower_scalar arctan2_scalar
    copysign_scalar rcopysign_scalar ldexp_scalar rldexp_scalar"""),
    lambda rng: (
        [draw_array(rng, 1, 4, rng.choice("float32", "float32", "int32"))],
        {"scalar": rng.choice(2.0, 2.5)},
    ),
)
add_case("_npi_rarctan2_scalar", lambda rng: ([draw_array(rng)], {"scalar": 2.5}))
# MXNet's backward pass fails for these.
FORWARD_ONLY.update(["_npi_copysign_scalar", "_npi_rcopysign_scalar"])
add_case(
    "_npi_where",
    lambda rng: ([draw_mask(rng, 2, 1), rng.floats(3), rng.floats(2, rng.choice(3, 1, 2))], {}),
)
add_case(
    add_prefix("where_lscalar where_rscalar"),
    lambda rng: ([draw_mask(rng, 2, 3), rng.floats(2, 3)], {"scalar": 1.5}),
)
add_case("_npi_where_scalar2", lambda rng: ([draw_mask(rng)], {"x": 1.5, "y": -2}))
add_case("_npi_polyval", lambda rng: ([rng.floats(3), rng.floats()], {}))
add_case("_npx_constraint_check", lambda rng: ([rng.floats(2) > -1.5], {"msg": "too small"}))
