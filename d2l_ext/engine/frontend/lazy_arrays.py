"""CPU arrays that are computed on demand, and directly on a GPU if they are moved there first.

A data loader cannot know where its batches are going. With these, a loop that calls
`as_in_context` on each batch copies nothing from the host.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from mxnet import autograd
from mxnet.context import Context, cpu

from d2l_ext.engine.arrays import Array
from d2l_ext.engine.devices import DTYPES, HOST
from d2l_ext.engine.frontend.calls import wrap_array
from d2l_ext.engine.state import modes


class LazyArray(Array):
    """`tensor` is unset until it is first read. From then on this is an ordinary array."""

    __slots__ = ("dtype", "make", "shape")

    def __init__(self, shape: tuple[int, ...], dtype: str, make: Callable[[Context], Any]) -> None:
        self.shape, self.dtype = torch.Size(shape), DTYPES[dtype]  # type: ignore[misc]
        self.context, self.node = HOST, None
        self.make: Callable[[Context], Any] | None = make

    def __getattr__(self, name: str) -> Any:
        if name == "tensor":
            self.tensor, self.make = self.compute_on(cpu()).handle.tensor, None
        return object.__getattribute__(self, name)

    def compute_on(self, context: Context) -> Any:
        assert self.make is not None
        with autograd.pause() if modes.recording else nullcontext():
            return self.make(context)


def make_lazy_array(shape: tuple[int, ...], dtype: str, make: Callable[[Context], Any]) -> Any:
    return wrap_array(LazyArray(shape, dtype, make))
