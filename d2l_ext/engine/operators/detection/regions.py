"""Pooling over regions of interest. Each row of `rois` is an image's index and a box."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.operators.detection.geometry import to_numpy
from d2l_ext.engine.operators.network.warping import sample_pixels
from d2l_ext.engine.operators.registry import Shape, operator


def _validate_regions(data: Tensor, rois: Tensor) -> None:
    if data.ndim != 4 or rois.shape[1:] != (5,):
        raise ValueError(
            "expected data of shape (batch, channels, height, width) and rois of shape "
            f"(regions, 5), got {tuple(data.shape)} and {tuple(rois.shape)}"
        )


def _get_bin_slices(first: float, last: float, bin_count: int) -> list[slice]:
    # In float32, so that an edge is rounded as it is in MXNet.
    size = np.float32(max(last - first + 1, 1)) / np.float32(bin_count)
    edges = np.arange(bin_count + 1, dtype=np.float32) * size
    starts, stops = (np.floor(edges[:-1]) + first).clip(0), (np.ceil(edges[1:]) + first).clip(0)
    return [slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True)]


@operator("ROIPooling")
def pool_regions(data: Tensor, rois: Tensor, *, pooled_size: Shape, spatial_scale: float) -> Tensor:
    """Return the maximum of each bin of a `pooled_size` grid on each region."""
    _validate_regions(data, rois)
    if data.is_meta:
        return data.new_empty(len(rois), data.shape[1], *pooled_size)
    maxima = []
    for image_index, *box in to_numpy(rois):
        scaled = np.array(box) * np.float32(spatial_scale)
        left, top, right, bottom = np.trunc(scaled + np.copysign(0.5, scaled))
        row_slices = _get_bin_slices(top, bottom, pooled_size[0])
        column_slices = _get_bin_slices(left, right, pooled_size[1])
        for rows, columns in itertools.product(row_slices, column_slices):
            window = data[int(image_index) % len(data), :, rows, columns].flatten(1)
            is_empty = not window.numel() or not 0 <= image_index < len(data)
            maxima.append(data.new_zeros(len(window)) if is_empty else window.max(1)[0])
    return torch.stack(maxima).reshape(len(rois), *pooled_size, -1).movedim(-1, 1)


def _sum_weighted(
    data: Tensor, rois: Tensor, row_weights: Tensor, column_weights: Tensor
) -> Tensor:
    """Pool with separable weights, each of shape (regions, bins, pixels).

    `data` is (batch, channels, height, width), or has separate channels for each bin:
    (batch, channels, row bins, column bins, height, width).
    """
    is_own_image = rois[:, :1].long() == torch.arange(len(data), device=data.device)
    row_weights = row_weights[:, :, None] * is_own_image[:, None, :, None]
    bin_axes = "ij" if data.ndim == 6 else ""
    kept_axes = "j" if data.ndim == 6 else ""
    rows = torch.einsum(f"rinh,nc{bin_axes}hw->rci{kept_axes}w", row_weights, data)
    return torch.einsum(f"rci{kept_axes}w,rjw->rcij", rows, column_weights)


def _compute_alignment_weights(
    starts: Tensor, lengths: Tensor, bin_count: int, pixel_count: int, sample_ratio: int
) -> Tensor:
    """Along one axis: each pixel's weight in the mean of each bin's interpolated samples."""
    bin_sizes = (lengths / bin_count)[:, None, None]
    sample_counts = (
        torch.full_like(bin_sizes, sample_ratio) if sample_ratio > 0 else bin_sizes.ceil()
    )
    max_count = sample_ratio if sample_ratio > 0 or starts.is_meta else int(sample_counts.max())
    bins, samples, pixels = (
        torch.arange(count, dtype=starts.dtype, device=starts.device)
        for count in (bin_count, max(max_count, 1), pixel_count)
    )
    points = starts[:, None, None] + (bins[:, None] + (samples + 0.5) / sample_counts) * bin_sizes
    is_valid = (samples < sample_counts) & (points >= -1) & (points <= pixel_count)
    weights = (1 - (points.clamp(0, pixel_count - 1)[..., None] - pixels).abs()).relu()
    return torch.where(is_valid[..., None], weights, 0).sum(2) / sample_counts.clamp(min=1)


@operator("_contrib_ROIAlign")
def align_regions(
    data: Tensor,
    rois: Tensor,
    *,
    pooled_size: Shape,
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> Tensor:
    """Average bilinear samples in each bin: `sample_ratio` per axis, or about one per pixel."""
    _validate_regions(data, rois)
    left, top, right, bottom = (rois[:, 1:].detach() * spatial_scale - 0.5 * aligned).unbind(1)
    weights = [
        _compute_alignment_weights(
            start, (stop - start).clamp(min=0 if aligned else 1), bins, pixels, sample_ratio
        )
        for start, stop, bins, pixels in zip(
            (top, left), (bottom, right), pooled_size, data.shape[2:], strict=True
        )
    ]
    maps = data.unflatten(1, (-1, *pooled_size)) if position_sensitive else data
    return _sum_weighted(maps, rois, *weights)


@operator("_contrib_PSROIPooling")
def pool_position_sensitive(
    data: Tensor,
    rois: Tensor,
    *,
    spatial_scale: float,
    output_dim: int,
    pooled_size: int,
    group_size: int = 0,
) -> Tensor:
    """Average each bin over its own channels, of which `data` has `output_dim * group_size**2`."""
    _validate_regions(data, rois)
    group_size = group_size or pooled_size
    left, top, right, bottom = (rois[:, 1:, None, None].detach() + 0.5).floor().unbind(1)
    bins = torch.arange(pooled_size, device=data.device)
    weights = []
    for first, last, pixel_count in zip((top, left), (bottom, right), data.shape[2:], strict=True):
        start = first * spatial_scale
        bin_size = ((last + 1) * spatial_scale - start).clamp(min=0.1) / pooled_size
        pixels = torch.arange(pixel_count, device=data.device)
        is_inside = pixels >= (bins[:, None] * bin_size + start).floor()
        is_inside &= pixels < ((bins[:, None] + 1) * bin_size + start).ceil()
        weights.append(is_inside.to(data.dtype) / is_inside.sum(2, keepdim=True).clamp(min=1))
    groups = bins * group_size // pooled_size
    maps = data.unflatten(1, (output_dim, group_size, group_size))[:, :, groups[:, None], groups]
    return _sum_weighted(maps, rois, *weights)


@operator("_contrib_RROIAlign")
def align_rotated_regions(
    data: Tensor,
    rois: Tensor,
    *,
    pooled_size: Shape,
    spatial_scale: float,
    sampling_ratio: int = -1,
) -> Tensor:
    """`ROIAlign` for `rois` of (image index, center x, center y, width, height, degrees)."""
    if data.ndim != 4 or rois.shape[1:] != (6,):
        raise ValueError(
            f"expected 4-D data and rois of shape (regions, 6), got {tuple(data.shape)} and "
            f"{tuple(rois.shape)}"
        )
    if data.is_meta:
        return data.new_empty(len(rois), data.shape[1], *pooled_size)
    height, width = data.shape[2:]
    pooled = []
    for image_index, *box, degrees in rois.tolist():
        center_x, center_y, box_width, box_height = (value * spatial_scale for value in box)
        offsets = []
        for length, bin_count in zip(
            (max(box_height, 1), max(box_width, 1)), pooled_size, strict=True
        ):
            count = bin_count * (
                sampling_ratio if sampling_ratio > 0 else math.ceil(length / bin_count)
            )
            samples = torch.arange(count, dtype=data.dtype, device=data.device)
            offsets.append(((samples + 0.5) / count - 0.5) * length)
        offset_y, offset_x = torch.meshgrid(offsets, indexing="ij")
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        x, y = (
            center_x + offset_x * cos + offset_y * sin,
            center_y + offset_y * cos - offset_x * sin,
        )
        is_inside = (y >= -1) & (y <= height) & (x >= -1) & (x <= width)
        samples = sample_pixels(data[int(image_index), None], y[None], x[None]) * is_inside
        pooled.append(F.adaptive_avg_pool2d(samples, (pooled_size[0], pooled_size[1])))
    return torch.cat(pooled)
