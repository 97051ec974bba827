"""Validate arguments. Each error names the parameter, the expected value and the received one."""

import math
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral, Real

_INTEGRAL, _REAL = (int, Integral), (float, Real)  # the abstract classes are slow to test


def validate_integer(name: str, value: object, minimum: int, maximum: float = math.inf) -> int:
    if isinstance(value, _INTEGRAL) and minimum <= int(value) <= maximum:
        return int(value)
    bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum:,}"
    raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}")


def validate_float(
    name: str, value: object, *, allow_zero: bool = False, maximum: float = math.inf
) -> float:
    """Return `value` as a finite float above 0, or with `allow_zero` at least 0."""
    if isinstance(value, _REAL) and math.isfinite(value):
        result = float(value)
        if (result >= 0 if allow_zero else result > 0) and result <= maximum:
            return result
    bounds = "of at least 0" if allow_zero else "above 0"
    if maximum < math.inf:
        bounds += f" and at most {maximum:g}"
    raise ValueError(f"{name} must be a number {bounds}, not {value!r}")


def validate_choice(name: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise make_choice_error(name, value, choices)


def make_choice_error(name: str, value: object, choices: Iterable[str]) -> ValueError:
    return ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def is_mapping_type(value_type: type) -> bool:
    """Return whether iterating gives keys, not contents, as for a dict or a DataFrame."""
    return issubclass(value_type, Mapping) or hasattr(value_type, "columns")


def reject_mapping(expected: str, value: object) -> None:
    """Raise `TypeError` for a dict or DataFrame, whose iteration would yield only keys."""
    if is_mapping_type(type(value)):
        hint = 'frame["text"]' if hasattr(value, "columns") else 'record["text"]'
        raise TypeError(
            f"expected {expected}, not a {type(value).__name__}, which would be read as its keys: "
            f"pass the column or the value itself, such as {hint}"
        )


def validate_words(name: str, value: Iterable[str]) -> list[str]:
    """Return `value` as a list of strings. A dict, such as `word2idx`, gives its keys."""
    if isinstance(value, str):
        raise TypeError(f"{name} is a list of words, not the string {value[:40]!r}")
    if not isinstance(value, Mapping):
        reject_mapping(f"{name} as a list of words", value)
    words = list(value)
    for word in words:
        if not isinstance(word, str):
            raise TypeError(f"{name} is a list of words, and {repr(word)[:40]} is not a string")
    return words
