import os
from pathlib import Path

import pytest

import d2l_ext as d2l
from d2l_ext import gpu
from d2l_ext.environment import nvidia
from d2l_ext.environment.errors import DeviceError

CASES = [
    "-m",
    "pytest",
    "-q",
    "-s",
    "-p",
    "no:cacheprovider",
    Path(__file__).parent / "gpu_cases.py",
]
AMPERE, HOPPER = nvidia.Card("A100", (8, 0)), nvidia.Card("H100", (9, 0))
REAL_GPUS = d2l.mx.context.num_gpus()
cpu_build = pytest.mark.skipif(REAL_GPUS > 0, reason="needs a machine without a usable GPU")


def test_on_simulated_gpus(python):
    result = python(arguments=CASES, D2L_EXT_SIMULATE_GPUS="2")
    assert "simulating 2 GPU" in result.stderr
    assert "skipped" not in result.stdout


@pytest.mark.skipif(REAL_GPUS < 2, reason="needs two real GPUs and MXNet's GPU build")
def test_on_real_gpus(python):
    assert "passed" in python(arguments=CASES).stdout


@cpu_build
def test_auto_falls_back_to_cpu_and_gpu_raises():
    assert d2l.select_device() == d2l.mx.cpu()
    with pytest.raises(DeviceError, match="CPU build"):
        d2l.select_device("gpu")
    with pytest.raises(ValueError, match="'tpu'"):
        d2l.select_device("tpu")


@cpu_build
@pytest.mark.parametrize(("card", "reason"), [(HOPPER, "too new"), (AMPERE, "small computation")])
def test_unusable_card_is_skipped(monkeypatch, card, reason):
    monkeypatch.setattr(d2l.mx.runtime.Features, "is_enabled", lambda self, name: True)
    monkeypatch.setattr(nvidia, "list_cards", lambda: [card])
    assert d2l.select_device("auto") == d2l.mx.cpu()
    with pytest.raises(DeviceError, match=reason):
        d2l.select_device("gpu")


def test_gpu_build_supported_capabilities():
    capabilities = [(3, 7), (5, 0), (8, 6), (8, 9), (9, 0), (12, 0)]
    usable = [nvidia.Card("", capability).incompatibility is None for capability in capabilities]
    assert usable == [False, True, True, True, False, False]


@pytest.mark.skipif(os.name == "nt", reason="WSL is Linux")
def test_wsl_driver_is_linked_next_to_cudnn(tmp_path, monkeypatch):
    (driver := tmp_path / "libcuda.so.1").write_text("the driver")
    monkeypatch.setenv("D2L_EXT_CACHE", str(tmp_path))
    (cudnn_directory := nvidia.get_library_directory() / "nvidia/cudnn/lib").mkdir(parents=True)
    monkeypatch.setattr(nvidia, "WSL_DRIVER", driver)
    for _ in range(2):
        nvidia.link_wsl_driver()
    assert (cudnn_directory / "libcuda.so").read_text() == "the driver"


class TestGpuSetup:
    @pytest.fixture
    def pip_calls(self, monkeypatch, tmp_path):
        calls = []
        monkeypatch.setenv("D2L_EXT_CACHE", str(tmp_path))
        monkeypatch.setattr(gpu, "_run_pip", lambda *arguments: calls.append(arguments))
        monkeypatch.setattr(gpu.platform, "system", lambda: "Linux")
        monkeypatch.setattr(gpu.platform, "machine", lambda: "x86_64")
        monkeypatch.setattr(nvidia, "WSL_DRIVER", Path("no driver"))
        monkeypatch.setattr(gpu.doctor, "main", lambda: 0)
        return calls

    def test_changes_nothing_without_a_driver(self, monkeypatch, pip_calls, capsys):
        def fail_to_load(name):
            raise OSError(name)

        monkeypatch.setattr(nvidia.ctypes, "CDLL", fail_to_load)
        assert (gpu.main(), pip_calls) == (1, [])
        assert nvidia.DRIVER in capsys.readouterr().err

    @pytest.mark.parametrize(
        ("system", "machine", "card", "installs"),
        [
            ("Linux", "x86_64", HOPPER, True),
            ("Linux", "aarch64", AMPERE, True),
            ("Darwin", "arm64", None, True),
            ("Linux", "x86_64", nvidia.Card("K80", (3, 7)), False),
            ("Windows", "AMD64", AMPERE, False),
        ],
    )
    def test_installs_pytorch_where_gpu_build_is_unsupported(
        self, monkeypatch, pip_calls, system, machine, card, installs
    ):
        monkeypatch.setattr(gpu.platform, "system", lambda: system)
        monkeypatch.setattr(gpu.platform, "machine", lambda: machine)
        monkeypatch.setattr(nvidia, "list_cards", lambda: [card])
        assert gpu.main() == (not installs)
        assert pip_calls[-1:] == [("install", "torch>=2.11")] * installs

    def test_removes_the_old_build_only_after_all_downloads(self, monkeypatch, pip_calls):
        monkeypatch.setattr(nvidia, "list_cards", lambda: [HOPPER, AMPERE])
        monkeypatch.setattr(nvidia, "get_mxnet_builds", lambda: {"mxnet": "1.9.1"})
        assert gpu.main() == 0
        assert [call[0] for call in pip_calls] == ["download", "install", "uninstall", "install"]
        assert {"--no-index", "mxnet-cu117==1.9.1"} <= set(pip_calls[-1])

    def test_cuda_libraries_stay_out_of_site_packages(self, monkeypatch, pip_calls, tmp_path):
        monkeypatch.setattr(nvidia, "list_cards", lambda: [AMPERE])
        assert gpu.main() == gpu.main() == 0
        for call in pip_calls:
            if any(argument.startswith("nvidia-") for argument in call):
                assert Path(call[call.index("--target") + 1]).is_relative_to(tmp_path)
        assert list((tmp_path / "packages").iterdir()) == [nvidia.get_library_directory()]
