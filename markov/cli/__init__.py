"""The `markov` command: arguments and printing only.

Commands import the library when they run, so that `--help` waits for neither NumPy nor Numba.
"""

import errno
import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from markov.cli import filtering, querying, training
from markov.files import atomic_write

_CLOSED_PIPE = {errno.EPIPE, errno.EINVAL} if sys.platform == "win32" else {errno.EPIPE}

app = typer.Typer(
    help="N-gram language models for Chinese and other text.",
    epilog="""\b
Examples:
  markov train titles.txt -o news.lm
  markov generate news.lm 国产 -n 5
  echo 我爱吃苹果 | markov score news.lm""",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(training.app)
app.add_typer(querying.app)
app.add_typer(filtering.app)


def main() -> None:
    # Importing Numba makes many objects and no garbage; collecting would only scan them.
    gc.set_threshold(1_000_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    warnings.formatwarning = lambda message, *_, **__: f"markov: warning: {message}\n"
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _handle_interrupt)
    status = run_command(sys.argv[1:] or ["--help"])
    gc.freeze()  # spares the collection at exit
    sys.exit(status)


def _handle_interrupt(_number: int, _frame: object) -> None:
    """Ctrl-C ends the process at once: an exception might be lost in a finalizer or a callback."""
    atomic_write.discard_unfinished()
    os._exit(130)


def run_command(arguments: list[str]) -> int:
    """Run one command line and return its exit status. A mistake is one line on stderr."""
    # Not `app()`, which turns a closed pipe into status 1 and any EOFError into a silent abort.
    command = typer.main.get_command(app)
    try:
        with _log_to_stderr(), command.make_context("markov", list(arguments)) as context:
            command.invoke(context)
        sys.stdout.flush()
        return 0
    except typer.Exit as exit_request:
        return exit_request.exit_code
    except KeyboardInterrupt:
        return 130
    except typer.TyperException as error:
        message, status = f"{error.format_message().rstrip('.')}; see --help", 2
    except FileNotFoundError as error:
        message, status = f"there is no file {error.filename}: check the name", 1
    except OSError as error:
        if error.errno in _CLOSED_PIPE and not error.filename:  # as after `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        message, status = f"{error.filename or 'output'}: {error.strerror or error}", 1
    except MemoryError as error:
        message, status = f"out of memory ({error}): use a lower order or less text", 1
    except (ValueError, ModuleNotFoundError) as error:
        message, status = str(error), 1
    print("markov:", " ".join(message.splitlines()), file=sys.stderr)
    return status


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    """Print the library's log on stderr."""
    log, handler = logging.getLogger("markov"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("markov: %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
