"""Cases of `mxnet.np`'s constant and evenly spaced arrays."""

from ..registry import FORWARD_ONLY, add_case
from .generators import add_prefix, draw_array

add_case(
    add_prefix("zeros ones"),
    lambda rng: ([], {"shape": draw_array(rng).shape, "dtype": rng.choice("bool", rng.dtype())}),
)
add_case(
    "_npi_arange",
    lambda rng: (
        [],
        {
            "start": 1,
            "stop": rng.integer(-4, 9),
            "step": rng.choice(2, -1, 0.5),
            "dtype": rng.dtype(),
        },
    ),
)
add_case(
    "_npi_full_like",
    lambda rng: ([draw_array(rng)], {"fill_value": 2.5, **rng.subset(dtype=rng.dtype())}),
    FORWARD_ONLY,
)
add_case(
    "_npi_eye", lambda rng: ([], {"N": rng.integer(0, 4), **rng.subset(M=3, k=-1, dtype="int32")})
)
add_case(
    "_npi_identity", lambda rng: ([], {"shape": (rng.integer(0, 3),) * 2, "dtype": rng.dtype()})
)
add_case("_npi_indices", lambda rng: ([], {"dimensions": rng.shape()}))
add_case(
    "_npi_diag_indices_from", lambda rng: ([rng.floats(3, 3, rng.choice(3, 2))], {}), FORWARD_ONLY
)
add_case(
    "_npi_logspace",
    lambda rng: (
        [],
        {"start": -1, "stop": 2, "num": rng.integer(0, 5), **rng.subset(endpoint=False, base=2)},
    ),
)
add_case(add_prefix("hanning hamming blackman"), lambda rng: ([], {"M": rng.integer(0, 6)}))
