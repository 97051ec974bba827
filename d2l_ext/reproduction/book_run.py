"""Run many sections of the book, concurrently and resumably, and report their verdicts."""

import hashlib
import json
import os
import signal
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from d2l_ext import settings
from d2l_ext.course.chapters import uses_fashion_mnist
from d2l_ext.datasets.fashion_mnist_revisions import describe_revision, fetch_revision
from d2l_ext.environment import engine_selection
from d2l_ext.reproduction.cell_metrics import RECORD_CURVES_CODE, remove_curves
from d2l_ext.reproduction.report import EditionReport
from d2l_ext.reproduction.sections import SectionFile, get_code_cells
from d2l_ext.reproduction.verdicts import SectionResult, format_duration, judge_section
from d2l_ext.runner.notebook import execute_notebook
from d2l_ext.runner.watchdog import Watchdog, handle_stop_signals
from d2l_ext.settings import Revision

_POLL_SECONDS = 0.2  # On Windows, signal handlers do not run during a wait on a lock.


@dataclass
class BookRun:
    """One invocation of `d2l-ext reproduce` on sections of the book."""

    files: Sequence[SectionFile]
    output_directory: Path
    job_count: int = 1
    timeout: float | None = None
    stop_signal: int | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        editions = sorted({file.section.edition for file in self.files})
        self.reports = {name: EditionReport(self.output_directory, name) for name in editions}
        self._environment = dict(os.environ)
        self._revision: Revision | None = None
        if any(uses_fashion_mnist(file.notebook) for file in self.files):
            self._revision = fetch_revision()[0]
            self._environment[settings.FASHION_MNIST] = self._revision
        if self.job_count > 1:  # Otherwise each kernel starts a thread per core.
            thread_count = max(1, (os.cpu_count() or 1) // self.job_count)
            self._environment.setdefault("OMP_NUM_THREADS", str(thread_count))

    def run_sections(self) -> Iterator[SectionResult]:
        """Yield each section's result: first those of an interrupted run, then as they finish."""
        journal = self._get_journal_path()
        finished = journal.read_text("utf-8").splitlines() if journal.exists() else []
        pending = []
        for file in self.files:
            stored = self.reports[file.section.edition].results.get(file.section.name)
            if stored and _make_journal_entry(file, stored) in finished:
                yield stored
            else:
                pending.append(file)
        _print_plan(pending, resumed_count=len(self.files) - len(pending))
        for report in self.reports.values():
            report.write_index()
        with closing(self._execute_all(pending)) as executions:
            for file, result in executions:
                self.reports[file.section.edition].add_result(file, result)
                with journal.open("a", encoding="utf-8") as stream:
                    print(_make_journal_entry(file, result), file=stream)
                yield result
        if not self.stop_signal:
            journal.unlink(missing_ok=True)

    def _get_journal_path(self) -> Path:
        """Return the file that lists this run's finished sections, until the run completes."""
        key = [
            [(file.section.edition, file.section.name) for file in self.files],
            [settings.get_engine(), settings.get_precision(), self._revision, self.timeout],
            [settings.get_max_batches(), settings.get_simulated_gpu_count()],
        ]
        digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
        return self.output_directory / f".d2l-ext-unfinished-{digest}"

    def _execute_all(
        self, files: Sequence[SectionFile]
    ) -> Generator[tuple[SectionFile, SectionResult]]:
        watchdogs = [Watchdog(self.timeout) for _ in files]

        def stop(number: int) -> None:
            self.stop_signal = number
            for watchdog in watchdogs:
                watchdog.stop(number)

        with handle_stop_signals(stop), ThreadPoolExecutor(self.job_count) as pool:
            running = {
                pool.submit(self._execute, file, watchdog): file
                for file, watchdog in zip(files, watchdogs, strict=True)
            }
            try:
                while running:
                    for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                        file = running.pop(future)
                        if result := future.result():
                            yield file, result
            finally:
                if running:  # After an exception, do not wait for the remaining sections.
                    stop(signal.SIGTERM)

    def _execute(self, file: SectionFile, watchdog: Watchdog) -> SectionResult | None:
        """Run and judge one section. Return None if a stop signal interrupted it."""
        if watchdog.stopped:
            return None
        cells = get_code_cells(file.notebook)
        environment = {**self._environment, settings.EDITION: file.section.edition}
        start = time.perf_counter()
        failure = execute_notebook(
            file.notebook,
            file.path.absolute().parent,
            environment,
            echo=_relay_downloads,
            watchdog=watchdog,
            startup_code=RECORD_CURVES_CODE if file.section.cells else "",
        )
        if failure and failure.stop_signal:
            return None
        seconds = time.perf_counter() - start
        revision = self._revision if uses_fashion_mnist(file.notebook) else None
        verdict, reason, comparisons = judge_section(file, failure, revision is Revision.bundled)
        remove_curves([output for cell in cells for output in cell.outputs])
        configuration = _describe_configuration(revision)
        date = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
        return SectionResult(
            file.section.name, verdict, reason, comparisons, seconds, configuration, date
        )


def _make_journal_entry(file: SectionFile, result: SectionResult) -> str:
    # `seconds` tells this run's result from one that another run has since stored over it.
    return f"{file.section.edition} {result.name} {file.code_hash} {result.seconds}"


def _print_plan(pending: Sequence[SectionFile], resumed_count: int) -> None:
    plan = f"Resuming after {resumed_count} section(s). " if resumed_count else ""
    plan += f"Running {len(pending)} section(s)."
    if (seconds := sum(file.section.book_seconds for file in pending)) >= 30:
        plan += (
            f" Their training took {format_duration(seconds)} on the authors' GPU machine;"
            " on a CPU, convolutional networks take hours."
        )
    print(plan, file=sys.stderr, flush=True)


def _relay_downloads(text: str) -> None:
    for line in text.splitlines():
        if line.startswith(f"{settings.NOTICE_PREFIX}downloading"):
            settings.warn_once(line.removeprefix(settings.NOTICE_PREFIX))


def _describe_configuration(revision: Revision | None) -> str:
    uses_torch = engine_selection.uses_torch()
    parts = [f"torch engine, {settings.get_precision()}" if uses_torch else "real MXNet"]
    if gpu_count := settings.get_simulated_gpu_count():
        parts.append(f"{gpu_count} simulated GPU(s)")
    if revision:
        parts.append(describe_revision(revision))
    return " · ".join(parts)
