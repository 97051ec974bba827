"""Convert between the states that users pass and indexes into `pi` and `P`."""

from array import array
from collections.abc import Hashable, Iterable, Sequence
from numbers import Number, Real
from typing import Any

import numpy as np


class StateSpace:
    """The integers `0 .. size - 1`, or one label for each of them.

    A labelled space also accepts indexes, unless a label is a number and could be taken for one.
    """

    def __init__(self, size: int, labels: Sequence[Hashable] | None = None) -> None:
        self.size, self._labels = size, labels
        self._indexes = {label: index for index, label in enumerate(labels or ())}
        self._accepts_indexes = not any(isinstance(label, Number) for label in self._indexes)

    def encode(self, name: str, states: Iterable[Any]) -> np.ndarray:
        """Return the indexes of `states`. Errors refer to the parameter as `name`."""
        items = list(states)
        try:
            values = items if self._labels is None else map(self._indexes.__getitem__, items)
            indexes = np.frombuffer(array("q", values), np.int64)
        except KeyError, TypeError, OverflowError:
            indexes = np.fromiter(map(self._find_index, items), np.int64)
        is_valid = (indexes >= 0) & (indexes < self.size)
        if not is_valid.all():
            invalid = _unwrap_scalar(items[is_valid.argmin()])
            expected = "one of the chain's states" if self._labels else f"0 to {self.size - 1}"
            raise ValueError(f"{name}: {invalid!r} is not a state; expected {expected}")
        return indexes

    def encode_one(self, name: str, state: Any) -> int:
        return int(self.encode(name, [state])[0])

    def encode_one_or_many(self, name: str, states: Any) -> np.ndarray:
        """Return the indexes of a collection of states, or of a single state."""
        is_single = isinstance(states, str) or not isinstance(states, Iterable)
        return self.encode(name, [states] if is_single or self._find_index(states) >= 0 else states)

    def decode(self, indexes: list[int]) -> list[Any]:
        return indexes if self._labels is None else [self._labels[index] for index in indexes]

    def _find_index(self, state: Any) -> int:
        """Return the index of `state`, or -1. A float such as 2.0 counts as an integer."""
        try:
            return self._indexes[state]
        except KeyError, TypeError:  # TypeError: `state` is unhashable
            is_number = self._accepts_indexes and isinstance(state, Real | np.bool_)
            return int(state) if is_number and 0 <= state < self.size and state % 1 == 0 else -1


def read_labels(name: str, values: Iterable[Hashable]) -> tuple[Hashable, ...]:
    """Return the distinct labels in order of first appearance. Reject missing values."""
    try:
        labels = tuple(map(_unwrap_scalar, dict.fromkeys(values)))
    except TypeError as error:
        raise TypeError(f"{name} must contain hashable labels: {error}") from None
    for label in labels:  # NaN, NaT and pandas.NA do not equal themselves
        if not isinstance(is_equal := label == label, bool | np.bool_) or not is_equal:
            raise ValueError(f"{name} contains the missing value {label!r}; drop it or label it")
    return labels


def _unwrap_scalar(value: Any) -> Any:
    """Convert a NumPy scalar, such as an element of an array of strings, to its Python type."""
    return value.item() if isinstance(value, np.generic) and value.dtype.kind in "biufSU" else value
