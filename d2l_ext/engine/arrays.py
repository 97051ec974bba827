"""What an NDArray's handle is: a tensor, its context, and its node on the autograd tape."""

from collections.abc import Sequence

import torch
from torch import Tensor

from d2l_ext.engine.devices import DeviceContext
from d2l_ext.engine.state import modes


class TapeNode:
    """A recorded operation, or with no parents, a constant that one has read.

    PyTorch differentiates. This second, bare graph carries MXNet's rules: which variables
    `backward` writes to, and which arrays may be assigned to. `backward` releases the nodes that
    it passes, by setting their `parents` to None.
    """

    __slots__ = ("parents",)

    def __init__(self, parents: Sequence["TapeNode"]) -> None:
        self.parents: Sequence[TapeNode] | None = parents


class MarkedNode(TapeNode):
    """An array that has a gradient buffer. With `grad_req="null"` it is a constant nonetheless."""

    __slots__ = ("grad", "grad_context")

    def __init__(self, grad: "Array") -> None:
        super().__init__(())
        self.grad, self.grad_context = grad.get_memory(), grad.context


class Variable(MarkedNode):
    """An array whose gradient `backward` stores. It is never released."""

    __slots__ = ("accumulates", "is_fresh", "leaf")

    def __init__(self, leaf: Tensor, grad: "Array", accumulates: bool) -> None:
        super().__init__(grad)
        self.leaf, self.accumulates = leaf, accumulates
        self.is_fresh = False  # A Trainer reads and clears it, to notice unused parameters.


class Array:
    """`tensor` is the only storage. It may require a gradient only while `node` is set.

    Layers leave their results in the layout and precision that is fastest: channels-last, or
    bfloat16 for float32. `normalize` converts an array for good, before anything shares its memory.
    """

    __slots__ = ("__weakref__", "context", "node", "tensor")

    def __init__(
        self, tensor: Tensor, context: DeviceContext, node: TapeNode | None = None
    ) -> None:
        self.tensor = tensor
        self.context = context
        self.node = node

    @property
    def shape(self) -> torch.Size:
        return self.tensor.shape

    @property
    def dtype(self) -> torch.dtype:
        return self.tensor.dtype

    @property
    def is_on_tape(self) -> bool:
        return self.node is not None and self.node.parents is not None

    def normalize(self) -> None:
        tensor = self.tensor
        if tensor.dtype is torch.bfloat16 or not tensor.is_contiguous():
            self.tensor = normalize_tensor(tensor)

    def get_memory(self) -> Tensor:
        """The elements in MXNet's own layout, to read or write outside of autograd."""
        flush_deferred_calls()
        self.normalize()
        # Through `.data`, as PyTorch would reject a backward pass after a write. MXNet allows it.
        return self.tensor.data


def normalize_tensor(tensor: Tensor) -> Tensor:
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).contiguous()


def flush_deferred_calls() -> None:
    """Run the calls that `replay` holds back, before something observes or changes their state."""
    if modes.tracer is not None:
        modes.tracer.abandon()
