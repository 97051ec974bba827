"""Every operator on both engines: values, shapes, dtypes, gradients and errors."""

import io
import re
import sys
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

with mock.patch.object(sys, "path", [str(Path(__file__).parent), *sys.path]):
    cases = import_module("operator_cases")
OPERATOR_NAMES = {name for name in cases.CASES if ":" not in name}


@pytest.fixture(scope="module")
def selected_names(request):
    """Only the operators that `-k` selects are run."""
    items = [item for item in request.session.items if item.originalname == "test_matches_mxnet"]
    return list(dict.fromkeys(item.callspec.params["name"] for item in items))


@pytest.fixture(scope="module")
def expected_outcomes(on_engine, selected_names):
    return on_engine("mxnet", "run_operators.py", "cpu", *selected_names)


@pytest.fixture(scope="module")
def actual_outcomes(on_engine, device, selected_names):
    return on_engine("torch", "run_operators.py", device, *selected_names)


def test_every_operator_has_a_case():
    from d2l_ext.engine.operators import OPERATORS

    assert {operator.name for operator in OPERATORS.values()} == OPERATOR_NAMES


def assert_arrays_match(name, kind, actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if kind == "samples" or (kind == "results" and name in cases.RANDOM):
        actual, expected = actual.astype(float), expected.astype(float)
        if "exponential" in name:  # MXNet's sampler occasionally takes the logarithm of 0.
            expected = expected[np.isfinite(expected)]
        axis, count = (0, len(actual)) if kind == "samples" else (None, 10_000)
        tolerance = 8 * expected.std(axis) / count**0.5 + 1e-4
        for statistic in (np.mean, np.std):
            assert (abs(statistic(actual, axis) - statistic(expected, axis)) <= tolerance).all()
    elif actual.dtype.kind != "f" and name not in cases.PIXELS:
        np.testing.assert_array_equal(actual, expected)
    else:
        tolerance = 1 if name in cases.PIXELS else 3e-3 if actual.dtype == np.float16 else 3e-5
        np.testing.assert_allclose(
            actual.astype(float), expected.astype(float), rtol=1e-4, atol=tolerance
        )


@pytest.mark.parametrize("name", cases.CASES)
def test_matches_mxnet(name, expected_outcomes, actual_outcomes):
    outcomes = list(zip(actual_outcomes[name], expected_outcomes[name], strict=True))
    assert any(isinstance(expected, dict) for _, expected in outcomes), outcomes[0][1]
    for seed, (actual, expected) in enumerate(outcomes):
        arrays, attributes = cases.CASES[name](cases.CaseGenerator(seed))
        call = f"seed {seed}: {[(str(a.dtype), a.shape) for a in arrays]}, {attributes}"
        errors = [outcome for outcome in (actual, expected) if isinstance(outcome, str)]
        assert type(actual) is type(expected), f"{call}: only one raises: {errors[0][-300:]}"
        for kind in [] if errors else expected:
            for index, pair in enumerate(zip(actual[kind], expected[kind], strict=True)):
                try:
                    assert_arrays_match(name, kind, *pair)
                except AssertionError as error:
                    raise AssertionError(f"{call}: {kind}[{index}] differs: {error}") from None


# These read values back to the host, and the meta device has none.
READS_VALUES = {"_copyto", "_cvimread", "_cvimdecode", "_contrib_boolean_mask"}
READS_VALUES |= {
    "_npi_bincount",
    "_npi_delete",
    "_npi_insert_tensor",
    "_npi_unique",
    "_npx_nonzero",
}
READS_VALUES |= {name for name in cases.CASES if name.startswith("preloaded")}


def evaluate_valid_cases(name):
    """Yield the inputs, attributes and results of each draw that the operator accepts."""
    import torch

    from d2l_ext.engine.operators import OPERATORS

    valid_count = 0
    for seed in range(8):
        arrays, arguments = cases.CASES[name](cases.CaseGenerator(seed))
        tensors = [torch.from_numpy(array.copy()) for array in arrays]
        try:
            attributes = OPERATORS[name].parse(arguments)
            results = OPERATORS[name].evaluate(tensors, attributes, torch.device("cpu"))
        except (IndexError, RuntimeError, TypeError, ValueError):
            continue
        valid_count += 1
        yield tensors, attributes, results
    assert valid_count


@pytest.mark.parametrize("name", sorted(OPERATOR_NAMES - READS_VALUES))
def test_runs_on_its_operands_device(name):
    """The meta device stands for a GPU, with checks for CPU operands and for Apple's float64."""
    import torch
    from torch.overrides import TorchFunctionMode

    from d2l_ext.engine.operators import OPERATORS

    class DeviceChecker(TorchFunctionMode):
        uses_float64 = False

        def __torch_function__(self, function, types, args=(), kwargs=None):
            operands = [*args, *(kwargs or {}).values()]
            flat = [
                x for item in operands for x in (item if type(item) in (list, tuple) else [item])
            ]
            tensors = [x for x in flat if isinstance(x, torch.Tensor)]
            assert len({tensor.device for tensor in tensors if tensor.ndim}) <= 1, function
            self.uses_float64 |= any(t.is_meta and t.dtype is torch.float64 for t in tensors)
            return function(*args, **(kwargs or {}))

    meta = torch.device("meta")
    for tensors, attributes, _ in evaluate_valid_cases(name):
        with DeviceChecker() as checker:
            results = OPERATORS[name].evaluate([t.to(meta) for t in tensors], attributes, meta)
        assert all(result.is_meta for result in results)
        if checker.uses_float64:
            assert torch.float64 in [tensor.dtype for tensor in (*tensors, *results)]


@pytest.mark.parametrize("name", sorted(OPERATOR_NAMES - READS_VALUES))
def test_results_own_their_memory_or_are_plain_views(name):
    """The core copies a view of an input, but cannot see an alias or a stride of 0."""
    for tensors, _, results in evaluate_valid_cases(name):
        addresses = {tensor.untyped_storage().data_ptr() for tensor in tensors}
        for result in filter(lambda result: result.numel(), results):
            if result.untyped_storage().data_ptr() in addresses:
                is_input = result is tensors[0] or (
                    len(results) > 1 and id(result) in map(id, tensors)
                )
                assert result._base is not None or is_input
            else:
                assert all(
                    stride or size == 1
                    for stride, size in zip(result.stride(), result.shape, strict=True)
                )


def call_operator(name, *arrays, **arguments):
    import torch

    from d2l_ext.engine.operators import OPERATORS

    tensors = [
        torch.from_numpy(np.asarray(array, getattr(array, "dtype", "f4"))) for array in arrays
    ]
    operator = OPERATORS[name]
    return operator.evaluate(tensors, operator.parse(arguments), torch.device("cpu"))[0].numpy()


NAN = float("nan")


@pytest.mark.parametrize(
    ("name", "data", "arguments", "expected"),
    [
        ("topk", [NAN, NAN, *range(20)], {"k": 4}, [21, 20, 19, 18]),
        ("sort", [1, NAN, 3, 2], {"is_ascend": False}, [3, 2, 1, NAN]),
        ("argsort", [NAN, 3, 1], {}, [2, 1, 0]),
        ("argmax", [1, NAN, 3], {"axis": 0}, [1]),
        ("mean", np.uint8([200, 250]), {}, [225]),
        ("abs", np.int32([-50000001]), {}, [50000001]),
        ("norm", [3 * 2.0**-100, 4 * 2.0**-100], {}, [5 * 2.0**-100]),
        ("norm", [0, 0], {}, [0]),
        ("gamma", [1, 5, 7], {}, [1, 24, 720]),
    ],
)
def test_exact_values(name, data, arguments, expected):
    """By hand, where MXNet's result is undefined or inexact, or a tolerance would hide an error."""
    np.testing.assert_array_equal(call_operator(name, data, **arguments), expected)


@pytest.mark.parametrize(
    ("name", "shapes", "arguments", "message"),
    [
        ("CTCLoss", [(2, 1, 5), (1, 3)], {}, "at most the 2 steps of data, got 3"),
        ("where", [(2,), (3, 2), (3, 2)], {}, "condition of shape (3, 2) or (3,), got (2,)"),
        ("topk", [(3,)], {"k": 4}, "k of at most the axis size 3, got 4"),
        ("pick", [(3, 4), (4,)], {}, "index of shape (3, 1), got (4,)"),
        ("sum", [(3, 4)], {"axis": 2}, "axis from -2 to 1, got (2,)"),
    ],
)
def test_errors_give_the_expected_and_received_values(name, shapes, arguments, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call_operator(name, *(np.ones(shape, "float32") for shape in shapes), **arguments)


@pytest.mark.parametrize("bidirectional", [False, True])
def test_lstm_by_layer_matches_the_fused_one(bidirectional):
    """Apple's GPU takes this route."""
    import torch

    from d2l_ext.engine.operators.network.recurrent import run_by_layer, run_fused

    weights = list(torch.nn.LSTM(4, 3, 3, bidirectional=bidirectional).parameters())
    data, states = torch.randn(5, 2, 4), torch.randn(2, 3 * (1 + bidirectional), 2, 3).unbind()
    outcomes = []
    for run in run_by_layer, run_fused:
        results = run("lstm", data, states, weights, 3, 0)
        outcomes.append([*results, *torch.autograd.grad(sum(r.sum() for r in results), weights)])
    torch.testing.assert_close(*outcomes)


def test_jpeg_without_end_marker_decodes_as_the_whole_file():
    """MXNet accepts it too, but returns black pixels."""
    Image.fromarray(cases.CaseGenerator(0).image(3, "uint8")).save(file := io.BytesIO(), "JPEG")
    content = np.frombuffer(file.getvalue(), "uint8").copy()
    np.testing.assert_array_equal(call_operator("_cvimdecode", content[:-2]), Image.open(file))


def test_channels_last_convolution_matches_channels_first():
    """MXNet has that layout only on a GPU."""
    rng = cases.CaseGenerator(0)
    arrays = rng.floats(2, 4, 5, 6), rng.floats(2, 2, 3, 2)
    arguments = {"kernel": (3, 2), "num_filter": 2, "num_group": 2, "no_bias": True}
    expected = call_operator("Convolution", *arrays, **arguments)
    transposed = [np.moveaxis(array, 1, -1) for array in arrays]
    actual = call_operator("Convolution", *transposed, layout="NHWC", **arguments)
    np.testing.assert_allclose(np.moveaxis(actual, -1, 1), expected, atol=1e-5)
