"""Real MXNet is the oracle. A process holds one engine, so each side runs in its own."""

import os
import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from d2l_ext import settings
from d2l_ext.environment import wheels


@pytest.fixture(scope="package", autouse=True)
def needs_torch():
    if find_spec("torch") is None:
        pytest.skip('needs PyTorch: pip install ".[torch]"')


@pytest.fixture(scope="package")
def on_engine(tmp_path_factory):
    """Runs a script of this directory on an engine, and returns what it pickled."""
    directory = tmp_path_factory.mktemp("engines")

    def run(engine, script, *arguments):
        if engine == "mxnet" and (saved_directory := os.environ.get("SAVED_MXNET_RESULTS")):
            if arguments[0] != "cpu":
                pytest.skip("needs real MXNet itself, not its saved results")
            return pickle.loads(Path(saved_directory, script).with_suffix(".pickle").read_bytes())
        build = wheels.get_mxnet_wheel()
        if engine == "mxnet" and (build is None or build.version != "1.9.1"):
            pytest.skip("needs real MXNet 1.9.1 to compare with")
        results = directory / "results.pickle"
        process = subprocess.run(
            [sys.executable, Path(__file__).with_name(script), results, *arguments],
            cwd=directory,
            env={**os.environ, "D2L_EXT_ENGINE": engine, "MXNET_CUDA_ALLOW_TENSOR_CORE": "0"},
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert process.returncode == 0, process.stderr[-3000:]
        return pickle.loads(results.read_bytes())

    return run


@pytest.fixture(scope="package", params=["cpu", "gpu"])
def device(request):
    from d2l_ext.engine.devices import list_gpus

    if request.param == "gpu" and not (list_gpus() or settings.get_simulated_gpu_count()):
        pytest.skip("needs a GPU that PyTorch can use")
    return request.param
