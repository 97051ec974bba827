"""The registry of operators, and how a call's attributes and tensors reach an operator."""

import inspect
import re
from ast import literal_eval
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from d2l_ext.engine.devices import HOST, DeviceContext, describe_dtype
from d2l_ext.engine.operators.attributes import (
    ChoiceError,
    Parser,
    describe_annotation,
    is_none,
    make_parser,
)
from d2l_ext.engine.operators.fast_paths import find_fast_path
from d2l_ext.engine.operators.gradients import apply_with_surrogates
from d2l_ext.engine.state import UnsupportedError, modes

Shape = tuple[int, ...]
Floats = tuple[float, ...]
Attributes = dict[str, Any]

# Attributes that never change a result: they tune MXNet's speed, or repeat what the inputs show.
_HINTS = {"cudnn_off", "cudnn_tune", "workspace", "lazy_update", "is_int", "infer_range"}
_HINTS |= {"num_args", "num_arrays", "num_weights", "num_tensors"}
_HINTS |= {"ctx_group", "lr_mult", "wd_mult"}

# Inputs that an operator has only under some of its attributes.
_OPTIONAL_INPUTS: dict[str, Callable[[Attributes], bool]] = {
    "bias": lambda attributes: not attributes["no_bias"],
    "gamma": lambda attributes: attributes["act_type"] == "prelu",
    "state_cell": lambda attributes: attributes["mode"] == "lstm",
    "sequence_length": lambda attributes: attributes["use_sequence_length"],
    "length": lambda attributes: attributes["use_length"],
    "data_lengths": lambda attributes: attributes["use_data_lengths"],
    "label_lengths": lambda attributes: attributes["use_label_lengths"],
    "like": lambda attributes: attributes["mode"] == "like",
    "bins": lambda attributes: attributes["bin_cnt"] is None,
    "weights": lambda attributes: (
        attributes.get("weighted") or attributes.get("has_weights", False)
    ),
    "q": lambda attributes: attributes["q_scalar"] is None,
}


@dataclass(eq=False)
class Operator:
    name: str
    function: Callable[..., Any]
    outputs: int | Callable[[Attributes], int] = 1
    # The shapes of its parameters, by name, from the shape of its data.
    parameters: Callable[[Shape, Attributes], Mapping[str, Shape]] | None = None
    same_shape: bool = False  # Its inputs do not broadcast.
    mixed_types: bool = False  # Its inputs may differ in dtype, as indices do.
    rejects_booleans: bool = False  # A boolean result of its arithmetic would be meaningless.
    in_place: bool = False  # It changes its first input, and returns that.
    takes_bfloat16: bool = False  # Any other operator gets float32 instead.
    returns_view: bool = False  # Its result may share the memory of its input.
    is_random: bool = False  # It draws from its context's random stream.
    mutated_inputs: Sequence[int] = ()  # Indices of the inputs that it updates as a side effect.
    is_replayable: bool = True  # False if it calls the user's Python, which a replay would skip.
    has_dynamic_shape: bool = False  # The shape of its result depends on its inputs' values.
    is_numpy: bool = False  # It belongs to `mxnet.np`, so its results may always have no axes.
    has_numpy_scalars: bool = False  # Inside `mx.np_shape()`, its results may have no axes.
    result_dtype: torch.dtype | None = None  # If that is fixed.
    stub: Callable[..., Any] | None = None  # MXNet's signature and docstring for it.

    @cached_property
    def _signature(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())

    @cached_property
    def inputs(self) -> dict[str, bool]:
        """Each input's name, and whether it is optional."""
        arrays = [p for p in self._signature if p.kind is p.POSITIONAL_OR_KEYWORD]
        return {p.name: p.default is None for p in arrays}

    @cached_property
    def is_variadic(self) -> bool:
        return any(p.kind is p.VAR_POSITIONAL for p in self._signature)

    @cached_property
    def attributes(self) -> dict[str, Parser]:
        """Each attribute's name, and the function that parses a value of it."""
        keywords = (p for p in self._signature if p.kind is p.KEYWORD_ONLY)
        return {p.name: make_parser(p.annotation) for p in keywords}

    @cached_property
    def defaults(self) -> Attributes:
        optional = (p for p in self._signature if p.default is not p.empty)
        return {p.name: p.default for p in optional if p.name in self.attributes}

    def parse(self, arguments: Mapping[str, Any]) -> Attributes:
        """Attributes from Python's values, or from the text of those."""
        attributes = {}
        for key, value in arguments.items():
            if parse := self.attributes.get(key):
                try:
                    attributes[key] = parse(value)
                except (SyntaxError, TypeError, ValueError) as error:
                    raise self._explain_invalid_value(key, value, error) from None
            elif key not in _HINTS and not key.startswith("__"):
                self._reject_attribute(key, value)
        if missing := self.attributes.keys() - attributes.keys() - self.defaults.keys():
            raise TypeError(f"the required argument {', '.join(sorted(missing))} is missing")
        return attributes

    @cached_property
    def _documented_types(self) -> dict[str, str]:
        """MXNet's own attributes, each with its type, such as `int` or `{'avg', 'max'}`."""
        if self.stub is None:
            keywords = (p for p in self._signature if p.kind is p.KEYWORD_ONLY)
            return {p.name: describe_annotation(p.annotation) for p in keywords}
        docstring = (inspect.getdoc(self.stub) or "").partition("\nReturns\n")[0]
        entries = re.findall(
            r"^(\w+) : (?!NDArray|Symbol)(.*?)(?:, ?(?:optional|required).*)?$", docstring, re.M
        )
        return {name: kind for name, kind in entries if name != "name"}

    def _explain_invalid_value(self, key: str, value: Any, error: Exception) -> Exception:
        """Tell a value that only the engine lacks from one that MXNet would reject too."""
        expected = self._documented_types.get(key, "valid")
        if expected.startswith("{"):
            if not isinstance(value, str) or value not in literal_eval(expected):
                return ValueError(f"{key} must be one of {expected.strip('{}')}, not {value!r}")
        elif key == "ctx":
            return error
        elif not isinstance(error, ChoiceError) or not re.fullmatch(r"\d+|True|False", str(value)):
            return ValueError(f"{key} must be of type {expected}, not {value!r}")
        return UnsupportedError(f"{self.name} with {key}={value!r}")

    def _reject_attribute(self, key: str, value: Any) -> None:
        """Tell an attribute that only the engine lacks from one that MXNet would reject too."""
        valid = list(self._documented_types or self.attributes)
        if key in valid and not is_none(value):
            raise UnsupportedError(f"The attribute {key} of {self.name}")
        if key not in valid and valid:  # MXNet's operators without attributes ignore any.
            raise TypeError(f"unknown argument {key!r}: the valid ones are {', '.join(valid)}")

    def input_names(self, attributes: Attributes) -> list[str]:
        attributes = self.defaults | attributes
        return [
            name
            for name, is_optional in self.inputs.items()
            if not is_optional or _OPTIONAL_INPUTS[name](attributes)
        ]

    def count_outputs(self, attributes: Attributes) -> int:
        return self.outputs(self.defaults | attributes) if callable(self.outputs) else self.outputs

    def bind(self, attributes: Attributes) -> "Kernel":
        """The kernel for parsed attributes. Equal attributes give the same object."""
        return _intern_kernel(self, tuple(attributes.items()), repr(attributes))

    def evaluate(
        self, tensors: list[Tensor], attributes: Attributes, device: torch.device
    ) -> Sequence[Tensor]:
        """The results as tensors. `device` is for an operator that has no inputs."""
        if "ctx" in self.attributes:
            attributes = {**attributes, "ctx": device}
        return self.bind(attributes).evaluate(tensors)


@lru_cache(maxsize=4096)
def _intern_kernel(operator: Operator, items: tuple[tuple[str, Any], ...], text: str) -> "Kernel":
    """`text` tells apart values that compare equal, such as 0.0 and -0.0."""
    return Kernel(operator, dict(items))


class Kernel:
    """An operator with its attributes: a function of tensors, and all that a call must know."""

    __slots__ = (
        "context",
        "fast_path",
        "function",
        "input_names",
        "operator",
        "returns_view",
        "unchecked_input_count",
    )

    def __init__(self, operator: Operator, attributes: Attributes) -> None:
        self.operator, self.returns_view = operator, operator.returns_view
        # Where it runs, if that is not where its inputs are.
        self.context = None if operator.inputs or operator.is_variadic else HOST
        if isinstance(context := attributes.get("ctx"), DeviceContext):
            self.context, attributes = context, {**attributes, "ctx": context.device}
        function = partial(operator.function, **attributes) if attributes else operator.function
        self.input_names = names = operator.input_names(attributes)
        if names != list(operator.inputs)[: len(names)]:  # An absent input precedes a present one.
            function = partial(_call_by_name, function, names)
        self.function = function
        self.fast_path = find_fast_path(operator.name, attributes, function)
        # So many float32 inputs may go straight to `function`; any others go through `apply`.
        needs_checks = operator.same_shape or operator.in_place or operator.is_random
        usual_count = 2 if operator.is_variadic else len(names)
        self.unchecked_input_count = -1 if needs_checks else usual_count

    def check_inputs(self, tensors: Sequence[Tensor]) -> None:
        operator = self.operator
        if len(tensors) != len(self.input_names) and not operator.is_variadic:
            raise TypeError(
                f"expected the inputs {', '.join(self.input_names)}, got {len(tensors)} array(s)"
            )
        if not operator.mixed_types and len(dtypes := {tensor.dtype for tensor in tensors}) > 1:
            names = sorted(set(map(describe_dtype, dtypes)))
            if len(names) > 1:
                raise TypeError(f"the operands are {' and '.join(names)}: use astype() on one")
        if operator.rejects_booleans and all(tensor.dtype is torch.bool for tensor in tensors):
            raise TypeError("the operands must be numbers, not bool: use astype()")
        if operator.same_shape and any(tensor.shape != tensors[0].shape for tensor in tensors):
            raise ValueError("the operands must have the same shape")

    def apply(self, tensors: Sequence[Tensor]) -> Any:
        """What the operator's function returns, with no input changed."""
        self.check_inputs(tensors)
        if self.operator.in_place:
            tensors = [tensors[0].clone(), *tensors[1:]]
        if not self.operator.takes_bfloat16:
            tensors = [t.float() if t.dtype is torch.bfloat16 else t for t in tensors]
        return apply_with_surrogates(self.function, tensors)

    def apply_in_place(self, tensors: Sequence[Tensor]) -> None:
        self.check_inputs(tensors)
        self.function(*tensors)

    def evaluate(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        """`apply`, always as a sequence of tensors, with scalars in MXNet's shape."""
        result = self.apply(tensors)
        results = [result] if isinstance(result, Tensor) else result
        return [self.shape_scalar(result, tensors) for result in results]

    def shape_scalar(self, result: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        """Give a scalar `result` one axis, as `nd` does. Even inside `mx.np_shape()`, most of its
        operators return no axes only if an input has none."""
        operator = self.operator
        if result.ndim or operator.is_numpy:
            return result
        if modes.numpy_shapes and (
            operator.has_numpy_scalars or min((t.ndim for t in inputs), default=0) == 0
        ):
            return result
        return apply_with_surrogates(torch.atleast_1d, [result])


def _call_by_name(function: Callable[..., Any], names: list[str], *tensors: Tensor) -> Any:
    return function(**dict(zip(names, tensors, strict=True)))


OPERATORS: dict[str, Operator] = {}
_RANDOM_NAME = re.compile(r"random|^_sample_|^_shuffle")


def operator[F: Callable[..., Any]](*names: str, **traits: Any) -> Callable[[F], F]:
    """Register a function under MXNet's name for it, and under any aliases."""
    traits.setdefault("is_random", _RANDOM_NAME.search(names[0]) is not None)
    traits.setdefault("is_numpy", names[0].startswith("_np"))

    def register(function: F) -> F:
        OPERATORS.update(dict.fromkeys(names, Operator(names[0], function, **traits)))
        return function

    return register


def find_operator(name: str) -> Operator:
    if name not in OPERATORS:
        raise UnsupportedError(f"The operator {name}")
    return OPERATORS[name]
