"""How the inner loops are run. Nothing here knows of words or models.

In: a plain Python function over arrays. Out: its result, from `interpreter` while the work is
small, and afterwards from machine code that runs without the GIL. Only `compiler` imports Numba.
"""
