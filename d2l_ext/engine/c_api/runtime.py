"""What MXNet asks about the library and the machine, mostly while it is imported."""

import os
from typing import Any

import torch

from d2l_ext.engine import replay
from d2l_ext.engine.arrays import flush_deferred_calls
from d2l_ext.engine.c_api.library import Ref, c_function, get_text, get_value, put_list, put_value
from d2l_ext.engine.devices import GPU, get_context, list_gpus
from d2l_ext.engine.random_streams import seed_all_streams, seed_stream
from d2l_ext.engine.state import UnsupportedError, modes

# `mxnet.io` imports these by name, so they must exist even though they cannot be used.
_NATIVE_ITERATORS = [
    *("CSVIter", "LibSVMIter", "MNISTIter", "ImageDetRecordIter", "ImageRecordInt8Iter"),
    *("ImageRecordIter", "ImageRecordIter_v1", "ImageRecordUInt8Iter", "ImageRecordUInt8Iter_v1"),
]
_FEATURES = ("CUDA", "CUDNN", "NCCL", "MKLDNN", "OPENCV", "INT64_TENSOR_SIZE", "TVM_OP")

# Nothing to list, to tune or to shut down.
c_function("MXListFunctions", "MXNetFuncListGlobalNames")(lambda *_: None)
c_function("MXEngineSetBulkSize", "MXNotifyShutdown")(lambda *_: None)
# MXNet registers a placeholder on import, before `frontend.custom_operators` takes over.
c_function("MXCustomOpRegister")(lambda *_: None)

c_function("MXGetGPUCount")(lambda out: put_value(out, len(list_gpus())))
c_function("MXKVStoreIsWorkerNode")(lambda out: put_value(out, 1))


@c_function("MXGetEnv")
def get_environment_variable(name: Any, out: Ref) -> None:
    value = os.environ.get(get_text(name))
    put_value(out, None if value is None else value.encode())


@c_function("MXSetEnv")
def set_environment_variable(name: Any, value: Any) -> None:
    if value is None:
        os.environ.pop(get_text(name), None)
    else:
        os.environ[get_text(name)] = get_text(value)


@c_function("MXLibInfoFeatures")
def list_features(out: Ref, size: Ref) -> None:
    has_cuda = torch.backends.cuda.is_built()
    features = [(name.encode(), has_cuda and name in ("CUDA", "CUDNN")) for name in _FEATURES]
    put_list(size, out, [*features, (b"PYTORCH", True)])


@c_function("MXSetIsNumpyShape")
def set_numpy_shapes(is_on: Any, previous: Ref) -> None:
    flush_deferred_calls()
    put_value(previous, modes.numpy_shapes)
    modes.numpy_shapes = bool(get_value(is_on))


c_function("MXIsNumpyShape")(lambda out: put_value(out, modes.numpy_shapes))


@c_function("MXListDataIters")
def list_iterators(size: Ref, out: Ref) -> None:
    put_list(size, out, range(1, len(_NATIVE_ITERATORS) + 1))


@c_function("MXDataIterGetIterInfo")
def describe_iterator(handle: Any, name: Ref, *rest: Ref) -> None:
    put_value(name, _NATIVE_ITERATORS[get_value(handle) - 1].encode())


@c_function("MXDataIterCreateIter")
def create_iterator(handle: Any, *rest: Any) -> None:
    raise UnsupportedError(f"mx.io.{_NATIVE_ITERATORS[get_value(handle) - 1]}")


@c_function("MXRandomSeed")
def seed_all_contexts(seed: Any) -> None:
    flush_deferred_calls()
    seed_all_streams(get_value(seed))


@c_function("MXRandomSeedContext")
def seed_context(seed: Any, kind: int, index: int) -> None:
    flush_deferred_calls()
    seed_stream(get_context(kind, index), get_value(seed))


@c_function("MXGetGPUMemoryInformation64")
def get_gpu_memory(index: Any, free: Ref, total: Ref) -> None:
    device = get_context(GPU, get_value(index)).device
    if device.type != "cuda":
        raise UnsupportedError("gpu_memory_info for Apple's GPU")
    for out, size in zip((free, total), torch.cuda.mem_get_info(device), strict=True):
        put_value(out, size)


@c_function("MXStorageEmptyCache")
def empty_cache(kind: Any, index: Any) -> None:
    replay.clear_cache()
    torch.cuda.empty_cache()
