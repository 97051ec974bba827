"""Where compiled kernels are stored: a directory for each kernel, and a file for each signature."""

import functools
import os
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_DOCSTRING_OR_COMMENT = re.compile(rb'\n *(?:"""[^"]*(?:"(?!"")[^"]*)*"""(?=\r?\n)|#[^\n]*)')


def get_kernel_directory(function: Callable[..., Any]) -> Path:
    return get_root_directory() / f"{function.__module__}.{function.__name__}"


@functools.cache
def get_root_directory() -> Path:
    parent = os.environ.get("NUMBA_CACHE_DIR") or (
        _PACKAGE_DIRECTORY / "__pycache__"
        if os.access(_PACKAGE_DIRECTORY, os.W_OK)
        else platformdirs.user_cache_path("markov")
    )
    return Path(parent, f"kernels-{sys.implementation.cache_tag}-{_compute_source_checksum():08x}")


def _compute_source_checksum() -> int:
    """Return a checksum of the package's source, without its docstrings and comment lines.

    It covers every file, as a kernel inlines functions and constants from other modules.
    """
    sources = map(Path.read_bytes, sorted(_PACKAGE_DIRECTORY.rglob("*.py")))
    return zlib.crc32(_DOCSTRING_OR_COMMENT.sub(b"", b"\n" + b"\n".join(sources)))
