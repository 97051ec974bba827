"""Parsing an operator's attributes, from Python values or their text, by their annotations."""

import operator
from ast import literal_eval
from collections.abc import Callable, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
import torch

from d2l_ext.engine.devices import DTYPES, parse_context

Parser = Callable[[Any], Any]


class ChoiceError(ValueError):
    """A value is none of the `choices` that an attribute has on the engine."""

    def __init__(self, choices: Sequence[Any]) -> None:
        super().__init__(f"expected one of {', '.join(map(repr, choices))}")


def make_parser(annotation: Any) -> Parser:
    """The function that converts an attribute's value, or its text, to the annotated type."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        [parse] = [make_parser(argument) for argument in arguments if argument is not NoneType]
        return lambda value: None if is_none(value) else parse(value)
    if origin is tuple:
        parse = make_parser(arguments[0])
        return lambda value: tuple(map(parse, _parse_sequence(value)))
    if origin is Literal:
        is_text = isinstance(arguments[0], str)
        return lambda value: _parse_choice(value if is_text else _parse_literal(value), arguments)
    return _PARSERS[annotation]


def describe_annotation(annotation: Any) -> str:
    """The type as MXNet's documentation writes it, such as `int or None` or `{'L', 'U'}`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return " or ".join(map(describe_annotation, arguments))
    if origin is tuple:
        return f"tuple of {describe_annotation(arguments[0])}"
    if origin is Literal:
        return "{" + ", ".join(map(repr, arguments)) + "}"
    return "None" if annotation is NoneType else annotation.__name__


def is_none(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value in ("None", ""))


def _parse_literal(value: Any) -> Any:
    if isinstance(value, str):
        return literal_eval({"true": "True", "false": "False"}.get(value, value))
    return value


def _parse_sequence(value: Any) -> Any:
    value = _parse_literal(value)
    return () if value is None else value if hasattr(value, "__iter__") else [value]


def _parse_choice(value: Any, choices: Sequence[Any]) -> Any:
    if value not in choices:
        raise ChoiceError(choices)
    return value


_PARSERS: dict[Any, Parser] = {
    int: lambda value: operator.index(_parse_literal(value)),
    float: float,
    bool: lambda value: bool(_parse_choice(_parse_literal(value), (False, True))),
    str: str,
    torch.dtype: lambda value: DTYPES[_parse_choice(np.dtype(value).name, tuple(DTYPES))],
    torch.device: parse_context,  # `Kernel` turns the context into a device.
}
