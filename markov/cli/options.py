"""The options that commands share, and how they become library objects and output."""

__lazy_modules__ = ["markov.ngram", "markov.tokenizers.builtin", "markov.training.cluster"]

import json
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from markov.ngram import NgramModel
from markov.tokenizers.builtin import TOKENIZERS
from markov.training.cluster import connect_client

Model = Annotated[
    Path,
    Argument(metavar="MODEL", help="A model of ours, ARPA or a KenLM binary.", show_default=False),
]
Output = Annotated[str, Option("--output", "-o", metavar="FILE", help="Where to write.")]
Prefix = Annotated[
    str, Argument(metavar="PREFIX", help="The start of a sentence.", show_default=False)
]
Tokenizer = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="jieba, words, rjieba, space, char or a .model file, in place of the model's.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Workers = Annotated[
    int | None,
    Option(metavar="N", help="Use a local Dask cluster. One machine is often faster without it."),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use a running Dask cluster.")]


def format_examples(*commands: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {command}" for command in commands)


def decode_argument(argument: str) -> str:
    """Return an argument's text, also where an ASCII locale left its UTF-8 bytes undecoded."""
    return argument.encode(errors="surrogateescape").decode()


def load_model(path: Path, tokenizer: str | None) -> NgramModel:
    return NgramModel.load(path, tokenizer)


def connect_cluster(workers: int | None, scheduler: str | None) -> AbstractContextManager[Any]:
    if workers is None and scheduler is None:
        return nullcontext()
    if workers is not None and scheduler is not None:
        raise ValueError(
            "give --workers for a new cluster or --scheduler for a running one, not both"
        )
    return connect_client(workers, scheduler)


def list_tokenizer_files(tokenizer: str | None, user_dict: Path | None = None) -> list[Path]:
    """Return the files that these options read, which the output must not overwrite."""
    return [Path(name) for name in (tokenizer, user_dict) if name and name not in TOKENIZERS]


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False))


def print_fields(fields: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(fields)
    width = max(map(len, fields))
    for name, value in fields.items():
        if value is not None and value != ():
            print(f"{name.replace('_', ' '):{width}}  {_format_value(value)}")


def _format_value(value: Any) -> str:
    if isinstance(value, tuple):
        return (" | " if isinstance(value[0], tuple) else " ").join(map(_format_value, value))
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def print_model_info(
    model: NgramModel, path: Path | str, as_json: bool, **other_fields: Any
) -> None:
    fields = {
        "model": str(path),
        "order": model.order,
        "tokenizer": model.tokenizer,
        "smoothing": model.smoothing,
        "vocabulary": model.ngram_counts[0],
        "ngrams": model.ngram_counts,
        "discounts": model.discounts,
        "weights": model.weights,
    }
    print_fields(fields | other_fields, as_json)
