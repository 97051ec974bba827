"""The torch engine on the CPU, beside real MXNet and eager PyTorch.

Each side is a process that `d2l-ext run` could have started.
"""

import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import peers, softmax
from benchmarks.harness import Row, Timing, run_command

STEP_COUNTS = {"LeNet": 100, "AlexNet": 5, "ResNet-18": 5}
REAL_MXNET = {"D2L_EXT_ENGINE": "mxnet"}


class Result(NamedTuple):
    timing: Timing
    answer: float


def get_engine_environment(precision: str = "float32") -> dict[str, str]:
    return {
        "D2L_EXT_ENGINE": "torch",
        "D2L_EXT_PRECISION": precision,
        **peers.get_torch_environment(),
    }


def run_job(script: str, env: dict[str, str], *arguments: object) -> Result:
    """Run a script of this directory: `engine_jobs` in our runner, and `torch_jobs` plainly."""
    with tempfile.TemporaryDirectory() as directory:
        command = ["-m", f"benchmarks.{script}"]
        if script == "engine_jobs":
            path = Path(__file__).with_stem(script)
            command = ["-m", "d2l_ext.runner.script_main", f"{directory}/error", str(path)]
        process, output = run_command([sys.executable, *command, *map(str, arguments)], env)
    report = json.loads(output.splitlines()[-1])
    return Result(Timing(report["seconds"], process.megabytes), report["answer"])


def ask_torch(expression: str) -> bool:
    program = f"import torch; print({expression})"
    return (
        run_command([sys.executable, "-c", program], peers.get_torch_environment())[1].strip()
        == "True"
    )


def _list_precisions() -> list[str]:
    return ["float32", "bfloat16"][: 1 + ask_torch("torch.cpu._is_avx512_bf16_supported()")]


def _measure_overhead(interface: str) -> Iterator[Row]:
    command = [sys.executable, "-m", "benchmarks.engine_overhead", interface]
    seconds = json.loads(
        run_command(command, get_engine_environment() | {"OMP_NUM_THREADS": "1"})[1]
    )
    dense, torch_dense = map(Timing, seconds.pop("dense(a)"))
    sides = zip(*seconds.values(), strict=True)
    calls, torch_calls = (Timing(statistics.geometric_mean(side)) for side in sides)
    work = f"A recorded `{interface}` call on 4 x 4, geometric mean of {len(seconds)}"
    yield Row(work, calls, "Eager PyTorch", torch_calls, 1 / 1.6)
    yield Row(f"Dense(4, relu) on `{interface}`", dense, "Eager PyTorch", torch_dense, 1 / 2)


def _measure_steps() -> Iterator[Row]:
    for work, job in [
        ("LeNet, a step", ("steps", "cpu", "LeNet", 100)),
        ("GRU from scratch, an epoch", ("epochs", "cpu", "GRU", 10)),
    ]:
        engine, peer = (
            run_job(script, get_engine_environment(), *job)
            for script in ("engine_jobs", "torch_jobs")
        )
        yield Row(work, engine.timing, "Eager PyTorch", peer.timing, 1)


def _measure_networks() -> Iterator[Row]:
    for name, count in STEP_COUNTS.items():
        work, job = f"{name}, a step", ("steps", "cpu", name, count)
        real = run_job("engine_jobs", REAL_MXNET, *job)
        # Any such variable turns the reuse of memory off.
        stock = run_job("engine_jobs", REAL_MXNET | {"MALLOC_PERTURB_": "0"}, *job)
        yield Row(f"{work}, MXNet reusing memory", real.timing, "MXNet alone", stock.timing)
        for precision, target in zip(_list_precisions(), (1.25, 2), strict=False):
            engine = run_job("engine_jobs", get_engine_environment(precision), *job)
            if name != "AlexNet":  # Its dropout draws other numbers.
                np.testing.assert_allclose(engine.answer, real.answer, rtol=0.01)
            goal = target if name != "LeNet" else None
            yield Row(f"{work}, {precision}", engine.timing, "MXNet reusing", real.timing, goal)


def _measure_chapter() -> Iterator[Row]:
    if softmax.SOURCE_NOTEBOOK.exists():
        engine, real = (
            softmax.job("cells", "patched", softmax.SOURCE_NOTEBOOK, repeats=5, env=env)
            for env in (get_engine_environment(), REAL_MXNET)
        )
        softmax.assert_agreement(engine, real, 0.02)  # The first weights differ.
        yield Row("Source notebook, its training cell", engine.work, "MXNet", real.work, 1.5)
        yield Row("Source notebook, whole process", engine.process, "MXNet", real.process)
    engine = softmax.job("second_edition", "patched", repeats=3, env=get_engine_environment())
    stock = softmax.job("second_edition", "stock", repeats=3, env=REAL_MXNET)
    softmax.assert_agreement(engine, stock, 0.02)
    yield Row("Second edition, its training cell", engine.work, "stock d2l", stock.work, 12)


def measure_rows() -> Iterator[Row]:
    yield from _measure_overhead("nd")
    yield from _measure_overhead("np")
    yield from _measure_steps()
    yield from _measure_chapter()
    yield from _measure_networks()


def generate_notes() -> Iterator[str]:
    sides = {"MXNet": REAL_MXNET} | {p: get_engine_environment(p) for p in _list_precisions()}
    results = (
        f"{name} {run_job('engine_jobs', env, 'epochs', 'cpu', 'LeNet', 10).answer:.3f}"
        for name, env in sides.items()
    )
    yield f"\nLeNet's test accuracy after 10 epochs: {', '.join(results)}."
