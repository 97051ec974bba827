"""Memory-map a model through an immutable copy, so that nothing done to its path affects it.

Truncating or overwriting a mapped file crashes its readers. So each model is copied once to a
*snapshot* that is named by its checksum, or else by its inode, and all of a user's processes map
that. A snapshot is created whole and never modified; deleting one does not affect the processes
that have mapped it.

No process waits for another: a snapshot is published by an atomic link, and the locks that mark
it as in use are never blocking.
"""

import atexit
import logging
import mmap
import os
import secrets
import stat
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import platformdirs

if sys.platform != "win32":
    import fcntl

_MAX_UNUSED_SNAPSHOTS = 2
_MAX_ATTEMPTS = 3  # another process may evict a snapshot before this one has locked it
_CHECKSUM_BYTES = 4
_MIN_CHUNK_BYTES, _MAX_CHUNK_COUNT = 1 << 20, 256
_TIMESTAMP_RESOLUTION_NS = 2_000_000_000  # of the coarsest file system, FAT
_SNAPSHOT_SUFFIX, _PARTIAL_SUFFIX = ".markov-snapshot", ".markov-partial"


def map_snapshot(
    source: BinaryIO, verify: bool = False, has_checksum: bool = True
) -> np.ndarray | None:
    """Map a snapshot of a file. Return None if its checksum is wrong or none can be made.

    verify: compare an existing snapshot with `source`, even if that has not been modified since
    has_checksum: whether the file ends with a container's CRC-32. Otherwise the array is read-only.
    """
    errors = []
    for directory in _iter_directories():
        try:
            _create_private_directory(directory)
            return _map_in_directory(source, directory, verify, has_checksum)
        except OSError as error:
            errors.append(f"{directory}: {error.strerror or error}")
    logging.getLogger("markov").warning(
        "%s is read into private memory, as no snapshot of it can be written (%s): "
        "set MARKOV_SNAPSHOTS to a writable directory",
        source.name,
        "; ".join(errors),
    )
    return None


def _iter_directories() -> Iterator[Path]:
    if configured := os.environ.get("MARKOV_SNAPSHOTS"):
        yield Path(configured).expanduser()
        return
    yield platformdirs.user_cache_path("markov") / "snapshots"
    if sys.platform != "win32":  # a service's account often has no home directory
        with suppress(FileNotFoundError):  # nor any temporary one
            yield Path(tempfile.gettempdir(), f"markov-snapshots-{os.geteuid()}")


def _create_private_directory(directory: Path) -> None:
    """Create `directory`, or raise `OSError` if another user could replace the files in it."""
    directory.mkdir(0o700, parents=True, exist_ok=True)
    if sys.platform != "win32":
        status = directory.stat()
        owners = {status.st_uid, directory.lstat().st_uid}
        if owners != {os.geteuid()} or status.st_mode & stat.S_IWOTH:
            raise PermissionError("another user owns it or can write to it")


def _map_in_directory(
    source: BinaryIO, directory: Path, verify: bool, has_checksum: bool
) -> np.ndarray | None:
    status = os.fstat(source.fileno())
    source.seek(max(status.st_size - _CHECKSUM_BYTES, 0))
    checksum = source.read(_CHECKSUM_BYTES) if has_checksum else b""
    key = checksum[::-1].hex() if has_checksum else f"{status.st_dev:x}-{status.st_ino:x}"
    path = directory / f"{key}-{status.st_size}{_SNAPSHOT_SUFFIX}"
    # A snapshot's mtime is that of the file's last change when the two were last found equal.
    # A change within the timestamps' resolution might not show, so a recent one is not recorded.
    changed_ns = max(status.st_mtime_ns, status.st_ctime_ns)
    is_settled = time.time_ns() - changed_ns > _TIMESTAMP_RESOLUTION_NS
    for attempt in range(_MAX_ATTEMPTS):
        is_stale = False
        with suppress(FileNotFoundError), path.open("rb") as snapshot:
            _lock_shared(snapshot)  # the mapping inherits the lock
            stored = os.fstat(snapshot.fileno())
            is_known = (stored.st_size, stored.st_mtime_ns) == (status.st_size, changed_ns)
            if (is_known and is_settled and not verify) or _have_equal_content(source, snapshot):
                # Copy-on-write, as Numba would recompile its kernels for read-only arrays.
                access = mmap.ACCESS_COPY if has_checksum else mmap.ACCESS_READ
                memory = mmap.mmap(snapshot.fileno(), 0, access=access)
                # With no checksum to reveal a crash's damage, a snapshot is trusted only once it is
                # synced. That is left to a later load, by when the system has usually done it.
                is_settled &= has_checksum or not attempt
                with suppress(OSError):
                    if is_settled and not (has_checksum or is_known):
                        os.fsync(snapshot.fileno())
                    os.utime(path, ns=(time.time_ns(), changed_ns if is_settled else 0))
                _evict_unused(directory, path)
                return np.frombuffer(memory, np.uint8)
            is_stale = True
        _evict_unused(directory, path)
        if not _create_snapshot(source, path, status.st_size, checksum, replace=is_stale):
            return None
    raise OSError("the file or its snapshot keeps changing")


def _get_chunk_bytes(file: BinaryIO) -> int:
    """Return a size that gives few chunks: after each, a thread waits its turn for the GIL."""
    return max(_MIN_CHUNK_BYTES, os.fstat(file.fileno()).st_size // _MAX_CHUNK_COUNT)


def _have_equal_content(first: BinaryIO, second: BinaryIO) -> bool:
    first.seek(0)
    second.seek(0)
    chunk_bytes = _get_chunk_bytes(first)
    while (chunk := first.read(chunk_bytes)) == second.read(chunk_bytes):
        if not chunk:
            return True
    return False


def _create_snapshot(
    source: BinaryIO, path: Path, size: int, checksum: bytes, replace: bool
) -> bool:
    """Copy `source` to `path`. Return False, and leave `path` alone, if any `checksum` is wrong."""
    partial = path.with_name(secrets.token_hex(8) + _PARTIAL_SUFFIX)
    mode = 0o600 if sys.platform == "win32" else 0o400  # Windows deletes no read-only file

    def discard_partial() -> None:
        with suppress(OSError):
            partial.unlink()

    atexit.register(discard_partial)  # a daemon thread is not unwound
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as copy:
            _lock_shared(copy)
            source.seek(0)
            actual, remaining, chunk_bytes = 0, size - len(checksum), _get_chunk_bytes(source)
            while remaining > 0 and (chunk := source.read(min(remaining, chunk_bytes))):
                remaining -= copy.write(chunk)
                actual = zlib.crc32(chunk, actual) if checksum else 0
            if remaining or actual != int.from_bytes(checksum, "little"):
                return False
            # No fsync: loading verifies the checksum, and replaces a snapshot that a crash damaged.
            copy.write(checksum)
            copy.flush()
            if replace:
                path.unlink(missing_ok=True)
            # Unlike a rename, a link keeps the copy of a faster process, which both then share.
            with suppress(FileExistsError, FileNotFoundError):
                path.hardlink_to(partial)
    finally:
        discard_partial()
        atexit.unregister(discard_partial)
    return True


def _lock_shared(file: BinaryIO) -> None:
    """Mark `file` as in use. Windows needs no lock, as it deletes no open or mapped file."""
    if sys.platform != "win32":
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)


def _is_in_use(path: Path) -> bool:
    if sys.platform != "win32":
        with path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:  # any other means that the file system has no such locks
                return isinstance(error, BlockingIOError)
    return False


def _evict_unused(directory: Path, current: Path) -> None:
    """Delete abandoned partial copies, and all but the most recently loaded unused snapshots."""
    unused = []
    for path in directory.iterdir():
        with suppress(OSError):
            if path.suffix == _PARTIAL_SUFFIX and not _is_in_use(path):
                path.unlink()
            elif path.suffix == _SNAPSHOT_SUFFIX and path != current and not _is_in_use(path):
                unused.append((path.stat().st_atime_ns, path))
    for _, path in sorted(unused, reverse=True)[_MAX_UNUSED_SNAPSHOTS:]:
        with suppress(OSError):
            path.unlink()
