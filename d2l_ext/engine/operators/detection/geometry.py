"""Box arithmetic, for tensors and NumPy arrays alike, and non-maximum suppression.

Suppression and matching are sequential, so they run in NumPy, whose calls cost less than a GPU's.
"""

from collections.abc import Callable
from typing import Any, Literal, cast

import numpy as np
import torch
from torch import Tensor

BoxFormat = Literal["corner", "center"]  # "center" is (x, y, width, height).


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()


def get_sizes[Boxes: (np.ndarray, Tensor)](boxes: Boxes) -> Boxes:
    return boxes[..., 2:] - boxes[..., :2]


def get_centers[Boxes: (np.ndarray, Tensor)](boxes: Boxes) -> Boxes:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def convert_boxes(boxes: Tensor, source_format: BoxFormat, target_format: BoxFormat) -> Tensor:
    if boxes.shape[-1] != 4:
        raise ValueError(f"expected boxes of shape (..., 4), got {tuple(boxes.shape)}")
    if source_format == target_format:
        return boxes
    if target_format == "center":
        return torch.cat([get_centers(boxes), get_sizes(boxes)], -1)
    centers, half_sizes = boxes[..., :2], boxes[..., 2:] / 2
    return torch.cat([centers - half_sizes, centers + half_sizes], -1)


def compute_iou[Boxes: (np.ndarray, Tensor)](first: Boxes, second: Boxes) -> Boxes:
    """Return the intersection over union of boxes that broadcast together; 0 for empty boxes."""
    a, b = cast(Any, first), cast(Any, second)
    sides = (a[..., 2:].clip(max=b[..., 2:]) - a[..., :2].clip(min=b[..., :2])).clip(0)
    intersection = sides[..., 0] * sides[..., 1]
    union = get_sizes(a).prod(-1) + get_sizes(b).prod(-1) - intersection
    return intersection / (union + (union == 0))


def suppress_non_maxima(
    boxes: np.ndarray, classes: np.ndarray | None, is_duplicate: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return a mask of the `boxes` to keep, which are sorted by descending score.

    `is_duplicate` judges IoU values. With `classes`, a box suppresses only those of its own class.
    """
    is_kept = np.zeros(len(boxes), bool)
    candidates = np.arange(len(boxes))
    while len(candidates):
        best, candidates = candidates[0], candidates[1:]
        is_kept[best] = True
        is_suppressed = is_duplicate(compute_iou(boxes[best], boxes[candidates]))
        if classes is not None:
            is_suppressed &= classes[candidates] == classes[best]
        candidates = candidates[~is_suppressed]
    return is_kept
