"""The options that say how text files are read, for every command that reads some."""

__lazy_modules__ = ["markov.corpus.reader", "markov.files", "tqdm"]

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from tqdm import tqdm
from typer import Option

from markov.cli.options import decode_argument
from markov.corpus.reader import Corpus, read_corpus
from markov.files import decoding

PROGRESS_DELAY = 2  # seconds


@dataclass(frozen=True)
class InputOptions:
    encoding: Annotated[str, Option(metavar="NAME", help="Of the text, such as gbk or utf-16.")] = (
        "utf-8"
    )
    format: Annotated[
        str, Option(metavar="NAME", help="auto, text, tagged, wet, toutiao, jsonl, csv or tsv.")
    ] = "auto"
    field: Annotated[
        str | None,
        Option(metavar="NAME", help="The key or column with the text, or its number."),
    ] = None
    split_sentences: Annotated[
        bool, Option("--split-sentences", help="Split running prose into sentences.")
    ] = False

    def read_corpus(self, paths: Sequence[Path], tokenizer: str | None) -> Corpus:

        encoding = "utf-8-sig" if self.encoding.lower() in ("utf-8", "utf8") else self.encoding
        field, split = self.field and decode_argument(self.field), self.split_sentences
        return read_corpus(paths, tokenizer, encoding, self.format, field, split_sentences=split)


def add_input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer a command's parameter `reader` as one option for each field of `InputOptions`."""
    options = inspect.signature(InputOptions).parameters

    @functools.wraps(command)
    def with_options(**values: Any) -> None:
        reader = InputOptions(**{name: values.pop(name) for name in options})
        command(reader=reader, **values)

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for declared in inspect.signature(command).parameters.values()
        for parameter in (options.values() if declared.name == "reader" else [declared])
    ]
    vars(with_options)["__signature__"] = inspect.Signature(parameters)
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


@contextmanager
def show_progress(corpus: Corpus, enabled: bool = True) -> Iterator[Corpus]:
    """On a terminal, a corpus that takes long to read shows a progress bar."""
    if not (enabled and sys.stderr.isatty()):
        yield corpus
        return

    sized = all(path.is_file() and not decoding.is_compressed(path) for path in corpus.paths)
    total = sum(map(os.path.getsize, corpus.paths)) if sized else None
    with tqdm(
        desc="reading", total=total, unit="B", unit_scale=True, delay=PROGRESS_DELAY, leave=False
    ) as bar:
        yield replace(corpus, progress=bar.update)
