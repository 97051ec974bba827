"""Marking variables, and the gradients of what autograd has recorded."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from d2l_ext.engine.arrays import Array, MarkedNode, TapeNode, Variable, normalize_tensor
from d2l_ext.engine.operators import gradients as custom_gradients
from d2l_ext.engine.state import modes

HeadGradients = Sequence[Array | None]


def mark_variable(array: Array, grad: Array, accumulates: bool) -> None:
    """Make `backward` write the gradient of `array` into `grad`, or add it."""
    array.tensor = array.get_memory()
    array.node = Variable(custom_gradients.make_leaf(array.tensor), grad, accumulates)


def mark_constant(array: Array, grad: Array) -> None:
    """Put `array` on the tape without a gradient, as `grad_req="null"` does."""
    array.tensor, array.node = array.get_memory(), MarkedNode(grad)


def record_inputs(inputs: Sequence[Array]) -> TapeNode | None:
    """The node of an operation that reads `inputs`, or None if none of them is on the tape.

    As in MXNet, the other inputs join the tape as constants, which bars assignments to them.
    """
    parents = []
    constants = []
    for array in inputs:
        node = array.node
        if node is None:
            constants.append(array)
        elif node.parents is None:
            array.tensor, array.node = array.tensor.detach(), None
            constants.append(array)
        else:
            parents.append(node)
    if not parents:
        return None
    for array in constants:
        array.node = node = TapeNode(())
        parents.append(node)
    return TapeNode(parents)


def run_backward(heads: Sequence[Array], head_gradients: HeadGradients, retain: bool) -> None:
    """Store the gradient of every variable that `heads` depend on."""
    store_gradients(differentiate(heads, head_gradients, retain))


def store_gradients(gradients: Mapping[Variable, Tensor]) -> None:
    """Write each gradient to its variable's buffer, in a few fused calls."""
    groups: dict[tuple[bool, bool], tuple[list[Tensor], list[Tensor]]] = {}
    for variable, gradient in gradients.items():
        variable.is_fresh = True
        # One tensor of another layout would take its whole group off the fused path.
        is_fusible = gradient.stride() == variable.grad.stride()
        buffers, values = groups.setdefault((variable.accumulates, is_fusible), ([], []))
        buffers.append(variable.grad)
        dtype = variable.grad.dtype
        values.append(gradient if gradient.dtype is dtype else gradient.to(dtype))
    for (accumulates, _), (buffers, values) in groups.items():
        (torch._foreach_add_ if accumulates else torch._foreach_copy_)(buffers, values)


def compute_gradients(
    inputs: Sequence[Array],
    heads: Sequence[Array],
    head_gradients: HeadGradients,
    retain: bool,
    create_graph: bool,
) -> list[Array]:
    """The gradients of `inputs` as new arrays, which `create_graph` puts on the tape."""
    variables = [array.node for array in inputs]
    for index, variable in enumerate(variables):
        if not isinstance(variable, Variable):
            raise ValueError(
                f"Cannot differentiate with respect to variables[{index}]: call attach_grad() on it"
            )
    parents = [a.node for a in (*heads, *head_gradients) if a and a.node and a.is_on_tape]
    gradients = differentiate(heads, head_gradients, retain, create_graph)
    results = []
    for index, (array, variable) in enumerate(zip(inputs, variables, strict=True)):
        if not isinstance(variable, Variable) or variable not in gradients:
            raise ValueError(f"variables[{index}] is unreachable from the heads")
        gradient = normalize_tensor(gradients[variable]).to(array.dtype, copy=True)
        node = TapeNode(parents if retain else [*gradients]) if create_graph else None
        results.append(Array(gradient, array.context, node))
    return results


def differentiate(
    heads: Sequence[Array], head_gradients: HeadGradients, retain: bool, create_graph: bool = False
) -> dict[Variable, Tensor]:
    """The gradient of each variable that `heads` depend on. Unless `retain`, release the tape."""
    nodes = _collect_nodes(heads)
    variables = [node for node in nodes if isinstance(node, Variable)]
    if not variables:
        raise ValueError("There are no inputs in the computational graph that require gradients")
    outputs = [
        output
        for head, head_gradient in zip(heads, head_gradients, strict=True)
        if (output := _reduce_to_scalar(head, head_gradient, create_graph)).requires_grad
    ]
    leaves = [variable.leaf for variable in variables]
    gradients: Sequence[Tensor | None] = [None] * len(leaves)
    if outputs:
        previous, modes.retains_graph = modes.retains_graph, retain or create_graph
        try:
            # On this thread, which has the modes, and which on a GPU spares a hand-over.
            with torch.autograd.set_multithreading_enabled(False):
                gradients = torch.autograd.grad(
                    outputs, leaves, None, modes.retains_graph, create_graph, allow_unused=True
                )
        finally:
            modes.retains_graph = previous
    if not retain:
        for node in nodes:
            if not isinstance(node, Variable):
                node.parents = None
        for head in heads:  # A loss that is kept must not keep PyTorch's graph.
            if not head.is_on_tape:
                head.tensor, head.node = head.tensor.detach(), None
    return {
        variable: torch.zeros_like(variable.leaf) if gradient is None else gradient
        for variable, gradient in zip(variables, gradients, strict=True)
    }


def _reduce_to_scalar(head: Array, head_gradient: Array | None, create_graph: bool) -> Tensor:
    """A weighted sum of `head`. Given `grad_outputs` instead, PyTorch would import SymPy."""
    output = custom_gradients.get_differentiable(head.tensor)
    if head_gradient is not None:
        if head_gradient.shape.numel() != head.shape.numel():
            raise ValueError(
                f"a head gradient must have its head's shape {tuple(head.shape)}, "
                f"not {tuple(head_gradient.shape)}"
            )
        weights = head_gradient.tensor
        is_differentiable = create_graph and head_gradient.is_on_tape
        output = output * (weights if is_differentiable else weights.detach()).reshape(head.shape)
    return output if output.numel() == 1 else output.sum()


def _collect_nodes(heads: Sequence[Array]) -> list[TapeNode]:
    nodes = list(dict.fromkeys(head.node for head in heads if head.node is not None))
    if not all(head.is_on_tape for head in heads):
        raise ValueError(
            "Cannot differentiate an array that is not in a computational graph. Compute it "
            "inside autograd.record(), from arrays that had attach_grad() called. To "
            "differentiate it twice, pass retain_graph=True the first time."
        )
    visited = set(nodes)
    for node in nodes:  # Which grows during the loop.
        if node.parents is None:
            raise ValueError(
                "Part of this computational graph was freed by an earlier backward(). Pass "
                "retain_graph=True to that call, or differentiate all the losses at once with "
                "autograd.backward([...])."
            )
        for parent in node.parents:
            if parent not in visited:
                visited.add(parent)
                nodes.append(parent)
    return nodes
