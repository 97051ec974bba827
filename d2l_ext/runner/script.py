"""Execute one script in a fresh process."""

import codecs
import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from d2l_ext.runner.failures import Failure, from_exception, from_exit
from d2l_ext.runner.watchdog import Watchdog

_POLL_SECONDS = 0.02


def execute_script(
    path: Path,
    environment: Mapping[str, str],
    *,
    echo: Callable[[str], object],
    log: Path | None = None,
    arguments: Sequence[str] = (),
    timeout: float | None = None,
) -> Failure | None:
    """Run a script from its own directory, sending its output to `echo` and `log`."""
    script = path.absolute()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        # A file, because a pipe would not reach EOF while any child process holds it open.
        log, error_file = (
            log or Path(temporary_directory, "log"),
            Path(temporary_directory, "error"),
        )
        command = [sys.executable, "-P", "-u", "-m", "d2l_ext.runner.script_main"]
        with log.open("wb") as output, Watchdog(timeout) as watchdog:
            process = subprocess.Popen(
                [*command, error_file, script, *arguments],
                cwd=script.parent,
                env={**environment, "PYTHONIOENCODING": "utf-8"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            watchdog.attach(process.pid)
            _echo_until_exit(process, log, echo)
        error = json.loads(error_file.read_bytes()) if error_file.exists() else None
    if watchdog.stopped:
        return watchdog.make_failure(error["location"] if error else "")
    if error:
        return from_exception(**error)
    return from_exit("", process.returncode) if process.returncode else None


def _echo_until_exit(
    process: subprocess.Popen[bytes], log: Path, echo: Callable[[str], object]
) -> None:
    utf8 = codecs.getincrementaldecoder("utf-8")("replace")
    decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
    with log.open("rb") as log_file:
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
            if text := decoder.decode(log_file.read(), final=process.returncode is not None):
                echo(text)
