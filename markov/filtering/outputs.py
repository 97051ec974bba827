"""Decide where each input file's records go, and reject outputs that would lose data."""

import os
from collections.abc import Sequence
from pathlib import Path

from markov.corpus.paths import expand_wildcards
from markov.corpus.records import parquet
from markov.errors import OutputPathError
from markov.files import atomic_write, decoding

# One file, or None for standard output; or else one file for each input.
Outputs = str | None | list[Path]


def plan_outputs(
    arguments: Sequence[Path], inputs: Sequence[Path], output: str | None, models: Sequence[Path]
) -> Outputs:
    """Resolve the option -o.

    arguments: the files, directories and wildcards as given, which expand to `inputs`
    models: other files that are read
    """
    if len(inputs) > 1:
        if decoding.STDIN in inputs:
            raise ValueError("standard input must be the only input: filter the files separately")
        _reject_repeats(inputs)
    atomic_write.check_standard_streams([*models, *inputs])
    if output and _names_directory(output, len(inputs)):
        return _mirror_inputs(arguments, inputs, Path(output).expanduser(), models)
    has_parquet = any(map(parquet.has_parquet_suffix, inputs))
    if has_parquet and len(inputs) > 1:
        raise make_concatenation_error("Parquet files")
    if has_parquet != parquet.has_parquet_suffix(Path(output or "-")):
        raise ValueError(
            "records are written in the format that they came in: -o must name a .parquet file "
            "if, and only if, the input is one"
        )
    if output:
        atomic_write.check_output(output, [*models, *inputs])
    return output


def make_concatenation_error(inputs: str) -> OutputPathError:
    return OutputPathError(
        f"cannot concatenate {inputs}: write one file for each input, with -o DIRECTORY/"
    )


def _get_identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _reject_repeats(inputs: Sequence[Path]) -> None:
    seen = set()
    for path in inputs:
        if (absolute := _make_absolute(path)) in seen:
            raise ValueError(f"{path} is among the inputs twice: name each file once")
        seen.add(absolute)


def _make_absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (removes "..", and keeps links)


def _names_directory(output: str, input_count: int) -> bool:
    path = Path(output).expanduser()
    if output.endswith(("/", os.sep)) or path.is_dir():
        return True
    return input_count > 1 and not path.suffix and not path.exists()


def _mirror_inputs(
    arguments: Sequence[Path], inputs: Sequence[Path], directory: Path, models: Sequence[Path]
) -> list[Path]:
    """Return each input's path under `directory`, relative to the arguments' common directory."""
    if decoding.STDIN in inputs:
        raise OutputPathError(f"cannot write standard input to {directory}: give a file's name")
    roots = list(map(_make_absolute, expand_wildcards(arguments)))
    for root in roots:
        if root.is_dir() and directory.resolve().is_relative_to(root.resolve()):
            raise OutputPathError(
                f"cannot write to {directory}: it is within the input {root}; choose another"
            )
    base = os.path.commonpath([root if root.is_dir() else root.parent for root in roots])
    outputs = [_make_absolute(directory / _make_absolute(x).relative_to(base)) for x in inputs]
    identities = {_get_identity(path) for path in [*inputs, *models] if path.exists()}
    for path in outputs:
        if path.exists() and _get_identity(path) in identities:
            raise OutputPathError(f"cannot write {path}: it is also an input; choose another name")
    for path in outputs:
        path.parent.mkdir(parents=True, exist_ok=True)
        atomic_write.check_output(path)
    return outputs
