"""The exceptions that markov raises for bad data. Invalid arguments raise the built-in ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class MarkovError(ValueError):
    """The base class of errors in a corpus, a model file or a request."""


class LimitError(MarkovError):
    """The input exceeds one of the sizes in `markov.limits`."""


class FormatError(MarkovError):
    """A file cannot be decoded or parsed."""


class ChecksumError(FormatError):
    """A model or counts file is truncated or corrupted."""


class OutputPathError(MarkovError):
    """An output path is not writable, names an input, or has an unsupported extension."""


class TokenizerError(MarkovError):
    """A tokenizer is unavailable, or does not match that of a model or of saved counts."""


class InvalidStateError(MarkovError):
    """A decoder state was not produced by this model."""


class GenerationError(MarkovError):
    """The search found no sentence that satisfies the constraints."""


class ClusterError(MarkovError):
    """A Dask cluster is unreachable or cannot process the corpus."""


class MissingDependencyError(ModuleNotFoundError):
    """An optional package is not installed."""


class ParseError(Exception):
    """A parser's error, which `locate_errors` turns into a `FormatError` with the file's name."""

    def __init__(self, reason: str, line_number: int | None = None) -> None:
        super().__init__(reason, line_number)
        self.reason, self.line_number = reason, line_number


@contextmanager
def locate_errors(file_name: str) -> Iterator[None]:
    """Re-raise a `ParseError` as a `FormatError` that names the file and any line number."""
    try:
        yield
    except ParseError as error:
        location = f"{file_name}, line {error.line_number}" if error.line_number else file_name
        raise FormatError(f"{location}: {error.reason}") from None


def import_optional(module: str, feature: str, requirement: str | None = None) -> ModuleType:
    """Import an optional `module`, or raise an error that says what `feature` needs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingDependencyError(
            f"{feature} needs an optional package: pip install {requirement or module}",
            name=error.name,
        ) from None
