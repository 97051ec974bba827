"""Random numbers inside kernels, by SplitMix64 (Steele, Lea and Flood, 2014).

Merely creating one of NumPy's generators takes as long as drawing a whole sentence.
"""

import hashlib
import os

import numpy as np

from markov import validation
from markov.kernels.intrinsics import to_int64, to_uint64
from markov.kernels.jit import inline_kernel


def create_state(seed: int | None) -> np.ndarray:
    """Return a generator's state, of shape (1,). A `seed` of None uses system entropy."""
    return np.frombuffer(bytearray(os.urandom(8) if seed is None else hash_seed(seed)), np.uint64)


def hash_seed(seed: int) -> bytes:
    """Return the 8 bytes of the state for `seed`."""
    if type(seed) is not int or seed < 0:
        seed = validation.validate_integer("seed", seed, 0)
    return hashlib.blake2b(b"%x" % seed, digest_size=8).digest()


@inline_kernel
def draw_uniform(state: np.ndarray) -> float:
    """Advance `state` and return a float in [0, 1)."""
    bits = state[0] = to_uint64(state[0] + 0x9E3779B97F4A7C15)
    bits = to_uint64((bits ^ bits >> 30) * 0xBF58476D1CE4E5B9)
    bits = to_uint64((bits ^ bits >> 27) * 0x94D049BB133111EB)
    return to_int64((bits ^ bits >> 31) >> 11) * 2.0**-53
