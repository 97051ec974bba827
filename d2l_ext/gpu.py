"""`python -m d2l_ext.gpu`: install MXNet's GPU build if it supports the card, else PyTorch."""

import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from d2l_ext.environment import doctor, engine_selection, nvidia
from d2l_ext.environment.errors import DriverError


def main() -> int:
    system = platform.system(), platform.machine()
    try:
        if system == ("Darwin", "arm64"):
            _install_torch()
        elif nvidia.gpu_build_supports_any_card() and system == ("Linux", "x86_64"):
            _install_gpu_build()
        elif all(card.capability < (5, 0) for card in nvidia.list_cards()):
            return _report_unsupported(
                "MXNet and PyTorch need a card of compute capability 5.0 or more"
            )
        elif system[0] == "Windows":
            return _report_unsupported(
                "the package index has PyTorch for Windows without CUDA. Install its CUDA build "
                "as pytorch.org says, and the card is used from then on"
            )
        else:
            _install_torch()
    except DriverError as error:
        return _report_unsupported(f"{error}, so no GPU would work")
    except subprocess.CalledProcessError:
        print("pip failed; its message is above. Run this again to resume.", file=sys.stderr)
        return 1
    return doctor.main()


def _report_unsupported(reason: str) -> int:
    print(f"Nothing was changed: {reason}.", file=sys.stderr)
    return 1


def _install_torch() -> None:
    requirement = f"torch>={engine_selection.MIN_TORCH_VERSION}"
    if (nvidia.get_installed_version("torch") or "").endswith("+cpu"):  # pip would keep this build.
        _run_pip("install", "--upgrade", "--no-deps", "--force-reinstall", requirement)
    _run_pip("install", requirement)


def _install_gpu_build() -> None:
    build = f"{nvidia.GPU_BUILD}==1.9.1"
    with tempfile.TemporaryDirectory() as directory:
        # Download first, so that a network failure leaves the current MXNet working.
        _run_pip("download", "--no-deps", "--dest", directory, build)
        _install_cuda_libraries()
        nvidia.link_wsl_driver()
        # All MXNet builds install the same paths, so remove the others.
        if builds := nvidia.get_mxnet_builds():
            _run_pip("uninstall", "--yes", *builds)
        _run_pip("install", "--no-deps", "--no-index", "--find-links", directory, build)


def _install_cuda_libraries() -> None:
    """Install CUDA 11 into the cache, all of it or nothing, replacing any earlier copy."""
    libraries = [f"{wheel}=={version}" for wheel, version, _ in nvidia.WHEELS]
    target = nvidia.get_library_directory()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".fetching-") as directory:
        (staged := Path(directory, "new")).mkdir()
        _run_pip("install", "--no-deps", "--no-user", "--target", str(staged), *libraries)
        if target.exists():
            target.rename(Path(directory, "old"))
        staged.rename(target)


def _run_pip(*arguments: str) -> None:
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    subprocess.run([*pip, *arguments], check=True)


if __name__ == "__main__":
    sys.exit(main())
