"""Skip the `!pip install` lines with which the book's SageMaker and Colab notebooks begin.

They would install packages that pin NumPy 1, and so break this environment.
"""

import re

from d2l_ext import settings

_INSTALL_LINE = re.compile(
    r"!pip install (?:\.\. +# installing d2l|d2l==[\w.-]+|-U mxnet-cu\d+==[\w.]+)\s*"
)


def is_install_cell(source: str) -> bool:
    lines = source.strip().splitlines()
    return bool(lines) and all(map(_INSTALL_LINE.fullmatch, lines))


def skip_install_lines(lines: list[str]) -> list[str]:
    """An IPython input transformer."""
    kept = [line for line in lines if not _INSTALL_LINE.fullmatch(line)]
    if len(kept) < len(lines):
        settings.warn_once("skipped the book's `pip install`: d2l_ext provides MXNet and d2l")
    return kept
