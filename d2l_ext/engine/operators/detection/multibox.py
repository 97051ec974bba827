"""The single-shot detector's anchors, training targets and detections. They have no gradient."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from d2l_ext.engine.operators.detection.geometry import (
    compute_iou,
    get_centers,
    get_sizes,
    suppress_non_maxima,
    to_numpy,
)
from d2l_ext.engine.operators.registry import Floats, operator

_VARIANCES = 0.1, 0.1, 0.2, 0.2


@operator("_contrib_MultiBoxPrior")
def generate_anchors(
    data: Tensor,
    *,
    sizes: Floats = (1,),
    ratios: Floats = (1,),
    clip: bool = False,
    steps: Floats = (-1, -1),
    offsets: Floats = (0.5, 0.5),
) -> Tensor:
    """Around each pixel: every size at the first ratio, then the first size at the other ratios."""
    height, width = data.shape[2:]
    step_y, step_x = steps if min(steps) > 0 else (1 / height, 1 / width)
    pairs = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    half_sizes = np.array([[s * r**0.5 * height / width, s / r**0.5] for s, r in pairs]) / 2
    y, x = np.mgrid[:height, :width]
    centers = np.stack([(x + offsets[1]) * step_x, (y + offsets[0]) * step_y], -1)[:, :, None]
    boxes = np.concatenate([centers - half_sizes, centers + half_sizes], -1).reshape(1, -1, 4)
    anchors = torch.from_numpy(boxes.clip(0, 1) if clip else boxes).to(data.dtype)
    return anchors.to(data.device, non_blocking=data.is_cuda)


def _match_anchors(iou: np.ndarray, threshold: float) -> np.ndarray:
    """Return each anchor's object index, or -1. Every object first gets its best free anchor."""
    matches = np.where((iou.max(1) > threshold) & (threshold > 0), iou.argmax(1), -1)
    remaining = iou.copy()
    while remaining.max() > 1e-6:
        anchor_index, object_index = np.unravel_index(remaining.argmax(), remaining.shape)
        matches[anchor_index] = object_index
        remaining[anchor_index], remaining[:, object_index] = -1, -1
    return matches


@operator("_contrib_MultiBoxTarget", outputs=3)
def compute_targets(
    anchor: Tensor,
    label: Tensor,
    cls_pred: Tensor,
    *,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1,
    negative_mining_ratio: float = -1,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: Literal[0] = 0,
    variances: Floats = _VARIANCES,
) -> Sequence[Tensor]:
    """For each image and anchor: the offsets to its object, a mask for those, and its class."""
    batch_size, anchor_count = len(label), anchor.shape[1]
    if label.is_meta:
        return [anchor.new_empty(batch_size, anchor_count * width) for width in (4, 4, 1)]
    offsets, mask = np.zeros((2, batch_size, anchor_count, 4))
    classes = np.full((batch_size, anchor_count), float(ignore_label))
    anchors = to_numpy(anchor)[0]
    if negative_mining_ratio > 0:
        background_probabilities = to_numpy(cls_pred.softmax(1)[:, 0])
    for image_index, objects in enumerate(to_numpy(label)):
        objects = objects[np.logical_and.accumulate(objects[:, 0] != -1)]  # The rest is padding.
        if not len(objects):
            continue
        iou = compute_iou(anchors[:, None], objects[:, 1:5])
        matches = _match_anchors(iou, overlap_threshold)
        is_positive, negatives = matches >= 0, np.flatnonzero(matches < 0)
        if negative_mining_ratio > 0:  # Hard negative mining.
            negatives = negatives[iou[negatives].max(1) < negative_mining_thresh]
            order = background_probabilities[image_index, negatives].argsort(kind="stable")
            negatives = negatives[order[: int(is_positive.sum() * negative_mining_ratio)]]
        matched, positives = objects[matches[is_positive]], anchors[is_positive]
        shifts = (get_centers(matched[:, 1:5]) - get_centers(positives)) / get_sizes(positives)
        log_scales = np.log(get_sizes(matched[:, 1:5]) / get_sizes(positives))
        offsets[image_index, is_positive] = np.hstack([shifts, log_scales]) / variances
        mask[image_index, is_positive] = 1
        classes[image_index, is_positive], classes[image_index, negatives] = matched[:, 0] + 1, 0
    return [anchor.new_tensor(array.reshape(batch_size, -1)) for array in (offsets, mask, classes)]


@operator("_contrib_MultiBoxDetection")
def decode_detections(
    cls_prob: Tensor,
    loc_pred: Tensor,
    anchor: Tensor,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: Literal[0] = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: Floats = _VARIANCES,
    nms_topk: int = -1,
) -> Tensor:
    """Return rows of (class, score, box) by descending score. A suppressed box has the class -1."""
    output_shape = len(cls_prob), anchor.shape[1], 6
    if cls_prob.is_meta:
        return cls_prob.new_empty(output_shape)
    result, anchors = np.full(output_shape, -1.0), to_numpy(anchor)[0]
    batch_offsets = to_numpy(loc_pred).reshape(len(cls_prob), -1, 4) * variances
    for output, scores, offsets in zip(
        result, to_numpy(cls_prob)[:, 1:], batch_offsets, strict=True
    ):
        centers = get_centers(anchors) + offsets[:, :2] * get_sizes(anchors)
        half_sizes = np.exp(offsets[:, 2:]) * get_sizes(anchors) / 2
        boxes = np.hstack([centers - half_sizes, centers + half_sizes])
        rows = np.c_[scores.argmax(0), scores.max(0), boxes.clip(0, 1) if clip else boxes]
        rows = rows[scores.max(0) >= threshold]
        if 0 < nms_threshold <= 1:
            best = rows[(-rows[:, 1]).argsort(kind="stable")[: nms_topk if nms_topk > 0 else None]]
            classes = None if force_suppress else best[:, 0]
            best[
                ~suppress_non_maxima(best[:, 2:], classes, lambda iou: iou >= nms_threshold), 0
            ] = -1
            rows[:, 0] = -1
            rows[: len(best)] = best
        output[: len(rows)] = rows
    return cls_prob.new_tensor(result)
