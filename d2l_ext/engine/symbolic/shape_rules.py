"""How an operator relates the shapes of its inputs and outputs, in both directions.

Assigning to `inputs[i]` or `outputs[i]` merges a partial shape into what is known, and raises if
the two conflict.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from d2l_ext.engine.operators import Attributes, Operator, Shape, elementwise
from d2l_ext.engine.operators.shapes import resolve_shape
from d2l_ext.engine.symbolic.constraints import Slots, unify
from d2l_ext.engine.symbolic.partial_shapes import decode_shape, is_known

Shapes = Slots[Shape]
RuleFunction = Callable[[Shapes, Shapes, Attributes], None]


class Rule(NamedTuple):
    apply: RuleFunction
    is_complete: bool  # It determines the outputs from known inputs, so the operator need not run.


# These treat each example alike, so a batch of one reveals their output shapes.
BATCHED_OPERATORS = {"Deconvolution", "Pooling", "_contrib_AdaptiveAvgPooling2D", "Flatten"}
_RULES: dict[str, Rule] = {}


def _register(*names: str, is_complete: bool = True) -> Callable[[RuleFunction], RuleFunction]:
    def register(function: RuleFunction) -> RuleFunction:
        _RULES.update(dict.fromkeys(names, Rule(function, is_complete)))
        return function

    return register


@functools.cache
def find_rule(operator: Operator) -> Rule:
    if operator.name in _RULES:
        return _RULES[operator.name]
    if operator.has_dynamic_shape:
        return Rule(_infer_nothing, True)
    if operator.is_numpy:
        return Rule(_infer_nothing, False)
    if not operator.inputs and not operator.is_variadic and "shape" in operator.attributes:
        return Rule(_infer_creation, True)
    if operator.function.__module__.startswith(elementwise.__name__):
        if operator.name.startswith("broadcast_"):
            return Rule(_infer_broadcast, True)
        if operator.same_shape or len(operator.inputs) == 1:
            return Rule(_infer_elementwise, True)
    return Rule(_unify_inputs if operator.same_shape else _infer_nothing, False)


def _infer_nothing(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    pass


def _unify_inputs(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    unify(inputs)


def _infer_creation(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    outputs[0] = decode_shape(attributes["shape"] or ())


@_register("_identity_with_attr_like_rhs")
def _infer_elementwise(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    unify(inputs, outputs)


@_register(
    *("Activation", "LeakyReLU", "Dropout", "softmax", "log_softmax", "softmin", "clip"),
    *("InstanceNorm", "L2Normalization", "LRN", "SequenceMask", "SequenceReverse", "reverse"),
    *("BlockGrad", "make_loss", "MakeLoss", "Cast", "_copy", "zeros_like", "ones_like"),
    "_contrib_box_nms",
)
def _infer_like_data(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    unify(inputs.select(0), outputs.select(0))
    if attributes.get("act_type") == "prelu" and inputs[0] and not is_known(inputs[1]):
        inputs[1] = inputs[0][1:2] or inputs[0]
    if attributes.get("use_sequence_length") and inputs[0]:
        inputs[1] = (inputs[0][1 - attributes.get("axis", 0)],)


@_register("BatchNorm", "_contrib_BatchNormWithReLU", "_contrib_SyncBatchNorm")
def _infer_batch_norm(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    unify(inputs.select(0), outputs.select(0))
    for index in range(1, len(outputs)):
        outputs[index] = inputs[1]


@_register("LayerNorm", "GroupNorm")
def _infer_layer_norm(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    unify(inputs.select(0), outputs.select(0))
    for index in range(1, len(outputs) if inputs[0] else 0):
        if "num_groups" in attributes:
            outputs[index] = (inputs[0][0], attributes["num_groups"])
        else:
            outputs[index] = _replace_size(inputs[0], attributes["axis"], 1)


@_register("where", is_complete=False)
def _infer_where(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    unify(inputs.select(1, 2), outputs)
    if len(inputs[0]) > 1:  # A vector selects whole rows.
        unify(inputs, outputs)


def _infer_broadcast(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    if all(inputs):
        rank = max(map(len, inputs))
        columns = zip(*((1,) * (rank - len(shape)) + shape for shape in inputs), strict=True)
        sizes = [set(column) - {1} or {1} for column in columns]
        if any(len(candidates - {0}) > 1 for candidates in sizes):
            raise ValueError(f"operands could not be broadcast together with shapes {[*inputs]}")
        outputs[0] = tuple(map(max, sizes))


@_register(*BATCHED_OPERATORS, is_complete=False)
def _link_batch_size(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    if inputs[0] and outputs[0]:
        inputs[0] = (outputs[0][0], *inputs[0][1:])


@_register("FullyConnected")
def _infer_dense(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    if data := inputs[0]:
        outputs[0] = (*data[: 1 if attributes["flatten"] else -1], attributes["num_hidden"])
        leading = outputs[0][:-1]
        inputs[0] = (*leading, *data[len(leading) :])


@_register("Embedding")
def _infer_embedding(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    if inputs[0]:
        outputs[0] = (*inputs[0], attributes["output_dim"])


@_register("Convolution")
def _infer_convolution(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    if not (data := inputs[0]):
        return
    kernel = attributes["kernel"]
    if len(data) != len(kernel) + 2:
        raise ValueError(f"kernel={kernel} needs data with {len(kernel) + 2} axes, got {data}")
    channel_axis = (attributes.get("layout") or "NC").index("C")
    outputs[0] = _replace_size(
        (data[0], *[0] * len(data[1:])), channel_axis, attributes["num_filter"]
    )
    _link_batch_size(inputs, outputs, attributes)
    spatial_axes = [axis for axis in range(1, len(data)) if axis != channel_axis]
    for index, axis in enumerate(spatial_axes):
        stride, dilation, padding = (
            attributes[name][index] if attributes[name] else default
            for name, default in (("stride", 1), ("dilate", 1), ("pad", 0))
        )
        margin = dilation * (kernel[index] - 1) - 2 * padding
        if data[axis]:
            if data[axis] <= margin:
                raise ValueError(f"kernel={kernel} exceeds the padded data of shape {data}")
            size = (data[axis] - margin - 1) // stride + 1
            outputs[0] = _replace_size(outputs[0], axis, size)
        elif outputs[0][axis] and stride == 1:
            inputs[0] = _replace_size(inputs[0], axis, outputs[0][axis] + margin)


@_register("UpSampling", is_complete=False)
def _infer_upsampling_weight(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    if attributes["sample_type"] == "bilinear" and inputs[0]:
        kernel_size = 2 * attributes["scale"] - attributes["scale"] % 2
        inputs[1] = (inputs[0][1], 1, kernel_size, kernel_size)


@_register("RNN")
def _infer_recurrent(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    if inputs[0]:
        size = attributes.get("projection_size") or attributes["state_size"]
        outputs[0] = (*inputs[0][:2], size * (1 + attributes["bidirectional"]))
    for index in range(1, len(outputs)):
        outputs[index] = inputs[index + 1]


@_register("dot", is_complete=False)
def _infer_dot(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    lhs, rhs = inputs
    if len(lhs) > 1 and len(rhs) > 1:
        leading = lhs[1:] if attributes["transpose_a"] else lhs[:-1]
        outputs[0] = (*leading, *(rhs[:-1] if attributes["transpose_b"] else rhs[1:]))


@_register("_np_dot", is_complete=False)
def _infer_numpy_dot(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    if inputs[0] and len(inputs[1]) > 1:
        inputs[1] = _replace_size(inputs[1], -2, inputs[0][-1])


@_register("Reshape", is_complete=False)
def _infer_reshape(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    data, codes = inputs[0], attributes["shape"]
    if is_known(data) or not codes:
        return
    if data or min(codes) > 0:
        outputs[0] = tuple(max(n, 0) for n in resolve_shape(data, codes, attributes["reverse"]))
    if data.count(0) == 1 and is_known(outputs[0]):
        size = math.prod(outputs[0]) // math.prod(filter(None, data))
        inputs[0] = _replace_size(data, data.index(0), size)


@_register("_np_reshape", is_complete=False)
def _infer_numpy_reshape(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    """A recurrent layer's weights are flattened, and their size follows from the result."""
    if (sizes := attributes["newshape"]) and 0 not in sizes:
        _infer_reshape(inputs, outputs, {"shape": sizes, "reverse": False})


@_register("transpose", "SwapAxis", is_complete=False)
def _infer_permutation(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    if not (rank := len(inputs[0] or outputs[0])):
        return
    if "axes" in attributes:
        axes = [axis % rank for axis in attributes["axes"] or range(rank)[::-1]]
    else:
        axes, first, second = list(range(rank)), attributes["dim1"], attributes["dim2"]
        axes[first], axes[second] = axes[second], axes[first]
    outputs[0] = tuple((inputs[0] or (0,) * rank)[axis] for axis in axes)
    inputs[0] = tuple(outputs[0][axis] for axis in np.argsort(axes))


@_register("expand_dims", "stack")
def _infer_stack(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    axis = attributes["axis"]
    if outputs[0]:
        inputs[0] = _remove_axis(outputs[0], axis)
    unify(inputs)
    if inputs[0]:
        outputs[0] = _insert_axis(inputs[0], axis, len(inputs))


@_register("Concat")
def _infer_concat(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    _link_parts(inputs, outputs, attributes["dim"], max_unknown_count=1)


@_register("_rnn_param_concat")
def _infer_weight_concat(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    """Only the first layer's input weights can be unknown, and each direction's are alike."""
    _link_parts(inputs, outputs, attributes["dim"], max_unknown_count=2)


def _link_parts(parts: Shapes, whole: Shapes, axis: int, max_unknown_count: int) -> None:
    for shape in filter(None, parts):
        whole[0] = _replace_size(shape, axis, 0)
    if not whole[0]:
        return
    sizes = [shape[axis] if shape else 0 for shape in parts]
    unknown_count, size = sizes.count(0), 0
    if not unknown_count:
        whole[0] = _replace_size(whole[0], axis, sum(sizes))
    elif whole[0][axis] and unknown_count <= max_unknown_count:
        size = max(whole[0][axis] - sum(sizes), 0) // unknown_count
    for index, known_size in enumerate(sizes):
        parts[index] = _replace_size(whole[0], axis, known_size or size)


@_register("SliceChannel", is_complete=False)
def _infer_split(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    data, axis, count = inputs[0], attributes["axis"], len(outputs)
    if not data or is_known(data):
        return
    if attributes["squeeze_axis"] and len(data) > 1:
        outputs[0] = _remove_axis(data, axis)
        unify(outputs)
        inputs[0] = _insert_axis(outputs[0], axis, count)
    else:
        outputs[0] = _replace_size(data, axis, data[axis] // count)
        unify(outputs)
        inputs[0] = _replace_size(outputs[0], axis, outputs[0][axis] * count)


@_register("slice_axis", is_complete=False)
def _infer_slice(inputs: Shapes, outputs: Shapes, attributes: Attributes) -> None:
    data, axis = inputs[0], attributes["axis"]
    if data and not is_known(data):
        size = len(range(data[axis])[attributes["begin"] : attributes["end"]])
        outputs[0] = _replace_size(data, axis, size)
        inputs[0] = _replace_size(outputs[0], axis, 0)


def _replace_size(shape: Sequence[int], axis: int, size: int) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def _remove_axis(shape: Shape, axis: int) -> Shape:
    sizes = list(shape)
    del sizes[axis]
    return tuple(sizes)


def _insert_axis(shape: Shape, axis: int, size: int) -> Shape:
    axis = range(len(shape) + 1)[axis]
    return (*shape[:axis], size, *shape[axis:])
