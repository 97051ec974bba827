"""The fused recurrent layers: plain, GRU and LSTM. Their gates are in PyTorch's order too."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from d2l_ext.engine.operators.registry import Attributes, Shape, operator
from d2l_ext.engine.state import modes

_GATE_COUNTS = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}

# cuDNN has its own weight order, and copies ours at each call.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")
warnings.filterwarnings("ignore", "LSTM with projections is not supported with oneDNN")


def _list_cell_shapes(
    input_size: int,
    mode: str,
    state_size: int,
    num_layers: int,
    bidirectional: bool,
    projection_size: int | None,
) -> list[list[Shape]]:
    """Return the weights' shapes for each layer and direction: input, recurrent and projection."""
    direction_count, row_count = 1 + bidirectional, _GATE_COUNTS[mode] * state_size
    output_size = projection_size or state_size
    projection = [(output_size, state_size)] if projection_size else []
    input_sizes = [input_size] + [output_size * direction_count] * (num_layers - 1)
    return [
        [(row_count, column_count), (row_count, output_size), *projection]
        for column_count in input_sizes
        for _ in range(direction_count)
    ]


def _list_parameter_sizes(cells: list[list[Shape]]) -> list[int]:
    """MXNet's one vector holds every cell's weights, and then two biases for each cell."""
    weight_sizes = [math.prod(shape) for shapes in cells for shape in shapes]
    return weight_sizes + [cells[0][0][0]] * 2 * len(cells)


def _infer_parameters(data: Shape, attributes: Attributes) -> Mapping[str, Shape]:
    names = "mode", "state_size", "num_layers", "bidirectional", "projection_size"
    cells, size = (
        _list_cell_shapes(data[2], *map(attributes.__getitem__, names)),
        attributes["state_size"],
    )
    return {
        "parameters": (sum(_list_parameter_sizes(cells)) if data[2] else 0,),
        "state": (len(cells), data[1], attributes["projection_size"] or size),
        "state_cell": (len(cells), data[1], size),
    }


def _split_parameters(parameters: Tensor, cells: list[list[Shape]]) -> list[Tensor]:
    """Return PyTorch's order: each cell's two weights, two biases and any projection."""
    sizes = _list_parameter_sizes(cells)
    if parameters.shape != (sum(sizes),):
        raise ValueError(
            f"expected parameters of shape ({sum(sizes)},), got {tuple(parameters.shape)}"
        )
    parts = parameters.split(sizes)
    weights, biases = iter(parts), iter(parts[-2 * len(cells) :])
    ordered = []
    for shapes in cells:
        matrices = [next(weights).reshape(shape) for shape in shapes]
        ordered += [*matrices[:2], next(biases), next(biases), *matrices[2:]]
    return ordered


def run_fused(
    mode: str,
    data: Tensor,
    states: Sequence[Tensor],
    weights: Sequence[Tensor],
    layer_count: int,
    p: float,
) -> Sequence[Tensor]:
    """Return the output and the final states. `p` is the dropout rate between layers."""
    # cuDNN gives gradients only in training mode, so dropout is turned off by its rate.
    is_training = modes.training or any(t.requires_grad for t in (data, weights[0], *states))
    settings = layer_count, p, is_training, len(states[0]) > layer_count
    hidden = states if mode == "lstm" else states[0]
    return getattr(torch, mode)(data, hidden, weights, True, *settings, False)


def run_by_layer(
    mode: str,
    data: Tensor,
    states: Sequence[Tensor],
    weights: Sequence[Tensor],
    layer_count: int,
    p: float,
) -> Sequence[Tensor]:
    """For Apple's GPU, where fused dropout can have wrong gradients: pytorch/pytorch#190056."""
    weight_count, final_states = len(weights) // layer_count, []
    for layer, layer_states in enumerate(zip(*(s.chunk(layer_count) for s in states), strict=True)):
        layer_weights = weights[layer * weight_count : (layer + 1) * weight_count]
        inputs = F.dropout(data, p) if layer else data
        data, *layer_results = run_fused(mode, inputs, layer_states, layer_weights, 1, 0)
        final_states.append(layer_results)
    return [data, *map(torch.cat, zip(*final_states, strict=True))]


def _count_outputs(attributes: Attributes) -> int:
    return 1 + attributes["state_outputs"] * (2 if attributes["mode"] == "lstm" else 1)


@operator("RNN", parameters=_infer_parameters, outputs=_count_outputs, is_random=True)
def rnn(
    data: Tensor,
    parameters: Tensor,
    state: Tensor,
    state_cell: Tensor | None = None,
    *,
    state_size: int,
    num_layers: int,
    bidirectional: bool = False,
    mode: Literal["rnn_relu", "rnn_tanh", "gru", "lstm"],
    p: float = 0,
    state_outputs: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_nan: Literal[False] = False,
    use_sequence_length: Literal[False] = False,
) -> Sequence[Tensor]:
    """`data` is (steps, batch, inputs), and a state (layers * directions, batch, state_size)."""
    if data.ndim != 3:
        raise ValueError(f"expected data of shape (steps, batch, inputs), got {tuple(data.shape)}")
    step_count, batch_size, input_size = data.shape
    cells = _list_cell_shapes(
        input_size, mode, state_size, num_layers, bidirectional, projection_size
    )
    weights, output_size = _split_parameters(parameters, cells), projection_size or state_size
    states = [state.expand(len(cells), batch_size, output_size).contiguous()]
    if state_cell is not None:
        states.append(state_cell.expand(len(cells), batch_size, state_size).contiguous())
    results: Sequence[Tensor]
    if data.is_meta:  # PyTorch would loop over the steps for nothing.
        results = [
            data.new_empty(step_count, batch_size, (1 + bidirectional) * output_size),
            *states,
        ]
    else:
        p = p if modes.training else 0
        run = run_by_layer if p and data.is_mps else run_fused
        results = run(mode, data, states, weights, num_layers, p)
    return results if state_outputs else results[:1]
