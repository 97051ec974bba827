"""Load and save machine code. A corrupted entry is recompiled, and a write error is logged."""

import functools
import hashlib
import logging
import pickle
import secrets
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from markov.kernels import cache


class DiskCache(caching.NullCache):
    """Unlike Numba's cache, it has no index to race for, and ignores the source's timestamp."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._directory = cache.get_kernel_directory(function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            data = self._get_path(sig, target_context).read_bytes()
        except OSError:
            return None
        if data[:4] != _compute_checksum(data[4:]):
            return None
        # Refreshing the whole context would import all that compiling needs: 0.3 s and 30 MB.
        rtsys.initialize(target_context)
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(data[4:]))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            raise ValueError(f"{self._directory.name} embeds an address: pass that global instead")
        path, data = self._get_path(sig, cres.target_context), serialize.dumps(cres._reduce())
        temporary = path.with_name(secrets.token_hex(8))
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(_compute_checksum(data) + data)
            temporary.replace(path)
        except OSError:
            _warn_unwritable(self._directory.parent)
            with suppress(OSError):
                temporary.unlink()

    def _get_path(self, signature: Any, target_context: Any) -> Path:
        key = repr((signature, numba.__version__, target_context.codegen().magic_tuple()))
        return self._directory / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.nbc"


def _compute_checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


@functools.cache
def _warn_unwritable(directory: Path) -> None:
    logging.getLogger("markov").warning(
        "cannot cache compiled kernels in %s: set NUMBA_CACHE_DIR to a writable directory",
        directory,
    )
