"""Cases of constant, evenly spaced and random arrays."""

import numpy as np

from .registry import RANDOM, add_case

add_case("_zeros _ones", lambda rng: ([], {"shape": rng.shape(), **rng.subset(dtype=rng.dtype())}))
add_case(
    "_full", lambda rng: ([], {"shape": rng.shape(), "value": 2.5, **rng.subset(dtype=rng.dtype())})
)
add_case("_eye", lambda rng: ([], {"N": 3, **rng.subset(M=4, k=rng.choice(-1, 2), dtype="int32")}))
add_case(
    "_arange",
    lambda rng: ([], {"start": 2, **rng.subset(stop=7, step=0.3, repeat=2, dtype="float64")}),
)
add_case(
    "_linspace", lambda rng: ([], {"start": 1, "stop": -2, "num": 7, **rng.subset(endpoint=False)})
)
_LARGE_SHAPE = {"shape": (200, 200)}
add_case(
    "_random_uniform",
    lambda rng: ([], _LARGE_SHAPE | rng.subset(low=-2, high=3, dtype="float64")),
    RANDOM,
)
add_case(
    "_random_normal",
    lambda rng: ([], _LARGE_SHAPE | rng.subset(loc=2, scale=rng.choice(3, -1))),
    RANDOM,
)
add_case("_random_randint", lambda rng: ([], _LARGE_SHAPE | {"low": -2, "high": 5}), RANDOM)
add_case(
    "_random_uniform_like", lambda rng: ([rng.floats(200, 200)], rng.subset(low=-2, high=3)), RANDOM
)
add_case(
    "_random_normal_like", lambda rng: ([rng.floats(200, 200)], rng.subset(loc=2, scale=3)), RANDOM
)
add_case(
    "_sample_uniform _sample_normal",
    lambda rng: ([rng.floats(2), rng.floats(2) + 5], _LARGE_SHAPE),
    RANDOM,
)
add_case(
    "_sample_multinomial",
    lambda rng: (
        [np.float32([[0.1, 0.2, 0.7], [0.5, 0.5, 0]])],
        _LARGE_SHAPE | rng.subset(get_prob=True),
    ),
    RANDOM,
)
add_case("_shuffle", lambda rng: ([rng.floats()], {}), RANDOM)
add_case(
    "Dropout",
    lambda rng: ([np.ones((40000, 2), "float32")], rng.subset(p=0.2, mode="always", axes=(1,))),
    RANDOM,
)
add_case(
    "_contrib_arange_like",
    lambda rng: ([rng.floats(2, 3)], rng.subset(start=2, step=0.3, repeat=2, axis=-1)),
)
add_case("_contrib_index_array", lambda rng: ([rng.floats(2, 3, 2)], rng.subset(axes=(-1, 0))))
for _name, _parameters in {
    "exponential": {"lam": 3},
    "poisson": {"lam": 3},
    "gamma": {"alpha": 3, "beta": 2},
    "negative_binomial": {"k": 3, "p": 0.4},
    "generalized_negative_binomial": {"mu": 2, "alpha": 0.5},
}.items():
    _arrays = [np.float32([value, value * 2]) for value in _parameters.values()]
    add_case(f"_random_{_name}", lambda rng, p=_parameters: ([], _LARGE_SHAPE | p), RANDOM)
    add_case(f"_random_{_name}_like", lambda rng, p=_parameters: ([rng.floats(99, 99)], p), RANDOM)
    add_case(f"_sample_{_name}", lambda rng, arrays=_arrays: (arrays, dict(_LARGE_SHAPE)), RANDOM)
