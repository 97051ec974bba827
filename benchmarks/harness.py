"""Timing, peak memory and the table that every benchmark reports into."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Timing:
    """Median seconds, and the peak resident memory of the process where one was started."""

    seconds: float
    megabytes: float | None = None

    def per(self, count: int) -> "Timing":
        """The time for one of so many items."""
        return Timing(self.seconds / count)

    def __str__(self) -> str:
        scale, unit = next(
            (scale, unit)
            for scale, unit in [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
            if self.seconds >= scale or unit == "ns"
        )
        memory = f", {self.megabytes:,.0f} MB" if self.megabytes else ""
        return f"{self.seconds / scale:.3g} {unit}{memory}"


@dataclass(frozen=True)
class Row:
    work: str
    timing: Timing
    peer_name: str = ""
    peer: Timing | None = None
    target: float | None = None

    def format_cells(self) -> list[str]:
        if self.peer is None:
            return [self.work, str(self.timing), "", "", "", ""]
        ratio = self.peer.seconds / self.timing.seconds
        verdict = ""
        if self.target:
            verdict = f"{self.target:.3g}x, {'met' if ratio >= self.target else '**missed**'}"
        return [
            self.work,
            str(self.timing),
            self.peer_name,
            str(self.peer),
            f"{ratio:.3g}x",
            verdict,
        ]


def print_table(rows: Iterable[Row]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print("| Work | Ours | Peer | Peer's time | Ratio | Target |\n" + "|---" * 6 + "|")
    for row in rows:
        print("| " + " | ".join(row.format_cells()) + " |", flush=True)


def time_interleaved(*functions: Callable[[], object], repeats: int = 15) -> list[Timing]:
    """Time calls in this process, after one untimed round. Taking turns spreads any noise."""
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(1 + repeats):
        for function, samples in zip(functions, times, strict=True):
            start = time.perf_counter()
            function()
            samples.append(time.perf_counter() - start)
    return [Timing(statistics.median(samples[1:])) for samples in times]


def time_call(function: Callable[[], object], repeats: int = 5) -> Timing:
    return time_interleaved(function, repeats=repeats)[0]


# A child's peak memory starts from its parent's, so a small process stands in between.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def run_command(command: Command, env: dict[str, str] | None = None) -> tuple[Timing, str]:
    """Run one process; return its wall time and peak memory, and what it printed."""
    with tempfile.NamedTemporaryFile("r") as report:
        process = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, report.name, *map(str, command)],
            env={**os.environ, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if process.returncode:
            raise RuntimeError(f"{command[0]} failed:\n{process.stderr[-2000:]}")
        return Timing(*map(float, report.read().split())), process.stdout


def summarize_timings(timings: Sequence[Timing]) -> Timing:
    """The median time and the highest memory of repeated runs."""
    peak = max(timing.megabytes or 0 for timing in timings)
    return Timing(statistics.median(timing.seconds for timing in timings), peak or None)


def time_commands(*commands: Command, repeats: int = 3) -> Timing:
    """Time whole processes that run one after another."""

    def run_once() -> Timing:
        steps = [run_command(command)[0] for command in commands]
        return Timing(sum(step.seconds for step in steps), summarize_timings(steps).megabytes)

    return summarize_timings([run_once() for _ in range(repeats)])
