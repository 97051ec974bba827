"""Lets GluonCV 0.10.5 import, whose version checks reject today's Python and PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from d2l_ext.compat import import_hooks
from d2l_ext.compat.versions import version_shims


@contextmanager
def prepare_import() -> Iterator[None]:
    import_module("mxnet")  # Its errors would otherwise be reported as a missing package.
    with (
        import_hooks.atomic_import("gluoncv"),
        import_hooks.temporary_hook("gluoncv.check", _skip_pytorch_check, nullcontext),
        version_shims.provide_distutils_version(),
        version_shims.suppress_syntax_warnings(),
    ):
        yield


def patch_version_check(gluoncv: ModuleType) -> None:
    """`utils.check_version`, which GluonCV's scripts call first, imports distutils when called."""
    if utils := getattr(gluoncv, "utils", None):
        check_version = version_shims.provide_distutils_version()(utils.check_version)
        utils.check_version = utils.version.check_version = check_version


def _skip_pytorch_check(check: ModuleType) -> None:
    """GluonCV raises if PyTorch 2 is installed, though its MXNet models do not use it."""

    def report_missing(*versions: str) -> NoReturn:
        raise ImportError("GluonCV's own PyTorch models need PyTorch 1")

    vars(check)["_require_pytorch_version"] = report_missing
