"""Pooling and resampling, over 1 to 3 spatial axes."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.operators.network.convolution import Layout, deconvolution, is_channels_last
from d2l_ext.engine.operators.registry import Shape, operator


@operator("Pooling", "Pooling_v1", takes_bfloat16=True)
def pooling(
    data: Tensor,
    *,
    kernel: Shape = (),
    pool_type: Literal["max", "avg", "sum", "lp"] = "max",
    global_pool: bool = False,
    pooling_convention: Literal["valid", "full", "same"] = "valid",
    stride: Shape = (),
    pad: Shape = (),
    p_value: Literal[1, 2, 3] | None = None,
    count_include_pad: bool | None = None,
    layout: Layout = None,
) -> Tensor:
    if pool_type == "lp" and p_value is None:
        raise ValueError("pool_type='lp' requires p_value")
    exponent = p_value if pool_type == "lp" else None
    data = data.movedim(-1, 1) if is_channels_last(layout) else data
    data = data**exponent if exponent else data
    if global_pool:
        flat = data.flatten(2)
        if pool_type == "max":
            result = flat.max(2)[0]
        else:
            result = flat.mean(2) if pool_type == "avg" else flat.sum(2)
        result = result[..., *[None] * (data.ndim - 2)]
    else:
        if data.ndim != len(kernel) + 2:
            raise ValueError(
                f"expected {len(kernel) + 2}-D data for {kernel=}, got {tuple(data.shape)}"
            )
        if pooling_convention == "same" and pool_type == "max" and any(pad):
            raise ValueError(f"expected no padding with pooling_convention='same', got {pad=}")
        stride, pad = stride or (1,) * len(kernel), pad[: len(kernel)] or (0,) * len(kernel)
        overhang = _compute_overhang(data.shape[2:], kernel, stride, pad, pooling_convention)
        if pool_type == "max":
            result = _pool_maximum(data, kernel, stride, pad, overhang)
        elif pool_type == "avg":
            result = _pool_mean(data, kernel, stride, pad, overhang, count_include_pad is not False)
        else:
            result = _average_windows(_pad(data, pad, overhang), kernel, stride) * math.prod(kernel)
    if exponent and exponent > 1:
        result = (result.abs() ** (1 / exponent)).copysign(result)
    return result.movedim(1, -1) if is_channels_last(layout) else result


def _compute_overhang(
    sizes: Shape, kernel: Shape, stride: Shape, pad: Shape, convention: str
) -> Shape:
    """Return how far the last window of each axis extends past the padding."""
    axes = zip(sizes, kernel, stride, pad, strict=True)
    if convention == "valid":
        return (0,) * len(sizes)
    if convention == "same" and len(sizes) == 1:  # With more axes, MXNet treats it as "full".
        return tuple(k - 1 - (n + 2 * p - 1) % s for n, k, s, p in axes)
    return tuple((k - n - 2 * p) % s for n, k, s, p in axes)


def _pad(data: Tensor, pad: Shape, overhang: Shape, value: float = 0) -> Tensor:
    widths = [n for p, extra in zip(pad[::-1], overhang[::-1], strict=True) for n in (p, p + extra)]
    return F.pad(data, widths, value=value) if any(widths) else data


def _pool_maximum(
    data: Tensor, kernel: Shape, stride: Shape, pad: Shape, overhang: Shape
) -> Tensor:
    pool = getattr(F, f"max_pool{len(kernel)}d")
    # PyTorch's own padding may be at most half the kernel, and its last window differs.
    if not any(overhang) and all(2 * p <= k for k, p in zip(kernel, pad, strict=True)):
        return pool(data, kernel, stride, pad)
    return pool(_pad(data, pad, overhang, torch.finfo(data.dtype).min), kernel, stride)


def _average_windows(data: Tensor, kernel: Shape, stride: Shape) -> Tensor:
    if len(kernel) == 3 and data.itemsize == 2:  # The CPU has no such kernel.
        return F.avg_pool3d(data.float(), kernel, stride).to(data.dtype)
    return getattr(F, f"avg_pool{len(kernel)}d")(data, kernel, stride)


def _pool_mean(
    data: Tensor, kernel: Shape, stride: Shape, pad: Shape, overhang: Shape, counts_padding: bool
) -> Tensor:
    means = _average_windows(_pad(data, pad, overhang), kernel, stride)
    if not any(overhang) and (counts_padding or not any(pad)):
        return means
    no_padding = (0,) * len(pad)
    is_counted = _pad(torch.ones_like(data[:1, :1]), pad, no_padding, counts_padding)
    return means / _average_windows(_pad(is_counted, no_padding, overhang), kernel, stride)


@operator("_contrib_AdaptiveAvgPooling2D")
def pool_adaptively(data: Tensor, *, output_size: Shape = ()) -> Tensor:
    height, width = ((output_size or (1,)) * 2)[:2]
    # Apple's GPU handles only sizes that divide evenly.
    needs_cpu = data.is_mps and (data.shape[2] % height or data.shape[3] % width)
    return F.adaptive_avg_pool2d(data.cpu() if needs_cpu else data, (height, width)).to(data.device)


@operator("UpSampling")
def upsample(
    *data: Tensor,
    scale: int,
    num_filter: int = 0,
    sample_type: Literal["nearest", "bilinear"],
    multi_input_mode: Literal["concat", "sum"] = "concat",
) -> Tensor:
    """Resize every input to `scale` times the first. For "bilinear", they are data and a weight."""
    if sample_type == "bilinear":
        return deconvolution(
            *data,
            kernel=(2 * scale - scale % 2,) * 2,
            stride=(scale,) * 2,
            pad=(scale // 2,) * 2,
            num_filter=num_filter,
            num_group=num_filter,
        )
    size = [side * scale for side in data[0].shape[2:]]
    resized = [F.interpolate(part, size, mode="nearest-exact") for part in data]
    if multi_input_mode == "sum" or len(resized) == 1:
        return sum(resized[1:], resized[0])
    return torch.cat(resized, 1)


@operator("_contrib_BilinearResize2D")
def resize_bilinear(
    data: Tensor,
    like: Tensor | None = None,
    *,
    height: int = 1,
    width: int = 1,
    scale_height: float | None = None,
    scale_width: float | None = None,
    mode: Literal[
        "size", "like", "odd_scale", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"
    ] = "size",
    align_corners: bool = True,
) -> Tensor:
    def resolve_size(size: int, requested_size: int, scale: float | None) -> int:
        if mode.startswith("to_"):
            return size + (size % 2 != ("odd" in mode)) * (1 if mode.endswith("up") else -1)
        if scale is None:
            return requested_size
        remainder = size % 2 if mode == "odd_scale" else 0
        return int(np.float32(scale) * (size - remainder)) + remainder

    sizes = map(resolve_size, data.shape[2:], (height, width), (scale_height, scale_width))
    size = tuple(sizes) if like is None else like.shape[2:]
    return F.interpolate(data, size, mode="bilinear", align_corners=align_corners)
