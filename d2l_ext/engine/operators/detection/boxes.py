"""The general box operators, from which GluonCV builds its detectors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from d2l_ext.engine.operators.detection.geometry import (
    BoxFormat,
    compute_iou,
    convert_boxes,
    get_centers,
    get_sizes,
    suppress_non_maxima,
    to_numpy,
)
from d2l_ext.engine.operators.registry import operator


@operator("_contrib_box_iou")
def box_iou(lhs: Tensor, rhs: Tensor, *, format: BoxFormat = "corner") -> Tensor:
    """Compare every box of `lhs` with every box of `rhs`. There is no gradient."""
    lhs, rhs = (convert_boxes(boxes.detach(), format, "corner") for boxes in (lhs, rhs))
    return compute_iou(lhs[..., *[None] * (rhs.ndim - 1), :], rhs)


@operator("_contrib_box_nms", "_contrib_box_non_maximum_suppression")
def box_nms(
    data: Tensor,
    *,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: BoxFormat = "corner",
    out_format: BoxFormat = "corner",
) -> Tensor:
    """Return each image's kept rows by descending score, followed by rows of -1."""
    column_count = max(coord_start + 4, score_index + 1, id_index + 1)
    if data.ndim < 2 or data.shape[-1] < column_count:
        raise ValueError(
            f"expected data of shape (..., boxes, at least {column_count}), got {tuple(data.shape)}"
        )
    if data.is_meta or topk == 0:
        return data
    batch, box_columns = data.reshape(-1, *data.shape[-2:]), slice(coord_start, coord_start + 4)
    selected = np.full(batch.shape[:2], -1)
    for image_index, rows in enumerate(to_numpy(batch)):
        is_valid = rows[:, score_index] > valid_thresh
        if id_index >= 0:
            is_valid &= rows[:, id_index] != background_id
        order = np.flatnonzero(is_valid)
        order = order[np.argsort(-rows[order, score_index], stable=True)]
        order = order[:topk] if topk > 0 else order
        boxes = convert_boxes(torch.from_numpy(rows[order, box_columns]), in_format, "corner")
        classes = None if force_suppress or id_index < 0 else rows[order, id_index].astype(int)
        kept = order[suppress_non_maxima(boxes.numpy(), classes, lambda iou: iou > overlap_thresh)]
        selected[image_index, : len(kept)] = kept
    indices = torch.from_numpy(selected).to(data.device)[..., None]
    result = batch.take_along_dim(indices.clamp(min=0), 1)
    if in_format != out_format:
        result[..., box_columns] = convert_boxes(result[..., box_columns], in_format, out_format)
    return result.masked_fill(indices < 0, -1).reshape(data.shape)


@operator("_contrib_bipartite_matching", outputs=2)
def match_bipartite(
    data: Tensor, *, is_ascend: bool = False, threshold: float, topk: int = -1
) -> Sequence[Tensor]:
    """Match greedily by score. Return each row's column and each column's row, or -1."""
    row_count, column_count = data.shape[-2:]
    direction = -1 if is_ascend else 1
    scores = direction * data.detach().reshape(-1, row_count, column_count)
    row_indices = torch.arange(row_count, device=data.device)
    column_indices = torch.arange(column_count, device=data.device)
    row_matches, column_matches = (scores.new_full((len(scores), n), -1) for n in data.shape[-2:])
    # MXNet stops one match after `topk`.
    for _ in range(min(row_count, column_count, topk + 1 if topk > 0 else row_count)):
        best_score, index = scores.flatten(1).max(1, keepdim=True)
        row, column = index // column_count, index % column_count
        is_match = best_score > direction * threshold
        is_row, is_column = is_match & (row_indices == row), is_match & (column_indices == column)
        row_matches = torch.where(is_row, column, row_matches)
        column_matches = torch.where(is_column, row, column_matches)
        scores = scores.masked_fill(is_row[:, :, None] | is_column[:, None], -torch.inf)
    return [matches.reshape(*data.shape[:-2], -1) for matches in (row_matches, column_matches)]


@operator("_contrib_box_encode", outputs=2)
def encode_boxes(
    samples: Tensor, matches: Tensor, anchors: Tensor, refs: Tensor, means: Tensor, stds: Tensor
) -> Sequence[Tensor]:
    """Return the offsets from each positive sample's anchor to its box in `refs`, and a mask."""
    boxes = refs.take_along_dim(matches.long().clamp(0, refs.shape[1] - 1)[..., None], 1)
    shifts = (get_centers(boxes) - get_centers(anchors)) / get_sizes(anchors)
    offsets = torch.cat([shifts, (get_sizes(boxes) / get_sizes(anchors)).log()], -1)
    is_positive = (samples > 0.5)[..., None].repeat(1, 1, 4)
    return torch.where(is_positive, (offsets - means) / stds, 0).detach(), is_positive.to(offsets)


@operator("_contrib_box_decode")
def decode_boxes(
    data: Tensor,
    anchors: Tensor,
    *,
    std0: float = 1,
    std1: float = 1,
    std2: float = 1,
    std3: float = 1,
    clip: float = -1,
    format: BoxFormat = "center",
) -> Tensor:
    """Apply the offsets in `data` to `anchors`. A positive `clip` bounds the log of the scaling."""
    centers, sizes = convert_boxes(anchors, format, "center").chunk(2, -1)
    scaled = [
        column * std for column, std in zip(data.unbind(-1), (std0, std1, std2, std3), strict=True)
    ]
    shifts, log_scales = torch.stack(scaled, -1).chunk(2, -1)
    scales = (log_scales.clamp(max=clip) if clip > 0 else log_scales).exp()
    boxes = torch.cat([centers + shifts * sizes, scales * sizes], -1)
    return convert_boxes(boxes, "center", "corner").detach()
