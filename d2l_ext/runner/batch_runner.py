"""`d2l-ext run`: execute many files in sequence, with one outcome for each."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from d2l_ext import settings
from d2l_ext.runner.documents import DocumentError, find_documents, has_code, read_notebook
from d2l_ext.runner.failures import Failure
from d2l_ext.runner.manifest import OutputPaths, track_output
from d2l_ext.runner.script import execute_script


@dataclass
class Outcome:
    path: Path
    seconds: float = 0
    failure: Failure | None = None
    skipped: bool = False
    is_truncated: bool = False  # By the batch limit.

    def __str__(self) -> str:
        if self.skipped:
            return f"skipped  {self.path}: no code cells"
        if self.failure:
            return f"FAILED   {self.path}: {self.failure}"
        return f"passed   {self.path} ({self.seconds:.1f} s){', cut short' * self.is_truncated}"


@dataclass
class Runner:
    """Runs files. `echo` receives scripts' output, notices and, if `verbose`, cells' output."""

    environment: Mapping[str, str]
    echo: Callable[[str], object]
    output: Path | None = None
    verbose: bool = False
    timeout: float | None = None
    arguments: Sequence[str] = ()
    _output_paths: OutputPaths = field(default_factory=OutputPaths)
    _notices: set[str] = field(default_factory=set)

    def run_all(self, paths: Sequence[Path]) -> Iterator[Outcome]:
        """Run each file in or under `paths`, and save its results under `output`."""
        files = find_documents(paths, exclude=self.output)
        if self.arguments and not any(file.suffix.lower() == ".py" for file in files):
            raise DocumentError("the arguments after -- are for scripts, and there is none to run")
        targets = _plan_outputs(paths, files, self.output) if self.output else {}
        for directory in {target.parent for target in targets.values()}:
            directory.mkdir(parents=True, exist_ok=True)  # Fail now, not after an hour's training.
        for file in files:
            outcome, start = Outcome(file), time.perf_counter()
            is_script = file.suffix.lower() == ".py" and file.is_file()
            try:
                (self._run_script if is_script else self._run_notebook)(outcome, targets.get(file))
            except DocumentError as error:
                outcome.failure = Failure("", str(error))
            outcome.seconds = time.perf_counter() - start
            yield outcome

    def _run_script(self, outcome: Outcome, target: Path | None) -> None:
        figures = {settings.FIGURES: f"{target.with_suffix('')}-figures"} if target else {}
        with (
            track_output(self._output_paths.reserve_path(target))
            if target
            else nullcontext() as log
        ):
            outcome.failure = execute_script(
                outcome.path,
                {**self._get_environment(outcome.path), **figures},
                echo=lambda text: self._relay(text, outcome, echo_all=True),
                log=log,
                arguments=self.arguments,
                timeout=self.timeout,
            )

    def _run_notebook(self, outcome: Outcome, target: Path | None) -> None:
        # Jupyter's packages take a second to import, which scripts need not wait for.
        import nbformat

        from d2l_ext.runner.notebook import execute_notebook

        notebook = read_notebook(outcome.path)
        outcome.skipped = not has_code(notebook)
        if outcome.skipped:
            return
        outcome.failure = execute_notebook(
            notebook,
            outcome.path.absolute().parent,
            self._get_environment(outcome.path),
            echo=lambda text: self._relay(text, outcome, echo_all=self.verbose),
            timeout=self.timeout,
        )
        if target:
            with track_output(self._output_paths.reserve_path(target)) as path:
                nbformat.write(notebook, path, capture_validation_error={})

    def _get_environment(self, path: Path) -> dict[str, str]:
        return {**self.environment, settings.DOCUMENT: str(path.absolute())}

    def _relay(self, text: str, outcome: Outcome, echo_all: bool) -> None:
        outcome.is_truncated |= settings.TRUNCATED_MESSAGE in text
        if echo_all:
            self.echo(text)
            return
        for line in text.splitlines(keepends=True):
            if line.startswith(settings.NOTICE_PREFIX) and line not in self._notices:
                self._notices.add(line)
                self.echo(line)


def _plan_outputs(paths: Sequence[Path], files: Sequence[Path], output: Path) -> dict[Path, Path]:
    """Map each file to its output path, mirroring directories because file names repeat."""
    absolute = {file: Path(os.path.abspath(file)) for file in files}  # noqa: PTH100 (keeps links)
    directories = [os.path.abspath(path) for path in paths if path.is_dir()]  # noqa: PTH100
    root = os.path.commonpath([*directories, *(file.parent for file in absolute.values())])
    inputs = {file.resolve() for file in files}
    targets: dict[Path, Path] = {}
    # Notebooks get their names first: beside a.ipynb, the result of a.md is a.md.ipynb.
    for file in sorted(files, key=lambda file: file.suffix.lower() != ".ipynb"):
        suffix = ".log" if file.suffix.lower() == ".py" else ".ipynb"
        mirrored = output.resolve() / absolute[file].relative_to(root)
        target = mirrored.with_suffix(suffix)
        if target in targets.values():
            target = mirrored.with_name(mirrored.name + suffix)
        if target.resolve() in inputs or target.parent.resolve() == file.resolve().parent:
            raise DocumentError(
                f"-o {output} would write among the inputs: choose another directory"
            )
        targets[file] = target
    return targets
