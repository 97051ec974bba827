"""Map a file that has no checksum through its snapshot, without waiting for a large copy.

Copying gigabytes takes seconds, so a thread does it. Until then, slices are read from the file
itself by system calls, which raise an exception where a mapping would crash the process.
"""

import os
import sys
import threading
import time
import weakref
from concurrent.futures import Future, wait
from pathlib import Path
from typing import BinaryIO

import numpy as np

from markov.errors import FormatError
from markov.storage.snapshots import map_snapshot

if sys.platform != "win32":
    import fcntl

_MAX_FOREGROUND_BYTES = 1 << 30
_EXISTING_SNAPSHOT_TIMEOUT = 0.1  # seconds
_MIN_COPY_RATE = 20e6  # bytes per second; a process that is slower is not waited for
_POLL_INTERVAL = 0.05


class MappedFile:
    """A file's content at the time of opening. If that is lost, methods raise `FormatError`."""

    def __init__(self, path: Path) -> None:
        self._name, self._path = str(path), path.absolute()
        self._open_file()
        self._status = os.fstat(self._file.fileno())
        self._array: np.ndarray | None = None
        if len(self) <= _MAX_FOREGROUND_BYTES or sys.platform == "win32":  # it has no pread
            with self._file:
                self._array = self._map_snapshot()
        else:
            self._start_thread()
            wait([self._future], _EXISTING_SNAPSHOT_TIMEOUT)

    def __len__(self) -> int:
        return self._status.st_size

    def __getitem__(self, span: slice) -> bytes:
        if self._array is not None:
            return self._array[span].tobytes()
        start, stop, _ = span.indices(len(self))
        content = os.pread(self._file.fileno(), stop - start, start)
        if self._has_changed() or len(content) != stop - start:
            return self.wait_for_array()[span].tobytes()  # the copy may have finished in time
        return content

    def is_ready(self) -> bool:
        """Return whether `wait_for_array` would return at once."""
        if self._array is None and self._process_id != os.getpid():
            self._resume_after_fork()
        return self._array is not None or self._future.done()

    def wait_for_array(self) -> np.ndarray:
        """Return the content as a read-only array of bytes."""
        self.is_ready()
        if self._array is None:
            self._array = self._future.result()
        return self._array

    def _open_file(self) -> None:
        self._file = self._path.open("rb")
        weakref.finalize(self, self._file.close).atexit = False  # the thread may be reading it

    def _start_thread(self) -> None:
        future: Future[np.ndarray] = Future()

        def run_copy() -> None:
            _lock_exclusively(self._file, len(self) / _MIN_COPY_RATE)
            try:
                future.set_result(self._map_snapshot())
            except Exception as error:
                future.set_exception(error)
            finally:
                _set_lock(self._file, fcntl.LOCK_UN)

        self._future, self._process_id = future, os.getpid()
        threading.Thread(target=run_copy, name="markov-snapshot", daemon=True).start()

    def _resume_after_fork(self) -> None:
        """A child has no copying thread, and must not move its parent's file offset."""
        if not self._future.done():
            self._open_file()
            self._start_thread()

    def _map_snapshot(self) -> np.ndarray:
        array = map_snapshot(self._file, has_checksum=False)
        if array is None:
            self._file.seek(0)
            array = np.frombuffer(self._file.read(), np.uint8)
        if self._has_changed() or len(array) != len(self):
            raise FormatError(f"{self._name} changed while it was being loaded: load it again")
        return array

    def _has_changed(self) -> bool:
        old, new = self._status, os.fstat(self._file.fileno())
        is_same_version = (old.st_size, old.st_mtime_ns) == (new.st_size, new.st_mtime_ns)
        return not (is_same_version and os.path.samestat(old, new))


def _lock_exclusively(file: BinaryIO, timeout: float) -> None:
    """Let workers that start together make one copy, and not one each."""
    deadline = time.monotonic() + timeout
    while not _set_lock(file, fcntl.LOCK_EX) and time.monotonic() < deadline:
        time.sleep(_POLL_INTERVAL)


def _set_lock(file: BinaryIO, operation: int) -> bool:
    """Return False if another process holds the lock."""
    try:
        fcntl.flock(file, operation | fcntl.LOCK_NB)
    except OSError as error:  # any other means that the file system has no such locks
        return not isinstance(error, BlockingIOError)
    return True
