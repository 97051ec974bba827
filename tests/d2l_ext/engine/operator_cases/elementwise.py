"""Cases of the elementwise operators and casts."""

from functools import partial

from .registry import FORWARD_ONLY, add_case


def draw_pair(rng, broadcasts, nonzero=False):
    shape, dtype = rng.shape(), rng.dtype()
    other = tuple(rng.choice(size, 1) for size in shape) if broadcasts else shape
    other = rng.choice(other, other, other, other, other[1:] or other, (*other, 5))
    rhs = (rng.halves(*other) + 0.25 * nonzero).astype(rng.choice(*[dtype] * 9, "float16"))
    return [rng.halves(*shape).astype(dtype), rhs], {}


def make_positive(draw):
    def draw_positive(rng):
        arrays, attributes = draw(rng)
        scalar = {"scalar": abs(attributes["scalar"]) + 1} if attributes else {}
        return [abs(array) + 1 for array in arrays], scalar

    return draw_positive


def draw_scalar(rng):
    return [rng.halves().astype(rng.dtype())], {"scalar": rng.choice(-1.5, 0, 1, 2.5)}


add_case(
    "arcsinh arctan cbrt cos cosh degrees erf exp expm1 radians rcbrt reciprocal sigmoid sin sinh "
    "softsign tan tanh Flatten _copy BlockGrad zeros_like ones_like",
    lambda rng: ([rng.floats().astype(rng.choice("float32", "float64"))], {}),
)
add_case("arccos arcsin arctanh erfinv", lambda rng: ([rng.floats(low=-0.9, high=0.9)], {}))
add_case(
    "arccosh gamma gammaln log log10 log1p log2 rsqrt sqrt",
    lambda rng: ([rng.floats(low=1.1, high=5)], {}),
)
add_case("abs negative relu sign square", lambda rng: ([rng.halves().astype(rng.dtype())], {}))
add_case(
    "_contrib_round_ste _contrib_sign_ste ceil fix floor logical_not rint round trunc",
    lambda rng: ([rng.halves()], {}),
)
add_case("shape_array size_array", lambda rng: ([rng.floats()], {}), FORWARD_ONLY)
add_case(
    "_copyto",
    lambda rng: ([rng.floats(3).astype(rng.dtype()), rng.floats(rng.choice(3, 3, 4))][::-1], {}),
    FORWARD_ONLY,
)
_SIGNED = "equal not_equal greater greater_equal lesser lesser_equal maximum minimum logical_and "
for _name in (_SIGNED + "logical_or logical_xor add sub mul div mod power hypot").split():
    _wrap = make_positive if _name in ("div", "power", "hypot") else lambda draw: draw
    _same = f"elemwise_{_name}" if _name in ("add", "sub", "mul", "div") else f"_{_name}"
    add_case(
        f"broadcast_{_name}", _wrap(partial(draw_pair, broadcasts=True, nonzero=_name == "mod"))
    )
    add_case(_same, _wrap(partial(draw_pair, broadcasts=False, nonzero=_name == "mod")))
    add_case(f"_{ {'add': 'plus', 'sub': 'minus'}.get(_name, _name) }_scalar", _wrap(draw_scalar))
add_case("_rminus_scalar", draw_scalar)
add_case("_rmod_scalar", lambda rng: ([rng.halves() + 0.25], {"scalar": rng.choice(-1.5, 2.5)}))
add_case("_rdiv_scalar _rpower_scalar", make_positive(draw_scalar))
add_case(
    "Cast",
    lambda rng: ([abs(rng.floats()) * 9], {"dtype": rng.choice("float16", "float64", "uint8")}),
)
add_case(
    "clip",
    lambda rng: ([rng.halves().astype(rng.dtype())], {"a_min": -1, "a_max": rng.choice(0, 1.5)}),
)
add_case("hard_sigmoid", lambda rng: ([rng.floats() * 3], rng.subset(alpha=0.3, beta=0.4)))
add_case("smooth_l1", lambda rng: ([rng.floats()], {"scalar": rng.choice(0.5, 1, 3)}))
add_case("add_n", lambda rng: (list(rng.floats(rng.integer(1, 3), *rng.shape())), {}))
add_case(
    "where",
    lambda rng: ([rng.indices(2, *rng.choice((3,), (3, 2), (2,))), *rng.floats(2, 3, 2)], {}),
)
add_case("cast_storage", lambda rng: ([rng.floats()], {"stype": "default"}))
add_case("amp_cast", lambda rng: ([rng.floats()], {"dtype": rng.choice("float16", "float32")}))
add_case(
    "amp_multicast",
    lambda rng: (
        [rng.floats(3).astype(dtype) for dtype in ("float32", "float32")],
        {"num_outputs": 2, **rng.subset(cast_narrow=True)},
    ),
    FORWARD_ONLY,
)
add_case("_contrib_quadratic", lambda rng: ([rng.floats()], rng.subset(a=2, b=-1, c=0.5)))
add_case("_contrib_gradientmultiplier", lambda rng: ([rng.floats()], {"scalar": -2}))
