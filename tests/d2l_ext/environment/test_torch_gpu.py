"""A card that PyTorch counts but cannot use is named, with the driver or build that it needs."""

import sys
from types import SimpleNamespace

import pytest

from d2l_ext.environment import doctor, nvidia, probes, torch_gpu


@pytest.mark.parametrize(
    ("build", "driver", "capability", "cause", "hint"),
    [
        ("13.0", (12, 4), (8, 6), "driver supports CUDA 12.4", "580 or newer"),
        ("13.0", (13, 0), (6, 1), "(sm_61) is too old", "make gpu"),
        ("13.0", (12, 4), (7, 0), "(sm_70) is too old", "CUDA 12.6 build"),
        ("12.6", (13, 0), (12, 0), "no kernel image", "a build for this card"),
        (None, (13, 0), (8, 6), "built without CUDA", "CUDA build"),
    ],
)
def test_doctor_reports_an_unusable_card(monkeypatch, build, driver, capability, cause, hint):
    def fail(*args, **kwargs):
        raise RuntimeError("CUDA error: no kernel image is available\nand more")

    torch = SimpleNamespace(ones=fail, version=SimpleNamespace(cuda=build))
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(nvidia, "list_cards", lambda: [nvidia.Card("The card", capability)])
    monkeypatch.setattr(nvidia, "get_cuda_version", lambda: driver)
    monkeypatch.setattr(torch_gpu, "find_cuda_problem", torch_gpu.find_cuda_problem.__wrapped__)
    report = doctor.SystemReport("Linux", "x86_64", {}, {"PyTorch": probes.run_probe("PyTorch")})
    [problem] = doctor.diagnose(report)
    assert cause in problem.cause
    assert hint in problem.hint
