"""Cases of `mxnet.np`'s random samples."""

import numpy as np

from ..registry import RANDOM, add_case
from .generators import add_prefix

SAMPLE_SIZE = 100, 100


def add_distribution(names, **parameters):
    """Each parameter is a number in some draws, and an array in others."""

    def draw(rng):
        as_arrays = [name for name in parameters if rng.boolean()]
        arrays = [np.full((1,), parameters[name], "float32") for name in as_arrays]
        return arrays, parameters | dict.fromkeys(as_arrays) | {"size": SAMPLE_SIZE}

    add_case(add_prefix(names), draw, RANDOM)


add_distribution("uniform uniform_n", low=-1, high=3)
add_distribution("normal normal_n logistic gumbel", loc=1, scale=2)
add_distribution("exponential rayleigh", scale=2)
add_distribution("weibull powerd", a=6)
add_distribution("pareto", a=30)  # With a heavier tail, a sample's deviation is too erratic.
add_distribution("gamma", shape=3, scale=2)
add_case(
    "_npi_bernoulli",
    lambda rng: (
        [],
        {"size": SAMPLE_SIZE}
        | rng.choice(
            {"prob": 0.2, "logit": None, "is_logit": False},
            {"prob": None, "logit": 1, "is_logit": True},
        ),
    ),
    RANDOM,
)
add_case(
    "_npi_multinomial",
    lambda rng: ([], {"n": 9, "pvals": (0.1, 0.6, 0.3), "size": SAMPLE_SIZE}),
    RANDOM,
)
add_case(
    "_npi_choice",
    lambda rng: rng.choice(
        ([], {"a": 10_000, "size": SAMPLE_SIZE, "replace": rng.boolean(), "weighted": False}),
        (
            [np.float32([0.1, 0.6, 0.3])],
            {"a": 3, "size": SAMPLE_SIZE, "replace": True, "weighted": True},
        ),
    ),
    RANDOM,
)
