"""What happens around a compilation: a log message, Ctrl-C handling and no garbage collection."""

import gc
import logging
import signal
import threading
from typing import Any

from numba.core import event

from markov.kernels.compiler.pipeline import Pipeline


def install_listener() -> None:
    event.register("numba:compile", _CompilationListener())


class _CompilationListener(event.Listener):
    """Numba's lock admits one compilation at a time, and no kernel's is nested in another's.

    LLVM calls back into Python, where a KeyboardInterrupt is only printed, so it is raised again.
    """

    def __init__(self) -> None:
        self._has_logged = self._was_collecting = self._is_interrupted = False

    def on_start(self, compilation: Any) -> None:
        if not _is_kernel(compilation):
            return
        if not self._has_logged:
            self._has_logged = True
            logging.getLogger("markov").warning("compiling for this machine; later runs are faster")
        self._was_collecting, self._is_interrupted = gc.isenabled(), False
        gc.disable()
        self._replace_handler(signal.default_int_handler, self._handle_interrupt)

    def on_end(self, compilation: Any) -> None:
        if not _is_kernel(compilation):
            return
        self._replace_handler(self._handle_interrupt, signal.default_int_handler)
        if self._was_collecting:
            gc.enable()
        if self._is_interrupted:
            raise KeyboardInterrupt

    def _replace_handler(self, old: Any, new: Any) -> None:
        is_main_thread = threading.current_thread() is threading.main_thread()
        if is_main_thread and signal.getsignal(signal.SIGINT) == old:
            signal.signal(signal.SIGINT, new)

    def _handle_interrupt(self, _number: int, _frame: object) -> None:
        self._is_interrupted = True
        raise KeyboardInterrupt


def _is_kernel(compilation: Any) -> bool:
    return compilation.data["dispatcher"]._compiler.pipeline_class is Pipeline
