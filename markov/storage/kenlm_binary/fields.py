"""Read the fields of a level's entries. `level` is a record of `layout.LEVEL`."""

from typing import Any

import numpy as np

from markov.kernels.intrinsics import load_int64, prefetch, to_int64, to_uint64
from markov.kernels.jit import inline_kernel

BATCH_SIZE = 512  # words or n-grams that are looked up together
SIGN_BIT = 1 << 31
_ALL_BITS = (1 << 32) - 1


@inline_kernel
def multiply(first: int, second: int) -> int:
    """Multiply modulo 2**64. In compiled code, the overflow of signed integers is undefined."""
    return to_int64(to_uint64(first) * to_uint64(second))


@inline_kernel
def get_position(level: Any, entry: int) -> int:
    """Return the bit at which an entry starts."""
    return level.start + entry * level.entry_bits


@inline_kernel
def prefetch_entry(data: np.ndarray, level: Any, entry: int) -> None:
    prefetch(data, get_position(level, entry) >> 3)


@inline_kernel
def read_bits(data: np.ndarray, position: int) -> int:
    """Return the bits from `position` on: at least 57, and 64 from the start of a byte."""
    return load_int64(data, position >> 3) >> (position & 7)


@inline_kernel
def read_uint32(data: np.ndarray, position: int) -> int:
    """Return 32 bits. The load ends with them, as the file may end there too."""
    offset = ((position + 31) >> 3) - 7
    return load_int64(data, offset) >> (position - 8 * offset) & _ALL_BITS


@inline_kernel
def _read_value(data: np.ndarray, position: int, mask: int, table: int) -> int:
    bits = read_uint32(data, position)
    return read_uint32(data, table + 32 * (bits & mask)) if table else bits


@inline_kernel
def to_float(bits: int) -> float:
    return np.float64(np.uint32(bits).view(np.float32))


@inline_kernel
def read_log_prob(data: np.ndarray, level: Any, entry: int) -> float:
    position = get_position(level, entry) + level.log_prob_offset
    bits = _read_value(data, position, level.log_prob_mask, level.log_prob_table)
    if not level.log_prob_table:  # the sign bit is missing, or is a flag
        bits |= SIGN_BIT
    return to_float(bits)


@inline_kernel
def read_backoff_bits(data: np.ndarray, level: Any, entry: int) -> int:
    """Return the bits of a back-off weight. SIGN_BIT, or -0.0, means that no state needs it."""
    position = get_position(level, entry) + level.backoff_offset
    return _read_value(data, position, level.backoff_mask, level.backoff_table)
