"""Bilinear sampling at computed coordinates: spatial transformers and deformable convolution.

A grid is (batch, 2, height, width). It holds x and then y, from -1 at the first pixel's centre to 1
at the last one's.
"""

import math
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.operators.network.convolution import infer_convolution_parameters
from d2l_ext.engine.operators.registry import Shape, operator


@operator("BilinearSampler")
def sample_bilinear(data: Tensor, grid: Tensor) -> Tensor:
    if data.ndim != 4 or grid.ndim != 4 or grid.shape[:2] != (len(data), 2):
        raise ValueError(
            "expected data of shape (batch, channels, height, width) and grid of shape "
            f"(batch, 2, height, width), got {tuple(data.shape)} and {tuple(grid.shape)}"
        )
    return F.grid_sample(data, grid.movedim(1, -1), align_corners=True)


@operator("GridGenerator")
def generate_grid(
    data: Tensor, *, transform_type: Literal["affine", "warp"], target_shape: Shape = (0, 0)
) -> Tensor:
    """`data` holds a flattened 2 x 3 affine matrix for each image, or an optical flow in pixels."""
    if transform_type == "warp":
        height, width = data.shape[2:]
        x = data[:, 0] + torch.arange(width, device=data.device)
        y = data[:, 1] + torch.arange(height, device=data.device)[:, None]
        return torch.stack([x / (width - 1), y / (height - 1)], 1) * 2 - 1
    if data.shape[1:] != (6,) or min(target_shape) < 1:
        raise ValueError(
            "expected transforms of shape (batch, 6) and a positive target_shape, "
            f"got {tuple(data.shape)} and {target_shape}"
        )
    size = [len(data), 1, *target_shape]
    return F.affine_grid(data.reshape(-1, 2, 3), size, align_corners=True).movedim(-1, 1)


@operator("SpatialTransformer")
def transform_spatially(
    data: Tensor,
    loc: Tensor,
    *,
    target_shape: Shape = (0, 0),
    transform_type: Literal["affine"],
    sampler_type: Literal["bilinear"],
) -> Tensor:
    grid = generate_grid(loc, transform_type=transform_type, target_shape=target_shape)
    return sample_bilinear(data, grid)


def sample_pixels(images: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """Interpolate at pixel coordinates of shape (batch, rows, columns), clamped to the border."""
    height, width = images.shape[2:]
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


@operator("_contrib_DeformableConvolution", parameters=infer_convolution_parameters)
def deformable_convolution(
    data: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    num_filter: int,
    num_group: int = 1,
    num_deformable_group: int = 1,
    no_bias: bool = False,
    layout: Literal["NCHW"] | None = None,
) -> Tensor:
    """`offset` displaces each tap of the kernel at each output position by (y, x) pixels."""
    height, width = data.shape[2:]
    coordinates = []
    for size, kernel_size, step, dilation, padding in zip(
        (height, width), kernel, stride or (1, 1), dilate or (1, 1), pad or (0, 0), strict=True
    ):
        pixels = torch.arange(-padding, size + padding, device=data.device)
        windows = pixels.unfold(0, dilation * (kernel_size - 1) + 1, step)
        coordinates.append(windows[:, ::dilation].T)
    rows, columns = coordinates  # Each is (kernel size, output size).
    output_size = rows.shape[1], columns.shape[1]
    expected_shape = len(data), 2 * num_deformable_group * math.prod(kernel), *output_size
    if offset.shape != expected_shape:
        raise ValueError(f"expected offset of shape {expected_shape}, got {tuple(offset.shape)}")
    offset_y, offset_x = offset.reshape(-1, *kernel, 2, *output_size).unbind(3)
    y = (offset_y + rows[:, None, :, None]).flatten(3).flatten(1, 2)
    x = (offset_x + columns[:, None]).flatten(3).flatten(1, 2)
    samples = sample_pixels(data.reshape(len(y), -1, height, width), y, x)
    is_inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    patches = (samples * is_inside[:, None]).reshape(len(data), -1, *output_size)
    return F.conv2d(patches, weight.reshape(num_filter, -1, 1, 1), bias, groups=num_group)
