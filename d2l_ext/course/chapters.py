"""`d2l-ext reproduce`: run the course's notebooks in fresh kernels and check their metrics."""

import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from tqdm import tqdm

from d2l_ext import settings
from d2l_ext.course.metric_checks import CheckStatus, ExpectedMetric, MetricCheck, check_metric
from d2l_ext.datasets.fashion_mnist_revisions import fetch_revision
from d2l_ext.resources import DATA, NOTEBOOKS
from d2l_ext.runner.documents import read_notebook
from d2l_ext.runner.failures import Failure
from d2l_ext.runner.notebook import execute_notebook

SOURCE_CHAPTERS = {"softmax": "02-softmax-scratch", "markov": "05-markov-language-model"}
_MISSING_CORPUS_NOTE = (
    "The Toutiao corpus is unavailable, so the notebook ran on the model-written sample. To check"
    " the corpus's figures, go online or set MARKOV_DATA to the directory of toutiao_mini.txt."
)
_BUNDLED_REVISION_NOTE = (
    "The source's figures were not checked, because they come from another revision of"
    " Fashion-MNIST. Online, `d2l-ext setup` downloads it."
)


@dataclass(frozen=True)
class Chapter:
    """A course notebook, and the metrics that it must reproduce."""

    path: Path
    title: str
    chinese_title: str
    metrics: list[ExpectedMetric]
    note: str = ""

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = json.loads((DATA / "figures" / f"{path.stem}.json").read_text(encoding="utf-8"))
        metrics = [ExpectedMetric(**metric) for metric in fields.pop("figures")]
        return cls(path, metrics=metrics, **fields)

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def number(self) -> int:
        return int(self.name[:2])

    @property
    def is_reproduction(self) -> bool:
        return self.name in SOURCE_CHAPTERS.values()


@dataclass(frozen=True)
class Result:
    chapter: Chapter
    notebook: NotebookNode
    checks: list[MetricCheck]
    failure: Failure | None
    device: str
    mxnet: str  # Its version and engine, if the notebook imported it.
    seconds: float
    strict: bool  # Whether an unchecked metric fails the chapter.
    date: str
    revision: str = ""  # Of Fashion-MNIST, if the notebook uses it.

    def count(self, status: CheckStatus) -> int:
        return sum(check.status is status for check in self.checks)

    @property
    def note(self) -> str:
        unchecked = [c.metric for c in self.checks if c.status is CheckStatus.NOT_CHECKED]
        needs_corpus = not self.failure and any("toutiao" in f.only_if for f in unchecked)
        needs_revision = not self.failure and any(metric.revision for metric in unchecked)
        notes = [_MISSING_CORPUS_NOTE * needs_corpus, _BUNDLED_REVISION_NOTE * needs_revision]
        return " ".join(filter(None, [self.chapter.note, *notes]))

    @property
    def mxnet_crashed(self) -> bool:
        """Whether the kernel crashed in a notebook that uses MXNet."""
        code = " ".join(cell.source for cell in self.notebook.cells if cell.cell_type == "code")
        return bool(self.failure and self.failure.crashed and re.search("mxnet|d2l", code))

    @property
    def passed(self) -> bool:
        unchecked = self.strict and self.count(CheckStatus.NOT_CHECKED)
        return not (self.failure or self.count(CheckStatus.MISS) or unchecked)


def select_chapters(names: Sequence[str], run_all: bool = False) -> list[Chapter]:
    """Return the chapters in `names` (default: the source chapters), or all with `run_all`."""
    course, paths = _list_course(), []
    for name in names or SOURCE_CHAPTERS:
        if not (path := find_notebook(name)):
            raise ValueError(
                f"no notebook is called {name!r}: choose from {', '.join(course)}, "
                "or give the path of the book, a chapter or a section"
            )
        paths.append(path)
    chosen = {path.stem: path for path in paths}
    if len(chosen) < len({path.resolve() for path in paths}):
        raise ValueError(
            "two copies of one notebook were named; run each with its own -o directory"
        )
    return [Chapter.load(path) for path in (course | chosen if run_all else chosen).values()]


def _list_course() -> dict[str, Path]:
    return {path.stem: path for path in sorted(NOTEBOOKS.glob("[0-9][0-9]-*.ipynb"))}


def find_notebook(name: str) -> Path | None:
    """Resolve `name`: a number, a name with or without it, or the path of an edited copy."""
    course, path = _list_course(), Path(name)
    if path.stem in course and path.is_file():
        return path
    requested = name.lower().removesuffix(".ipynb")
    requested = SOURCE_CHAPTERS.get(requested, requested)
    for stem, notebook in course.items():
        if requested.zfill(2) in (stem, *stem.split("-", 1)):
            return notebook
    return None


def uses_fashion_mnist(notebook: NotebookNode) -> bool:
    code = (cell.source for cell in notebook.cells if cell.cell_type == "code")
    return any(re.search("load_data_fashion_mnist|FashionMNIST", source) for source in code)


def reproduce(chapter: Chapter, strict: bool = False) -> Result:
    """Run the chapter's notebook in a new kernel, and check its metrics."""
    notebook = read_notebook(chapter.path)
    revision = fetch_revision()[0] if uses_fashion_mnist(notebook) else ""
    metrics = [metric for metric in chapter.metrics if metric.revision in ("", revision)]
    chapter = replace(chapter, metrics=metrics)
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as directory:
        measurements_file = Path(directory, "measurements.json")
        failure = _execute(chapter, notebook, measurements_file, revision)
        if failure:
            measurements: dict[str, Any] = {
                "device": "",
                "mxnet": "",
                "figures": [{} for _ in chapter.metrics],
            }
        else:
            measurements = json.loads(measurements_file.read_text(encoding="utf-8"))
    pairs = zip(chapter.metrics, measurements["figures"], strict=True)
    checks = [
        check_metric(metric, measurement)
        for metric, measurement in pairs
        if measurement or not metric.optional
    ]
    seconds = time.perf_counter() - start
    device, mxnet = measurements["device"], measurements["mxnet"]
    date = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
    return Result(
        chapter, notebook, checks, failure, device, mxnet, seconds, strict, date, revision
    )


def _execute(
    chapter: Chapter, notebook: NotebookNode, measurements_file: Path, revision: str
) -> Failure | None:
    expressions = [(metric.expression, metric.only_if) for metric in chapter.metrics]
    notebook.cells.append(
        new_code_cell(
            "from d2l_ext.course.metric_checks import write_measurements\n"
            f"write_measurements({expressions!r}, globals(), {str(measurements_file)!r})"
        )
    )
    cells = sum(cell.cell_type == "code" for cell in notebook.cells)
    print(f"Running {chapter.name}", file=sys.stderr)
    with tqdm(total=cells, unit="cell", leave=False, disable=None) as bar:

        def echo(text: str) -> None:
            # The book's log lines are the progress that matters while a cell trains.
            for line in text.splitlines():
                if line.startswith(("epoch ", settings.NOTICE_PREFIX)):
                    bar.write(f"  {line}", file=sys.stderr)

        # A user's copy may need its directory's files; a bundled one must not write there.
        is_bundled = chapter.path.resolve().parent == NOTEBOOKS
        directory = measurements_file.parent if is_bundled else chapter.path.absolute().parent
        failure = execute_notebook(
            notebook, directory, _build_environment(revision), echo=echo, progress=bar.update
        )
    notebook.cells.pop()
    return failure


def _build_environment(revision: str) -> dict[str, str]:
    environment = dict(os.environ)
    if revision:
        environment[settings.FASHION_MNIST] = revision
    environment.pop(settings.MAX_BATCHES, None)  # The expected values need full epochs.
    if directory := environment.get("MARKOV_DATA"):  # The kernel starts in another directory.
        environment["MARKOV_DATA"] = str(Path(directory).expanduser().absolute())
    return environment
