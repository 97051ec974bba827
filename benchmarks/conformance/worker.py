"""Run tests on this process's engine, each in a forked child, so that a crash fails only one.

Arguments: the tests' directory, the results' directory, the timeout in CPU seconds, and test ids.
"""

import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import traceback
import unittest
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

import d2l_ext
from benchmarks.conformance.legacy_environment import install_legacy_names
from benchmarks.conformance.results import Result, ResultStore

SEED = 0
WALL_CLOCK_FACTOR = 10  # A deadlock uses no CPU time.

# At import, because a few tests spawn a process, which imports this module and then theirs.
mx = d2l_ext.mx
install_legacy_names()
sys.dont_write_bytecode = True
warnings.filterwarnings("ignore", category=SyntaxWarning)
warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # MXNet handles forks.


class DownloadAttempt(BaseException):
    """Not an `Exception`, which MXNet's downloader would catch and retry."""


def _reject_network_access(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.getaddrinfo":
        raise DownloadAttempt("needs a download")


def _summarize_error(error: BaseException) -> str:
    """Return the exception's type and message on one line, without MXNet's native stack."""
    lines = [line.strip() for line in str(error).splitlines()]
    message = " ".join(
        line for line in lines if not line.startswith(("File ", "[bt]", "Traceback"))
    )
    return f"{type(error).__name__}: {message}"[:400]


def _call_test(test: Callable[[], object]) -> Result:
    for set_seed in (random.seed, np.random.seed, mx.random.seed):
        set_seed(SEED)
    try:
        test()
        mx.nd.waitall()
    except (unittest.SkipTest, DownloadAttempt) as reason:
        return Result("skipped", str(reason))
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return Result("failed", _summarize_error(error))
    return Result("passed")


def _run_child(
    test: Callable[[], object], test_id: str, store: ResultStore, timeout: int
) -> NoReturn:
    try:
        os.setpgid(0, 0)
        log = os.open(store.get_path(test_id, ".log"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log, stream.fileno())
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (timeout, timeout + 1))
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # MXNet's own handler can deadlock.
        signal.alarm(WALL_CLOCK_FACTOR * timeout)
        sys.addaudithook(_reject_network_access)
        store.save(test_id, _call_test(test))
        sys.stdout.flush()
    finally:
        os._exit(0)


def run_test(test_id: str, store: ResultStore, timeout: int) -> None:
    """Run one test in an empty working directory, and store its result."""
    module_name, function_name = test_id.split("::")
    test = getattr(import_module(module_name), function_name)
    store.get_path(test_id, ".json").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as working_directory:
        if not (process_id := os.fork()):
            os.chdir(working_directory)
            _run_child(test, test_id, store, timeout)
        try:
            _, wait_status, usage = os.wait4(process_id, 0)
        finally:
            with suppress(ProcessLookupError):  # Also the workers of its data loaders.
                os.killpg(process_id, signal.SIGKILL)
    exit_code = os.waitstatus_to_exitcode(wait_status)
    if -exit_code in (signal.SIGXCPU, signal.SIGALRM):
        result = Result("timed out", f"timed out after {timeout} CPU seconds")
    else:
        result = store.load(test_id) or Result("crashed", f"crashed with exit code {exit_code}")
    store.save(test_id, replace(result, cpu_seconds=round(usage.ru_utime + usage.ru_stime, 2)))


def main(test_directory: str, result_directory: str, timeout: str, *test_ids: str) -> None:
    sys.path.insert(0, test_directory)
    multiprocessing.set_start_method("fork")  # The default when the tests were written.
    os.environ["MXNET_TEST_SEED"] = str(SEED)
    for test_id in test_ids:
        run_test(test_id, ResultStore(Path(result_directory)), int(timeout))


if __name__ == "__main__":
    main(*sys.argv[1:])
