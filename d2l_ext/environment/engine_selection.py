"""Engine selection: real MXNet where it supports the host and the settings, else PyTorch."""

import ctypes
import functools
import multiprocessing
import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path

from d2l_ext import settings
from d2l_ext.environment import nvidia, torch_gpu, wheels
from d2l_ext.environment.errors import DriverError, TorchUnavailableError, UnsupportedPlatformError
from d2l_ext.settings import Engine, Precision

MIN_TORCH_VERSION = "2.11"
_CARD_IS_USABLE = "_D2L_EXT_CARD_IS_USABLE"


@functools.cache
def select_engine() -> tuple[Engine, str]:
    """Return the engine of this process, and a phrase that gives the reason."""
    requested, precision = settings.get_engine(), settings.get_precision()
    if requested is not Engine.auto:
        return requested, "as asked"
    if precision is not Precision.float32:
        return Engine.torch, f"for {precision}"
    if wheels.get_mxnet_wheel() is None:
        return Engine.torch, "as MXNet has no build for this machine"
    if _only_torch_has_gpu():
        return Engine.torch, "as it can use a GPU that MXNet cannot"
    return Engine.mxnet, "by default"


def uses_torch() -> bool:
    return select_engine()[0] is Engine.torch


def describe_engine() -> str:
    """Return the engine's name, version and precision. MXNet must already be imported."""
    if not uses_torch():
        return "real MXNet"
    return f"torch engine, PyTorch {sys.modules['torch'].__version__}, {settings.get_precision()}"


def _only_torch_has_gpu() -> bool:
    """Return whether PyTorch can use a GPU and real MXNet cannot.

    The cheap checks come first, because importing PyTorch takes a second or two.
    """
    if find_spec("torch") is None or not _has_driver():
        return False
    try:
        if nvidia.get_gpu_builds() and nvidia.gpu_build_supports_any_card():
            return False
    except DriverError:
        return False
    try:
        import torch
    except (ImportError, OSError):
        return False
    return _is_supported_torch(torch.__version__) and _can_torch_use_card()


def _can_torch_use_card() -> bool:
    """A `DataLoader`'s workers take their parent's answer, so that none of them starts CUDA."""
    if multiprocessing.parent_process() is None or _CARD_IS_USABLE not in os.environ:
        os.environ[_CARD_IS_USABLE] = str(torch_gpu.find_cuda_problem() is None)
    return os.environ[_CARD_IS_USABLE] == "True"


def _has_driver() -> bool:
    try:
        ctypes.CDLL(nvidia.DRIVER)
    except OSError:
        return Path("/dev/kfd").exists()  # AMD's driver, for PyTorch's ROCm build.
    return True


def _is_supported_torch(version: str) -> bool:
    def parse(text: str) -> list[int]:
        return [int(part) for part in text.split(".")[:2]]

    return parse(version) >= parse(MIN_TORCH_VERSION)


def require_torch() -> None:
    """Import PyTorch, or raise `TorchUnavailableError` if it is missing or too old."""
    # What Apple's GPU lacks then runs on the CPU. PyTorch reads this as it loads.
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")
    version = import_module("torch").__version__ if find_spec("torch") else None
    if version is None or not _is_supported_torch(version):
        raise TorchUnavailableError(
            f"The torch engine needs PyTorch {MIN_TORCH_VERSION} or newer; "
            f"found {version or 'none'}. "
            'In the project\'s directory, run pip install ".[torch]"',
            name="torch",
        )


def find_mxnet(installed: ModuleSpec | None) -> ModuleSpec | None:
    """Return the spec of the MXNet to import, given the one found on `sys.path`, if any.

    The torch engine needs the Python files of version 1.9.1.
    """
    build = wheels.get_mxnet_wheel()
    if not uses_torch():
        if wheels.is_installed(installed):
            return installed
        if build is None:
            raise UnsupportedPlatformError(
                f"MXNet has no build for {sys.platform} on this processor: use --engine torch",
                name="mxnet",
            )
        return wheels.get_spec(build)
    if installed and installed.origin and _is_mxnet_1_9_1(Path(installed.origin).parent):
        return installed
    has_files = build is not None and build.version == "1.9.1" and build.is_cached
    return wheels.get_spec(build if build and has_files else wheels.MXNET_PYTHON)


def _is_mxnet_1_9_1(directory: Path) -> bool:
    libinfo = directory / "libinfo.py"
    return libinfo.is_file() and b'__version__ = "1.9.1"' in libinfo.read_bytes()
