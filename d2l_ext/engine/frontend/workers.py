"""`DataLoader`'s worker processes: their random streams, and how their batches come back."""

import itertools
import multiprocessing
import os
import sys
import tempfile
from multiprocessing import reduction
from typing import Any, BinaryIO

import torch

from d2l_ext.engine.arrays import Array
from d2l_ext.engine.devices import HOST
from d2l_ext.engine.frontend.calls import get_array_type, wrap_array
from d2l_ext.engine.random_streams import seed_all_streams, select_stream


def prepare_workers() -> None:
    for is_numpy in False, True:
        reduction.ForkingPickler.register(get_array_type(is_numpy), _reduce_array)
    if sys.platform == "win32":
        return
    fork_counter = itertools.count(1)

    def start_worker() -> None:
        torch.set_num_threads(1)  # The parent's OpenMP threads do not survive a fork.
        # Otherwise all workers would flip and crop their images alike.
        draw = torch.randint(2**31, (), generator=select_stream(HOST), device="cpu")
        seed_all_streams(hash((int(draw), next(fork_counter))))

    os.register_at_fork(after_in_parent=fork_counter.__next__, after_in_child=start_worker)


def _reduce_array(ndarray: Any) -> Any:
    """As in MXNet, a pool's worker sends a file descriptor instead of the elements.

    A large result would block the worker on the pool's pipe, which deadlocks `Pool.terminate`.
    """
    is_worker = multiprocessing.current_process().daemon
    if sys.platform == "win32" or not is_worker or not ndarray.handle.context.is_host:
        return ndarray.__reduce__()
    memory = ndarray.handle.get_memory()
    with _create_anonymous_file() as file:
        file.write(memory.view(-1).numpy().data)
        file.flush()
        descriptor = reduction.DupFd(file.fileno())
        return _rebuild_array, (descriptor, memory.shape, memory.dtype, type(ndarray))


def _create_anonymous_file() -> BinaryIO:
    """In memory where possible, and not in /dev/shm, which containers keep small."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("batch"), "w+b")
    return tempfile.TemporaryFile()


def _rebuild_array(descriptor: Any, shape: torch.Size, dtype: torch.dtype, array_type: type) -> Any:
    tensor = torch.empty(shape, dtype=dtype, device=HOST.device)
    with os.fdopen(descriptor.detach(), "rb") as file:
        file.seek(0)
        file.readinto(tensor.view(-1).numpy().data)
    return wrap_array(Array(tensor, HOST), array_type)
