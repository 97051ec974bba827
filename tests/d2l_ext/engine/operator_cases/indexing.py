"""Cases of slicing, indexing and the sequence operators."""

import numpy as np

from .registry import FORWARD_ONLY, UPDATES, add_case, draw_axis


def draw_slices(rng):
    forwards, backwards = (
        [(None, None, None), (1, -1, 1), (0, 9, 2)],
        [(None, None, -1), (3, 0, -2)],
    )
    begin, end, step = zip(*(rng.choice(*forwards, *backwards) for _ in range(2)), strict=True)
    return {"begin": begin, "end": end, "step": step}


def draw_slice_assign(rng):
    data, slice_attributes = rng.floats(4, 5), draw_slices(rng)
    return [
        data,
        rng.floats(*data[*map(slice, *slice_attributes.values())].shape),
    ], slice_attributes


def draw_sequences(rng, with_lengths=False, **attributes):
    if not with_lengths and rng.boolean():
        return [rng.floats(3, 3, 2)], attributes
    lengths = rng.indices(3, 3).astype("float32") + 1
    return [rng.floats(3, 3, 2), lengths], {"use_sequence_length": True, **attributes}


add_case("slice", lambda rng: ([rng.floats(4, 5, 2)], draw_slices(rng)))
add_case("_slice_assign", draw_slice_assign, FORWARD_ONLY)
add_case(
    "_slice_assign_scalar",
    lambda rng: ([rng.floats(4, 5)], {"scalar": 7, **draw_slices(rng)}),
    FORWARD_ONLY,
)
add_case(
    "slice_axis",
    lambda rng: draw_axis(
        rng, rng.floats(3, 4), begin=rng.choice(0, -2), end=rng.choice(None, 3, -1, 9)
    ),
)
add_case(
    "slice_like",
    lambda rng: ([rng.floats(4, 4), rng.floats(2, 3)], rng.subset(axes=rng.choice((0,), (-1,)))),
)
add_case(
    "take",
    lambda rng: (
        [rng.floats(3, 4), rng.indices(3, *rng.shape(2), outside=2)],
        rng.subset(axis=1, mode=rng.choice("wrap", "wrap", "raise")),
    ),
)
add_case(
    "pick",
    lambda rng: (
        [rng.floats(3, 3), rng.indices(3, 3, outside=2)],
        rng.subset(axis=0, keepdims=1, mode="wrap"),
    ),
)
add_case(
    "batch_take",
    lambda rng: ([rng.floats(3, 4), rng.indices(4, 3).astype("int32")], {}),
    FORWARD_ONLY,
)
add_case(
    "Embedding",
    lambda rng: (
        [rng.indices(5, *rng.shape(), outside=1), rng.floats(5, 3)],
        {"input_dim": 5, "output_dim": 3},
    ),
)
add_case(
    "one_hot",
    lambda rng: (
        [rng.indices(4, *rng.shape(), outside=1)],
        {"depth": 4, **rng.subset(on_value=3, off_value=-1, dtype="int32")},
    ),
)
add_case("gather_nd", lambda rng: ([rng.floats(3, 3, 2), rng.indices(3, rng.integer(1, 2), 4)], {}))
add_case("scatter_nd", lambda rng: ([rng.floats(2), np.int32([[0, 2], [1, 1]])], {"shape": (3, 2)}))
add_case(
    "_scatter_set_nd",
    lambda rng: (
        [np.zeros((3, 2), "float32"), rng.floats(2, 2), np.int32([[2, 0]])],
        {"shape": (3, 2)},
    ),
    UPDATES,
)
add_case("SequenceMask", lambda rng: draw_sequences(rng, **rng.subset(value=-1, axis=1)))
# Without lengths, its gradient crashes MXNet.
add_case("SequenceLast", lambda rng: draw_sequences(rng, True, **rng.subset(axis=1)))
add_case("SequenceReverse", draw_sequences)
add_case(
    "_contrib_index_copy",
    lambda rng: ([rng.floats(4, 2), np.int64([3, 0]), rng.floats(2, 2)], {}),
)
add_case(
    "_contrib_boolean_mask",
    lambda rng: ([rng.floats(4, 2), np.append(rng.indices(2, 3), 1).astype("int32")], {}),
    FORWARD_ONLY,
)
add_case(
    "_ravel_multi_index",
    lambda rng: ([rng.indices(3, 3, 5)], {"shape": (rng.choice(3, -1), 4, 5)}),
    FORWARD_ONLY,
)
add_case(
    "_unravel_index",
    lambda rng: ([rng.indices(60, 6)], {"shape": (rng.choice(3, -1), 4, 5)}),
    FORWARD_ONLY,
)
add_case(
    "fill_element_0index",
    lambda rng: ([rng.floats(3, 4), rng.floats(3), rng.indices(4, 3).astype("float32")], {}),
    FORWARD_ONLY,
)
add_case(
    "_onehot_encode",
    lambda rng: ([rng.indices(4, 3).astype("float32"), rng.floats(3, 4)], {}),
    FORWARD_ONLY,
)
