"""The two forms of `d2l-ext reproduce`: on the course's notebooks, and on the book's sections."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from d2l_ext.course import chapters, summary
from d2l_ext.course.report import write_report
from d2l_ext.reproduction.book_run import BookRun
from d2l_ext.reproduction.sections import find_section_files
from d2l_ext.reproduction.verdicts import format_counts


class ExitStatus(NamedTuple):
    failed: bool
    stop_signal: int | None


def names_book(names: Sequence[str]) -> bool:
    """Return whether `names` are paths in the book, as opposed to the course's notebooks."""
    others = [name for name in names if not chapters.find_notebook(name)]
    paths = [name for name in others if Path(name).exists() or len(Path(name).parts) > 1]
    if paths and len(others) < len(names):
        raise ValueError(f"cannot mix the course's notebooks with the book's {paths[0]}")
    return bool(paths)


def reproduce_course(
    names: Sequence[str], run_all: bool, output_directory: Path, strict: bool
) -> ExitStatus:
    selected = chapters.select_chapters(names, run_all)
    output_directory.mkdir(parents=True, exist_ok=True)
    results, stop_signal = [], None
    for chapter in selected:
        results.append(result := chapters.reproduce(chapter, strict))
        if stop_signal := result.failure.stop_signal if result.failure else None:
            break
    for result in results:
        print(f"\n{summary.format_table(result)}")
    index = write_report(results, output_directory)
    print(f"\n{summary.format_summary(results)}\nReport: {index}")
    if any(result.mxnet_crashed for result in results):
        print("MXNet seems to have crashed: `d2l-ext doctor` reports the cause.", file=sys.stderr)
    return ExitStatus(not all(result.passed for result in results), stop_signal)


def reproduce_book(
    names: Sequence[str],
    output_directory: Path,
    strict: bool,
    job_count: int,
    timeout: float | None,
) -> ExitStatus:
    files = find_section_files([Path(name) for name in names], exclude=output_directory)
    run = BookRun(files, output_directory, job_count, timeout)
    results = []
    for result in run.run_sections():
        results.append(result)
        print(result, flush=True)
    print(f"\nSections: {format_counts(results)}.")
    for report in run.reports.values():
        print(f"Report: {report.index}")
    if run.stop_signal:
        print("Interrupted: the same command resumes this run.", file=sys.stderr)
    return ExitStatus(not all(result.passes(strict) for result in results), run.stop_signal)
