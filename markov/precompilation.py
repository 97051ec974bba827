"""Compile the common kernels on idle cores, before a notebook's cells need them.

Kernels are compiled for their arguments' types, so each job calls the public API on a tiny corpus.
It runs in another process, as Numba holds the GIL, and hands over its work through the disk cache.
"""

import atexit
import logging
import os
import signal
import subprocess
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from markov.kernels import cache, jit
from markov.ngram import NgramModel
from markov.tokenizers.registry import tokenize

_CORPUS = [f"{subject}喜欢{noun}吗？" for subject in "你他她" for noun in ("苹果", "音乐", "大海")]
_processes: list[subprocess.Popen[bytes]] = []


def precompile_kernels(*, wait: bool = False) -> None:
    """Start compiling the kernels for segmenting, training, scoring and generation.

    It returns at once, and does nothing if they are cached or, unless `wait` is set, if there is
    only one core. Its processes end with this one.

    wait: return only when the kernels are in the cache
    """
    if all(process.poll() is not None for process in _processes) and not jit.NEVER_COMPILE:
        pending = [name for name in _JOBS if not _get_marker_path(name).exists()]
        idle_core_count = (os.process_cpu_count() or 1) - (not wait)
        process_count = min(len(pending), idle_core_count)
        _processes[:] = [
            subprocess.Popen([sys.executable, "-P", "-m", __name__, *pending[i::process_count]])
            for i in range(process_count)
        ]
    for process in _processes if wait else []:
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, process.args)


@atexit.register
def _stop_processes() -> None:
    for process in _processes:
        process.kill()
        process.wait()


def _compile_segmentation(model: NgramModel) -> None:
    tokenize(_CORPUS[0])


def _compile_training(model: NgramModel) -> None:
    NgramModel.train(_CORPUS)


def _compile_scoring(model: NgramModel) -> None:
    model.perplexity([list(_CORPUS[0])])


def _compile_mixing(model: NgramModel) -> None:
    """Tuned smoothing uses the same kernels, but needs a larger corpus."""
    NgramModel.mix([model, model])


def _compile_generation(model: NgramModel) -> None:
    model.generate(n=2)


_JOBS: dict[str, Callable[[NgramModel], None]] = {
    "segmentation": _compile_segmentation,
    "training": _compile_training,
    "scoring": _compile_scoring,
    "mixing": _compile_mixing,
    "generation": _compile_generation,
}


def _get_marker_path(job_name: str) -> Path:
    return cache.get_root_directory() / f"{job_name}.done"


def _run_jobs(names: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # no traceback when a notebook is interrupted
    if hasattr(os, "nice"):
        os.nice(10)
    logging.disable()
    warnings.simplefilter("ignore")  # that the corpus is too small for discounts
    # This runs interpreted, as training may be another process's job.
    model = NgramModel.train(map(list, _CORPUS), tokenizer="jieba")
    jit.always_compile = True
    for name in names:
        _JOBS[name](model)
        with suppress(OSError):  # the parent reports an unwritable cache when it compiles
            _get_marker_path(name).touch()


if __name__ == "__main__":
    _run_jobs(sys.argv[1:])
