"""Cases of convolution, pooling, resampling and the recurrent layers."""

import numpy as np

from .registry import FORWARD_ONLY, add_case


def draw_convolution(rng, transposed):
    n, groups, has_bias = rng.choice(1, 2, 2, 2, 3), rng.choice(1, 2), rng.boolean()
    kernel = rng.shape(n, 2, 3)
    attributes = rng.subset(
        stride=rng.shape(n, 1, 2), pad=rng.shape(n, 0, 1), dilate=rng.shape(n, 1, 2)
    )
    if transposed and n == 3:
        attributes.pop("dilate", None)  # Which MXNet lacks.
    if transposed and "stride" in attributes:
        attributes |= rng.subset(adj=tuple(s - 1 for s in attributes["stride"]))
    weight = rng.floats(*((2, 4 // groups) if transposed else (4, 2 // groups)), *kernel)
    arrays = [rng.floats(2, 2, *rng.shape(n, 5, 6)), weight, *[rng.floats(4)] * has_bias]
    fixed = {"kernel": kernel, "num_filter": 4, "num_group": groups, "no_bias": not has_bias}
    return arrays, fixed | attributes


def draw_pooling(rng):
    n = rng.choice(1, 2, 2, 2, 3)
    fixed = {
        "kernel": rng.shape(n, 3, 4),
        "pool_type": rng.choice("max", "avg", "sum", "lp"),
        "p_value": rng.integer(1, 2),
    }
    fixed |= {"global_pool": rng.choice(False, False, False, True)}
    attributes = rng.subset(
        stride=rng.shape(n, 1, 2), pad=rng.shape(n, 0, 2), pooling_convention="full"
    )
    # In float64 MXNet uses its own code. oneDNN counts a "full" window's padding otherwise.
    data = rng.floats(2, 2, *rng.shape(n, 4, 7)).astype("float64")
    return [data], fixed | attributes | rng.subset(count_include_pad=rng.boolean())


def draw_rnn(rng):
    mode, layers, directions = (
        rng.choice("rnn_relu", "rnn_tanh", "gru", "lstm"),
        rng.integer(1, 2),
        rng.integer(1, 2),
    )
    rows = {"gru": 9, "lstm": 12}.get(mode, 3) * directions
    size = rows * (4 + 3 + 2) + rows * (3 * directions + 3 + 2) * (layers - 1)
    states = rng.floats(1 + (mode == "lstm"), layers * directions, 2, 3)
    attributes = {"state_size": 3, "num_layers": layers, "bidirectional": directions == 2}
    arrays = [rng.floats(5, 2, 4), rng.floats(size) / 3, *states]
    return arrays, attributes | {"mode": mode, **rng.subset(state_outputs=True)}


add_case("Convolution", lambda rng: draw_convolution(rng, transposed=False))
add_case("Deconvolution", lambda rng: draw_convolution(rng, transposed=True))
add_case("Pooling", draw_pooling)
add_case(
    "_contrib_AdaptiveAvgPooling2D",
    lambda rng: ([rng.floats(2, 2, 5, 7)], rng.subset(output_size=rng.choice(2, (3, 2)))),
)
add_case(
    "UpSampling",
    lambda rng: ([rng.floats(2, 2, 3, 2)], {"scale": rng.integer(2, 3), "sample_type": "nearest"}),
)
add_case(
    "_contrib_BilinearResize2D",
    lambda rng: ([rng.floats(2, 2, 3, 4)], {"height": rng.integer(2, 6), "width": 5}),
)
add_case("RNN", draw_rnn)


def draw_windows(rng, is_transposed):
    rank = 2  # With any other, MXNet raises in `backward`.
    sizes, kernel = rng.shape(rank, 5, 6), rng.shape(rank, 2, 3)
    stride, pad, dilate = rng.shape(rank, 1, 2), rng.shape(rank, 0, 1), rng.shape(rank, 1, 2)
    attributes = {"kernel": kernel, "stride": stride, "pad": pad, "dilate": dilate}
    if not is_transposed:
        return [rng.floats(2, 2, *sizes)], attributes
    spans = np.multiply(dilate, np.subtract(kernel, 1)) + 1
    positions = (sizes + 2 * np.array(pad) - spans) // stride + 1
    patches = rng.floats(2, 2 * np.prod(kernel), positions.prod())
    return [patches], attributes | {"output_size": sizes}


def draw_deformable(rng):
    groups, offset_groups, stride = rng.shape(3, 1, 2)
    output_size = 4 // stride + 1, 5 // stride + 1
    offset = rng.floats(2, 12 * offset_groups, *output_size)
    arrays = [
        rng.floats(2, 4, 5, 6),
        offset,
        rng.floats(2, 4 // groups, 2, 3) / 4,
        rng.floats(2),
    ]
    attributes = {"kernel": (2, 3), "stride": (stride,) * 2, "dilate": (2, 1), "pad": (1, 1)}
    return arrays, attributes | {
        "num_filter": 2,
        "num_group": groups,
        "num_deformable_group": offset_groups,
    }


add_case("im2col", lambda rng: draw_windows(rng, is_transposed=False))
add_case("col2im", lambda rng: draw_windows(rng, is_transposed=True))
add_case(
    "Correlation",
    lambda rng: (
        list(rng.halves(2, 2, 2, 8, 9)),
        rng.subset(kernel_size=3, max_displacement=2, stride1=2, stride2=2, pad_size=1)
        | rng.subset(is_multiply=False),
    ),
)
add_case(
    "depth_to_space space_to_depth",
    lambda rng: ([rng.floats(2, 8, 4, 6)], {"block_size": rng.choice(1, 2, 2, 3)}),
)
add_case(
    "Crop",
    lambda rng: (
        [rng.floats(2, 2, 6, 7)],
        {"h_w": (3, 4), **rng.subset(offset=(1, 2), center_crop=True)},
    ),
)
add_case(
    "BilinearSampler", lambda rng: ([rng.floats(2, 3, 4, 5), rng.floats(2, 2, 3, 4) / 1.5], {})
)
add_case(
    "GridGenerator",
    lambda rng: rng.choice(
        ([rng.floats(2, 6)], {"transform_type": "affine", "target_shape": (3, 4)}),
        ([rng.floats(2, 2, 3, 4)], {"transform_type": "warp"}),
    ),
)
add_case(
    "SpatialTransformer",
    lambda rng: (
        [rng.floats(2, 3, 4, 5), rng.floats(2, 6) / 3],
        {"target_shape": (3, 4), "transform_type": "affine", "sampler_type": "bilinear"},
    ),
)
add_case("_contrib_DeformableConvolution", draw_deformable)


def draw_channels_last_pooling(rng):
    [data], attributes = draw_pooling(rng)
    return [np.moveaxis(data, 1, -1)], attributes | {"layout": f"N{'DHW'[5 - data.ndim :]}C"}


def draw_resize_mode(rng):
    mode = rng.choice("size", "like", "odd_scale", "to_even_down", "to_even_up", "to_odd_up")
    scales = {"scale_height": 1.5, "scale_width": 0.7} if mode in ("size", "odd_scale") else {}
    like = [rng.floats(1, 2, 3, 7)] * (mode == "like")
    return [rng.floats(1, 2, 5, 6), *like], {"mode": mode, **scales}


def draw_bilinear_upsampling(rng):
    scale = rng.integer(2, 3)
    weight = rng.floats(2, 1, *[2 * scale - scale % 2] * 2)
    attributes = {"scale": scale, "sample_type": "bilinear", "num_filter": 2, "num_args": 2}
    return [rng.floats(2, 2, 3, 4), weight], attributes


def draw_projected_lstm(rng):
    layers, directions = rng.shape(2, 1, 2)
    size = directions * (12 * (4 + 2 + 2) + 6 + (12 * (2 * directions + 2 + 2) + 6) * (layers - 1))
    states = [rng.floats(layers * directions, 2, width) for width in (2, 3)]
    attributes = {"mode": "lstm", "state_size": 3, "projection_size": 2, "state_outputs": True}
    attributes |= {"num_layers": layers, "bidirectional": directions == 2}
    return [rng.floats(5, 2, 4), rng.floats(size) / 3, *states], attributes


add_case("Pooling:channels-last", draw_channels_last_pooling)
add_case(
    "Pooling:same",
    lambda rng: (
        [rng.floats(2, 2, rng.integer(5, 9)).astype("float64")],
        {
            "kernel": rng.integer(1, 4),
            "stride": rng.integer(1, 3),
            "pooling_convention": "same",
            "pad": (0, 0, 0),
        },
    ),
)
add_case(
    "Deconvolution:target-shape",
    lambda rng: (
        [np.float64(rng.floats(2, 2, 4, 4)), np.float64(rng.floats(2, 3, 3, 3))],
        {"kernel": (3, 3), "stride": (2, 2), "num_filter": 3, "target_shape": rng.shape(2, 6, 9)},
    ),
)
add_case("_contrib_BilinearResize2D:modes", draw_resize_mode)
add_case("UpSampling:bilinear", draw_bilinear_upsampling)
add_case(
    "UpSampling:inputs",
    lambda rng: (
        [rng.floats(1, 2, 2, 4), rng.floats(1, 2, 1, 2)],
        {"scale": 3, "sample_type": "nearest", **rng.subset(multi_input_mode="sum")},
    ),
)
add_case("RNN:projection", draw_projected_lstm, FORWARD_ONLY)
