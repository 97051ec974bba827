"""Convert a chain's arguments to validated arrays."""

from collections.abc import Iterable, Sized
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from markov import validation
from markov.chain.errors import NotStochasticError
from markov.chain.states import StateSpace

SUM_TOLERANCE = 1e-6  # admits float32 rounding


class Sequences(NamedTuple):
    """Non-empty sequences of state indexes, concatenated."""

    states: np.ndarray  # (total length,)
    lengths: np.ndarray  # (sequence count,)

    def get_first_states(self) -> np.ndarray:
        return self.states[self.lengths.cumsum() - self.lengths]

    def get_current_states(self) -> np.ndarray:
        """Return the source of every transition: all states but each sequence's last."""
        return np.delete(self.states, self.lengths.cumsum() - 1)

    def get_next_states(self) -> np.ndarray:
        """Return the destination of every transition: all states but each sequence's first."""
        return np.delete(self.states, self.lengths.cumsum() - self.lengths)


def read_sequences(name: str, values: Iterable[Any]) -> tuple[list[Any], bool]:
    """Return the non-empty sequences in `values`, and whether it was itself one flat sequence."""
    validation.reject_mapping("sequences of states", values)
    items = list(values)
    item_types = set(map(type, items))
    if mapping_types := set(filter(validation.is_mapping_type, item_types)):
        mapping = next(item for item in items if type(item) in mapping_types)
        validation.reject_mapping("a sequence of states", mapping)
    sequence_types = {t for t in item_types if issubclass(t, Iterable) and not issubclass(t, str)}
    if sequence_types and sequence_types != item_types:
        scalar = next(item for item in items if type(item) not in sequence_types)
        raise ValueError(f"{name} mixes sequences with the single value {scalar!r}")
    if not all(issubclass(item_type, Sized) for item_type in sequence_types):
        items = list(map(list, items))
    is_flat = not sequence_types
    sequences = [items] if is_flat else list(filter(len, items))
    if not sequences or (is_flat and len(items) < 2):
        raise ValueError(f"nothing to fit: {name} must contain a sequence of two or more states")
    return sequences, is_flat


def encode_sequences(name: str, sequences: list[Any], space: StateSpace) -> Sequences:
    states = space.encode(name, chain.from_iterable(sequences))
    return Sequences(states, np.fromiter(map(len, sequences), np.int64))


def read_distribution(name: str, values: ArrayLike, size: int) -> np.ndarray:
    """Return a row, a column or a flat list of `size` weights with shape (V,)."""
    weights = read_weights(name, values)
    if weights.shape not in [(size,), (size, 1), (1, size)]:
        raise ValueError(f"{name} must have shape {(size, 1)}, got {weights.shape}")
    return weights.flatten()


def read_weights(name: str, values: Any) -> np.ndarray:
    """Return `values` as floats. Reject a negative or non-finite value."""
    weights = np.asarray(values, dtype=float)
    for extreme in (weights.min(initial=0), weights.max(initial=0)):
        if not 0 <= extreme < np.inf:
            raise ValueError(f"{name} must contain finite, non-negative numbers, got {extreme}")
    return weights


def validate_total(name: str, distribution: np.ndarray, *, allow_leak: bool) -> None:
    """Require `distribution` to sum to 1, or with `allow_leak` to at most 1."""
    if _is_invalid_sum(total := distribution.sum(), allow_leak):
        raise NotStochasticError(f"{name} sums to {total:.7g}, expected 1; divide it by its sum")


def validate_column_sums(
    name: str, sums: np.ndarray, space: StateSpace, *, allow_leak: bool = False
) -> None:
    """Require each column of the matrix `name` to sum to 1, or with `allow_leak` to at most 1."""
    [invalid] = np.nonzero(_is_invalid_sum(sums, allow_leak))
    if not len(invalid):
        return
    column = int(invalid[np.abs(sums[invalid] - 1).argmax()])
    [state] = space.decode([column])
    if sums[column] == 0:
        hint = 'if that state has no successors, set terminal="absorb" | "restart" | "uniform"'
    elif sums[column] < 1:
        hint = "correct it, or divide each column by its sum"
    else:
        hint = "correct it, divide each column by its sum, or smooth with alpha= instead of filling"
    label = "" if state == column else f" (state {state!r})"
    others = f" ({len(invalid):,} columns are invalid)" if len(invalid) > 1 else ""
    raise NotStochasticError(
        f"column {column} of {name}{label} sums to {sums[column]:.7g}, "
        f"expected {'at most 1' if allow_leak else 1}{others}; {hint}"
    )


def _is_invalid_sum(sums: np.ndarray, allow_leak: bool) -> np.ndarray:
    return (sums - 1 if allow_leak else np.abs(sums - 1)) > SUM_TOLERANCE
