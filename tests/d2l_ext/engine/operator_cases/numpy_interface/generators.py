"""Random operands for the cases of `mxnet.np`. Some have no axes, and some no elements."""

import numpy as np


def add_prefix(names):
    return " ".join(f"_npi_{name}" for name in names.split())


def draw_array(rng, low=-2, high=2, dtype="float32"):
    """An empty array is float32, as MXNet skips its checks of types for one."""
    shape = rng.choice((), (0, 2), *(rng.shape() for _ in range(4)))
    dtype = "float32" if 0 in shape and dtype == "bool" else dtype
    return np.asarray(rng.random.uniform(low, high, shape)).astype(dtype)


def draw_pair(rng, low=0.5, high=4, dtypes=("float32", "float32")):
    """Two arrays that broadcast."""
    shape = rng.shape(3)
    shapes = rng.choice(shape, shape[1:], ()), rng.choice(shape, (shape[0], 1, shape[2]), ())
    arrays = (np.asarray(rng.random.uniform(low, high, part)) for part in shapes)
    return [array.astype(dtype) for array, dtype in zip(arrays, dtypes, strict=True)]


def draw_mask(rng, *shape):
    return rng.floats(*shape) > 0


def draw_matrices(rng, is_symmetric=False):
    """Well conditioned, with a batch axis or without."""
    size = rng.integer(1, 4)
    matrices = rng.floats(*rng.choice((), (2,)), size, size, low=-0.5, high=0.5)
    matrices = matrices + matrices.mT if is_symmetric else matrices
    return matrices + np.diag(4 * np.arange(1, size + 1, dtype="float32"))


def draw_reduction(rng, data, **attributes):
    axis = rng.choice(None, 0, -1, (0, 2), (), 5)
    return [data], {"axis": axis, **rng.subset(keepdims=True, **attributes)}
