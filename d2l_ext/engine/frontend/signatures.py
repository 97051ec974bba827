"""The order in which an operator's Python function takes its arguments."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from d2l_ext.engine.operators import Operator


class Signature(NamedTuple):
    """A function's parameters: first the arrays, then the attributes, `out` and `name`."""

    name: str
    parameter_names: Sequence[str]  # Empty if it takes *arrays.
    input_count: int

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Return all arguments by name."""
        if len(args) > (limit := len(self.parameter_names)):
            raise TypeError(f"{self.name}() takes at most {limit} arguments, got {len(args)}")
        positional = dict(zip(self.parameter_names, args, strict=False))
        if repeated := positional.keys() & kwargs.keys():
            raise TypeError(f"{self.name}() got multiple values for argument {repeated.pop()!r}")
        return {**positional, **kwargs}


def read_signature(name: str, operator: Operator, stub: Any) -> Signature:
    """From MXNet's `stub` if there is one, and else from the operator's own parameters."""
    if stub is None:
        names = [*operator.inputs, *operator.attributes, "out", "name"]
        return Signature(name, () if operator.is_variadic else names, len(operator.inputs))
    parameter_names = stub.__code__.co_varnames[: stub.__code__.co_argcount]
    # Only the arrays, `out` and `name` default to None.
    return Signature(name, parameter_names, max((stub.__defaults__ or ()).count(None) - 2, 0))
