"""The registry of cases, and the random generator that they draw from."""

import numpy as np

CASES = {}
FORWARD_ONLY = set()  # MXNet gives these no gradient.
RANDOM = set()  # These are compared by their mean and deviation.
UPDATES = set()  # These are called with their first array, or their weights, as `out`.
REPEATED = set()  # These draw once a call, so many calls make one sample.
SIGN_FREE = set()  # Their results have vectors whose sign is arbitrary.
PIXELS = set()  # These may differ by one level.


def add_case(names, draw, *categories):
    CASES.update(dict.fromkeys(names.split(), draw))
    for category in categories:
        category.update(names.split())


def count_seeds(name):
    """Large samples, and the variants `NAME:VARIANT` of an operator's case, need fewer."""
    return 2 if name in REPEATED else 8 if name in RANDOM or ":" in name else 12


class CaseGenerator:
    """As in `numpy.random`, a method is named for what it draws."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def choice(self, *choices):
        return choices[self.random.integers(len(choices))]

    def boolean(self):
        return self.choice(False, True)

    def integer(self, low, high):
        return int(self.random.integers(low, high + 1))

    def shape(self, ndim=None, low=1, high=4):
        return tuple(self.integer(low, high) for _ in range(ndim or self.integer(1, 4)))

    def floats(self, *shape, low=-2, high=2):
        return self.random.uniform(low, high, shape or self.shape()).astype("float32")

    def halves(self, *shape):
        """Multiples of 0.5, which give ties and values at bounds."""
        return (self.floats(*shape) * 2).round() / 2

    def indices(self, size, *shape, outside=0):
        dtype = self.choice("float32", "int32")
        return self.random.integers(-outside, size + outside, shape).astype(dtype)

    def dtype(self):
        return self.choice("float32", "float32", "float64", "int32", "int64")

    def image(self, channels=None, dtype=None):
        shape = (*self.shape(2, 5, 24), channels or self.choice(1, 3))
        return self.floats(*shape, low=0, high=255).astype(dtype or self.choice("uint8", "float32"))

    def boxes(self, *shape):
        corner = self.floats(*shape, 2, low=0, high=0.5)
        return np.concatenate([corner, corner + self.floats(*shape, 2, low=0.2, high=0.5)], -1)

    def subset(self, **attributes):
        """Each attribute is left to its default half of the time."""
        return {name: value for name, value in attributes.items() if self.boolean()}


def draw_axis(rng, data=None, **attributes):
    data = rng.floats() if data is None else data
    return [data], {"axis": rng.integer(-data.ndim, data.ndim - 1), **attributes}
