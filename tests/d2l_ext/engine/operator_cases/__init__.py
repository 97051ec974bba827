"""For each operator, a function that draws one call: its arrays, then its attributes.

Each is drawn with several seeds. Some draws are invalid, and both engines must reject those.
"""

# ruff: noqa: F401 (importing the families registers their cases)
from . import (
    convolution,
    creation,
    detection,
    edges,
    elementwise,
    images,
    indexing,
    linalg,
    network,
    numpy_interface,
    optimizers,
    reductions,
    shapes,
)
from .registry import (
    CASES,
    FORWARD_ONLY,
    PIXELS,
    RANDOM,
    REPEATED,
    SIGN_FREE,
    UPDATES,
    CaseGenerator,
    count_seeds,
)
