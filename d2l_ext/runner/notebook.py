"""Execute one notebook in a fresh kernel."""

import asyncio
import logging
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from d2l_ext.resources import JUPYTER
from d2l_ext.runner.failures import Failure, from_exception, from_exit, truncate
from d2l_ext.runner.watchdog import Watchdog

KERNEL_SPEC = {"name": "gluon", "display_name": "gluon", "language": "python"}
_STARTUP_SECONDS = 600  # For a heavily loaded machine. A dead kernel is detected immediately.
_WAIT_FOR_MXNET = "import d2l_ext.runner.script_main as _; _.wait_for_mxnet()"


def execute_notebook(
    notebook: NotebookNode,
    directory: Path,
    environment: Mapping[str, str],
    *,
    echo: Callable[[str], object] = lambda text: None,
    progress: Callable[[], object] = lambda: None,
    timeout: float | None = None,
    watchdog: Watchdog | None = None,
    startup_code: str = "",
) -> Failure | None:
    """Run the cells in the patched kernel, ignoring the kernelspec, and fill in their outputs.

    `echo` gets what the cells print, as they print it. `progress` is called as each cell starts.
    `watchdog` replaces `timeout`, and lets another thread stop the run. `startup_code` runs
    silently before the first cell.
    """
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    notebook.metadata.pop("widgets", None)
    notebook.metadata.kernelspec = dict(KERNEL_SPEC)

    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory,
        tempfile.TemporaryFile() as log,
        watchdog or Watchdog(timeout) as watchdog,
        # Windows's default event loop cannot serve the kernel's sockets.
        asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as loop,
    ):
        client = _Client(
            notebook, Path(temporary_directory), watchdog, echo, progress, startup_code
        )
        notebook.cells.append(client.final_cell)
        launch = {"cwd": str(directory), "env": dict(environment), "stdout": log, "stderr": log}
        try:
            loop.run(client.async_execute(False, **launch))
        except (CellExecutionError, RuntimeError, OSError) as error:
            if watchdog.stopped:
                return watchdog.make_failure(client.location)
            if isinstance(error, CellExecutionError):
                return from_exception(client.location, error.ename, error.evalue, error.traceback)
            if not client.location:
                log.seek(0)
                last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                return Failure("the kernel did not start", last_line or str(error))
            if not isinstance(error, DeadKernelError):
                raise
            return from_exit(client.location, client.process.returncode, "the kernel died ({})")
        finally:
            notebook.cells.pop()
    return watchdog.make_failure("") if watchdog.stop_signal else None


class _Client(NotebookClient):
    """Runs a notebook in the patched kernel, and tracks the current cell in `location`."""

    def __init__(
        self,
        notebook: NotebookNode,
        temporary_directory: Path,
        watchdog: Watchdog,
        echo: Callable[[str], object],
        progress: Callable[[], object],
        startup_code: str,
    ) -> None:
        silent = logging.getLogger(__name__)
        silent.disabled = True  # nbclient logs the failures that it also raises.
        super().__init__(
            notebook,
            km=_create_kernel_manager(temporary_directory, silent),
            log=silent,
            timeout=None,
            startup_timeout=_STARTUP_SECONDS,
            record_timing=False,
            store_widget_state=False,
            coalesce_streams=True,
            on_cell_start=self._on_cell_start,
            on_cell_executed=self._on_cell_executed,
        )
        self.watchdog, self.echo, self.progress = watchdog, echo, progress
        self.startup_code = startup_code
        self.final_cell = new_code_cell(_WAIT_FOR_MXNET)
        self.location = ""
        self.started_cell_count = 0

    @asynccontextmanager
    async def async_setup_kernel(self, **launch: Any) -> AsyncIterator[None]:
        """Replace nbclient's version, which handles SIGINT and cleans up a failed start twice."""
        await self.async_start_new_kernel(**launch)
        self.process = self.km.provisioner.process  # type: ignore[union-attr]
        self.watchdog.attach(self.process.pid)
        try:
            client = await self.async_start_new_kernel_client()
            if self.startup_code:
                client.execute(self.startup_code, silent=True)
            yield
        finally:
            if self.km is not None:
                await self._async_cleanup_kernel()

    def _on_cell_start(self, cell: NotebookNode, **_: object) -> None:
        if self.watchdog.stopped:  # Between two cells, or the cell caught the interruption.
            raise InterruptedError
        if cell is self.final_cell:
            self.location = "after the last cell"
        elif cell.cell_type == "code":
            self.started_cell_count += 1
            first_line = cell.source.strip().partition("\n")[0]
            self.location = f"cell {self.started_cell_count} `{truncate(first_line, 50)}`"
            self.progress()

    def _on_cell_executed(self, cell: NotebookNode, **_: object) -> None:
        """Raise on an error in a value's `repr`, which is in the outputs but not in the reply."""
        errors = [output for output in cell.outputs if output.output_type == "error"]
        if errors and "raises-exception" not in cell.metadata.get("tags", []):
            raise CellExecutionError.from_cell_and_msg(cell, errors[-1])

    def process_message(self, msg: dict[str, Any], cell: NotebookNode, cell_index: int) -> Any:
        if msg["msg_type"] == "stream":
            self.echo(msg["content"]["text"])
        return super().process_message(msg, cell, cell_index)


def _create_kernel_manager(temporary_directory: Path, log: logging.Logger) -> AsyncKernelManager:
    # Users often have an older kernel called gluon, which must not be the one that starts.
    manager = AsyncKernelManager(
        kernel_name="gluon",
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(JUPYTER / "kernels")]),
        connection_file=str(temporary_directory / "kernel.json"),
        log=log,
    )
    # Sockets in a private directory, so that runs never race for a port. Their paths must be short.
    if sys.platform != "win32" and len(bytes(temporary_directory)) < 90:
        manager.transport, manager.ip = "ipc", str(temporary_directory / "k")
    return manager
