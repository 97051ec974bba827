"""Making, viewing and reading arrays.

An NDArray's `handle` is its `Array` itself, so no table or finaliser runs for each operator. Only a
new array that leaves through an output parameter travels as a number, which the NDArray redeems.
"""

import ctypes
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch

from d2l_ext.engine import dispatch
from d2l_ext.engine.arrays import Array, flush_deferred_calls
from d2l_ext.engine.c_api.library import HandleTable, Ref, c_function, get_value, put_value
from d2l_ext.engine.devices import DTYPE_NAMES, DTYPES, get_context, list_gpus, synchronize
from d2l_ext.engine.operators import views
from d2l_ext.engine.state import UnsupportedError

NEW_ARRAYS: HandleTable[Array] = HandleTable()


def redeem_handle(handle: Any) -> Array | None:
    """The array that a C function has returned as `handle`."""
    return NEW_ARRAYS.pop(get_value(handle)) if isinstance(handle, ctypes.c_void_p) else handle


def get_optional_arrays(handles: Any, count: int) -> list[Array | None]:
    """From a list of handles, in which any one or the whole may be null."""
    if not handles:
        return [None] * count
    return [handle if isinstance(handle, Array) else None for handle in handles]


def pass_arrays_as_lists(base: ModuleType) -> None:
    """Make `mxnet.base` hand over a plain list where it would fill a C array with our handles."""
    make_c_array = base.c_array

    def c_array(ctype: type, values: Sequence[Any]) -> Any:
        has_arrays = any(isinstance(value, Array) for value in values)
        return list(values) if has_arrays else make_c_array(ctype, values)

    def c_handle_array(objects: Sequence[Any]) -> Any:
        return c_array(ctypes.c_void_p, [item.handle for item in objects])

    vars(base).update(c_array=c_array, c_handle_array=c_handle_array)


@c_function("MXNDArrayCreateEx")
def create_array(
    shape: Any, ndim: Any, kind: Any, index: Any, delay: Any, dtype_code: Any, out: Ref
) -> None:
    if get_value(dtype_code) >= len(DTYPE_NAMES):
        raise UnsupportedError("An array of bfloat16, as opposed to --precision bfloat16,")
    context = get_context(get_value(kind), get_value(index))
    dtype = DTYPES[DTYPE_NAMES[get_value(dtype_code)]]
    tensor = torch.empty(shape[:], dtype=dtype, device=context.device, pin_memory=context.is_pinned)
    NEW_ARRAYS.put(out, Array(tensor, context))


@c_function("MXNDArraySyncCopyFromCPU")
def copy_from_numpy(array: Array, address: Any, size: Any) -> None:
    memory = array.get_memory()
    if memory.numel():
        source = (ctypes.c_char * memory.nbytes).from_address(get_value(address))
        dispatch.copy_tensor(torch.frombuffer(source, dtype=memory.dtype).view_as(memory), memory)


@c_function("MXNDArrayGetData")
def get_address(array: Array, out: Ref) -> None:
    put_value(out, array.get_memory().data_ptr())


@c_function("MXNDArrayGetStorageType")
def get_storage_type(handle: Any, out: Ref) -> None:
    put_value(out, 0)  # Dense.


def _put_view(out: Ref, kernel: Any, array: Array) -> None:
    view: Any = dispatch.invoke(kernel, [array])
    NEW_ARRAYS.put(out, view)


@c_function("MXNDArrayAt")
def view_row(array: Array, index: Any, out: Ref) -> None:
    _put_view(out, views.bind_index(get_value(index), len(array.shape)), array)


@c_function("MXNDArraySlice")
def view_rows(array: Array, begin: Any, end: Any, out: Ref) -> None:
    if get_value(begin) > get_value(end):
        raise ValueError(f"a slice begins at {get_value(begin)}, after its end {get_value(end)}")
    rows = slice(get_value(begin), get_value(end))
    _put_view(out, views.bind_index(rows, len(array.shape)), array)


@c_function("MXNDArrayReshape64")
def view_reshaped(array: Array, ndim: Any, codes: Any, reverse: Any, out: Ref) -> None:
    kernel = views.bind_reshape(array.shape, tuple(codes), get_value(reverse))
    view: Any = dispatch.invoke(kernel, [array])
    if not codes:  # The one way to an array without axes, which `nd.array` takes for a 0-d source.
        flush_deferred_calls()
        view.tensor = view.tensor.view(())
    NEW_ARRAYS.put(out, view)


@c_function("MXNDArrayDetach")
def detach_array(array: Array, out: Ref) -> None:
    NEW_ARRAYS.put(out, Array(array.get_memory(), array.context))


@c_function("MXNDArrayWaitToRead", "MXNDArrayWaitToWrite")
def wait_for_array(array: Array) -> None:
    flush_deferred_calls()
    synchronize(array.context.device)


@c_function("MXNDArrayWaitAll")
def wait_for_all() -> None:
    flush_deferred_calls()
    if torch.cuda.is_initialized() or torch.backends.mps.is_available():
        for device in set(list_gpus()):
            synchronize(device)
