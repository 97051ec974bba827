"""The location and cause of a failed run, formatted as one line."""

import re
import signal
from dataclasses import dataclass

# MXNet wraps its messages in C++ stack traces.
_STACK_TRACE_LINE = re.compile(
    r'^(Traceback \(most|Stack trace|\s+File "|\s+\[bt\]).*', re.MULTILINE
)
_CRASHES = {"SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV"}
_WINDOWS_CRASHES = 0xC0000000  # Exit statuses from here on are unhandled native exceptions.


@dataclass(frozen=True)
class Failure:
    location: str
    cause: str
    traceback: str = ""
    crashed: bool = False  # In native code, where Python saw no exception.
    stop_signal: int | None = None  # The signal that stopped the runner, such as SIGINT.
    timed_out: bool = False

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}" if self.location else self.cause


def from_exception(location: str, name: str, message: str, traceback: str) -> Failure:
    message = " ".join(_STACK_TRACE_LINE.sub("", message).split()).removeprefix(f"{name}: ")
    return Failure(location, truncate(f"{name}: {message}" if message else name, 1000), traceback)


def from_exit(location: str, status: int, template: str = "{}") -> Failure:
    """Describe a process's exit `status`, which on Unix is negative for a signal."""
    if status >= 0:
        crashed = status >= _WINDOWS_CRASHES
        reason = f"exit status {status:#x}" if crashed else f"exit status {status}"
        return Failure(location, template.format(reason), crashed=crashed)
    names = {number.value: number.name for number in signal.Signals}
    name = names.get(-status, f"signal {-status}")
    reason = f"{name}, often from running out of memory" if name == "SIGKILL" else name
    return Failure(location, template.format(reason), crashed=name in _CRASHES)


def truncate(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
