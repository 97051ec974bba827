"""Keeping a GPU busy on the torch engine: batches made on the card, and few waits for results."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import mxnet as mx
from mxnet.ndarray import NDArray

from d2l_ext.datasets.buffers import prefetch
from d2l_ext.environment import engine_selection

STEPS_PER_READ = 128


def is_on_host(ctx: mx.Context) -> bool:
    """Return whether `ctx` is host memory. `cpu(1)` and up are simulated GPUs."""
    return ctx.device_type != "gpu" and ctx.device_id == 0


def has_engine_gpu() -> bool:
    """Return whether the torch engine computes and has a GPU, real or simulated."""
    return engine_selection.uses_torch() and mx.context.num_gpus() > 0


def make_lazy_array(
    shape: tuple[int, ...], dtype: str, make: Callable[[mx.Context], NDArray]
) -> NDArray:
    """Return a CPU array that `make(ctx)` computes when it is first read or moved to `ctx`."""
    from d2l_ext.engine.frontend import lazy_arrays

    return lazy_arrays.make_lazy_array(shape, dtype, make)


def fuse_updates() -> AbstractContextManager[None]:
    """Return a context in which equal optimiser operators run as one call."""
    if engine_selection.uses_torch():
        from d2l_ext.engine import dispatch

        return dispatch.batch_updates()
    return nullcontext()


def group_results[T: tuple[Any, ...]](results: Iterable[T]) -> Iterator[tuple[T, ...]]:
    """Yield `results`, which each begin with an array, in groups to be read at once.

    Each read waits for the GPU, so groups are long there. Real MXNet would queue that many steps
    with their batches, so there and on the CPU, results come singly, one step late.
    """
    iterator = iter(results)
    for first in iterator:
        everything = itertools.chain([first], iterator)
        if engine_selection.uses_torch() and not is_on_host(first[0].context):
            yield from itertools.batched(everything, STEPS_PER_READ)
        else:
            yield from zip(prefetch(everything))
