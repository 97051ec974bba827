"""Terminate a kernel or a script with its descendants, so that no process outlives its run."""

import ctypes
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Self

from d2l_ext.runner.failures import Failure

_GRACE_SECONDS = 3
_STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def handle_stop_signals(handler: Callable[[int], object]) -> Iterator[None]:
    """Call `handler` with the number of each stop signal. Only the main thread receives any."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in _STOP_SIGNALS:
                if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
                    previous = signal.signal(number, lambda received, _: handler(received))
                    stack.callback(signal.signal, number, previous)
        yield


class Watchdog(ExitStack):
    """Stops a process after `timeout` seconds, or when this process receives a stop signal.

    The process first gets SIGINT, so that its `finally` blocks can save their work.
    """

    def __init__(self, timeout: float | None) -> None:
        super().__init__()
        self.timeout = timeout
        self.timed_out = False
        self.stop_signal: int | None = None
        self._wakeups: SimpleQueue[None] = SimpleQueue()  # Safe to use in a signal handler.

    def __enter__(self) -> Self:
        self.enter_context(handle_stop_signals(self.stop))
        return self

    def attach(self, pid: int) -> None:
        """Monitor this process, which on Unix must lead a process group, until the block ends."""
        monitor = threading.Thread(target=self._monitor, args=[_ProcessGroup(pid)], daemon=True)
        monitor.start()
        self.callback(monitor.join)
        self.callback(self._finish)

    @property
    def stopped(self) -> bool:
        return self.timed_out or self.stop_signal is not None

    def make_failure(self, location: str) -> Failure:
        cause = "interrupted" if self.stop_signal else f"timed out after {self.timeout:g} s"
        return Failure(location, cause, stop_signal=self.stop_signal, timed_out=self.timed_out)

    def stop(self, number: int) -> None:
        """Stop the process, because this one received the signal `number`."""
        self.stop_signal = number
        self._wakeups.put(None)

    def _finish(self) -> None:
        self._wakeups.put(None)
        self._wakeups.put(None)  # One for each wait in `_monitor`.

    def _monitor(self, group: "_ProcessGroup") -> None:
        try:
            self._wakeups.get(timeout=self.timeout)
        except Empty:
            self.timed_out = True
        if self.stopped and group.interrupt():
            with suppress(Empty):
                self._wakeups.get(timeout=_GRACE_SECONDS)
        group.kill()


if sys.platform == "win32":

    class _ProcessGroup:
        """A process and its descendants, as a Windows job object."""

        def __init__(self, pid: int) -> None:
            self.system = ctypes.WinDLL("kernel32")
            self.system.CreateJobObjectW.restype = self.system.OpenProcess.restype = ctypes.c_void_p
            self.job = ctypes.c_void_p(self.system.CreateJobObjectW(None, None))
            access_rights = 0x101
            process = ctypes.c_void_p(self.system.OpenProcess(access_rights, False, pid))
            self.system.AssignProcessToJobObject(self.job, process)
            self.system.CloseHandle(process)

        def interrupt(self) -> bool:
            return False  # Only the console can send Ctrl-C.

        def kill(self) -> None:
            self.system.TerminateJobObject(self.job, 1)
            self.system.CloseHandle(self.job)

else:

    class _ProcessGroup:
        """A process and its descendants, as a Unix process group."""

        def __init__(self, pid: int) -> None:
            self.pid = pid

        def interrupt(self) -> bool:
            self._send(signal.SIGINT)
            return True

        def kill(self) -> None:
            self._send(signal.SIGKILL)

        def _send(self, number: int) -> None:
            with suppress(ProcessLookupError, PermissionError):  # It has already exited.
                os.killpg(self.pid, number)
