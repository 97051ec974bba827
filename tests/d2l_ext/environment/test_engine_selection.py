import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import pytest

from d2l_ext.environment import engine_selection, nvidia, torch_gpu, wheels

AMPERE, HOPPER = nvidia.Card("A100", (8, 0)), nvidia.Card("H100", (9, 0))


@pytest.fixture
def select_engine_on(monkeypatch):
    def select(has_build=True, torch_gpus=None, card=None, gpu_build=False, **settings):
        torch = SimpleNamespace(__version__="2.11.0")
        monkeypatch.setattr(torch_gpu, "find_cuda_problem", lambda: None if torch_gpus else "no")
        monkeypatch.setitem(sys.modules, "torch", torch)
        monkeypatch.setattr(
            engine_selection, "find_spec", lambda name: None if torch_gpus is None else torch
        )
        monkeypatch.setattr(engine_selection, "_has_driver", lambda: card is not None)
        monkeypatch.setattr(nvidia, "list_cards", lambda: [card])
        monkeypatch.setattr(nvidia, "get_gpu_builds", lambda: ["mxnet-cu117"] * gpu_build)
        monkeypatch.setattr(
            wheels, "get_mxnet_wheel", lambda: wheels.MXNET_PYTHON if has_build else None
        )
        for name in ("ENGINE", "PRECISION"):
            monkeypatch.setenv(f"D2L_EXT_{name}", settings.get(name.lower(), ""))
        monkeypatch.setattr(
            engine_selection, "select_engine", engine_selection.select_engine.__wrapped__
        )
        return engine_selection.select_engine()[0]

    return select


@pytest.mark.parametrize(
    ("host", "engine"),
    [
        ({}, "mxnet"),
        ({"has_build": False}, "torch"),
        ({"torch_gpus": 0}, "mxnet"),
        ({"card": HOPPER}, "mxnet"),
        ({"card": HOPPER, "torch_gpus": 0}, "mxnet"),
        ({"card": HOPPER, "torch_gpus": 1, "gpu_build": True}, "torch"),
        ({"card": AMPERE, "torch_gpus": 1, "gpu_build": True}, "mxnet"),
        ({"card": AMPERE, "torch_gpus": 1}, "torch"),
        ({"card": HOPPER, "torch_gpus": 1, "engine": "MXNet"}, "mxnet"),
        ({"precision": "bfloat16"}, "torch"),
    ],
)
def test_selected_engine(select_engine_on, host, engine):
    assert select_engine_on(**host) == engine


@pytest.mark.parametrize(
    ("host", "message"),
    [
        ({"engine": "jax"}, "auto, mxnet, torch"),
        ({"engine": "mxnet", "precision": "bfloat16"}, "torch engine"),
    ],
)
def test_invalid_setting_is_rejected(select_engine_on, host, message):
    with pytest.raises(ValueError, match=message):
        select_engine_on(**host)


def test_torch_engine_ignores_other_mxnet_version(select_engine_on, tmp_path, monkeypatch):
    monkeypatch.setenv("D2L_EXT_CACHE", str(tmp_path))
    (tmp_path / "libinfo.py").write_text('__version__ = "1.6.0"')
    select_engine_on(has_build=False)
    spec = engine_selection.find_mxnet(
        ModuleSpec("mxnet", None, origin=str(tmp_path / "__init__.py"))
    )
    assert wheels.get_missing_wheel(spec) == wheels.MXNET_PYTHON
