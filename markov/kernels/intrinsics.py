"""Machine operations for kernels, as Python. `compiler.intrinsics` has their LLVM counterparts."""

from typing import Any

import numpy as np

_SIGN_BIT, _MASK_64 = 1 << 63, (1 << 64) - 1
PREFETCH_DISTANCE = 16  # iterations; enough to hide a cache miss in a short loop


def to_int64(value: Any) -> int:
    """Convert a number to a signed 64-bit integer, wrapping on overflow."""
    return (int(value) + _SIGN_BIT & _MASK_64) - _SIGN_BIT


def to_uint64(value: Any) -> int:
    """Convert a number to an unsigned 64-bit integer, wrapping on overflow."""
    return int(value) & _MASK_64


def prefetch(array: Any, index: int) -> None:
    """Start fetching `array.flat[index]` into the cache. Any index is safe."""


def load_int64(data: Any, index: int) -> int:
    """Return the bytes `data[index : index + 8]` as one little-endian integer."""
    if not 0 <= index <= len(data) - 8:
        raise IndexError(f"index {index} is out of range for loading 8 of {len(data)} bytes")
    return int.from_bytes(data[index : index + 8], "little", signed=True)


def stack_array(shape: int | tuple[int, ...], dtype: Any) -> Any:
    """Allocate an uninitialised array of constant `shape` on the kernel's stack."""
    return np.empty(shape, dtype).data


def select(condition: Any, if_true: int, if_false: int) -> int:
    """Return `if_true if condition else if_false` for integers, without a branch."""
    return if_true if condition else if_false
