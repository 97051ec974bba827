"""Solving for a property of every output in a graph, such as its shape, from local rules."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from d2l_ext.engine.state import BoundsError, ParameterError, UnsupportedError
from d2l_ext.engine.symbolic.graphs import Graph, Node, Output


class Solution[T](dict[Output, T]):
    """What is known of each output. `merge` combines two partial values, or raises ValueError."""

    def __init__(self, unknown: T, merge: Callable[[T, T], T]) -> None:
        self.unknown, self.merge = unknown, merge
        self.has_changed = False

    def __missing__(self, output: Output) -> T:
        return self.unknown

    def refine(self, output: Output, value: T) -> None:
        previous = self[output]
        if value != previous or type(value) is not type(previous):
            try:
                self[output] = merged = self.merge(previous, value)
            except ValueError as error:
                raise ValueError(f"{output.name}: {error}") from None
            self.has_changed |= merged != previous or type(merged) is not type(previous)

    def solve(self, graph: Graph, apply_rule: "Callable[[Node, Slots[T], Slots[T]], bool]") -> None:
        """Sweep forward and backward to a fixed point. A rule returns whether its node is done."""
        pending = [(n, Slots(self, n.inputs), Slots(self, n.outputs)) for n in graph.operations]
        self.has_changed = True
        while pending and self.has_changed:
            self.has_changed = False
            remaining = []
            for entry in pending:
                with name_errors(entry[0]):
                    if not apply_rule(*entry):
                        remaining.append(entry)
            pending = remaining[::-1]


class Slots[T]:
    """The values of a node's inputs or outputs. Assigning to an item refines it."""

    def __init__(self, solution: Solution[T], outputs: Sequence[Output]) -> None:
        self.solution, self.outputs = solution, outputs

    def __len__(self) -> int:
        return len(self.outputs)

    def __iter__(self) -> Iterator[T]:
        return map(self.solution.__getitem__, self.outputs)

    def __getitem__(self, index: int) -> T:
        return self.solution[self.outputs[index]]

    def __setitem__(self, index: int, value: T) -> None:
        self.solution.refine(self.outputs[index], value)

    def select(self, *indices: int) -> "Slots[T]":
        return Slots(self.solution, [self.outputs[index] for index in indices])


def unify[T](*groups: Slots[T]) -> None:
    """Make every item of `groups` equal."""
    solution = groups[0].solution
    first, *others = (output for group in groups for output in group.outputs)
    for output in others:
        solution.refine(first, solution[output])
    for output in others:
        solution.refine(output, solution[first])


@contextmanager
def name_errors(node: Node) -> Iterator[None]:
    try:
        yield
    except (BoundsError, ParameterError, UnsupportedError):
        raise
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise RuntimeError(f"Error in operator {node.name}: {error}") from error
