"""Cases of the detection operators."""

import numpy as np

from .registry import FORWARD_ONLY, add_case


def draw_targets(rng):
    labels = np.concatenate([rng.indices(2, 3, 2, 1).astype("float32"), rng.boxes(3, 2)], -1)
    labels[1, 1:] = labels[2] = -1
    attributes = rng.subset(overlap_threshold=0.6, negative_mining_ratio=1, ignore_label=-2)
    return [rng.boxes(1, 40), labels, rng.floats(3, 3, 40)], attributes | rng.subset(
        variances=(1, 2, 3, 4)
    )


def draw_detections(rng):
    attributes = rng.subset(
        clip=False, threshold=0.6, nms_threshold=rng.choice(0, 0.3), force_suppress=True
    )
    arrays = [rng.floats(2, 3, 12, low=0, high=1), rng.floats(2, 48), rng.boxes(1, 12)]
    return arrays, attributes | rng.subset(nms_topk=5)


def draw_regions(rng):
    rois = np.c_[rng.indices(2, 3), rng.boxes(3) * 16].astype("float32")
    return [rng.floats(2, 2, 8, 8), rois], {
        "pooled_size": rng.shape(2),
        "spatial_scale": rng.choice(0.5, 1),
    }


add_case(
    "_contrib_MultiBoxPrior",
    lambda rng: (
        [rng.floats(*rng.shape(4))],
        rng.subset(
            sizes=(0.7, 0.3), ratios=(2, 1, 0.5), clip=True, steps=(0.2, 0.3), offsets=(0, 0.3)
        ),
    ),
)
add_case("_contrib_MultiBoxTarget", draw_targets)
add_case("_contrib_MultiBoxDetection", draw_detections)
add_case("ROIPooling", draw_regions)


def draw_nms(rng):
    classes_and_scores = [rng.indices(3, 2, 12, 1), rng.floats(2, 12, 1, low=-0.2, high=1)]
    data = np.concatenate([*classes_and_scores, rng.boxes(2, 12)], -1).astype("float32")
    attributes = rng.subset(overlap_thresh=0.3, valid_thresh=0.2, topk=rng.choice(0, 6, 6))
    attributes |= rng.subset(id_index=0, background_id=1, force_suppress=True)
    return [rng.choice(data, data[0])], attributes


def draw_nms_formats(rng):
    arrays, attributes = draw_nms(rng)
    return arrays, attributes | rng.subset(in_format="center", out_format="center")


def draw_encoding(rng):
    samples, matches = rng.indices(3, 2, 5) - 1, rng.indices(3, 2, 5)
    arrays = samples, matches, rng.boxes(2, 5), rng.boxes(2, 3), rng.floats(4), rng.floats(4, low=1)
    return [array.astype("float32") for array in arrays], {}


def draw_alignment(rng):
    [_, rois], attributes = draw_regions(rng)
    attributes |= rng.subset(sample_ratio=2, position_sensitive=True, aligned=True)
    return [rng.floats(2, 2 * np.prod(attributes["pooled_size"]), 8, 9), rois], attributes


def draw_position_sensitive(rng):
    [_, rois], attributes = draw_regions(rng)
    attributes |= {"output_dim": 2, "pooled_size": rng.choice(2, 3), "group_size": 2}
    return [rng.floats(2, 8, 8, 9), rois], attributes


add_case("_contrib_box_nms", draw_nms)
add_case(
    "_contrib_box_iou",
    lambda rng: ([rng.boxes(*rng.shape(2)), rng.boxes(3)], rng.subset(format="center")),
)
add_case(
    "_contrib_bipartite_matching",
    lambda rng: (
        [rng.floats(*rng.shape(rng.integer(2, 3), 2, 5))],
        {"threshold": rng.choice(-1, 0.5), **rng.subset(is_ascend=True, topk=1)},
    ),
)
add_case("_contrib_box_encode", draw_encoding)
add_case(
    "_contrib_box_decode",
    lambda rng: (
        [rng.floats(2, 5, 4), rng.boxes(1, 5)],
        rng.subset(std0=0.1, std1=0.2, std2=0.3, std3=0.4, clip=0.5, format="corner"),
    ),
)
add_case("_contrib_ROIAlign", draw_alignment)
add_case("_contrib_PSROIPooling", draw_position_sensitive)
add_case("_contrib_box_nms:formats", draw_nms_formats, FORWARD_ONLY)


def draw_rotated_regions(rng):
    rois = np.c_[rng.indices(2, 3), rng.floats(3, 4, low=0, high=9), rng.floats(3) * 90]
    attributes = {"pooled_size": rng.shape(2), "spatial_scale": rng.choice(0.5, 1)}
    return [rng.floats(2, 2, 8, 9), np.float32(rois)], attributes | rng.subset(sampling_ratio=2)


add_case("_contrib_RROIAlign", draw_rotated_regions, FORWARD_ONLY)
