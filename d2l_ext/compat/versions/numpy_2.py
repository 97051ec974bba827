"""Patches for what NumPy 2 breaks in MXNet at call time."""

import functools
import re
import struct
from collections.abc import Callable, Iterable
from numbers import Number
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from d2l_ext.compat.versions.version_shims import patch_namespace


class ScalarArray(np.ndarray):
    """A one-element array that converts to a Python number, as arrays did in NumPy 1."""

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle as a plain array, so that the pickle loads without this package."""
        return np.asarray(self).__reduce_ex__(protocol)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # By default a subclass propagates to every result, and turns scalars into 0-d arrays.
        if return_scalar:
            return array[()]
        return array.view(ScalarArray if array.size == 1 else np.ndarray)


def patch_for_numpy_2(mx: ModuleType) -> None:
    _patch_argument_strings(mx)
    _patch_asnumpy(mx)
    _patch_recordio(mx.recordio)
    _patch_numpy_inf(mx.gluon.contrib.estimator.event_handler)
    mx.nd.moveaxis = mx.nd.ndarray.moveaxis = _avoid_numpy_core(mx.nd.moveaxis)
    mx.test_utils.chi_square_check = with_numpy_names(mx.test_utils.chi_square_check, int=int)


def _avoid_numpy_core(function: Any) -> Callable[..., Any]:
    """Return a copy of `function` whose `np.core.numeric` is not NumPy's deprecated module."""
    numpy = SimpleNamespace(core=SimpleNamespace(numeric=np.lib.array_utils))
    return functools.wraps(function)(
        FunctionType(function.__code__, function.__globals__ | {"np": numpy})
    )


def with_numpy_names(function: Callable[..., Any], **names: Any) -> Callable[..., Any]:
    """Wrap `function` so that NumPy has the removed attributes `names` during each call."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with patch_namespace(vars(np), names):
            return function(*args, **kwargs)

    return wrapper


def _patch_argument_strings(mx: ModuleType) -> None:
    """Unwrap NumPy scalars in operator arguments, whose `str` is now `(np.int64(2), 3)`."""
    c_str_array = mx.base.c_str_array
    scalar = re.compile(r"np\.(?:u?int|float)\d+\(([^()]*)\)")

    def make_c_str_array(strings: Iterable[str]) -> Any:
        return c_str_array([scalar.sub(r"\1", s) if "np." in s else s for s in strings])

    mx._ctypes.ndarray.c_str_array = mx._ctypes.symbol.c_str_array = make_c_str_array


def _patch_asnumpy(mx: ModuleType) -> None:
    """Keep `'%f' % loss.asnumpy()` working: NumPy 2 rejects `float()` of shape `(1,)`."""
    asnumpy = mx.nd.NDArray.asnumpy

    @functools.wraps(asnumpy)
    def convertible_asnumpy(self: Any) -> Any:
        array = asnumpy(self)
        return array.view(ScalarArray) if array.size == 1 and array.ndim else array

    mx.nd.NDArray.asnumpy = convertible_asnumpy


def _patch_recordio(recordio: ModuleType) -> None:
    """Replace `pack` and `pack_img`, which call the removed `ndarray.tostring`."""

    @functools.wraps(recordio.pack)
    def pack(header: Any, s: bytes) -> bytes:
        # Multiple labels are stored after the header, and its flag field is their count.
        _, label, *ids = header
        if isinstance(label, Number):
            return struct.pack("IfQQ", 0, label, *ids) + s
        labels = np.asarray(label, np.float32)
        return struct.pack("IfQQ", labels.size, 0, *ids) + labels.tobytes() + s

    @functools.wraps(recordio.pack_img)
    def pack_img(header: Any, img: np.ndarray, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
        import cv2

        jpeg, png = cv2.IMWRITE_JPEG_QUALITY, cv2.IMWRITE_PNG_COMPRESSION
        setting = {".jpg": jpeg, ".jpeg": jpeg, ".png": png}.get(img_fmt.lower())
        succeeded, encoded = cv2.imencode(img_fmt, img, [setting, quality] if setting else [])
        if not succeeded:
            raise ValueError(f"OpenCV cannot encode this image as {img_fmt}")
        return pack(header, encoded.tobytes())

    vars(recordio).update(pack=pack, pack_img=pack_img)


def _patch_numpy_inf(module: ModuleType) -> None:
    vars(module)["np"] = SimpleNamespace(**{**vars(np), "Inf": np.inf})
