"""The import hooks that patch MXNet, d2lzh, d2l, matplotlib and IPython when each is imported.

Modules that need NumPy or MXNet are imported inside the hooks. `__lazy_modules__` cannot defer
them, because Python 3.12 ignores it and would import MXNet before its hook is installed.
"""

__lazy_modules__ = ["d2l_ext.environment", "multiprocessing"]

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.machinery import ModuleSpec
from types import ModuleType

from d2l_ext import resources, settings
from d2l_ext.compat import import_hooks
from d2l_ext.compat.versions import gluoncv, lazy_imports, version_shims
from d2l_ext.environment import engine_selection, nvidia, package_integrity
from d2l_ext.environment.errors import MXNetLoadError


def install() -> None:
    import_hooks.on_import("IPython.display", version_shims.restore_set_matplotlib_formats)
    import_hooks.on_import("matplotlib.pyplot", _add_chinese_font)
    import_hooks.on_import(
        "mxnet", _patch_mxnet, during=_prepare_mxnet_import, select_spec=_select_mxnet_spec
    )
    import_hooks.on_import(
        "d2lzh", _patch_book_package, during=lambda: import_hooks.atomic_import("d2lzh")
    )
    import_hooks.on_import("gluoncv", gluoncv.patch_version_check, during=gluoncv.prepare_import)
    import_hooks.on_import("d2l", _patch_d2l_root, select_spec=_select_d2l_spec)
    import_hooks.on_import(
        "d2l.mxnet", _patch_book_package, during=lambda: import_hooks.atomic_import("d2l.mxnet")
    )


def _add_chinese_font(plt: ModuleType) -> None:
    """Append the bundled font as the last fallback, for glyphs that the others lack."""
    from matplotlib import font_manager

    font_manager.fontManager.addfont(resources.CHINESE_FONT)
    name = font_manager.get_font(resources.CHINESE_FONT).family_name
    plt.rcParams["font.family"] = [*plt.rcParams["font.family"], name]


def _select_mxnet_spec(found: ModuleSpec | None) -> ModuleSpec | None:
    return engine_selection.find_mxnet(found)


@contextmanager
def _prepare_mxnet_import() -> Iterator[None]:
    with (
        import_hooks.atomic_import("mxnet"),
        version_shims.provide_removed_numpy_names(),
        version_shims.provide_distutils_version(),
        version_shims.suppress_syntax_warnings(),
        lazy_imports.defer_imports(),
    ):
        try:
            if engine_selection.uses_torch():
                with _prepare_torch_engine():
                    yield
            else:
                nvidia.preload_libraries()
                yield
        except OSError as error:
            raise MXNetLoadError(
                f"MXNet cannot be loaded: {error}. Run `d2l-ext doctor` for the fix.",
                name="mxnet",
            ) from error


@contextmanager
def _prepare_torch_engine() -> Iterator[None]:
    engine_selection.require_torch()
    with import_hooks.atomic_import("d2l_ext.engine"):
        from d2l_ext.engine import bootstrap, state

        state.options.bfloat16 = settings.get_precision() is settings.Precision.bfloat16
        state.options.simulated_gpus = settings.get_simulated_gpu_count()
        with (
            import_hooks.temporary_hook(
                "mxnet.base", bootstrap.attach, bootstrap.substitute_library
            ),
            import_hooks.temporary_hook(
                "mxnet.operator", bootstrap.attach_custom_operators, nullcontext
            ),
        ):
            yield
    if multiprocessing.current_process().name == "MainProcess":
        settings.warn_once(f"MXNet runs on the torch engine, {engine_selection.select_engine()[1]}")


def _patch_mxnet(mx: ModuleType) -> None:
    from d2l_ext.compat import simulated_gpus
    from d2l_ext.compat.data_loading import batch_limit, gluon_downloads, workers
    from d2l_ext.compat.operators import (
        channel_reductions,
        numpy_fallbacks,
        numpy_gradients,
        numpy_operators,
    )
    from d2l_ext.compat.versions import numpy_2

    if not hasattr(mx, "ndarray"):
        return  # A user's own module named mxnet.
    if engine_selection.uses_torch():
        from d2l_ext.engine import bootstrap

        bootstrap.finish(mx)
    else:
        channel_reductions.patch_channel_reductions(mx)
        numpy_gradients.patch_gradients(mx)
    numpy_2.patch_for_numpy_2(mx)
    version_shims.patch_scipy_sparse(mx)
    numpy_fallbacks.patch_array_protocols(mx)
    numpy_operators.patch_operators(mx)
    gluon_downloads.patch_fashion_mnist(mx)
    gluon_downloads.patch_downloads(mx)
    workers.patch_workers(mx)
    batch_limit.patch_data_loader(mx)
    batch_limit.patch_iterators(mx)
    if count := settings.get_simulated_gpu_count():
        simulated_gpus.simulate_gpus(mx, count)
        if not engine_selection.uses_torch():  # The engine has its own check.
            simulated_gpus.reject_mixed_devices(mx)


def _patch_book_package(module: ModuleType) -> None:
    """Patch `d2lzh` or `d2l.mxnet` if it is an edition's unmodified release; else warn."""
    from d2l_ext.book.edition_selection import EDITIONS

    name = module.__name__.partition(".")[0]
    editions = [edition for edition in EDITIONS.values() if edition.package.name == name]
    for edition in editions:
        if package_integrity.is_published(module, name, edition.package.version):
            edition.patch_package(module)
            return
    versions = " or ".join(edition.package.version for edition in editions)
    message = f"is not the published {name} {versions}, so it is not patched"
    settings.warn_once(f"{module.__file__} {message}")


def _select_d2l_spec(found: ModuleSpec | None) -> ModuleSpec | None:
    from d2l_ext.book import d2l_package

    return d2l_package.select_spec(found)


def _patch_d2l_root(d2l: ModuleType) -> None:
    from d2l_ext.book import d2l_package

    d2l_package.patch_root(d2l)
