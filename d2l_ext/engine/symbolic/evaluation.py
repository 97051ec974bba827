"""A graph as a function of tensors. This is the hot path of hybridized blocks and executors."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, float32

from d2l_ext.engine.devices import DeviceContext
from d2l_ext.engine.operators import Kernel, Operator, Shape
from d2l_ext.engine.operators.gradients import apply_with_surrogates
from d2l_ext.engine.state import modes
from d2l_ext.engine.symbolic.constraints import name_errors
from d2l_ext.engine.symbolic.graphs import Graph, Node, Output
from d2l_ext.engine.symbolic.partial_shapes import is_known, mark_known
from d2l_ext.engine.symbolic.shape_inference import infer_shapes

Observer = Callable[[Node, Sequence[Tensor], Sequence[Tensor]], None]  # Inputs, then outputs.


class _Step(NamedTuple):
    node: Node
    kernel: Kernel
    unchecked: Callable[..., Any] | None  # For float32 inputs, if they need no other check.
    checked: Callable[[list[Tensor]], Any]
    compares_shapes: bool  # `unchecked` needs its two inputs to have one shape.
    input_slots: list[int]
    output_slot: int  # The first. A node's outputs have consecutive slots.
    dead_slots: list[int]  # No later step reads these.


class Program:
    """`graph` on one context, with each node's kernel bound once."""

    def __init__(
        self, graph: Graph, context: DeviceContext, observer: Observer | None = None
    ) -> None:
        self.graph, self.context, self.observer = graph, context, observer
        outputs = [o for node in (*graph.variables, *graph.operations) for o in node.outputs]
        self._slots = {output: slot for slot, output in enumerate(outputs)}
        self._output_slots = [self._slots[output] for output in graph.outputs]
        self._empty_slots = [None] * (len(outputs) - len(graph.variables))
        # A recurrent state may be `zeros((0, 8))`, whose batch size follows from the inputs.
        self._open_nodes = list(filter(_has_open_shape, graph.operations))
        self._steps = None if self._open_nodes else self._plan_steps({})
        self._plan_for_shapes = functools.lru_cache(maxsize=64)(self._resolve_open_shapes)

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        """`inputs` has a tensor for each of the graph's variables."""
        steps = self._steps
        if steps is None:
            steps = self._plan_for_shapes(tuple([tensor.shape for tensor in inputs]))
        values: list[Any] = [*inputs, *self._empty_slots]
        try:
            for step in steps:
                node, kernel, function, checked, compares_shapes, input_slots, slot, dead_slots = (
                    step
                )
                tensors = []
                for input_slot in input_slots:
                    tensor = values[input_slot]
                    if tensor.dtype is not float32:
                        function = None
                    tensors.append(tensor)
                if function is None or (compares_shapes and tensor.shape != tensors[0].shape):
                    result = checked(tensors)
                else:
                    result = function(*tensors)
                if isinstance(result, Tensor):
                    values[slot] = result if result.ndim else kernel.shape_scalar(result, tensors)
                else:
                    parts = [kernel.shape_scalar(part, tensors) for part in result]
                    values[slot : slot + len(parts)] = parts
                for dead_slot in dead_slots:
                    values[dead_slot] = None
        except Exception:
            with name_errors(node):
                raise
        return [values[slot] for slot in self._output_slots]

    def _resolve_open_shapes(self, input_shapes: Sequence[Sequence[int]]) -> list[_Step]:
        variables = [Output(node, 0) for node in self.graph.variables]
        provided = dict(zip(variables, map(mark_known, input_shapes), strict=True))
        shapes = infer_shapes(self.graph, provided)
        for node in self._open_nodes:
            if 0 in (shape := shapes[Output(node, 0)]):
                raise ValueError(f"cannot infer the sizes that are 0 in {node.name}'s {shape=}")
        return self._plan_steps({node: shapes[Output(node, 0)] for node in self._open_nodes})

    def _plan_steps(self, shapes: Mapping[Node, Shape]) -> list[_Step]:
        steps = []
        live_slots = set(self._output_slots)
        for node in reversed(self.graph.operations):
            input_slots = [self._slots[source] for source in node.inputs]
            output_slots = [self._slots[output] for output in node.outputs]
            dead_slots = list({*input_slots, *output_slots} - live_slots)
            live_slots.update(input_slots)
            overrides = {"shape": shapes[node]} if shapes.get(node) else {}
            kernel = node.bind(self.context, **overrides)
            compares_shapes = kernel.operator.same_shape
            needs_checks = kernel.operator.in_place or (compares_shapes and len(input_slots) != 2)
            fast_path = (
                kernel.fast_path if len(input_slots) == kernel.unchecked_input_count else None
            )
            unchecked = None if needs_checks or self.observer else fast_path or kernel.function
            checked = self._observe(node, kernel) if self.observer else kernel.apply
            first_slot = output_slots[0] if output_slots else 0
            steps.append(
                _Step(
                    node,
                    kernel,
                    unchecked,
                    checked,
                    compares_shapes,
                    input_slots,
                    first_slot,
                    dead_slots,
                )
            )
        return steps[::-1]

    def _observe(self, node: Node, kernel: Kernel) -> Callable[[list[Tensor]], Sequence[Tensor]]:
        def evaluate(inputs: list[Tensor]) -> Sequence[Tensor]:
            assert self.observer is not None
            outputs = kernel.evaluate(inputs)
            self.observer(node, inputs, outputs)
            return outputs

        return evaluate


def _has_open_shape(node: Node) -> bool:
    assert node.operator is not None
    if node.inputs or "shape" not in node.operator.attributes or node.operator.is_variadic:
        return False
    shape = node.attributes.get("shape") or ()
    return -1 in shape if node.operator.is_numpy or modes.numpy_shapes else not is_known(shape)


def list_operators(graph: Graph) -> list[Operator]:
    """Return the operator of each node, including those of subgraphs."""
    operators = [node.operator for node in graph.nodes if node.operator]
    subgraphs = (subgraph for node in graph.nodes for subgraph in node.subgraphs)
    return operators + [operator for subgraph in subgraphs for operator in list_operators(subgraph)]


def bind_graph(graph: Graph, context: DeviceContext, observer: Observer | None = None) -> Kernel:
    """Return `graph` as one kernel, whose inputs are `graph.variables`."""
    program, input_count = Program(graph, context, observer), len(graph.variables)

    def evaluate(*inputs: Tensor) -> list[Tensor]:
        if len(inputs) != input_count:
            raise ValueError(f"expected {input_count} inputs, got {len(inputs)}")
        outputs = program(*inputs)
        return outputs if len(outputs) == 1 else _separate_storages(outputs)

    operators = list_operators(graph)
    mutated = {
        node.inputs[index].node
        for node in graph.operations
        for index in node.operator.mutated_inputs  # type: ignore[union-attr]
        if index < len(node.inputs)
    }
    operator = Operator(
        "CachedOp",
        evaluate,
        mixed_types=True,
        takes_bfloat16=True,
        is_numpy=True,  # Each node has given its scalars their shape.
        is_random=any(operator.is_random for operator in operators),
        is_replayable=not observer and all(operator.is_replayable for operator in operators),
        mutated_inputs=[index for index, node in enumerate(graph.variables) if node in mutated],
    )
    kernel = Kernel(operator, {})
    kernel.context = context
    return kernel


def _separate_storages(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Copy each tensor that shares memory with an earlier one."""
    addresses = set()
    separate = []
    for tensor in tensors:
        address = tensor.untyped_storage().data_ptr()
        separate.append(
            apply_with_surrogates(torch.clone, [tensor]) if address in addresses else tensor
        )
        addresses.add(address)
    return separate
