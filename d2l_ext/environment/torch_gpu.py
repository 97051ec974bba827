"""Whether PyTorch can compute on a CUDA card, and if not, which driver or build it needs.

`torch.cuda.device_count()` also counts cards that this PyTorch cannot use.
"""

import functools
import warnings
from importlib import import_module

from d2l_ext.environment import nvidia
from d2l_ext.environment.errors import DriverError

# The first Linux driver for each major version of CUDA, from NVIDIA's release notes.
_FIRST_DRIVERS = {11: 450, 12: 525, 13: 580}
_CUDA_13_MIN_CAPABILITY = (7, 5)


@functools.cache
def find_cuda_problem(index: int = 0) -> str | None:
    """Run a kernel and a matrix product on card `index`; return why they failed, or None."""
    torch = import_module("torch")
    try:
        with warnings.catch_warnings(action="ignore"):  # It warns of what we explain below.
            ones = torch.ones(2, 2, device=f"cuda:{index}")
            total = (ones @ ones).sum().item()
    except (AssertionError, RuntimeError) as error:  # A CPU build raises the first.
        cause = str(error).strip().partition("\n")[0]
        return _explain_failure(torch.version.cuda, index) or (
            f"PyTorch failed on the card ({cause.replace(': ', ', ')}): "
            "install a build for this card and driver, as pytorch.org says"
        )
    return None if total == 8 else f"PyTorch computed {total} on the card; expected 8"


def _explain_failure(cuda_version: str | None, index: int) -> str | None:
    if cuda_version is None:
        return "this PyTorch is built without CUDA: install a CUDA build, as pytorch.org says"
    try:
        card, (driver_major, driver_minor) = nvidia.list_cards()[index], nvidia.get_cuda_version()
    except (DriverError, IndexError):
        return None
    major = int(cuda_version.partition(".")[0])
    if major >= 13 and card.capability < _CUDA_13_MIN_CAPABILITY:
        return (
            f"{card.name} (sm_{card.capability[0]}{card.capability[1]}) is too old for PyTorch's "
            f"CUDA {cuda_version} build, which needs sm_75: use MXNet's GPU build (`make gpu`), "
            "or a CUDA 12.6 build of PyTorch"
        )
    if driver_major < major:
        driver = f"{_FIRST_DRIVERS[major]} or newer" if major in _FIRST_DRIVERS else "a newer one"
        return (
            f"the NVIDIA driver supports CUDA {driver_major}.{driver_minor}, and PyTorch is built "
            f"for {cuda_version}: update the driver to {driver}, or install a CUDA {driver_major} "
            "build of PyTorch"
        )
    return None
