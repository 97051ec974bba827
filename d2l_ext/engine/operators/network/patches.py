"""Operators on the sliding windows of (batch, channels, ...) arrays."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.operators.registry import Shape, operator


@operator("im2col")
def extract_patches(
    data: Tensor, *, kernel: Shape, stride: Shape = (), dilate: Shape = (), pad: Shape = ()
) -> Tensor:
    """Return (batch, channels * kernel elements, window positions)."""
    rank = len(kernel)
    if data.ndim != rank + 2:
        raise ValueError(f"expected {rank + 2}-D data for {kernel=}, got {tuple(data.shape)}")
    windows = F.pad(data, [width for width in reversed(pad) for _ in range(2)])
    settings = zip(kernel, stride or (1,) * rank, dilate or (1,) * rank, strict=True)
    for axis, (size, step, dilation) in enumerate(settings, 2):
        windows = windows.unfold(axis, dilation * (size - 1) + 1, step)[..., ::dilation]
    return windows.flatten(-rank).flatten(2, -2).mT.flatten(1, 2)


@operator("col2im")
def sum_patches(
    data: Tensor,
    *,
    output_size: Shape,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
) -> Tensor:
    """The adjoint of `im2col`: add each patch's elements to the pixels that they came from."""
    pixel_count = math.prod(output_size)
    pixel_ids = torch.arange(1, pixel_count + 1, device=data.device).view(1, 1, *output_size)
    # The padding gets the id 0.
    targets = extract_patches(pixel_ids, kernel=kernel, stride=stride, dilate=dilate, pad=pad)
    _, kernel_size, position_count = targets.shape
    if data.shape[2:] != (position_count,) or data.shape[1] % kernel_size:
        raise ValueError(
            f"expected data of shape (batch, channels * {kernel_size}, {position_count}), "
            f"got {tuple(data.shape)}"
        )
    patches = data.reshape(len(data), -1, targets.numel())
    sums = data.new_zeros(*patches.shape[:2], pixel_count + 1)
    return sums.index_add(2, targets.flatten(), patches)[..., 1:].unflatten(2, output_size)


@operator("Correlation", same_shape=True)
def correlate(
    data1: Tensor,
    data2: Tensor,
    *,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
) -> Tensor:
    """Compare patches of `data1` with displaced patches of `data2`: a channel per displacement."""
    if kernel_size % 2 == 0:
        raise ValueError(f"expected an odd kernel_size, got {kernel_size}")
    data1, data2 = (F.pad(data, [pad_size] * 4) for data in (data1, data2))
    height, width = (size - 2 * max_displacement for size in data1.shape[2:])

    def crop(data: Tensor, y: int, x: int) -> Tensor:
        return data.narrow(2, max_displacement + y, height).narrow(3, max_displacement + x, width)

    def compare(a: Tensor, b: Tensor) -> Tensor:
        """Unlike `abs`, the distance has the gradient 1 at a tie."""
        return a * b if is_multiply else torch.where(a >= b, a - b, b - a)

    radius = max_displacement // stride2 * stride2
    shifts, centered = range(-radius, radius + 1, stride2), crop(data1, 0, 0)
    maps = [compare(centered, crop(data2, y, x)).mean(1) for y in shifts for x in shifts]
    return F.avg_pool2d(torch.stack(maps, 1), kernel_size, stride1)


def _validate_blocks(data: Tensor, block_size: int, divisors: Shape) -> None:
    pairs = zip(data.shape[1:], divisors, strict=False)
    if (
        data.ndim != 4
        or block_size < 1
        or any(not size or size % divisor for size, divisor in pairs)
    ):
        raise ValueError(
            f"expected block_size >= 1 and 4-D data in positive multiples of {divisors}, "
            f"got {block_size=} and shape {tuple(data.shape)}"
        )


@operator("depth_to_space")
def depth_to_space(data: Tensor, *, block_size: int) -> Tensor:
    _validate_blocks(data, block_size, (block_size**2, 1, 1))
    blocks = data.unflatten(1, (block_size, block_size, -1))
    return blocks.permute(0, 3, 4, 1, 5, 2).flatten(4).flatten(2, 3)


@operator("space_to_depth")
def space_to_depth(data: Tensor, *, block_size: int) -> Tensor:
    _validate_blocks(data, block_size, (1, block_size, block_size))
    blocks = data.unflatten(3, (-1, block_size)).unflatten(2, (-1, block_size))
    return blocks.permute(0, 3, 5, 1, 2, 4).flatten(1, 3)


@operator("Crop")
def crop_images(
    *data: Tensor, offset: Shape = (0, 0), h_w: Shape = (0, 0), center_crop: bool = False
) -> Tensor:
    """Crop the first input to `h_w`, or to the size of the second input."""
    images, sizes = data[0], data[1].shape[2:] if len(data) > 1 else h_w
    for axis, start, size in zip((2, 3), offset, sizes, strict=True):
        images = images.narrow(
            axis, (images.shape[axis] - size) // 2 if center_crop else start, size
        )
    return images
