"""Run-wide settings. They are environment variables, so that child processes inherit them."""

import functools
import os
import sys
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from types import SimpleNamespace

MAX_BATCHES = "D2L_EXT_MAX_BATCHES"
SIMULATE_GPUS = "D2L_EXT_SIMULATE_GPUS"
FIGURES = "D2L_EXT_FIGURES"
ENGINE = "D2L_EXT_ENGINE"
PRECISION = "D2L_EXT_PRECISION"
CACHE = "D2L_EXT_CACHE"
FASHION_MNIST = "D2L_EXT_FASHION_MNIST"
EDITION = "D2L_EXT_EDITION"
DOCUMENT = "JPY_SESSION_NAME"  # Set by Jupyter and by our runner: the path of the running file.
FETCH = "D2L_EXT_FETCH"  # Set by the CLI: lets an import download a missing wheel.

NOTICE_PREFIX = "d2l_ext: "
TRUNCATED_MESSAGE = "a pass over the data was cut short"


# The batch limit never reduces an iterator's `len` below `minimum`.
reported_lengths = SimpleNamespace(minimum=0)


class Engine(StrEnum):
    auto = "auto"
    mxnet = "mxnet"
    torch = "torch"


class Precision(StrEnum):
    float32 = "float32"
    bfloat16 = "bfloat16"


class Revision(StrEnum):
    """A revision of Fashion-MNIST. `auto` is the book's if it is present, else the bundled one."""

    auto = "auto"
    book = "book"
    bundled = "bundled"


class EditionName(StrEnum):
    """The edition whose package `import d2l` gives."""

    auto = "auto"
    first = "first"  # It has no such package, so this acts as `auto`.
    second = "second"
    english = "english"


def get_engine() -> Engine:
    return _read_choice(ENGINE, Engine.auto)


def get_precision() -> Precision:
    precision = _read_choice(PRECISION, Precision.float32)
    if get_engine() is Engine.mxnet and precision is not Precision.float32:
        raise ValueError(f"precision {precision} needs the torch engine; got engine mxnet")
    return precision


def get_fashion_mnist_revision() -> Revision:
    return _read_choice(FASHION_MNIST, Revision.auto)


def get_edition() -> EditionName:
    return _read_choice(EDITION, EditionName.auto)


def get_max_batches() -> int | None:
    """Return the batch limit: the maximum number of batches per epoch, or None."""
    return _read_count(MAX_BATCHES) or None


def get_simulated_gpu_count() -> int:
    return _read_count(SIMULATE_GPUS)


def get_figures_directory() -> Path:
    return Path(os.environ.get(FIGURES) or "figures")


def get_cache_directory() -> Path:
    from platformdirs import user_cache_path

    directory = os.environ.get(CACHE) or user_cache_path("d2l-ext", appauthor=False)
    return Path(directory).expanduser().absolute()


def limit_length(num_batches: int) -> int:
    """Return the `len` to report, under the batch limit, for `num_batches` batches."""
    return min(num_batches, max(get_max_batches() or num_batches, reported_lengths.minimum))


def limit_batches[T](batches: Iterable[T]) -> Iterator[T]:
    """Iterate over `batches`, stopping at the batch limit if one is set."""
    limit = get_max_batches()
    return iter(batches) if limit is None else _take_batches(batches, limit)


def _take_batches[T](batches: Iterable[T], limit: int) -> Iterator[T]:
    for index, batch in enumerate(batches):
        if index == limit:
            warn_truncated()
            return
        yield batch


def warn_truncated() -> None:
    warn_once(
        f"{TRUNCATED_MESSAGE} after {get_max_batches()} batches, so results are not the book's"
    )


@functools.cache
def warn_once(message: str) -> None:
    """Print `message` to stderr, once per process."""
    print(f"{NOTICE_PREFIX}{message}", file=sys.stderr)


def _read_choice[Choice: StrEnum](variable: str, default: Choice) -> Choice:
    value = os.environ.get(variable, "").strip().lower() or default
    if value not in list(type(default)):
        raise ValueError(f"{variable} must be one of {', '.join(type(default))}; got {value!r}")
    return type(default)(value)


def _read_count(variable: str) -> int:
    value = os.environ.get(variable, "").strip() or "0"
    if not value.isdecimal():
        raise ValueError(f"{variable} must be a non-negative integer; got {value!r}")
    return int(value)
