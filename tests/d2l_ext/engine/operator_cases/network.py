"""Cases of dense layers, activations, normalization, attention and losses."""

import numpy as np

from .registry import FORWARD_ONLY, add_case, draw_axis


def draw_dense(rng):
    data, attributes = rng.floats(*rng.shape(3)), rng.subset(no_bias=True, flatten=False)
    width = data.shape[-1] if "flatten" in attributes else data[0].size
    bias = [] if "no_bias" in attributes else [rng.floats(3)]
    return [data, rng.floats(3, width + rng.choice(0, 0, 0, 1)), *bias], {
        "num_hidden": 3,
        **attributes,
    }


def draw_product(rng, ndim):
    shapes = [rng.choice(*[(3,) * n for n in ndim] * 4, (3, 2)) for _ in range(2)]
    attributes = rng.subset(transpose_a=True, transpose_b=True) if ndim != [1] else {}
    return [rng.floats(*shape) for shape in shapes], attributes


def draw_leaky_relu(rng):
    kind = rng.choice("leaky", "elu", "gelu", "selu", "prelu")
    gamma = [rng.floats(rng.choice(1, 3))] * (kind == "prelu")
    return [rng.floats(2, 3, 2), *gamma], {"act_type": kind, **rng.subset(slope=0.1)}


def draw_softmax(rng):
    if rng.boolean():
        return draw_axis(rng, **rng.subset(temperature=2))
    return [rng.floats(3, 4), rng.indices(5, 3).astype("int32")], {"use_length": True}


def draw_batch_norm(rng):
    attributes = rng.subset(eps=0.1, momentum=0.6, fix_gamma=False, axis=-1, use_global_stats=True)
    return [rng.floats(*(3,) * rng.integer(2, 4)), *rng.floats(4, 3, low=0.5)], attributes


def draw_ctc(rng):
    last = rng.boolean()
    labels = np.float32([[1, 2, 2], [2, 1, -last]])
    lengths = rng.subset(use_data_lengths=np.float32([6, 5]), use_label_lengths=np.float32([2, 1]))
    attributes = dict.fromkeys(lengths, True) | {"blank_label": "last" if last else "first"}
    data = rng.floats(6, 2, 4)
    if "use_data_lengths" in lengths:
        data[5, 1] = np.nan  # The padding.
    return [data, labels, *lengths.values()], attributes


add_case("FullyConnected", draw_dense)
add_case("dot", lambda rng: draw_product(rng, rng.choice([1], [2], [2, 3])))
add_case("batch_dot", lambda rng: draw_product(rng, [3]))
_ACTIVATIONS = "relu", "sigmoid", "tanh", "softrelu", "softsign", "swish"
add_case("Activation", lambda rng: ([rng.floats()], {"act_type": rng.choice(*_ACTIVATIONS)}))
add_case("LeakyReLU", draw_leaky_relu)
add_case("softmax", draw_softmax)
add_case(
    "softmin log_softmax",
    lambda rng: draw_axis(rng, rng.floats(*rng.shape(low=2)), **rng.subset(temperature=2)),
)
add_case("BatchNorm", draw_batch_norm)
add_case(  # MXNet has it only for the float32 images that its oneDNN kernel takes.
    "_contrib_BatchNormWithReLU",
    lambda rng: (
        [rng.floats(2, 8, 3, 3), *rng.floats(4, 8, low=0.1)],
        rng.subset(fix_gamma=False, eps=0.1),
    ),
)
add_case(
    "LayerNorm", lambda rng: ([rng.floats(2, 4, 4), *rng.floats(2, 4)], rng.subset(axis=1, eps=0.1))
)
add_case(
    "InstanceNorm", lambda rng: ([rng.floats(2, 3, 4, 2), *rng.floats(2, 3)], rng.subset(eps=0.1))
)
add_case("GroupNorm", lambda rng: ([rng.floats(2, 4, 3), *rng.floats(2, 2)], {"num_groups": 2}))
add_case(
    "L2Normalization",
    lambda rng: ([rng.floats(2, 3, 4)], rng.subset(mode=rng.choice("channel", "spatial"), eps=0.1)),
)
add_case(
    "LRN",
    lambda rng: (
        [rng.floats(2, 5, 2, 2)],
        {"nsize": 3, **rng.subset(alpha=0.5, beta=0.5, knorm=1)},
    ),
)
add_case("softmax_cross_entropy", lambda rng: ([rng.floats(3, 4), np.float32([0, 3, 1])], {}))
add_case("CTCLoss", draw_ctc)


def draw_softmax_output(rng):
    mode, label_shape = rng.choice(
        ({}, (3,)), ({"multi_output": True}, (3, 2)), ({"preserve_shape": True}, (3, 4))
    )
    data = rng.floats(3, 4, 2) if mode else rng.floats(3, 4)
    labels = rng.indices(2, *label_shape).astype("float32")
    attributes = rng.subset(grad_scale=2, normalization=rng.choice("batch", "valid"))
    attributes |= rng.subset(use_ignore=True, ignore_label=1, smooth_alpha=0.1)
    return [data, rng.choice(labels, labels, labels, abs(data) / 4)], mode | attributes


def draw_attention(rng, *shapes):
    return [rng.floats(*shape) for shape in shapes], {"heads": 2}


add_case("SoftmaxOutput", draw_softmax_output)
add_case("make_loss _contrib_div_sqrt_dim", lambda rng: ([rng.floats()], {}))
add_case(
    "MakeLoss",
    lambda rng: (
        [rng.floats()],
        rng.subset(grad_scale=2, valid_thresh=0.5, normalization=rng.choice("batch", "valid")),
    ),
)
add_case(
    "LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput",
    lambda rng: (
        [rng.floats(3, 2, 2), rng.floats(3, *rng.choice((2, 2), (2, 2), (4,), (3,)))],
        rng.subset(grad_scale=2),
    ),
)
add_case(
    "SVMOutput",
    lambda rng: (
        [rng.floats(3, 4), np.float32([0, 3, 1])],
        rng.subset(margin=0.5, regularization_coefficient=2, use_linear=True),
    ),
)
_MATMUL = "_contrib_interleaved_matmul"
add_case(f"{_MATMUL}_selfatt_qk", lambda rng: draw_attention(rng, (4, 3, 12)))
add_case(f"{_MATMUL}_selfatt_valatt", lambda rng: draw_attention(rng, (4, 3, 12), (6, 4, 4)))
add_case(f"{_MATMUL}_encdec_qk", lambda rng: draw_attention(rng, (5, 3, 4), (4, 3, 8)))
add_case(f"{_MATMUL}_encdec_valatt", lambda rng: draw_attention(rng, (4, 3, 8), (6, 5, 4)))
add_case(
    "SoftmaxActivation",
    lambda rng: rng.choice(([rng.floats(2, 3)], {}), ([rng.floats(2, 3, 4)], {"mode": "channel"})),
)
add_case(
    "LeakyReLU:slopes",
    lambda rng: ([rng.floats(2, 3, 2, 2), rng.floats(2, 3)], {"act_type": "prelu"}),
    FORWARD_ONLY,
)
add_case(
    "_contrib_SyncBatchNorm",
    lambda rng: (
        [rng.floats(3, 3, 2, 2), *rng.floats(4, 3, low=0.5)],
        {"key": str(rng.integer(0, 10**9)), **rng.subset(eps=0.1, momentum=0.6, fix_gamma=False)},
    ),
)
for _name, _parameter_shape, _attributes in [
    ("BatchNorm", (4, 4), {"fix_gamma": False}),
    ("LayerNorm", (2, 4), {}),
    ("GroupNorm", (2, 2), {"num_groups": 2}),
]:
    add_case(
        f"{_name}:statistics",
        lambda rng, shape=_parameter_shape, attributes=_attributes: (
            [rng.floats(3, 4, 4), *rng.floats(*shape, low=0.5)],
            {"output_mean_var": True, **attributes},
        ),
        FORWARD_ONLY,
    )
