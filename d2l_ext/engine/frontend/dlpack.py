"""Sharing an array's memory with other libraries, through DLPack capsules or NumPy."""

import functools
import sys
import warnings
from typing import Any

import mxnet as mx
import numpy as np
import torch
from torch import Tensor
from torch.utils import dlpack

from d2l_ext.engine.arrays import Array
from d2l_ext.engine.devices import DTYPES, GPU, HOST, get_context
from d2l_ext.engine.frontend.calls import wrap_array


def replace_exchange_functions() -> None:
    replacements = {
        "to_dlpack_for_read": to_dlpack,
        "to_dlpack_for_write": to_dlpack,
        "from_dlpack": from_dlpack,
        "from_numpy": from_numpy,
    }
    module = sys.modules["mxnet.ndarray.ndarray"]
    for name, function in replacements.items():
        replacement = functools.wraps(getattr(module, name))(functools.partial(function))
        vars(module)[name] = vars(mx.nd)[name] = replacement
    mx.np.multiarray.from_numpy = mx.nd.from_numpy


def to_dlpack(data: Any) -> Any:
    data.wait_to_read()
    return dlpack.to_dlpack(data.handle.get_memory())


def from_dlpack(dlpack: Any) -> Any:
    try:
        tensor = torch.from_dlpack(dlpack)
    except RuntimeError as error:  # MXNet asserts that the capsule has not been consumed.
        raise AssertionError(f"Invalid DLPack tensor: {error}") from None
    if not tensor.is_contiguous():
        raise mx.MXNetError(f"from_dlpack needs a contiguous tensor, got strides {tensor.stride()}")
    if tensor.dtype not in DTYPES.values():
        raise mx.MXNetError(f"from_dlpack needs one of {', '.join(DTYPES)}, got {tensor.dtype}")
    return _wrap_tensor(tensor, mx.nd.NDArray)


def from_numpy(ndarray: np.ndarray, zero_copy: bool = True, array_cls: Any = None) -> Any:
    if not zero_copy:
        return mx.nd.array(ndarray, dtype=ndarray.dtype)
    if not ndarray.flags.c_contiguous:
        raise ValueError("Only c-contiguous arrays are supported for zero-copy")
    if str(ndarray.dtype) not in DTYPES:
        raise ValueError(f"{ndarray.dtype} is not supported.")
    ndarray.flags.writeable = False  # As in MXNet, the NDArray takes ownership.
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # About that flag.
        return _wrap_tensor(torch.from_numpy(ndarray), array_cls or mx.nd.NDArray)


def _wrap_tensor(tensor: Tensor, array_type: type) -> Any:
    context = HOST if tensor.is_cpu else get_context(GPU, tensor.device.index or 0)
    return wrap_array(Array(tensor, context), array_type)
