"""Write files atomically: whatever ends the process, a file is complete or unchanged."""

import gzip
import os
import secrets
import shutil
import signal
import stat
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

from markov.errors import OutputPathError
from markov.files.decoding import STDIN, StrPath, get_compressor, get_display_name, is_compressed

_FATAL_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_unfinished: dict[Path, Any] = {}  # each temporary file, and its stream once it is open


def check_output(path: StrPath, inputs: Iterable[Path] = ()) -> Path:
    """Reject a `path` that is not writable or is one of `inputs`; return its real path."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if Path(path) == STDIN or os.fspath(path).endswith(("/", os.sep)) or target.is_dir():
        raise OutputPathError(f"cannot write to {path}: give the name of a file")
    if not target.parent.is_dir():
        raise OutputPathError(f"cannot write {path}: create the directory {target.parent} first")
    if target.exists():
        if not target.is_file() or not os.access(target, os.W_OK):
            raise OutputPathError(f"cannot write {path}: it is read-only or not a plain file")
        if any(_is_same_file(target.stat(), source) for source in inputs):
            raise OutputPathError(f"cannot write {path}: it is also an input; choose another name")
    try:
        with _open_temporary(target):
            pass
    except OSError as error:
        raise OutputPathError(
            f"cannot write {path}: {error.strerror}; choose another directory"
        ) from None
    return target


def check_standard_streams(inputs: Sequence[Path]) -> None:
    """Reject stdout or stderr redirected to one of `inputs`, which would read its own output."""
    for stream, name in [(sys.stdout, "standard output"), (sys.stderr, "standard error")]:
        try:
            status = os.fstat(stream.fileno())
        except OSError, ValueError:  # an in-memory or closed stream
            continue
        # A terminal or a socket is rightly both input and output.
        for source in inputs if stat.S_ISREG(status.st_mode) else ():
            if _is_same_file(status, source):
                raise OutputPathError(
                    f"{name} is also an input ({get_display_name(source)}): "
                    "redirect it to another file"
                )


def _is_same_file(target: os.stat_result, source: Path) -> bool:
    try:
        status = os.fstat(sys.stdin.fileno()) if source == STDIN else source.stat()
    except OSError:
        return False
    return os.path.samestat(target, status)


@contextmanager
def open_atomic(path: StrPath) -> Iterator[Any]:
    """Open a temporary file that replaces `path` once it is complete and synced."""
    target = check_output(path)
    try:
        with _open_temporary(target) as file:
            if target.exists():
                shutil.copymode(target, file.name)
            with _wrap_compressor(file, Path(path)) as stream:
                yield stream
            file.flush()
            os.fsync(file.fileno())
            file.close()  # Windows renames no open file
            Path(file.name).replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _wrap_compressor(file: BinaryIO, path: Path) -> Any:
    if path.suffix.lower() == ".gz":  # with no name and no time, equal models make equal files
        return gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0)
    return get_compressor(path).open(file, "wb") if is_compressed(path) else nullcontext(file)


@contextmanager
def _open_temporary(target: Path) -> Iterator[BinaryIO]:
    """Yield a new file beside `target`, which is removed on exit or on a fatal signal."""
    path = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
    # A program's own handlers are left alone, and only the main thread may set any.
    in_main = threading.current_thread() is threading.main_thread()
    fatal = [n for n in _FATAL_SIGNALS if in_main and signal.getsignal(n) == signal.SIG_DFL]
    _unfinished[path] = None
    try:
        for signal_number in fatal:
            signal.signal(signal_number, _handle_fatal_signal)
        with path.open("xb") as file:
            _unfinished[path] = file.raw
            yield file
    finally:
        with suppress(OSError):
            path.unlink()
        del _unfinished[path]
        for signal_number in fatal:
            signal.signal(signal_number, signal.SIG_DFL)


def discard_unfinished() -> None:
    """Remove the temporary files, for a process that is about to end without unwinding."""
    for path, stream in list(_unfinished.items()):
        with suppress(OSError):
            if stream:
                stream.close()  # Windows removes no open file
            path.unlink()


def _handle_fatal_signal(signal_number: int, _frame: object) -> None:
    discard_unfinished()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
    os._exit(128 + signal_number)  # a container's first process ignores the default action
