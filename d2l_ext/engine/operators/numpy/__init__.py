"""The operators of `mxnet.np`. Their arrays may have no axes or no elements, and may be boolean.

Where MXNet's dtypes differ from NumPy's, these follow MXNet: a scalar takes the array's dtype, and
only arithmetic accepts operands of different dtypes.
"""

# ruff: noqa: F401 (importing the families fills the registry)
from d2l_ext.engine.operators.numpy import (
    creation,
    editing,
    elementwise,
    linalg,
    reductions,
    sampling,
    shapes,
    statistics,
)
