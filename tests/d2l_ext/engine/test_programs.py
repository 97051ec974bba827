"""Whole programs and networks on both engines, and the files that pass between them."""

import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parent)  # As when the file runs as a script.
    NAMES = list(runpy.run_path(str(Path(__file__).with_name("run_programs.py")))["PROGRAMS"])


@pytest.fixture(scope="module")
def expected(on_engine):
    return on_engine("mxnet", "run_programs.py", "cpu")


@pytest.fixture(scope="module")
def actual(on_engine, device):
    return on_engine("torch", "run_programs.py", device)


def assert_same(actual_arrays, expected_arrays):
    for results in (expected_arrays, actual_arrays):
        assert not isinstance(results, str), results
    for index, (actual, expected) in enumerate(zip(actual_arrays, expected_arrays, strict=True)):
        if actual.dtype.kind == "f":
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), index
            np.testing.assert_allclose(
                actual, expected, rtol=1e-3, atol=1e-4, err_msg=f"result {index}"
            )
        else:
            np.testing.assert_array_equal(actual, expected, f"result {index}", strict=True)


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_what_it_gives_on_mxnet(name, expected, actual):
    assert_same(actual[name], expected[name])


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("gluoncv"), reason="needs GluonCV: pip install gluoncv")
def test_gluoncv_models_agree(on_engine, device):
    expected = on_engine("mxnet", "run_gluoncv.py", "cpu")
    for name, outputs in on_engine("torch", "run_gluoncv.py", device).items():
        assert_same(outputs, expected[name])


@pytest.mark.slow
@pytest.mark.parametrize(("writer", "reader"), [("mxnet", "torch"), ("torch", "mxnet")])
def test_files_pass_between_the_engines(on_engine, writer, reader):
    written = on_engine(writer, "exchange.py", "write")
    assert_same(on_engine(reader, "exchange.py", "read"), written)
