"""`python -m benchmarks.book BOOK [PATH...] [OPTION...]`: run a checkout of any edition offline.

It runs a copy, with stubs for the downloads that the checkout's data directory lacks. The paths,
if any, are within the book. `--max-epochs N` ends each training loop after N epochs; the other
options go to `d2l-ext run`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

from d2l_ext.book.edition_selection import identify_checkout

_WRITE_STUBS = """
import sys, pathlib
from benchmarks import book_stubs as stubs
stubs.write_missing(pathlib.Path(sys.argv[1]), sys.argv[2])
"""


def write_startup_file(ipython_directory: Path, module: str, *calls: str) -> None:
    """Make each kernel that uses `ipython_directory` run `calls` of the benchmark `module`."""
    (directory := ipython_directory / "profile_default/startup").mkdir(parents=True)
    lines = [
        f"__import__('sys').path.append({str(Path(__file__).parents[1])!r})",
        f"import benchmarks.{module} as _module",
        *(f"_module.{call}" for call in calls),
    ]
    (directory / "startup.py").write_text("\n".join(lines), encoding="utf-8")


def main(book: str, *arguments: str) -> int:
    if not (book and (edition := identify_checkout(Path(book)))):
        sys.exit(f"{book!r} is not a checkout of the book: use make book BOOK=path")
    paths = list(takewhile(lambda argument: not argument.startswith("-"), arguments))
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--max-epochs", type=int)
    own_options, run_options = parser.parse_known_args(arguments[len(paths) :])
    options = ["--max-batches", "2", "--simulate-gpus", "2", *run_options]
    calls = ["use_stubs()"]
    if own_options.max_epochs:
        calls.append(f"limit_epochs({own_options.max_epochs})")
    with tempfile.TemporaryDirectory() as temporary_directory:
        copy = Path(temporary_directory, "book")
        shutil.copytree(book, copy, ignore=shutil.ignore_patterns(".git", "graffle"))
        write_startup_file(Path(temporary_directory), "book_kernel", *calls)
        environment = os.environ | {
            "IPYTHONDIR": temporary_directory,
            "MXNET_HOME": str(copy / "mxnet"),
            "D2L_EXT_FASHION_MNIST": "bundled",
        }
        subprocess.run(
            [sys.executable, "-c", _WRITE_STUBS, copy, edition.name],
            env=environment | {"D2L_EXT_FETCH": "1", "D2L_EXT_EDITION": edition.name},
            check=True,
        )
        command = [sys.executable, "-P", "-m", "d2l_ext", "run", *(paths or ["."]), *options]
        return subprocess.run(command, cwd=copy, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:] or [""]))
