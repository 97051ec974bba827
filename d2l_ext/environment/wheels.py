"""Wheels that pin NumPy 1, and so cannot be dependencies of this project: MXNet and `d2l`.

They are installed without their dependencies into the user's cache. A copy on `sys.path`, such as
MXNet's GPU build, takes precedence.
"""

import os
import platform
import sys
from dataclasses import dataclass, replace
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from d2l_ext import settings
from d2l_ext.environment.errors import MissingWheelError


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    platform: str
    megabytes: float
    python: str = "py3"
    python_only: bool = False  # Delete its native libraries after installing.

    @property
    def filename(self) -> str:
        return f"{self.name}-{self.version}-{self.python}-none-{self.platform}.whl"

    @property
    def directory(self) -> Path:
        kind = "python" if self.python_only else self.platform
        return settings.get_cache_directory() / "packages" / f"{self.name}-{self.version}-{kind}"

    @property
    def is_cached(self) -> bool:
        return (self.directory / self.name / "__init__.py").is_file()

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


_MXNET_BUILDS = {
    ("linux", "x86_64"): Wheel("mxnet", "1.9.1", "manylinux2014_x86_64", 49),
    ("win32", "AMD64"): Wheel("mxnet", "1.7.0.post2", "win_amd64", 33, python="py2.py3"),
}
MXNET_PYTHON = replace(_MXNET_BUILDS["linux", "x86_64"], python_only=True)  # For the torch engine.


def get_mxnet_wheel() -> Wheel | None:
    """Return the wheel of real MXNet for this platform, or None if there is none."""
    # Windows on Arm emulates an x86-64 Python, for which platform.machine() is still ARM64.
    machine = "AMD64" if "(AMD64)" in sys.version else platform.machine()
    return _MXNET_BUILDS.get((sys.platform, machine))


def is_installed(spec: ModuleSpec | None) -> bool:
    """Return whether `spec` is a module or a regular package, not a namespace package."""
    return spec is not None and spec.origin is not None


def get_spec(wheel: Wheel) -> ModuleSpec | None:
    """Return the import spec of the cached `wheel`, or of a loader that handles its absence."""
    if wheel.is_cached:
        return PathFinder.find_spec(wheel.name, [str(wheel.directory)])
    return ModuleSpec(wheel.name, _MissingWheelLoader(wheel))  # type: ignore[arg-type]


def get_missing_wheel(spec: ModuleSpec | None) -> Wheel | None:
    """Return the wheel that must be installed before `spec` can be imported, if any."""
    return spec.loader.wheel if spec and isinstance(spec.loader, _MissingWheelLoader) else None


@dataclass
class _MissingWheelLoader:
    """Installs `wheel` on import if `D2L_EXT_FETCH` is set; else raises `MissingWheelError`."""

    wheel: Wheel

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from d2l_ext.environment.wheel_installer import WheelInstallError, install_wheel

        name = self.wheel.name
        if not os.environ.get(settings.FETCH):
            hint = f"run `d2l-ext setup` once to fetch it ({self.wheel.megabytes:g} MB)"
            raise MissingWheelError(f"No module named {name!r}: {hint}", name=name)
        try:
            install_wheel(self.wheel)
        except WheelInstallError as error:
            raise MissingWheelError(str(error), name=name) from None
        invalidate_caches()
        del sys.modules[name]
        import_module(name)  # The outer import returns what this puts in sys.modules.
