"""Batch buffers that NumPy fills in place, and prefetching to overlap that with computation."""

import ctypes
import math
import mmap
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

import mxnet as mx
import numpy as np
from mxnet import nd
from mxnet.base import _LIB, check_call
from mxnet.ndarray import NDArray

from d2l_ext.environment import engine_selection

type Buffer = tuple[NDArray, np.ndarray]  # An array, and a NumPy view of its memory.

PREFETCH_DEPTH = 1
_MADV_HUGEPAGE = 14


def allocate(shape: tuple[int, ...], dtype: type) -> Buffer:
    """Return a new CPU array, and a NumPy view for filling it before any operator reads it.

    `nd.from_numpy` also avoids the copy, but frees its memory by calling into Python from
    MXNet's threads. That needs the GIL, which can deadlock when the process forks or exits.
    """
    if engine_selection.uses_torch():
        from d2l_ext.engine.frontend import ndarray

        array, memory = ndarray.allocate_host_array(shape, dtype)
    else:
        array, address = nd.empty(shape, mx.cpu(), dtype), ctypes.c_void_p()
        check_call(_LIB.MXNDArrayGetData(array.handle, ctypes.byref(address)))
        size = math.prod(shape) * np.dtype(dtype).itemsize
        buffer = (ctypes.c_char * size).from_address(address.value or 0)
        memory = np.frombuffer(memoryview(buffer), dtype).reshape(shape)
    if memory.nbytes >= 2**22 and sys.platform == "linux":
        # Faulting 50 MB in by 4 kB pages takes seven times as long as filling it.
        start = ctypes.c_void_p(memory.ctypes.data // mmap.PAGESIZE * mmap.PAGESIZE)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(memory.nbytes), _MADV_HUGEPAGE)
    return array, memory


class BufferPool:
    """A replacement for `allocate` that reuses `depth` buffers per shape and dtype, in rotation."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.rings: dict[tuple[tuple[int, ...], type], deque[Buffer]] = defaultdict(deque)

    def __call__(self, shape: tuple[int, ...], dtype: type) -> Buffer:
        ring = self.rings[shape, dtype]
        ring.append(ring.popleft() if len(ring) == self.depth else allocate(shape, dtype))
        return ring[-1]


def prefetch[T](results: Iterable[T]) -> Iterator[T]:
    """Yield each item of `results` only after the next `PREFETCH_DEPTH` have been produced.

    MXNet computes asynchronously, and reading an array blocks until it is ready. Reading one step
    late keeps MXNet busy during that wait, and still bounds its queue.
    """
    running: deque[T] = deque()
    for result in results:
        running.append(result)
        if len(running) > PREFETCH_DEPTH:
            yield running.popleft()
    yield from running
