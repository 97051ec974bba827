"""Handing the engine to MXNet while `mxnet.base` is imported, in place of `libmxnet`."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any
from unittest import mock

from d2l_ext.engine.c_api.library import Library


@contextmanager
def substitute_library() -> Iterator[None]:
    """MXNet opens the file that this variable names, with `ctypes.CDLL`."""
    load = ctypes.CDLL

    def load_library(path: str, *args: Any, **kwargs: Any) -> Any:
        return Library() if path == __file__ else load(path, *args, **kwargs)

    with (
        mock.patch.dict(os.environ, MXNET_LIBRARY_PATH=__file__),
        mock.patch.object(ctypes, "CDLL", load_library),
    ):
        yield


def attach(base: ModuleType) -> None:
    """Once `mxnet.base` has run: provide the C functions, and the operators' Python functions."""
    from d2l_ext.engine.c_api import (  # noqa: F401 (importing them registers their functions)
        arrays,
        autograd,
        operator_bindings,
        recordio,
        runtime,
        serialization,
        symbols,
    )

    arrays.pass_arrays_as_lists(base)
    vars(base).update(
        _init_op_module=operator_bindings.define_operators,
        _init_np_op_module=operator_bindings.define_numpy_operators,
    )


def attach_custom_operators(operator: ModuleType) -> None:
    """Once `mxnet.operator` has run, as `mxnet.np` goes on to register operators of its own."""
    from d2l_ext.engine.frontend import custom_operators

    custom_operators.replace_registration(operator)


def finish(mx: ModuleType) -> None:
    """Once all of `mxnet` has run: replace the few parts that suit only a native library."""
    from d2l_ext.engine.c_api import executors, kvstore, operator_bindings
    from d2l_ext.engine.frontend import (
        autograd,
        binding,
        dlpack,
        gluon,
        ndarray,
        numpy_array,
        numpy_functions,
        workers,
    )
    from d2l_ext.engine.random_streams import seed_all_streams

    seed_all_streams(0)  # As in MXNet. Some of the book's asserts fail for one seed in ten.
    ndarray.replace_methods()
    numpy_array.replace_methods()
    numpy_functions.replace_functions()
    autograd.replace_function_call()
    gluon.shorten_block_calls()
    gluon.fuse_updates()
    binding.replace_binding_methods()
    dlpack.replace_exchange_functions()
    executors.replace_cached_op(mx)
    workers.prepare_workers()
    kvstore.register_local_stores()
    mx.operator.get_operator_arguments = operator_bindings.get_operator_arguments
