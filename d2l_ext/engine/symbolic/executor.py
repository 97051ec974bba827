"""A graph that is bound to arrays, which each pass reads and writes in place."""

import itertools
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from d2l_ext.engine import dispatch, tape
from d2l_ext.engine.arrays import Array, TapeNode, flush_deferred_calls
from d2l_ext.engine.devices import DeviceContext, normalize_dtype
from d2l_ext.engine.operators.gradients import get_differentiable
from d2l_ext.engine.random_streams import select_stream
from d2l_ext.engine.state import modes
from d2l_ext.engine.symbolic.evaluation import Observer, Program, list_operators
from d2l_ext.engine.symbolic.graphs import CompositeNode, Graph, Node, Output
from d2l_ext.engine.symbolic.partial_shapes import mark_known
from d2l_ext.engine.symbolic.shape_inference import infer_shapes
from d2l_ext.engine.symbolic.type_inference import infer_types


class Executor:
    """`arrays` has an array for each variable. `gradients` has, for some, a gradient buffer and
    whether `backward` adds to it. The executor takes ownership of `graph`."""

    def __init__(
        self,
        graph: Graph,
        context: DeviceContext,
        arrays: Mapping[Node, Array],
        gradients: Mapping[Node, tuple[Array, bool]],
    ) -> None:
        dispatch.check_contexts(context, [*arrays.values(), *(g for g, _ in gradients.values())])
        for node in graph.operations:
            if isinstance(node, CompositeNode):
                node.keeps_state = True
        self.graph, self.context, self.program = graph, context, Program(graph, context)
        self.constants = [arrays[node].get_memory() for node in graph.variables]
        # Aliases, so that marking them as variables leaves the caller's arrays unmarked.
        aliases = {node: Array(arrays[node].get_memory(), context) for node in graph.variables}
        for node, (gradient, accumulates) in gradients.items():
            if gradient.shape != aliases[node].shape:
                shapes = tuple(aliases[node].shape), tuple(gradient.shape)
                raise ValueError(
                    "the gradient of {} must have the shape {}, not {}".format(node.name, *shapes)
                )
            tape.mark_variable(aliases[node], gradient, accumulates)
        self.leaves = [alias.tensor for alias in aliases.values()]
        self.tape_node = TapeNode([alias.node for alias in aliases.values() if alias.node])
        operators = list_operators(graph)
        self.is_random = any(operator.is_random for operator in operators)
        self.is_pure = not self.is_random and all(operator.is_replayable for operator in operators)
        self.outputs = self._allocate_outputs()
        self.recorded: list[Tensor] | None = None

    def _allocate_outputs(self) -> list[Tensor]:
        """Outputs exist before the first pass. One whose shape depends on values starts empty."""
        variables = [Output(node, 0) for node in self.graph.variables]
        tensors = dict(zip(variables, self.constants, strict=True))
        shapes = infer_shapes(self.graph, {v: mark_known(t.shape) for v, t in tensors.items()})
        types = infer_types(self.graph, {v: t.dtype for v, t in tensors.items()})
        return [
            torch.zeros(shapes[output] or 0, dtype=types[output], device=self.context.device)
            for output in self.graph.outputs
        ]

    def set_observer(self, observer: Observer) -> None:
        self.program, self.is_pure = Program(self.graph, self.context, observer), False

    def run_forward(self, is_training: bool) -> None:
        # `backward` rarely follows a prediction, so a graph that can be rerun is not recorded.
        is_recorded = bool(self.tape_node.parents) and (is_training or not self.is_pure)
        results = self._evaluate(is_training, is_recorded)
        for index, (output, result) in enumerate(zip(self.outputs, results, strict=True)):
            dtype = normalize_dtype(result.dtype)
            if output.shape != result.shape or output.dtype is not dtype:
                self.outputs[index] = output = result.new_empty(result.shape, dtype=dtype)
            output.copy_(result.detach() if result.requires_grad else result)

    def run_backward(self, head_gradients: Sequence[Array | None]) -> None:
        """Missing head gradients are ones, and surplus ones are ignored. It may run repeatedly."""
        if not self.tape_node.parents:
            return
        flush_deferred_calls()
        results = self.recorded or self._evaluate(is_training=False, is_recorded=True)
        heads = [Array(result, self.context, self.tape_node) for result in results]
        padded = itertools.chain(head_gradients, itertools.repeat(None))
        # The head gradient of an output such as `shape_array` is never read, whatever its shape.
        used = [
            gradient if gradient and get_differentiable(result).requires_grad else None
            for result, gradient in zip(results, padded, strict=False)
        ]
        tape.run_backward(heads, used, retain=True)

    def _evaluate(self, is_training: bool, is_recorded: bool) -> list[Tensor]:
        flush_deferred_calls()
        if self.is_random:
            select_stream(self.context)
        self.recorded = None  # Free the previous pass's activations first.
        previous = modes.recording, modes.training
        modes.recording, modes.training = is_recorded, is_training
        try:
            results = self.program(*(self.leaves if is_recorded else self.constants))
        finally:
            modes.recording, modes.training = previous
        if is_recorded:
            self.recorded = results
        return results
