import os
from unittest.mock import Mock

import pytest

from d2l_ext.environment import doctor, errors, nvidia, probes
from d2l_ext.environment.doctor import SystemReport

LINUX, WINDOWS = "Linux x86_64", "Windows AMD64"
CPU, GPU = {"mxnet": "1.9.1"}, {"mxnet-cu117": "1.9.1"}
NO_DLL = OSError("Could not find module 'libmxnet.dll' (or one of its dependencies)")


def make_load_failure(library):
    error = errors.MXNetLoadError("Run the doctor")
    error.__cause__ = OSError(f"{library}: cannot open shared object file: No such file")
    return {"MXNet": error}


@pytest.fixture
def diagnose(monkeypatch):
    """Diagnose a host on which each probe named in `failures` raises its exception."""

    def run(host, builds, failures):
        for name, error in failures.items():
            monkeypatch.setitem(probes.PROBES, name, Mock(side_effect=error))
        results = {name: probes.run_probe(name) for name in failures}
        return doctor.diagnose(SystemReport(*host.split(), builds, results))

    return run


@pytest.mark.parametrize(
    ("host", "builds", "failures", "cause", "hint"),
    [
        (LINUX, CPU, make_load_failure("libgomp.so.1"), "libgomp.so.1", "apt install libgomp1"),
        (LINUX, CPU, make_load_failure("libquadmath.so.0"), "libquadmath", "install libquadmath0"),
        (LINUX, GPU, make_load_failure("libcudnn.so.8"), "CUDA library libcudnn.so.8", "make gpu"),
        (LINUX, GPU, make_load_failure("libcuda.so.1"), "NVIDIA driver", "nvidia-smi"),
        (LINUX, GPU, {"GPU": errors.UnsupportedCardError("H100")}, "H100", "sets up PyTorch"),
        (LINUX, GPU, {"GPU": errors.DriverError("error 100")}, "error 100", "nvidia-smi"),
        (LINUX, GPU, {"GPU": RuntimeError("NVRTC Compilation failed")}, "NVRTC", "make gpu"),
        (LINUX, CPU | GPU, {}, "both installed", "pip uninstall mxnet mxnet-cu117"),
        (LINUX, {}, {"MXNet": errors.MissingWheelError()}, "not been fetched", "d2l-ext setup"),
        (LINUX, CPU, {"Numba": ImportError("needs NumPy 2.3")}, "NumPy 2.3", "new environment"),
        ("Linux aarch64", {}, {"MXNet": errors.TorchUnavailableError()}, "PyTorch", "[torch]"),
        ("Linux s390x", {}, {"MXNet": errors.UnsupportedPlatformError()}, "s390x", "--engine"),
        ("Darwin arm64", CPU, {"MXNet": OSError("not a mach-o")}, "arm64", "--engine torch"),
        (WINDOWS, {}, {"MXNet": NO_DLL}, "VCOMP140", "Visual C++"),
        (WINDOWS, {}, {"Numba": OSError("llvmlite.dll")}, "Numba", "Visual C++"),
    ],
)
def test_each_failure_has_cause_and_hint(diagnose, host, builds, failures, cause, hint):
    (problem,) = diagnose(host, builds, failures)
    assert cause in problem.cause
    assert hint in problem.hint


def test_having_no_gpu_is_not_a_problem(diagnose):
    assert diagnose(LINUX, {}, {"GPU": errors.NoGpuError(), "Driver": errors.DriverError()}) == []


def test_empty_cache_is_reported_by_error_type(monkeypatch, tmp_path):
    if nvidia.get_mxnet_builds():
        pytest.skip("needs an environment without MXNet in site-packages")
    monkeypatch.setenv("D2L_EXT_CACHE", str(tmp_path))
    monkeypatch.delenv("D2L_EXT_FETCH")
    assert doctor._run_probe_process("MXNet").failed_with(errors.MissingWheelError)


@pytest.mark.slow
def test_working_installation_has_no_problems(capsys):
    assert doctor.main() == 0
    assert "60000 + 10000 images" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import os; os.abort()", "exit status" if os.name == "nt" else "crashed with SIGABRT"),
        ("raise OSError('libgomp.so.1: cannot open shared object file')", "apt install libgomp1"),
    ],
)
def test_crashing_or_unloadable_mxnet_is_diagnosed(chapter_directory, capsys, code, expected):
    (chapter_directory / "mxnet.py").write_text(code)
    assert doctor.main() == 1
    assert expected in capsys.readouterr().out
