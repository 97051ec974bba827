"""Many tensors that act as one, so that an update rule runs on all parameters in fused calls."""

from collections.abc import Callable, Iterable
from functools import partialmethod
from typing import Any

import torch
from torch import Tensor


class TensorGroup:
    """Each of `Tensor`'s elementwise methods calls PyTorch's `_foreach_` function of that name."""

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        self.tensors = list(tensors)

    def __getattr__(self, name: str) -> Callable[..., "TensorGroup"]:
        return lambda *args, **kwargs: self._apply(name, *args, **kwargs)

    def _apply(self, name: str, *args: Any, **kwargs: Any) -> "TensorGroup":
        operands = [arg.tensors if isinstance(arg, TensorGroup) else arg for arg in args]
        results = getattr(torch, f"_foreach_{name}")(self.tensors, *operands, **kwargs)
        return self if name.endswith("_") else TensorGroup(results)

    __add__ = partialmethod(_apply, "add")
    __sub__ = partialmethod(_apply, "sub")
    __mul__ = __rmul__ = partialmethod(_apply, "mul")
    __neg__ = partialmethod(_apply, "neg")
