"""The updates of LARS and LAMB, which scale a layer's learning rate by the norm of its weights."""

from collections.abc import Sequence
from functools import partial
from itertools import batched
from typing import Any

import torch
from torch import Tensor

from d2l_ext.engine.operators.optimizers.elementwise import clipped, update
from d2l_ext.engine.operators.registry import OPERATORS, Floats, Shape, operator


@operator("multi_sum_sq")
def sum_squares(*data: Tensor) -> Tensor:
    return torch.stack(torch._foreach_norm([tensor.float() for tensor in data])).square()


@operator("multi_lars", same_shape=True)
def compute_lars_rates(
    lrs: Tensor,
    weights_sum_sq: Tensor,
    grads_sum_sq: Tensor,
    wds: Tensor,
    *,
    eta: float,
    eps: float,
    rescale_grad: float = 1,
) -> Tensor:
    weight, grad = weights_sum_sq.sqrt(), grads_sum_sq.sqrt() * rescale_grad
    trust = eta * weight / (grad + wds * weight + eps)
    return lrs * torch.where((weight > 0) & (grads_sum_sq > 0), trust, 1)


def _define_preloaded(name: str) -> None:
    """Register the update `name` with `lrs` and `wds` as its last two inputs."""

    @update(f"preloaded_{name}", mixed_types=True)
    def preloaded(
        *data: Tensor, momentum: float = 0, rescale_grad: float = 1, clip_gradient: float = -1
    ) -> Any:
        *arrays, lrs, wds = data
        return OPERATORS[name].function(
            *arrays,
            lrs=lrs.tolist(),
            wds=wds.tolist(),
            momentum=momentum,
            rescale_grad=rescale_grad,
            clip_gradient=clip_gradient,
        )


for _name in ("sgd", "sgd_mom", "mp_sgd", "mp_sgd_mom"):
    _define_preloaded(f"multi_{_name}_update")


@operator("lamb_update_phase1", mutated_inputs=(2, 3))
def compute_lamb_direction(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    t: int,
    bias_correction: bool = True,
    wd: float,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    """Update the moments, and return Adam's step with weight decay."""
    grad = clipped(grad * rescale_grad, clip_gradient)
    mean.lerp_(grad, 1 - beta1)
    var.lerp_(grad.square(), 1 - beta2)
    if bias_correction:
        mean, var = mean / (1 - beta1**t), var / (1 - beta2**t)
    return mean / (var.sqrt() + epsilon) + wd * weight


@update("lamb_update_phase2")
def apply_lamb_direction(
    weight: Tensor,
    g: Tensor,
    r1: Tensor,
    r2: Tensor,
    *,
    lr: float,
    lower_bound: float = -1,
    upper_bound: float = -1,
) -> Tensor:
    """`r1` is the norm of `weight`, which the bounds clip, and `r2` that of the direction `g`."""
    r1 = r1.clamp(lower_bound, upper_bound if upper_bound >= 0 else None)
    return weight.sub_(g * torch.where((r1 > 0) & (r2 > 0), r1 / r2, 1), alpha=lr)


def _define_multi_lamb(name: str, has_master: bool) -> None:
    @update(name, mixed_types=has_master)
    def multi_lamb(
        *data: Tensor,
        learning_rates: Floats,
        wds: Floats,
        step_count: Shape,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        rescale_grad: float = 1,
        lower_bound: float = -1,
        upper_bound: float = -1,
        clip_gradient: float = -1,
        bias_correction: bool = True,
    ) -> Sequence[Tensor]:
        """`data` holds each weight with its gradient, mean, variance and any master copy."""
        compute_direction = partial(
            compute_lamb_direction,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            bias_correction=bias_correction,
            rescale_grad=rescale_grad,
            clip_gradient=clip_gradient,
        )
        bounds = {"lower_bound": lower_bound, "upper_bound": upper_bound}
        groups = batched(data, 4 + has_master)
        for group, lr, wd, t in zip(groups, learning_rates, wds, step_count, strict=True):
            weight, grad, mean, var = group[:4]
            master = group[-1] if has_master else weight
            direction = compute_direction(master, grad.to(master.dtype), mean, var, t=t, wd=wd)
            apply_lamb_direction(
                master, direction, master.norm(), direction.norm(), lr=lr, **bounds
            )
            if has_master:
                weight.copy_(master)
        return data[:: 4 + has_master]


_define_multi_lamb("_multi_lamb_update", has_master=False)
_define_multi_lamb("_multi_mp_lamb_update", has_master=True)
