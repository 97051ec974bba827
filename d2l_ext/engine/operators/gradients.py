"""Gradients that MXNet defines and PyTorch would not derive: custom ones, and those of integers.

PyTorch's integer tensors cannot carry a gradient, and MXNet's can. A recorded integer tensor
therefore has a float `surrogate`, on which each operation is repeated for its gradient alone.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from d2l_ext.engine.state import modes


def with_gradient(data: Tensor, result: Tensor, gradient: Callable[[Tensor], Tensor]) -> Tensor:
    """`result`, as a function of `data`. `gradient` turns the result's gradient into data's."""
    if not data.requires_grad:
        return result.detach() if result.requires_grad else result
    return _CustomGradient.apply(data, [result.detach()], gradient)


class _CustomGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, data: Tensor, results: list[Tensor], gradient: Any) -> Tensor:
        context.gradient = gradient
        return results[0].clone()

    @staticmethod
    def backward(context: Any, output_gradient: Tensor) -> tuple[Tensor, None, None]:
        gradient = context.gradient
        if not modes.retains_graph:
            del context.gradient  # Its closure holds activations.
        return gradient(output_gradient), None, None


def make_leaf(tensor: Tensor) -> Tensor:
    """Make `tensor` differentiable; return the leaf that receives its gradient."""
    if tensor.is_floating_point():
        return tensor.requires_grad_()
    vars(tensor)["surrogate"] = leaf = torch.zeros_like(tensor, dtype=torch.float32)
    return leaf.requires_grad_()


def get_differentiable(tensor: Tensor) -> Tensor:
    """`tensor`, or if it has a surrogate, its values as floats with the surrogate's gradient."""
    if (surrogate := vars(tensor).get("surrogate")) is None:
        return tensor
    return with_gradient(surrogate, tensor.float(), torch.trunc)


def cast_differentiably(data: Tensor, dtype: torch.dtype) -> Tensor:
    result = data.to(dtype)
    if data.requires_grad and not dtype.is_floating_point:
        vars(result)["surrogate"] = data.float()
    return result


def copy_differentiably(source: Tensor, memory: Tensor) -> Tensor:
    """Copy `source` into `memory`, which becomes a function of it and is returned."""
    differentiable = get_differentiable(source)
    if memory.is_floating_point():
        memory.copy_(differentiable)
    elif differentiable.requires_grad:
        vars(memory)["surrogate"] = differentiable.to(memory.device, torch.float32)
    if differentiable is not source or not memory.is_floating_point():
        memory.data.copy_(source.detach())  # Exact, which large integers are not as floats.
    return memory


def apply_with_surrogates(function: Callable[..., Any], tensors: Sequence[Tensor]) -> Any:
    """`function(*tensors)`, with the gradient of any surrogates passed on to the results."""
    results = function(*tensors)
    if not modes.recording or not any("surrogate" in vars(tensor) for tensor in tensors):
        return results
    is_single = isinstance(results, Tensor)
    exact = [results] if is_single else results
    if all(result.requires_grad for result in exact):
        return results  # The integers were indices.
    floats = function(
        *(t if t.is_floating_point() else get_differentiable(t).float() for t in tensors)
    )
    linked = list(map(_link_gradient, exact, [floats] if is_single else floats))
    return linked[0] if is_single else linked


def _link_gradient(result: Tensor, float_result: Tensor) -> Tensor:
    surrogate = vars(float_result).get("surrogate", float_result)
    if not surrogate.requires_grad:
        return result
    if result.is_floating_point():
        return with_gradient(surrogate, result, lambda gradient: gradient)
    result = result.view(result.shape)  # A new object, as `function` may have returned its input.
    vars(result)["surrogate"] = surrogate
    return result
