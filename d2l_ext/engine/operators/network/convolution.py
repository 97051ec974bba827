"""Convolution and its transpose, over 1 to 3 axes after those of the batch and channels."""

import functools
from collections.abc import Mapping
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.operators.network.layers import in_working_precision
from d2l_ext.engine.operators.registry import Attributes, Shape, operator

Layout = Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"] | None


def is_channels_last(layout: Layout) -> bool:
    return layout is not None and layout.endswith("C")


def _prepare_operands(
    data: Tensor, weight: Tensor, bias: Tensor | None, weight_shape: Shape
) -> list[Tensor]:
    if data.ndim != len(weight_shape) or weight.shape != weight_shape:
        raise ValueError(
            f"Shape inconsistent: expected {len(weight_shape)}-D data and weight of shape "
            f"{weight_shape}, got {tuple(data.shape)} and {tuple(weight.shape)}"
        )
    data, weight, bias = in_working_precision(data, weight, bias)
    # With the channels side by side in memory, these are faster, and so are the layers after them.
    if data.ndim == 4 and (data.is_cpu or (data.is_cuda and _has_tensor_cores_for(data))):
        data = data.to(memory_format=torch.channels_last)
    return [data, weight, bias]


def _has_tensor_cores_for(data: Tensor) -> bool:
    """They want channels-last. Without them, cuDNN is faster with the channels first."""
    if data.itemsize == 4 and torch.backends.cudnn.allow_tf32:
        return _get_capability(data.device) >= (8, 0)
    return data.itemsize == 2 and _get_capability(data.device) >= (7, 0)


_get_capability = functools.cache(torch.cuda.get_device_capability)


def infer_convolution_parameters(data: Shape, attributes: Attributes) -> Mapping[str, Shape]:
    filter_count, kernel = attributes["num_filter"], attributes["kernel"]
    if is_channels_last(attributes["layout"]):
        weight = filter_count, *kernel, data[-1] // attributes["num_group"]
    else:
        weight = filter_count, data[1] // attributes["num_group"], *kernel
    return {"weight": weight, "bias": (filter_count,)}


@operator(
    "Convolution", "Convolution_v1", parameters=infer_convolution_parameters, takes_bfloat16=True
)
def convolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    num_filter: int,
    num_group: int = 1,
    no_bias: bool = False,
    layout: Layout = None,
) -> Tensor:
    if moves_channels := is_channels_last(layout):
        data, weight = data.movedim(-1, 1), weight.movedim(-1, 1)
    operands = _prepare_operands(
        data, weight, bias, (num_filter, data.shape[1] // num_group, *kernel)
    )
    convolve = getattr(F, f"conv{len(kernel)}d")
    result = convolve(*operands, stride or 1, pad or 0, dilate or 1, num_group)
    return result.movedim(1, -1) if moves_channels else result


def _infer_deconvolution_parameters(data: Shape, attributes: Attributes) -> Mapping[str, Shape]:
    filter_count = attributes["num_filter"]
    return {
        "weight": (data[1], filter_count // attributes["num_group"], *attributes["kernel"]),
        "bias": (filter_count,),
    }


@operator("Deconvolution", parameters=_infer_deconvolution_parameters, takes_bfloat16=True)
def deconvolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    adj: Shape = (),
    target_shape: Shape = (),
    num_filter: int,
    num_group: int = 1,
    no_bias: bool = True,
    layout: Literal["NCW", "NCHW", "NCDHW"] | None = None,
) -> Tensor:
    operands = _prepare_operands(
        data, weight, bias, (data.shape[1], num_filter // num_group, *kernel)
    )
    if any(target_shape):  # It replaces `pad` and `adj`.
        ones = (1,) * len(kernel)
        axes = zip(
            data.shape[2:], kernel, stride or ones, dilate or ones, target_shape, strict=True
        )
        excess = [s * (n - 1) + d * (k - 1) + 1 - target for n, k, s, d, target in axes]
        if min(excess) < 0:
            raise ValueError(f"{target_shape=} exceeds the unpadded output by {-min(excess)}")
        pad, adj = tuple((n + 1) // 2 for n in excess), tuple(n % 2 for n in excess)
    convolve = getattr(F, f"conv_transpose{len(kernel)}d")
    return convolve(*operands, stride or 1, pad or 0, adj or 0, num_group, dilate or 1)
