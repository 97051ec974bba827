"""Expand file names, directories and wildcards into a list of files."""

import errno
import glob
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from markov.files import decoding
from markov.files.decoding import StrPath

_log = logging.getLogger("markov")


def expand_wildcards(names: StrPath | Iterable[StrPath]) -> list[Path]:
    """Return the paths that match `names`. Windows shells leave wildcards to the program."""
    found = []
    for name in [names] if isinstance(names, str | os.PathLike) else names:
        path = Path(name).expanduser()
        if path == decoding.STDIN or os.path.exists(path):  # noqa: PTH110 (Path.exists raises on "*")
            found.append(path)
        elif matches := sorted(glob.glob(str(path))):  # noqa: PTH207 (Path.glob needs a directory)
            found += map(Path, matches)
        else:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    return found


def expand_paths(names: StrPath | Iterable[StrPath]) -> tuple[Path, ...]:
    """Return the named files, and those in named directories except hidden files and models."""
    found = []
    for path in expand_wildcards(names):
        if path == decoding.STDIN or not path.is_dir():
            found.append(path)
        elif files := list(_walk_directory(path, set())):
            found += files
        else:
            raise ValueError(f"the directory {path} holds no files of text")
    if not found:
        raise ValueError("no files were named")
    return tuple(found)


def _walk_directory(directory: Path, seen: set[str]) -> Iterator[Path]:
    """Yield the text files under `directory`, following links but visiting no file twice."""
    seen.add(real_directory := os.path.realpath(directory))
    for path in sorted(directory.iterdir()):
        real = (
            os.path.realpath(path) if path.is_symlink() else f"{real_directory}{os.sep}{path.name}"
        )
        if path.name.startswith(".") or real in seen:
            continue
        if path.is_dir():
            yield from _walk_directory(path, seen)
        elif not path.is_file():
            _log.warning("left out %s: it is a broken link, or not a plain file", path)
        elif decoding.is_model(path):
            _log.warning("left out %s: it is a model", path)
        else:
            seen.add(real)
            yield path
