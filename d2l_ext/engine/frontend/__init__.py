"""Replacements for the parts of MXNet's Python that suit only a native library, or are slow.

In: NDArrays and Python values. Out: calls to `dispatch`. A shortcut covers the common case, and
leaves any other, and every error message that it can, to MXNet's own code.
"""
