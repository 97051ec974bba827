"""Cases of `mxnet.np`'s operators."""

# ruff: noqa: F401 (importing the families registers their cases)
from . import creation, editing, elementwise, linalg, reductions, sampling, shapes
