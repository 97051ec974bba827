"""The optimisers' updates. Each changes the weight and its states in place.

A negative limit on a gradient or a weight means none. The optimisers differ in whether weight decay
is added before the gradient is clipped or after. The rules also run on a `TensorGroup`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torch import Tensor

from d2l_ext.engine.operators.optimizers.tensor_group import TensorGroup
from d2l_ext.engine.operators.registry import Floats, operator

update = partial(operator, in_place=True)


def clipped(values: Tensor, limit: float) -> Tensor:
    return values.clamp_min_(-limit).clamp_max_(limit) if limit >= 0 else values


def _decayed(grad: Tensor, weight: Tensor, wd: float) -> Tensor:
    return grad.add_(weight, alpha=wd) if wd else grad


@update("sgd_update")
def sgd(
    weight: Tensor,
    grad: Tensor,
    *,
    lr: float,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    if clip_gradient >= 0:
        grad, rescale_grad = clipped(grad * rescale_grad, clip_gradient), 1
    return (weight.mul_(1 - lr * wd) if wd else weight).sub_(grad, alpha=lr * rescale_grad)


@update("sgd_mom_update")
def sgd_with_momentum(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    grad = _decayed(clipped(grad * rescale_grad, clip_gradient), weight, wd)
    return weight.add_(mom.mul_(momentum).sub_(grad, alpha=lr))


def _define_multi_sgd(name: str, size: int, has_momentum: bool, has_master: bool) -> None:
    """Gluon's SGD updates many weights in one call, each with its gradient and states.

    For half precision, the last state is a float32 master copy of the weight.
    """

    @update(name, mixed_types=has_master)
    def multi_sgd(
        *data: Tensor,
        lrs: Floats,
        wds: Floats,
        momentum: float = 0,
        rescale_grad: float = 1,
        clip_gradient: float = -1,
    ) -> Sequence[Tensor]:
        rule: Callable[..., Any] = sgd
        if has_momentum:
            rule = partial(sgd_with_momentum, momentum=momentum)
        groups: dict[tuple[float, float], list[Sequence[Tensor]]] = {}
        for start, lr, wd in zip(range(0, len(data), size), lrs, wds, strict=True):
            groups.setdefault((lr, wd), []).append(data[start : start + size])
        for (lr, wd), members in groups.items():
            weights, grads, *states = map(TensorGroup, zip(*members, strict=True))
            masters = states.pop() if has_master else weights
            if has_master:
                grads = TensorGroup(grad.float() for grad in grads.tensors)
            rates = {"rescale_grad": rescale_grad, "clip_gradient": clip_gradient}
            rule(masters, grads, *states, lr=lr, wd=wd, **rates)
            if has_master:
                weights.copy_(masters)
        return data[::size]


_define_multi_sgd("multi_sgd_update", 2, has_momentum=False, has_master=False)
_define_multi_sgd("multi_sgd_mom_update", 3, has_momentum=True, has_master=False)
_define_multi_sgd("multi_mp_sgd_update", 3, has_momentum=False, has_master=True)
_define_multi_sgd("multi_mp_sgd_mom_update", 4, has_momentum=True, has_master=True)


@update("nag_mom_update")
def nesterov(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    grad = clipped(grad * rescale_grad, clip_gradient)
    mom.mul_(momentum)
    weight.add_(momentum * mom - (1 + momentum) * lr * (grad + wd * weight))
    mom.sub_(_decayed(grad, weight, wd), alpha=lr)  # As in MXNet, with the new weight.
    return weight


@update("adam_update")
def adam(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    """The correction for the first steps is already in `lr`."""
    grad = clipped(_decayed(grad * rescale_grad, weight, wd), clip_gradient)
    mean.lerp_(grad, 1 - beta1)
    var.lerp_(grad * grad, 1 - beta2)
    return weight.addcdiv_(mean, var.sqrt().add_(epsilon), value=-lr)


@update("rmsprop_update")
def rmsprop(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    *,
    lr: float,
    gamma1: float = 0.95,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    clip_weights: float = -1,
) -> Tensor:
    grad = clipped(_decayed(grad * rescale_grad, weight, wd), clip_gradient)
    n.lerp_(grad * grad, 1 - gamma1)
    return clipped(weight.addcdiv_(grad, (n + epsilon).sqrt_(), value=-lr), clip_weights)


@update("rmspropalex_update")
def centered_rmsprop(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    g: Tensor,
    delta: Tensor,
    *,
    lr: float,
    gamma1: float = 0.95,
    gamma2: float = 0.9,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    clip_weights: float = -1,
) -> Tensor:
    grad = clipped(_decayed(grad * rescale_grad, weight, wd), clip_gradient)
    n.lerp_(grad * grad, 1 - gamma1)
    g.lerp_(grad, 1 - gamma1)
    delta.mul_(gamma2).addcdiv_(grad, (n - g * g + epsilon).sqrt_(), value=-lr)
    return clipped(weight.add_(delta), clip_weights)


@update("ftrl_update")
def ftrl(
    weight: Tensor,
    grad: Tensor,
    z: Tensor,
    n: Tensor,
    *,
    lr: float,
    lamda1: float = 0.01,
    beta: float = 1,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    grad = clipped(grad * rescale_grad, clip_gradient)
    before, after = n.sqrt(), n.add_(grad * grad).sqrt()
    z.add_(grad - (after - before) * weight / lr)
    return weight.copy_((z.sign() * lamda1 - z) / ((beta + after) / lr + wd) * (z.abs() > lamda1))


@update("ftml_update")
def ftml(
    weight: Tensor,
    grad: Tensor,
    d: Tensor,
    v: Tensor,
    z: Tensor,
    *,
    lr: float,
    beta1: float = 0.6,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    t: int,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_grad: float = -1,
) -> Tensor:
    grad = clipped(_decayed(grad * rescale_grad, weight, wd), clip_grad)
    v.lerp_(grad * grad, 1 - beta2)
    new_d = (1 - beta1**t) / lr * ((v / (1 - beta2**t)).sqrt() + epsilon)
    z.lerp_(grad, 1 - beta1).sub_((new_d - beta1 * d) * weight)
    return weight.copy_(-z / d.copy_(new_d))


@update("signsgd_update")
def sign_sgd(
    weight: Tensor,
    grad: Tensor,
    *,
    lr: float,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    """Only the gradient's sign counts, which neither scaling nor clipping changes."""
    return sgd(weight, grad.sign(), lr=lr, wd=wd)


@update("signum_update")
def signum(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    wd_lh: float = 0,
) -> Tensor:
    mom.lerp_(-_decayed(clipped(grad * rescale_grad, clip_gradient), weight, wd), 1 - momentum)
    return sgd(weight, -mom.sign(), lr=lr, wd=wd_lh)


@update("reset_arrays", outputs=0, mixed_types=True)
def reset_arrays(*data: Tensor) -> Any:
    for tensor in data:
        tensor.zero_()
    return []
