"""Softmax regression and its iterators, beside stock d2lzh and eager PyTorch.

Each side runs in a process of its own, from the same seed, and their answers must agree.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import peers
from benchmarks.harness import Command, Row, Timing, print_table, run_command, summarize_timings

SOURCE_NOTEBOOK = Path(__file__).parents[2] / "shared/source-notebooks/softmax-scratch.ipynb"


class Result(NamedTuple):
    work: Timing
    process: Timing
    answer: Any


def _measure(command: Command, repeats: int, env: dict[str, str] | None = None) -> Result:
    """The command's last line is JSON: the seconds that its work took, and its answer."""
    runs = [run_command(command, env) for _ in range(repeats)]
    reports = [json.loads(output.splitlines()[-1]) for _, output in runs]
    for report in reports:
        if "history" in report:  # From `d2l-ext softmax --json`.
            epochs = report["history"]
            report["seconds"] = sum(epoch["seconds"] for epoch in epochs)
            report["answer"] = [[e["loss"], e["train_acc"], e["test_acc"]] for e in epochs]
    process = summarize_timings([timing for timing, _ in runs])
    work = summarize_timings([Timing(report["seconds"], process.megabytes) for report in reports])
    return Result(work, process, reports[0]["answer"])


def job(*arguments: object, repeats: int, env: dict[str, str] | None = None) -> Result:
    script = Path(__file__).with_name("softmax_jobs.py")
    return _measure([sys.executable, "-P", script, *map(str, arguments)], repeats, env)


def assert_agreement(result: Result, peer: Result, tolerance: float) -> None:
    np.testing.assert_allclose(result.answer, peer.answer, rtol=0, atol=tolerance)


def _notebook_rows() -> Iterator[Row]:
    if not SOURCE_NOTEBOOK.exists():
        print("The source notebook is not in ../shared: its rows are left out.", file=sys.stderr)
        return
    result, stock = (
        job("cells", side, SOURCE_NOTEBOOK, repeats=3) for side in ("patched", "stock")
    )
    assert_agreement(result, stock, 0.002)
    yield Row("Source notebook, its training cell", result.work, "stock d2lzh", stock.work, 8)
    yield Row("Source notebook, whole process", result.process, "stock d2lzh", stock.process)


def _edition_rows() -> Iterator[Row]:
    for name in ("second", "english"):
        result, stock = (job(f"{name}_edition", side, repeats=3) for side in ("patched", "stock"))
        assert_agreement(result, stock, 0.002)
        work = f"{name.title()} edition, its training cell"
        yield Row(work, result.work, "stock d2l", stock.work, 8)


def _fit_rows() -> Iterator[Row]:
    env = peers.get_torch_environment()
    with tempfile.TemporaryDirectory() as directory:
        start = Path(directory, "start.npz")
        job("prepare", start, repeats=1)
        cores = os.cpu_count() or 1
        by_threads = {
            threads: job("torch", start, threads, repeats=5, env=env)
            for threads in sorted({1, *(n for n in (2, 4, 8) if n < cores), cores})
        }
        threads, torch = min(by_threads.items(), key=lambda item: item[1].work.seconds)
        fit = job("fit", repeats=5)
        command = [sys.executable, "-m", "d2l_ext", "softmax", "--json", "--seed", "1"]
        command += ["--device", "cpu", "--output", directory]
        bare, plotting = _measure([*command, "--no-plots"], 5), _measure(command, 5)
    for result in (fit, bare, plotting):
        assert_agreement(result, torch, 0.001)
    name = f"PyTorch, {threads} threads"
    yield Row("`SoftmaxRegression.fit`", fit.work, name, torch.work, 2)
    yield Row("`d2l-ext softmax`, its training", bare.work, name, torch.work, 2)
    yield Row("`d2l-ext softmax --no-plots`, whole process", bare.process, name, torch.process, 2)
    name += ", drawing nothing"
    yield Row("`d2l-ext softmax`, whole process, four plots", plotting.process, name, torch.process)


def _iterator_rows() -> Iterator[Row]:
    for resize, target in [(0, 30), (96, 3), (224, 3)]:
        result, stock = (job("iterate", side, resize, repeats=3) for side in ("patched", "stock"))
        assert_agreement(result, stock, 0)
        work = "A pass over the training set" + (f", `resize={resize}`" if resize else "")
        yield Row(work, result.work, "stock d2lzh", stock.work, target)


def measure_rows() -> Iterator[Row]:
    yield from _notebook_rows()
    yield from _edition_rows()
    yield from _fit_rows()
    yield from _iterator_rows()


if __name__ == "__main__":
    print_table(measure_rows())
