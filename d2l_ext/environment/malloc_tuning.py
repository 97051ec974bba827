"""Tune glibc's allocator so that a training process reuses the memory that it frees."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # mallopt's parameters, in malloc.h.


def tune_malloc() -> None:
    """Keep freed blocks in the heap, unless a `MALLOC_` environment variable is set.

    By default each large array is unmapped when freed and page-faulted in again for the next
    batch, which takes up to a third of a training step.
    """
    if platform.libc_ver()[0] != "glibc" or any(name.startswith("MALLOC_") for name in os.environ):
        return
    mallopt = ctypes.CDLL(None).mallopt
    # A higher threshold is no faster, and fragmentation adds a third to the peak memory.
    if not mallopt(_MMAP_THRESHOLD, 96 << 20):
        mallopt(_MMAP_THRESHOLD, 32 << 20)  # The maximum before glibc 2.35.
    mallopt(_TRIM_THRESHOLD, 2**31 - 1)
    mallopt(_ARENA_MAX, 1)  # Other threads' arenas would still map every large array.
