"""MXNet's operators, as plain functions of tensors, in one file for each family.

A function's positional parameters are the operator's arrays, and its keyword-only ones are the
attributes. The same function serves `nd`, `sym` and shape inference. Any helper tensor must be
made on its operands' device.
"""

# ruff: noqa: F401 (importing the families fills the registry)
from d2l_ext.engine.operators import (
    creation,
    images,
    indexing,
    linalg,
    numpy,
    ordering,
    reductions,
    sampling,
    shapes,
    statistics,
)
from d2l_ext.engine.operators.detection import boxes, multibox, regions
from d2l_ext.engine.operators.elementwise import binary, casts, unary
from d2l_ext.engine.operators.network import (
    activations,
    attention,
    convolution,
    layers,
    losses,
    normalization,
    outputs,
    patches,
    pooling,
    recurrent,
    sequences,
    warping,
)
from d2l_ext.engine.operators.optimizers import elementwise as elementwise_updates
from d2l_ext.engine.operators.optimizers import layerwise, mixed_precision
from d2l_ext.engine.operators.registry import (
    OPERATORS,
    Attributes,
    Kernel,
    Operator,
    Shape,
    find_operator,
)

__all__ = ["OPERATORS", "Attributes", "Kernel", "Operator", "Shape", "find_operator"]
