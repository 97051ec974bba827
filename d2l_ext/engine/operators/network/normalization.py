"""Normalization layers."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.operators.registry import Attributes, Shape, operator
from d2l_ext.engine.state import UnsupportedError, modes


def _size_by_channel(default_axis: int) -> Callable[[Shape, Attributes], Mapping[str, Shape]]:
    names = "gamma", "beta", "moving_mean", "moving_var"
    return lambda data, attributes: dict.fromkeys(
        names, (data[attributes.get("axis", default_axis)],)
    )


def _count_outputs(attributes: Attributes) -> int:
    return 3 if attributes["output_mean_var"] else 1


def has_gpu_semantics(data: Tensor) -> bool:
    """Whether `BatchNorm` updates its moving statistics in the forward pass, not in `backward`."""
    return not data.is_cpu


_BATCH_NORM_TRAITS: dict[str, Any] = {
    "parameters": _size_by_channel(1),
    "mixed_types": True,
    "takes_bfloat16": True,
    "mutated_inputs": (1, 3, 4),
}


@operator("BatchNorm", "BatchNorm_v1", outputs=_count_outputs, **_BATCH_NORM_TRAITS)
def batch_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
) -> Any:
    """With `output_mean_var`, also return the mean and the inverse standard deviation."""
    gamma = gamma.data.fill_(1) if fix_gamma else gamma
    is_training = modes.training and not use_global_stats
    channels = data.movedim(axis, 1) if axis != 1 else data
    sample_count, is_immediate = data.numel() // len(moving_mean), has_gpu_semantics(data)
    # On a GPU, MXNet lets cuDNN update the moving statistics, with the same variance as PyTorch.
    is_fused = is_immediate and sample_count > 1 and not output_mean_var
    mean, var, factor = moving_mean.data, moving_var.data, 1 - momentum
    if is_training and not is_fused:  # PyTorch then leaves the batch's own statistics in these.
        mean, var, factor = torch.zeros_like(mean), torch.zeros_like(var), 1.0
    result = torch.batch_norm(channels, gamma, beta, mean, var, is_training, factor, eps, True)

    def get_population_variance() -> Tensor:
        """PyTorch divides by `sample_count - 1`, and MXNet by `sample_count`."""
        return var * (1 - 1 / sample_count) if sample_count > 1 else torch.zeros_like(var)

    def update_statistics(gradient: Tensor | None = None) -> None:
        moving_mean.data.lerp_(mean, 1 - momentum)
        moving_var.data.lerp_(get_population_variance(), 1 - momentum)

    if is_training and not is_fused:
        if is_immediate:
            update_statistics()
        elif result.requires_grad:
            result.register_hook(update_statistics)
    result = result.movedim(1, axis) if axis != 1 else result
    if not output_mean_var:
        return result
    return result, mean.clone(), ((get_population_variance() if is_training else var) + eps).rsqrt()


@operator("_contrib_BatchNormWithReLU", **_BATCH_NORM_TRAITS)
@functools.wraps(batch_norm)
def batch_norm_with_relu(*inputs: Tensor, **attributes: Any) -> Tensor:
    if attributes.get("output_mean_var"):
        raise UnsupportedError("BatchNormWithReLU with output_mean_var=True")
    return batch_norm(*inputs, **attributes).relu()


@operator("_contrib_SyncBatchNorm", outputs=_count_outputs, **_BATCH_NORM_TRAITS)
def sync_batch_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    ndev: Literal[1] = 1,
    key: str,
) -> Any:
    """`BatchNorm`, on one device, whose third output is the variance."""
    results = batch_norm(
        *(data, gamma, beta, moving_mean, moving_var),
        eps=eps,
        momentum=momentum,
        fix_gamma=fix_gamma,
        use_global_stats=use_global_stats,
        output_mean_var=output_mean_var,
    )
    return (*results[:2], results[2] ** -2 - eps) if output_mean_var else results


def _compute_mean_and_std(
    data: Tensor, axis: int, eps: float, keepdim: bool
) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(data.detach(), axis, correction=0, keepdim=keepdim)
    return mean, (variance + eps).sqrt()


@operator("LayerNorm", parameters=_size_by_channel(-1), outputs=_count_outputs)
def layer_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    axis: int = -1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
) -> Any:
    """With `output_mean_var`, also return the mean and the standard deviation."""
    result = F.layer_norm(data.movedim(axis, -1), gamma.shape, gamma, beta, eps).movedim(-1, axis)
    return (result, *_compute_mean_and_std(data, axis, eps, True)) if output_mean_var else result


@operator("InstanceNorm", parameters=_size_by_channel(1))
def instance_norm(data: Tensor, gamma: Tensor, beta: Tensor, *, eps: float = 1e-3) -> Tensor:
    return torch.group_norm(data, data.shape[1], gamma, beta, eps)


def _size_by_group(data: Shape, attributes: Attributes) -> Mapping[str, Shape]:
    return dict.fromkeys(("gamma", "beta"), (attributes["num_groups"],))


@operator("GroupNorm", parameters=_size_by_group, outputs=_count_outputs)
def group_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    num_groups: int = 1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
) -> Any:
    """MXNet has one scale and one shift for each group, and PyTorch for each channel."""
    gamma, beta = (t.repeat_interleave(data.shape[1] // num_groups) for t in (gamma, beta))
    result = torch.group_norm(data, num_groups, gamma, beta, eps)
    if not output_mean_var:
        return result
    return result, *_compute_mean_and_std(data.reshape(len(data), num_groups, -1), 2, eps, False)


@operator("L2Normalization")
def l2_normalization(
    data: Tensor,
    *,
    eps: float = 1e-10,
    mode: Literal["instance", "channel", "spatial"] = "instance",
) -> Tensor:
    axes = {"instance": range(1, data.ndim), "channel": [1], "spatial": range(2, data.ndim)}[mode]
    return data / (data.square().sum(list(axes), keepdim=True) + eps).sqrt()


@operator("LRN")
def local_response_norm(
    data: Tensor, *, alpha: float = 1e-4, beta: float = 0.75, knorm: float = 2, nsize: int
) -> Tensor:
    return F.local_response_norm(data, nsize, alpha, beta, knorm)
