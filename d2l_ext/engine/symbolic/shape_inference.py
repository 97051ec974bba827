"""The shapes in a graph, from those that are given. Deferred initialisation depends on it.

Common operators have rules, which need no tensor and also infer an input from an output. Any other
operator runs once on broadcast zeros. PyTorch's `meta` tensors are the last resort, because their
first use imports its compiler, which takes seconds.
"""

import contextlib
import functools
import math
from ast import literal_eval
from collections.abc import Mapping

import torch

from d2l_ext.engine.devices import CPU, HOST, DeviceContext
from d2l_ext.engine.operators import Kernel, Shape
from d2l_ext.engine.state import modes
from d2l_ext.engine.symbolic.constraints import Slots, Solution
from d2l_ext.engine.symbolic.graphs import CompositeNode, Graph, Node, Output
from d2l_ext.engine.symbolic.partial_shapes import (
    DegenerateShape,
    decode_shape,
    is_known,
    mark_known,
    merge_shapes,
)
from d2l_ext.engine.symbolic.shape_rules import BATCHED_OPERATORS, find_rule

_META = DeviceContext(CPU, 0, torch.device("meta"))
_MAX_PROBE_SIZE = 2**26  # Elements. Beyond it, importing the compiler is the lesser cost.


def infer_shapes(graph: Graph, provided: Mapping[Output, Shape]) -> Solution[Shape]:
    shapes: Solution[Shape] = Solution((), merge_shapes)
    for node in graph.variables:
        if (declared := literal_eval(node.text.get("__shape__", "None"))) is not None:
            shapes[Output(node, 0)] = decode_shape(declared)
    for output, shape in provided.items():
        if is_known(shape):
            shapes[output] = shape
        else:
            shapes.refine(output, shape)
    shapes.solve(graph, _apply_rule)
    return shapes


def _apply_rule(node: Node, inputs: Slots[Shape], outputs: Slots[Shape]) -> bool:
    if isinstance(node, CompositeNode):
        node.infer_shapes(inputs, outputs)
        return all(map(is_known, [*inputs, *outputs]))
    operator = node.operator
    assert operator is not None
    attributes = operator.defaults | node.attributes
    rule = find_rule(operator)
    if operator.parameters and inputs[0]:
        expected = operator.parameters(inputs[0], attributes)
        for index, name in enumerate(node.input_names):
            # A label may have one of several shapes, which only running the operator can check.
            if name in expected and (rule.is_complete or not is_known(inputs[index])):
                inputs[index] = tuple(expected[name])
    # The rules know no degenerate shapes, but running the operator does.
    has_rule = DegenerateShape not in map(type, inputs) or operator.has_dynamic_shape
    if has_rule:
        rule.apply(inputs, outputs, attributes)
    if not all(map(is_known, inputs)):
        return False
    if has_rule and rule.is_complete:
        return all(map(is_known, outputs))
    shapes = list(map(tuple, inputs))
    is_batched = has_rule and operator.name in BATCHED_OPERATORS
    if is_batched:
        shapes[0] = (1, *shapes[0][1:])
    for index, shape in enumerate(_probe_shapes(node, tuple(shapes))):
        outputs[index] = (inputs[0][0], *shape[1:]) if is_batched else mark_known(shape)
    return True


def _probe_shapes(node: Node, shapes: tuple[Shape, ...]) -> list[Shape]:
    """Return the output shapes of `node`, by running its operator."""
    if sum(map(math.prod, shapes)) <= _MAX_PROBE_SIZE:
        # Some operators reject zeros, as a Cholesky factorisation does.
        with contextlib.suppress(RuntimeError, ValueError, IndexError):
            return _run_on_zeros(node.bind(HOST), shapes, HOST.device, modes.numpy_shapes)
    return _run_on_zeros(node.bind(_META), shapes, _META.device, modes.numpy_shapes)


@functools.lru_cache(maxsize=4096)
def _run_on_zeros(
    kernel: Kernel, shapes: tuple[Shape, ...], device: torch.device, numpy_shapes: bool
) -> list[Shape]:
    """`numpy_shapes` is the current mode, on which the cached result depends."""
    inputs = [torch.zeros((), device=device).expand(shape) for shape in shapes]
    random_state = torch.get_rng_state()
    try:
        return [tuple(result.shape) for result in kernel.evaluate(inputs)]
    finally:
        torch.set_rng_state(random_state)
