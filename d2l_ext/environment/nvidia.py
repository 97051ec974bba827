"""Query the NVIDIA driver, and load the CUDA libraries of MXNet's GPU build.

This module never imports MXNet.
"""

import ctypes
import re
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from d2l_ext import settings
from d2l_ext.environment.errors import DriverError

GPU_BUILD = "mxnet-cu117"
DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
WSL_DRIVER = Path("/usr/lib/wsl/lib/libcuda.so.1")

# (distribution, version, libraries), with each library after its dependencies.
WHEELS = (
    ("nvidia-cuda-runtime-cu11", "11.7.99", ["cuda_runtime/lib/libcudart.so.11.0"]),
    # MXNet compiles fused operators at run time, and 11.7 lacks Ada (sm_89).
    ("nvidia-cuda-nvrtc-cu11", "11.8.89", ["cuda_nvrtc/lib/libnvrtc.so.11.2"]),
    (
        "nvidia-cublas-cu11",
        "11.10.3.66",
        ["cublas/lib/libcublasLt.so.11", "cublas/lib/libcublas.so.11"],
    ),
    ("nvidia-cudnn-cu11", "8.5.0.96", ["cudnn/lib/libcudnn.so.8"]),
    ("nvidia-cufft-cu11", "10.9.0.58", ["cufft/lib/libcufft.so.10"]),
    ("nvidia-curand-cu11", "10.2.10.91", ["curand/lib/libcurand.so.10"]),
    ("nvidia-cusparse-cu11", "11.7.4.91", ["cusparse/lib/libcusparse.so.11"]),
    ("nvidia-cusolver-cu11", "11.4.0.1", ["cusolver/lib/libcusolver.so.11"]),
    ("nvidia-nccl-cu11", "2.14.3", ["nccl/lib/libnccl.so.2"]),
    ("nvidia-nvtx-cu11", "11.7.91", ["nvtx/lib/libnvToolsExt.so.1"]),
)

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # CUdevice_attribute, in cuda.h


@dataclass(frozen=True)
class Card:
    name: str
    capability: tuple[int, int]

    @property
    def incompatibility(self) -> str | None:
        """Why the GPU build has no kernels for this card, or None. sm_89 runs sm_86 code."""
        major, minor = self.capability
        if 5 <= major <= 8:
            return None
        return (
            f"{self.name} (sm_{major}{minor}) is too {'new' if major > 8 else 'old'} for "
            f"{GPU_BUILD}, which holds code for sm_50 to sm_86 and no PTX"
        )


def get_installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def get_mxnet_builds() -> dict[str, str]:
    """Return `{distribution: version}` for each MXNet build in site-packages."""
    found = {(d.name or "").lower().replace("_", "-"): d for d in metadata.distributions()}
    pattern = r"mxnet(-(cu\d+|mkl|native)\w*)?"
    return {name: found[name].version for name in sorted(found) if re.fullmatch(pattern, name)}


def get_gpu_builds() -> list[str]:
    return [name for name in get_mxnet_builds() if name.startswith("mxnet-cu")]


def get_library_directory() -> Path:
    """Return where `make gpu` keeps CUDA 11's libraries.

    Not in site-packages, where NCCL's wheel and others would overwrite those of PyTorch.
    """
    return settings.get_cache_directory() / "packages" / "cuda-11.7"


def preload_libraries() -> None:
    """Load CUDA from NVIDIA's wheels, which are not on the GPU build's library search path."""
    directory = get_library_directory()
    if get_installed_version(GPU_BUILD) and directory.exists():  # Else the system's CUDA is used.
        for _, _, libraries in WHEELS:
            for library in libraries:
                ctypes.CDLL(str(directory / "nvidia" / library), ctypes.RTLD_GLOBAL)


def link_wsl_driver() -> None:
    """Under WSL 2, link `libcuda.so` into cuDNN's directory; cuDNN finds it nowhere else."""
    if WSL_DRIVER.exists():
        link = get_library_directory() / "nvidia/cudnn/lib/libcuda.so"
        link.unlink(missing_ok=True)
        link.symlink_to(WSL_DRIVER)


def _load_driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(DRIVER)
    except OSError:
        raise DriverError(f"no NVIDIA driver is installed ({DRIVER} is missing)") from None


def get_cuda_version() -> tuple[int, int]:
    """Return the newest CUDA version that the driver supports, as `(major, minor)`."""
    version = ctypes.c_int()
    _load_driver().cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000, version.value % 1000 // 10


def list_cards() -> list[Card]:
    """Return the cards that the driver reports, or raise `DriverError` if there is none."""
    driver = _load_driver()

    def query_integer(function: str, *args: int) -> int:
        result = ctypes.c_int()
        if status := driver[function](ctypes.byref(result), *args):
            raise DriverError(f"the NVIDIA driver failed in {function} (CUDA error {status})")
        return result.value

    def query_card(device: int) -> Card:
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), device)
        major = query_integer("cuDeviceGetAttribute", _CAPABILITY_MAJOR, device)
        minor = query_integer("cuDeviceGetAttribute", _CAPABILITY_MINOR, device)
        return Card(name.value.decode(), (major, minor))

    if status := driver.cuInit(0):
        raise DriverError(f"the NVIDIA driver finds no usable card (CUDA error {status})")
    found = [
        query_card(query_integer("cuDeviceGet", i))
        for i in range(query_integer("cuDeviceGetCount"))
    ]
    if not found:
        raise DriverError("the NVIDIA driver finds no card")
    return found


def gpu_build_supports_any_card() -> bool:
    """Return whether MXNet's GPU build has kernels for a card. May raise `DriverError`."""
    return any(card.incompatibility is None for card in list_cards())
