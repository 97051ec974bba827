"""Output files: overwrite only a file that this program wrote and that is unchanged since.

Each output directory has a hidden manifest with the names and hashes of those files.
"""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

_MANIFEST_NAME = ".d2l-ext-files.json"


class OutputPaths:
    """Allocates distinct output paths for one run."""

    def __init__(self) -> None:
        self._reserved: set[Path] = set()

    def reserve_path(self, requested: Path) -> Path:
        """Return `requested`, or the first free `name.N.ext` if it must not be overwritten."""
        requested.parent.mkdir(parents=True, exist_ok=True)
        hashes = _read_manifest(requested.parent)

        def is_free(path: Path) -> bool:
            is_tracked = path.name in hashes and hashes[path.name] == _hash_file(path)
            return path not in self._reserved and (is_tracked or not os.path.lexists(path))

        alternatives = (
            requested.with_suffix(f".{number}{requested.suffix}") for number in count(2)
        )
        path = next(filter(is_free, chain([requested], alternatives)))
        if path != requested and requested not in self._reserved:
            message = (
                f"{requested} is yours or was edited, so it stays. Writing {path.name} instead."
            )
            print(message, file=sys.stderr)
        self._reserved.add(path)
        return path


@contextmanager
def track_output(path: Path) -> Iterator[Path]:
    """Record the hash of `path` in its directory's manifest when the block exits."""
    path.unlink(missing_ok=True)  # Do not write through a hard link to a user's copy.
    try:
        yield path
    finally:
        hashes = {**_read_manifest(path.parent), path.name: _hash_file(path)}
        path.with_name(_MANIFEST_NAME).write_text(json.dumps(hashes, indent=1), encoding="utf-8")


def _read_manifest(directory: Path) -> dict[str, str]:
    """Return `{name: hash}`; empty if the manifest is unreadable, so nothing is overwritten."""
    with suppress(OSError, ValueError, AttributeError):
        listed = json.loads((directory / _MANIFEST_NAME).read_bytes())
        return {name: digest for name, digest in listed.items() if digest}
    return {}


def _hash_file(path: Path) -> str | None:
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
