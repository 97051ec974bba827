"""The `mxnet.np` functions that fall back to NumPy or that we patch, compared with NumPy."""

from collections import Counter
from importlib.util import find_spec
from itertools import permutations
from operator import attrgetter

import numpy as onp
import pytest

import d2l_ext as d2l

mx = d2l.mx
np = mx.np

V, W = onp.float32([3, 1, 4, 1.5]), onp.float32([2, 7, 1, 8])
SORTED, INDEXES = onp.float32([0, 1, 2, 5]), onp.int64([1, 0, 1, 0])
M, MASK = onp.float32([[2, 1], [-1, 4]]), onp.array([True, False, True, True])
# Function names, and the arguments to call them with.
CASES = {
    "allclose array_equal array_equiv corrcoef correlate cov divmod float_power heaviside "
    "histogram2d in1d intersect1d isclose isin polyadd polydiv polymul polysub result_type "
    "setdiff1d setxor1d trapz union1d": (V, W),
    "argwhere count_nonzero flatnonzero frexp histogram_bin_edges i0 min_scalar_type modf msort "
    "nanargmax nanargmin nancumprod nancumsum nanmax nanmedian nanmin nanprod ndim poly polyint "
    "positive ptp real roots signbit size spacing trim_zeros unwrap vander": (V,),
    "histogramdd lexsort tril_indices_from triu_indices_from linalg.cond linalg.matrix_rank "
    "linalg.qr": (M,),
    "argpartition nanpercentile nanquantile partition rollaxis linalg.matrix_power": (M, 1),
    "alltrue packbits": (MASK,),
    "compress extract": (MASK, V),
    "digitize": (V, SORTED),
    "searchsorted": (SORTED, V),
    "interp": (V, SORTED, W),
    "polyfit": (V, W, 1),
    "apply_along_axis": (max, 1, M),
    "apply_over_axes": (onp.sum, M, 0),
    "choose": (INDEXES, [V, W]),
    "select": ([MASK], [V]),
    "piecewise": (V, [MASK], [-1, 1]),
    "ix_": (INDEXES, INDEXES),
    "take_along_axis": (V, INDEXES, 0),
    "unpackbits": (onp.uint8([5]),),
    "promote_types": ("int8", "float32"),
    "linalg.lstsq": (M, V[:2]),
    "linalg.multi_dot": ([M, M, M],),
}
ARGUMENTS = {name: args for names, args in CASES.items() for name in names.split()}
REPLACEMENTS = {"alltrue": "all", "in1d": "isin", "msort": "sort", "trapz": "trapezoid"}
FINANCIAL = {
    "npv": ((0.1, onp.float64([-100, 121])), 10),
    "mirr": ((onp.float64([-100, 121]), 0.1, 0.1), 0.21),
    "ppmt": ((0.1, 1, 1, onp.float64([100])), -100),
    "pv": ((0.1, 1, 0, onp.float64([-110])), 100),
    "rate": ((1, 0, -100, onp.float64([110])), 0.1),
}

pytestmark = pytest.mark.skipif(mx.__version__ < "1.9", reason="needs MXNet 1.9")


@pytest.fixture(autouse=True)
def numpy_semantics():
    mx.npx.set_np()
    yield
    mx.npx.reset_np()


def to_mxnet(value):
    if isinstance(value, list | tuple):
        return [to_mxnet(item) for item in value]
    return np.array(value, dtype=value.dtype) if isinstance(value, onp.ndarray) else value


def assert_matches(actual, expected):
    if isinstance(expected, list | tuple):
        assert type(actual) is type(expected)
        for pair in zip(actual, expected, strict=True):
            assert_matches(*pair)
    elif isinstance(expected, onp.ndarray):
        assert isinstance(actual, np.ndarray) or expected.dtype.kind == "c"
        onp.testing.assert_array_equal(onp.asarray(actual), expected, strict=True)
    else:
        assert actual == expected


def test_every_fallback_has_a_case():
    linalg = {f"linalg.{name}" for name in np.fallback_linalg.__all__}
    assert {*np.fallback.__all__, *linalg} == {*ARGUMENTS, *FINANCIAL}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_fallback_matches_numpy(name):
    expected = attrgetter(REPLACEMENTS.get(name, name))(onp)(*ARGUMENTS[name])
    assert_matches(attrgetter(name)(np)(*to_mxnet(ARGUMENTS[name])), expected)


@pytest.mark.parametrize("name", FINANCIAL)
def test_financial_functions_use_numpy_financial(name):
    args, expected = FINANCIAL[name]
    if find_spec("numpy_financial") is None:
        with pytest.raises(NotImplementedError, match="pip install numpy-financial"):
            getattr(np, name)(*to_mxnet(args))
    else:
        assert onp.asarray(getattr(np, name)(*to_mxnet(args))).item() == pytest.approx(expected)


def test_arrays_can_be_passed_by_keyword():
    assert np.apply_along_axis(max, axis=1, arr=to_mxnet(M)).tolist() == [2, 4]
    selected = np.select(condlist=to_mxnet([MASK]), choicelist=to_mxnet([V]))
    assert selected.tolist() == [3, 0, 4, 1.5]


def test_ufunc_accepts_a_scalar_first_and_writes_to_out():
    x, out = np.array([1, 3]), np.zeros(2)
    assert np.float_power(2, x).tolist() == [2, 8]
    assert np.positive(x, out=out) is out
    assert out.tolist() == [1, 3]
    assert np.divmod(x, 2, out=(out, None))[1].tolist() == [1, 1]
    assert np.nancumsum(x, out=out).tolist() == out.tolist() == [1, 4]


def test_fallback_is_rejected_while_recording():
    x = np.ones(2)
    with mx.autograd.record(), pytest.raises(ValueError, match="nanmax falls back to NumPy"):
        np.nanmax(x)


def test_operators_implemented_by_custom_numpy_code():
    x = np.array([[1, 2], [3, 4]])
    assert np.resize(x, (3,)).tolist() == [1, 2, 3]
    assert np.empty_like(x).shape == (2, 2)
    assert [part.tolist() for part in np.unravel_index(to_mxnet(INDEXES), (2, 1))] == [
        [1, 0, 1, 0],
        [0, 0, 0, 0],
    ]
    assert np.random.multivariate_normal(x[0], np.eye(2), size=3).shape == (3, 2)


@pytest.mark.filterwarnings("error")
def test_moveaxis_does_not_use_numpy_core():
    assert mx.nd.moveaxis(mx.nd.zeros((1, 2, 3)), 0, -1).shape == (2, 3, 1)


def run_block(function, x, hybridize):
    block = mx.gluon.nn.HybridLambda(function)
    block.hybridize(hybridize)
    return block(x)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda F, x: F.np.where(x > 1, x, 0), [[0, 2], [3, 4]]),
        (lambda F, x: F.np.where(x > 1, 0, x), [[1, 0], [0, 0]]),
        (lambda F, x: F.np.arctan2(2, x), [[-2 / 5, -4 / 8], [-6 / 13, -8 / 20]]),
        (lambda F, x: F.np.rot90(x), [[3, 1], [4, 2]]),
        (lambda F, x: F.np.rot90(x, -1), [[2, 4], [1, 3]]),
        (lambda F, x: x.var(0, keepdims=True) + 0 * x, [[-4, -6], [4, 6]]),
        (lambda F, x: F.np.var(x, ddof=1) + 0 * x, [[-10, -10 / 3], [10 / 3, 10]]),
        (lambda F, x: F.np.std(x, 1, keepdims=True) + 0 * x, [[-1.5, 1.5], [-3.5, 3.5]]),
    ],
)
def test_gradients_that_mxnet_gets_wrong(function, expected, hybridize):
    (x := np.array([[1, 2], [3, 4]])).attach_grad()
    with mx.autograd.record():
        y = run_block(function, x, hybridize)
    y.backward(x.detach())
    onp.testing.assert_allclose(x.grad.asnumpy(), expected, rtol=1e-6)


def symmetrize(x):
    return x + x.swapaxes(-1, -2)


def assert_matches_finite_differences(function, shape, hybridize):
    """Compare `function(np, x)` and its directional derivative with those of NumPy."""
    rng, step = onp.random.default_rng(0), 1e-6
    values, direction = rng.normal(size=(2, *shape))
    (x := np.array(values, "float64")).attach_grad()
    with mx.autograd.record():
        y = run_block(lambda F, x: function(F.np, x), x, hybridize)
    y.backward(np.array(weights := rng.normal(size=y.shape), "float64"))
    onp.testing.assert_allclose(y.asnumpy(), function(onp, values), atol=1e-6, strict=True)
    change = function(onp, values + step * direction) - function(onp, values - step * direction)
    expected = (weights * change).sum() / (2 * step)
    assert (x.grad.asnumpy() * direction).sum() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda np, x: np.atleast_1d(x.sum()), (3,)),
        (lambda np, x: np.atleast_2d(x), (3,)),
        (lambda np, x: np.atleast_3d(x, x * x)[1], (2, 3)),
        (lambda np, x: np.linalg.pinv(x), (2, 4)),
        (lambda np, x: np.linalg.pinv(x), (2, 4, 2)),
        (lambda np, x: np.linalg.eigvalsh(symmetrize(x)), (2, 3, 3)),
        (lambda np, x: np.linalg.eigh(symmetrize(x))[0], (3, 3)),
        (lambda np, x: np.linalg.eigh(symmetrize(x), "U")[1] ** 2, (2, 3, 3)),
        (lambda np, x: np.linalg.norm(x, 2, (0, 1)), (2, 3)),
        (lambda np, x: np.linalg.norm(x, 2, (0, 1), keepdims=True), (2, 3)),
        (lambda np, x: np.linalg.norm(x, -2, (2, 0), keepdims=True), (3, 4, 2)),
    ],
)
def test_gradient_matches_finite_differences(function, shape, hybridize):
    assert_matches_finite_differences(function, shape, hybridize)


def test_gradient_through_numpys_dispatch():
    assert_matches_finite_differences(lambda np, x: onp.atleast_2d(x), (3,), False)


@pytest.mark.parametrize("shape", [(3,), (2, 3)])
@pytest.mark.parametrize("order", [1, -1, 2, -2])
def test_gradient_of_a_norm_without_axis(order, shape):
    assert_matches_finite_differences(lambda np, x: np.linalg.norm(x, order), shape, False)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "options",
    [{}, {"axis": 0, "ddof": 1}, {"axis": (0, 1), "keepdims": True}, {"dtype": "float64"}],
)
@pytest.mark.parametrize("name", ["std", "var"])
def test_recorded_moments_match_numpy(name, options, dtype, hybridize):
    values = onp.array([[1, 2, 7], [3, 5, 4]], dtype)
    x = np.array(values, dtype)
    with mx.autograd.record():
        actual = run_block(lambda F, x: getattr(F.np, name)(x, **options), x, hybridize)
    unrecorded = getattr(np, name)(x, **options)
    assert (actual.shape, actual.dtype) == (unrecorded.shape, unrecorded.dtype)
    onp.testing.assert_allclose(actual.asnumpy(), getattr(onp, name)(values, **options), rtol=1e-6)


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"constant_values": 7},
        *({"mode": m} for m in ("edge", "reflect", "symmetric", "maximum")),
    ],
)
def test_pad_matches_numpy(options, hybridize):
    widths = ((1, 0), (1, 1))
    actual = run_block(lambda F, x: F.np.pad(x, widths, **options), to_mxnet(M), hybridize)
    assert actual.tolist() == onp.pad(M, widths, **options).tolist()


@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.choice(3, 3, replace=False),
        lambda: np.random.choice(3, (1, 2), replace=False),
        lambda: np.random.choice(np.arange(3), 2, replace=False),
        lambda: np.random.choice(3, 2, replace=False, out=np.zeros(2, "int64")),
    ],
)
def test_choice_without_replacement_is_uniform_over_orders(draw):
    d2l.seed(0)
    counts = Counter(tuple(draw().reshape(-1).tolist()[:2]) for _ in range(600))
    assert set(counts) == set(permutations(range(3), 2))
    assert all(65 < count < 135 for count in counts.values())  # The standard deviation is 9.


def test_choice_is_shuffled_in_a_hybridized_block():
    d2l.seed(0)
    x = np.arange(8)
    shuffled = run_block(lambda F, x: F.np.random.choice(x, 8, replace=False), x, True).tolist()
    assert shuffled != sorted(shuffled) == x.tolist()
