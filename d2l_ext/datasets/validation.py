"""Validation of sizes and batches."""

import math
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any


def validate_positive_integer(name: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a positive integer; got {value!r}")


def validate_input_size(X: Any, num_inputs: int) -> None:
    """Raise unless each example of `X` has `num_inputs` values.

    Reshaping examples of another size often succeeds, and silently mixes up their rows.
    """
    if math.prod(X.shape[1:]) != num_inputs:
        raise ValueError(
            f"the model has {num_inputs} inputs, but a batch of shape {X.shape} "
            f"has {math.prod(X.shape[1:])} values for each example"
        )


def require_nonempty[T](batches: Iterable[T], purpose: str) -> Iterator[T]:
    """Yield from `batches`; if there are none, raise a `ValueError` that names `purpose`."""
    batch = None
    for batch in batches:
        yield batch
    if batch is None:
        raise ValueError(
            f"the {purpose} iterator is empty. A generator is exhausted after one pass: "
            "pass a list, a DataLoader or an iterator from load_data_fashion_mnist."
        )
