"""Nodes, and the graphs that they form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from d2l_ext.engine.devices import DeviceContext
from d2l_ext.engine.operators import Attributes, Kernel, Operator, find_operator

# The inputs that an operator updates itself, each with its initialiser.
_AUXILIARY_INITIALIZERS = {"moving_mean": '["zero", {}]', "moving_var": '["one", {}]'}
_OUTPUT_NAMES = {
    "BatchNorm": ("output", "mean", "var"),
    "LayerNorm": ("output", "mean", "std"),
    "RNN": ("output", "state", "state_cell"),
}


@dataclass(eq=False)
class Node:
    """An operator applied to its inputs, or without an operator, a variable."""

    name: str
    operator: Operator | None = None
    text: dict[str, str] = field(default_factory=dict)  # The attributes, as JSON holds them.
    inputs: list["Output"] = field(default_factory=list)
    subgraphs: Sequence["Graph"] = ()

    @cached_property
    def attributes(self) -> Attributes:
        return self.operator.parse(self.text) if self.operator else {}

    @property
    def input_names(self) -> list[str]:
        """Empty if the operator takes any number of inputs."""
        return self.operator.input_names(self.attributes) if self.operator else []

    @property
    def auxiliary_names(self) -> Sequence[str]:
        return [name for name in self.input_names if name in _AUXILIARY_INITIALIZERS]

    @property
    def output_count(self) -> int:
        return self.operator.count_outputs(self.attributes) if self.operator else 1

    @property
    def outputs(self) -> list["Output"]:
        return [Output(self, position) for position in range(self.output_count)]

    def get_output_name(self, position: int) -> str:
        assert self.operator is not None
        if names := _OUTPUT_NAMES.get(self.operator.name):
            return names[position]
        return f"output{position if self.output_count > 1 else ''}"

    def set_attribute(self, key: str, value: str) -> None:
        self.text[key] = value
        vars(self).pop("attributes", None)

    def bind(self, context: DeviceContext, **overrides: Any) -> Kernel:
        """Return the kernel that computes this node on `context`."""
        assert self.operator is not None
        if "ctx" in self.operator.attributes:
            overrides["ctx"] = context
        return self.operator.bind(self.attributes | overrides)

    def connect(self, positional: Sequence["Output"], named: Mapping[str, "Output"]) -> None:
        """Set the inputs. Each one that is missing becomes a new variable."""
        names = self.input_names
        if not names and self.operator and self.operator.is_variadic:
            self.inputs = [*positional, *named.values()]
            return
        if len(positional) > len(names) or named.keys() - set(names):
            raise ValueError(f"{self.name} takes only the inputs {', '.join(names)}")
        provided = dict(zip(names, positional, strict=False)) | dict(named)
        self.inputs = [provided.get(name) or self._create_variable(name) for name in names]

    def _create_variable(self, input_name: str) -> "Output":
        text = dict(self.text)  # As in MXNet, so that a layer's `lr_mult` reaches its weights.
        if input_name in _AUXILIARY_INITIALIZERS:
            text.setdefault("__init__", _AUXILIARY_INITIALIZERS[input_name])
        elif input_name == "gamma" and text.get("act_type") == "prelu":
            text.setdefault("__init__", '["Constant", {"value": 0.25}]')
        return Output(Node(f"{self.name}_{input_name}", text=text), 0)


class CompositeNode(Node):
    """A node that subgraphs or the user's Python define, instead of a registered operator.

    The two inference methods read and assign the items of their arguments, as shape rules do.
    """

    keeps_state = False  # Set in an executor, where successive calls share one operator instance.

    @cached_property
    def attributes(self) -> Attributes:
        return {}

    def infer_shapes(self, inputs: Any, outputs: Any) -> None:
        raise NotImplementedError

    def infer_types(self, inputs: Any, outputs: Any) -> None:
        raise NotImplementedError

    def make_function(self, context: DeviceContext) -> Callable[..., Sequence[Any]]:
        """Return this node as a function from input tensors to output tensors."""
        raise NotImplementedError

    def bind(self, context: DeviceContext, **overrides: Any) -> Kernel:
        assert self.operator is not None
        kernel = Kernel(replace(self.operator, function=self.make_function(context)), {})
        kernel.context = context
        return kernel


COMPOSITE_NODES: dict[str, tuple[type[CompositeNode], Operator]] = {}


def register_node[T: type[CompositeNode]](name: str, **traits: Any) -> Callable[[T], T]:
    """Register the decorated class as the node of the operator `name`."""

    def register(node_type: T) -> T:
        operator = Operator(name, lambda *inputs: None, mixed_types=True, **traits)
        COMPOSITE_NODES[name] = node_type, operator
        return node_type

    return register


def create_node(operator_name: str, name: str, text: dict[str, str]) -> Node:
    node_type, operator = COMPOSITE_NODES.get(operator_name) or (Node, find_operator(operator_name))
    return node_type(name, operator, text)


class Output(NamedTuple):
    node: Node
    position: int

    @property
    def name(self) -> str:
        node = self.node
        return f"{node.name}_{node.get_output_name(self.position)}" if node.operator else node.name


class Graph:
    """A symbol's outputs, with all the nodes that they depend on, in topological order."""

    def __init__(self, outputs: Sequence[Output]) -> None:
        self.outputs = list(outputs)

    @cached_property
    def nodes(self) -> list[Node]:
        # Depth first, which orders the arguments. Unrolled networks are too deep for recursion.
        visited: dict[Node, None] = {}
        stack = [(output.node, False) for output in reversed(self.outputs)]
        while stack:
            node, is_expanded = stack.pop()
            if is_expanded:
                visited[node] = None
            elif node not in visited:
                stack += [(node, True), *((source, False) for source, _ in reversed(node.inputs))]
        return list(visited)

    @cached_property
    def operations(self) -> list[Node]:
        return [node for node in self.nodes if node.operator]

    @cached_property
    def variables(self) -> list[Node]:
        return [node for node in self.nodes if node.operator is None]

    @cached_property
    def auxiliary(self) -> list[Node]:
        """The variables that operators update themselves, such as batch norm's statistics."""
        updated = {
            node.inputs[node.input_names.index(name)].node
            for node in self.operations
            for name in node.auxiliary_names
        }
        return [node for node in self.variables if node in updated]

    @cached_property
    def arguments(self) -> list[Node]:
        auxiliary = set(self.auxiliary)
        return [node for node in self.variables if node not in auxiliary]

    def copy(self, replacements: Mapping[Node, Output] = {}) -> "Graph":
        """Return the same graph in new nodes, with `replacements` for some variables."""
        copies = {Output(node, 0): output for node, output in replacements.items()}
        for node in self.nodes:
            if node not in replacements:
                inputs = [copies[source] for source in node.inputs]
                copy = replace(node, text=dict(node.text), inputs=inputs)
                copies.update({output: Output(copy, output.position) for output in node.outputs})
        return Graph([copies[output] for output in self.outputs])
