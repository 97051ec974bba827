"""Install a wheel into the cache with the user's pip or uv, so that their index is used."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from d2l_ext import settings
from d2l_ext.environment.wheels import Wheel

_UV_PLATFORMS = {
    "manylinux2014_x86_64": "x86_64-manylinux2014",
    "win_amd64": "x86_64-pc-windows-msvc",
}


class WheelInstallError(OSError):
    """The installer could not download or unpack the wheel."""


def install_wheel(wheel: Wheel, show_progress: bool = False) -> None:
    """Install `wheel` unless it is cached. Atomic, so concurrent installs are safe."""
    if wheel.is_cached:
        return
    settings.warn_once(f"fetching {wheel} ({wheel.megabytes:g} MB) into {wheel.directory}, once")
    local_wheel = settings.get_cache_directory() / wheel.filename
    wheel.directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        dir=wheel.directory.parent, prefix=".fetching-"
    ) as temporary_directory:
        target = Path(temporary_directory, "new")
        result = subprocess.run(
            _build_command(wheel, target, local_wheel),
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr if show_progress else subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
        if result.returncode or not (target / wheel.name / "__init__.py").exists():
            raise WheelInstallError(
                f"{wheel} could not be fetched. Download {wheel.filename} from PyPI or a mirror, "
                f"put it in {local_wheel.parent}, and run `d2l-ext setup`. "
                f"{_extract_error(result.stderr)}"
            )
        if wheel.python_only:
            for library in target.glob(f"{wheel.name}/lib*.so*"):
                library.unlink()
        if wheel.directory.exists() and not wheel.is_cached:  # Partly deleted.
            shutil.rmtree(wheel.directory)
        try:
            target.rename(wheel.directory)
        except OSError:
            if not wheel.is_cached:  # Otherwise another process installed it first.
                raise


def _build_command(wheel: Wheel, target: Path, local_wheel: Path) -> list[str]:
    if uv := _find_environment_uv():
        command = [uv, "pip", "install", "--python", sys.executable, "--link-mode", "copy"]
        if wheel.platform in _UV_PLATFORMS:
            command += ["--python-platform", _UV_PLATFORMS[wheel.platform]]
    else:
        command = [sys.executable, "-P", "-m", "pip", "install", "--no-user", "--no-compile"]
        command += ["--disable-pip-version-check", "--no-input", "--platform", wheel.platform]
    command += ["--no-deps", "--only-binary", ":all:", "--target", str(target)]
    if local_wheel.exists():
        return [*command, "--no-index", str(local_wheel)]
    return [*command, f"{wheel.name}=={wheel.version}"]


def _find_environment_uv() -> str | None:
    """Return the path of uv if it made this environment; pip ignores uv's index settings."""
    config = Path(sys.prefix, "pyvenv.cfg")
    if config.exists() and b"\nuv = " in config.read_bytes():
        return shutil.which(os.environ.get("UV", "uv"))
    return None


def _extract_error(log: str) -> str:
    lines = log.strip().splitlines()
    errors = [line for line in lines if line.lower().startswith("error")]
    return f"The installer said: {(errors or lines or ['nothing'])[-1].strip()}"
