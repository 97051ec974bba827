"""The dtypes in a graph, from those that are given. None stands for an unknown dtype."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from d2l_ext.engine.devices import DTYPE_NAMES, DTYPES, describe_dtype
from d2l_ext.engine.symbolic.constraints import Slots, Solution, unify
from d2l_ext.engine.symbolic.graphs import CompositeNode, Graph, Node, Output

DType = torch.dtype | None

_GIVES_FLOATS = re.compile(r"true_divide|mean|percentile")
_COUNTS_BOOLEANS = re.compile(r"sum$|prod$|^(?!.*bitwise).*_scalar$")
# The input whose dtype the output has, where that is not the first.
_VALUE_INPUTS = {"Embedding": 1, "where": 1}


def decode_dtype(code: int) -> DType:
    return DTYPES[DTYPE_NAMES[code]] if code >= 0 else None


def infer_types(graph: Graph, provided: Mapping[Output, DType]) -> Solution[DType]:
    types: Solution[DType] = Solution(None, _merge_types)
    for node in graph.variables:
        types[Output(node, 0)] = decode_dtype(int(node.text.get("__dtype__", -1)))
    types.update({output: dtype for output, dtype in provided.items() if dtype})
    types.solve(graph, _apply_rule)
    if not all(types[Output(node, 0)] for node in graph.variables):
        types.solve(graph, _apply_rule_with_defaults)
    return types


def _merge_types(previous: DType, inferred: DType) -> DType:
    if previous and inferred and previous is not inferred:
        names = describe_dtype(previous), describe_dtype(inferred)
        raise ValueError("Type inconsistent: provided {}, inferred {}".format(*names))
    return previous or inferred


def _apply_rule(node: Node, inputs: Slots[DType], outputs: Slots[DType]) -> bool:
    operator = node.operator
    assert operator is not None
    attributes = operator.defaults | node.attributes
    dtype = attributes.get("dtype") or operator.result_dtype
    if isinstance(node, CompositeNode):
        node.infer_types(inputs, outputs)
    elif not inputs:
        for index in range(len(outputs)):
            outputs[index] = dtype or outputs[index] or torch.float32
    elif operator.is_numpy:
        if not operator.mixed_types:
            unify(inputs)
        if all(inputs):
            for index in range(len(outputs)):
                outputs[index] = dtype or _get_numpy_result_type(operator.name, index, list(inputs))
    else:
        if not operator.mixed_types:
            unify(inputs)
        data = inputs.select(min(_VALUE_INPUTS.get(operator.name, 0), len(inputs) - 1))
        for index in range(len(outputs)):
            has_values = index == 0 and attributes.get("ret_typ") in ("value", "both", "mask")
            if operator.name == "Embedding":
                data[0] = data[0] or dtype or torch.float32
            if dtype and not has_values and operator.name != "Embedding":
                outputs[index] = dtype
            elif index and node.auxiliary_names:
                outputs[index] = _get_statistics_type(data[0])
            else:
                unify(data, outputs.select(index))
    return all(inputs) and all(outputs)


def _get_numpy_result_type(name: str, position: int, dtypes: Sequence[Any]) -> DType:
    if name == "_npi_unique" and position:
        return torch.int64
    if name.startswith("_npi_where") or name == "_npi_bincount":
        return dtypes[-1]
    if name.startswith(("_npi_insert", "_npi_delete", "_npi_boolean", "_npi_percentile")):
        dtypes = dtypes[:1]
    dtype = functools.reduce(torch.promote_types, dtypes)
    if not dtype.is_floating_point and _GIVES_FLOATS.search(name):
        return torch.float32
    return torch.int64 if dtype is torch.bool and _COUNTS_BOOLEANS.search(name) else dtype


def _apply_rule_with_defaults(node: Node, inputs: Slots[DType], outputs: Slots[DType]) -> bool:
    """An input that may have any dtype, such as a label or an index, gets that of the data."""
    if not isinstance(node, CompositeNode) and inputs:
        default = _get_statistics_type(inputs[0]) if node.auxiliary_names else inputs[0]
        for index in range(1, len(inputs)):
            inputs[index] = inputs[index] or default
    return _apply_rule(node, inputs, outputs)


def _get_statistics_type(dtype: DType) -> DType:
    return torch.float32 if dtype is torch.float16 else dtype
