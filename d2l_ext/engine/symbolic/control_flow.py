"""The nodes of `sym.contrib.foreach`, `while_loop` and `cond`, which hold subgraphs.

Their attributes are MXNet's, so that exported graphs pass between the engines. In `nd.contrib`,
the three are plain Python.
"""

from ast import literal_eval
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from d2l_ext.engine.devices import DeviceContext, normalize_dtype
from d2l_ext.engine.operators import Attributes, Shape
from d2l_ext.engine.operators.gradients import apply_with_surrogates
from d2l_ext.engine.symbolic.constraints import Slots, Solution, unify
from d2l_ext.engine.symbolic.evaluation import Program
from d2l_ext.engine.symbolic.graphs import CompositeNode, Graph, Node, Output, register_node
from d2l_ext.engine.symbolic.shape_inference import infer_shapes
from d2l_ext.engine.symbolic.type_inference import DType, infer_types

_SCOPE_KEY = "__subgraph_name__"


def cut_subgraph(graph: Graph) -> list[Output]:
    """Replace each input from outside of the subgraph's scope by a variable; return the inputs."""
    scope = graph.outputs[0].node.text.get(_SCOPE_KEY)
    variables: dict[Output, Output] = {}
    for node in graph.nodes:
        if scope is not None and node.text.get(_SCOPE_KEY) == scope:
            for index, source in enumerate(node.inputs):
                if source.node.text.get(_SCOPE_KEY) != scope:
                    node.inputs[index] = variables.setdefault(source, Output(Node(source.name), 0))
    return list(variables)


class _Call(NamedTuple):
    """A subgraph, and how its variables and outputs correspond to those of its node."""

    graph: Graph
    input_indices: Sequence[int]  # For each variable.
    has_outputs: bool = True  # False for a predicate.


class _ControlFlowNode(CompositeNode):
    """A loop's first `stacked_count` outputs stack its iterations; the others are its states."""

    sliced_count = 0  # So many of the first inputs give one row to each iteration.

    @cached_property
    def attributes(self) -> Attributes:
        return {key: literal_eval(text) for key, text in self.text.items() if key in _ATTRIBUTES}

    @property
    def output_count(self) -> int:
        return self.attributes["num_outputs"]

    @property
    def stacked_count(self) -> int:
        return self.attributes.get("num_out_data", 0)

    @property
    def calls(self) -> list[_Call]:
        raise NotImplementedError

    @property
    def state_indices(self) -> Sequence[int]:
        """The input that initialises each state."""
        return ()

    def count_iterations(self, inputs: Slots[Shape]) -> int:
        return self.attributes.get("max_iterations", 0)

    def infer_shapes(self, inputs: Slots[Shape], outputs: Slots[Shape]) -> None:
        count = self.count_iterations(inputs)
        self._infer(
            inputs,
            outputs,
            infer_shapes,
            to_row=lambda shape: shape[1:] or (1,) * len(shape),
            to_stack=lambda shape: (count, *shape) if shape else (),
        )

    def infer_types(self, inputs: Slots[DType], outputs: Slots[DType]) -> None:
        self._infer(inputs, outputs, infer_types, lambda dtype: dtype, lambda dtype: dtype)

    def _infer[T](
        self,
        inputs: Slots[T],
        outputs: Slots[T],
        infer: Callable[[Graph, dict[Output, T]], Solution[T]],
        to_row: Callable[[T], T],
        to_stack: Callable[[T], T],
    ) -> None:
        for position, index in enumerate(self.state_indices, self.stacked_count):
            unify(inputs.select(index), outputs.select(position))
        for graph, input_indices, has_outputs in self.calls:
            variables = dict(zip(graph.variables, input_indices, strict=True))
            results = list(enumerate(graph.outputs)) if has_outputs else []
            provided = {result: outputs[index] for index, result in results[self.stacked_count :]}
            for node, index in variables.items():
                value = inputs[index]
                provided[Output(node, 0)] = to_row(value) if index < self.sliced_count else value
            solution = infer(graph, provided)
            for node, index in variables.items():
                if index >= self.sliced_count:
                    inputs[index] = solution[Output(node, 0)]
            for index, result in results:
                value = solution[result]
                outputs[index] = to_stack(value) if index < self.stacked_count else value

    def bind_calls(self, context: DeviceContext) -> Iterator[Callable[..., list[Tensor]]]:
        """Yield each subgraph as a function of the list of this node's inputs."""
        for graph, indices, _ in self.calls:
            program = Program(graph, context)
            yield lambda inputs, program=program, indices=indices: program(
                *[inputs[index] for index in indices]
            )

    def advance_states(self, inputs: list[Tensor], results: list[Tensor]) -> list[Tensor]:
        """Move the new states from `results` to `inputs`; return the iteration's other results."""
        for index, state in zip(self.state_indices, results[self.stacked_count :], strict=True):
            inputs[index] = state
        return results[: self.stacked_count]


_ATTRIBUTES = {
    *("num_outputs", "num_out_data", "max_iterations"),
    *("in_data_locs", "in_state_locs", "remain_locs", "func_input_locs", "func_var_locs"),
    *("cond_input_locs", "then_input_locs", "else_input_locs"),
}


# A body may update auxiliary states, which the enclosing graph does not list, so no replay.
@register_node("_foreach", is_replayable=False)
class ForeachNode(_ControlFlowNode):
    """Its inputs are the data, the states, and then whatever else the body reads."""

    @property
    def sliced_count(self) -> int:  # type: ignore[override]
        return len(self.attributes["in_data_locs"])

    @property
    def state_indices(self) -> Sequence[int]:
        return range(self.sliced_count, self.sliced_count + len(self.attributes["in_state_locs"]))

    @property
    def calls(self) -> list[_Call]:
        groups = "in_data_locs", "in_state_locs", "remain_locs"
        variable_indices = [index for group in groups for index in self.attributes[group]]
        input_indices = {variable: index for index, variable in enumerate(variable_indices)}
        return [_Call(self.subgraphs[0], [input_indices[i] for i in sorted(input_indices)])]

    def count_iterations(self, inputs: Slots[Shape]) -> int:
        return inputs[0][0] if inputs[0] else 0

    def make_function(self, context: DeviceContext) -> Callable[..., Sequence[Tensor]]:
        [run_body] = self.bind_calls(context)

        def run_loop(*tensors: Tensor) -> list[Tensor]:
            inputs, data = list(tensors), tensors[: self.sliced_count]
            if len(lengths := {len(tensor) for tensor in data}) > 1:
                raise ValueError(f"the data must have one length, got {sorted(lengths)}")
            iterations = []
            for rows in zip(*(apply_with_surrogates(_split_rows, [t]) for t in data), strict=True):
                inputs[: len(rows)] = rows
                iterations.append(self.advance_states(inputs, run_body(inputs)))
            stacks = map(_stack_rows, zip(*iterations, strict=True))
            return [*stacks, *(inputs[index] for index in self.state_indices)]

        return run_loop


@register_node("_while_loop", is_replayable=False)
class WhileLoopNode(_ControlFlowNode):
    """Stacked outputs have `max_iterations` rows. Those after the last iteration are zero."""

    @property
    def state_indices(self) -> Sequence[int]:
        return [self.attributes["func_input_locs"][i] for i in self.attributes["func_var_locs"]]

    @property
    def calls(self) -> list[_Call]:
        predicate, body = self.subgraphs
        return [
            _Call(predicate, self.attributes["cond_input_locs"], has_outputs=False),
            _Call(body, self.attributes["func_input_locs"]),
        ]

    def make_function(self, context: DeviceContext) -> Callable[..., Sequence[Tensor]]:
        run_predicate, run_body = self.bind_calls(context)
        max_iterations = self.attributes["max_iterations"]

        def run_loop(*tensors: Tensor) -> list[Tensor]:
            inputs = list(tensors)
            iterations: list[list[Tensor]] = []
            while len(iterations) < max_iterations and run_predicate(inputs)[0].item():
                iterations.append(self.advance_states(inputs, run_body(inputs)))
            if iterations:
                padding = list(map(torch.zeros_like, iterations[0]))
            else:
                padding = self._make_zero_rows(inputs, context.device)
            iterations += [padding] * (max_iterations - len(iterations))
            stacks = map(_stack_rows, zip(*iterations, strict=True))
            return [*stacks, *(inputs[index] for index in self.state_indices)]

        return run_loop

    def _make_zero_rows(self, inputs: Sequence[Tensor], device: torch.device) -> list[Tensor]:
        """Return zeros like the stacked results of the body, without running it."""
        body, input_indices, _ = self.calls[1]
        variables = [Output(node, 0) for node in body.variables]
        tensors = {v: inputs[index] for v, index in zip(variables, input_indices, strict=True)}
        shapes = infer_shapes(body, {v: tuple(t.shape) for v, t in tensors.items()})
        types = infer_types(body, {v: normalize_dtype(t.dtype) for v, t in tensors.items()})
        results = body.outputs[: self.stacked_count]
        return [torch.zeros(shapes[r], dtype=types[r], device=device) for r in results]


@register_node("_cond", is_replayable=False)
class CondNode(_ControlFlowNode):
    @property
    def calls(self) -> list[_Call]:
        return [
            _Call(graph, self.attributes[f"{name}_input_locs"], has_outputs=name != "cond")
            for name, graph in zip(("cond", "then", "else"), self.subgraphs, strict=True)
        ]

    def make_function(self, context: DeviceContext) -> Callable[..., Sequence[Tensor]]:
        run_predicate, run_then, run_else = self.bind_calls(context)
        return lambda *inputs: (run_then if run_predicate(inputs)[0].item() else run_else)(inputs)


def _split_rows(tensor: Tensor) -> Sequence[Tensor]:
    return tensor.unbind() if tensor.ndim > 1 else tensor.split(1)


def _stack_rows(rows: Sequence[Tensor]) -> Any:
    return apply_with_surrogates(lambda *tensors: torch.stack(tensors), rows)
