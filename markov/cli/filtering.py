"""The command that keeps the fluent records of a corpus."""

__lazy_modules__ = [
    "markov.filtering.options",
    "markov.filtering.outputs",
    "markov.filtering.pipeline",
]

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from markov.cli.input_options import InputOptions, add_input_options, show_progress
from markov.cli.options import (
    Model,
    Scheduler,
    Tokenizer,
    Workers,
    connect_cluster,
    format_examples,
    list_tokenizer_files,
    load_model,
)
from markov.filtering.options import ErrorLimit, FilterOptions
from markov.filtering.outputs import plan_outputs
from markov.filtering.pipeline import filter_corpus, filter_on_cluster

app = Typer()


@app.command(
    "filter",
    epilog=format_examples(
        "markov filter news.lm crawl.jsonl --max-perplexity 2000 -o clean.jsonl",
        "markov filter news.lm crawl.jsonl.gz --field meta.text --keep 0.3 --annotate",
        "markov filter en.arpa.bin crawl/ --tokenizer en.sp.model --normalize ccnet \\",
        "    --min-perplexity 20 --keep 0.3 --workers 8 -o clean/",
    ),
)
@add_input_options
def filter_records(
    model: Model,
    paths: Annotated[
        list[Path],
        Argument(
            metavar="FILE...", help="Text, records, Parquet or directories; - is standard input."
        ),
    ],
    max_perplexity: Annotated[
        float | None, Option(metavar="X", help="Keep the records at or below this.")
    ] = None,
    min_perplexity: Annotated[
        float | None, Option(metavar="X", help="Drop the records below this: repetitive text.")
    ] = None,
    keep: Annotated[
        float | None, Option(metavar="FRACTION", help="Keep this fraction, such as 0.3.")
    ] = None,
    normalize: Annotated[
        str | None, Option(metavar="ccnet", help="Normalise and score the text as CCNet does.")
    ] = None,
    annotate: Annotated[
        bool, Option("--annotate", help="Add each record's perplexity to it.")
    ] = False,
    output: Annotated[
        str | None,
        Option(
            "--output", "-o", metavar="PATH", help="A file, or a directory/; else standard output."
        ),
    ] = None,
    max_errors: Annotated[
        str,
        Option(metavar="N", help="Exit with 1 after more bad records: a count, or a percentage."),
    ] = "1%",
    tokenizer: Tokenizer = None,
    *,
    reader: InputOptions,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Keep the records with a low perplexity.

    They are written unchanged and in order. Bad records are reported and left out.
    """
    error_limit, source = ErrorLimit.from_option(max_errors), reader.read_corpus(paths, None)
    options = FilterOptions(
        max_perplexity, keep, min_perplexity, annotate, normalize, error_limit.record_count
    )
    models = [model, *list_tokenizer_files(tokenizer)]
    outputs = plan_outputs(paths, source.paths, None if output == "-" else output, models)
    with (
        connect_cluster(workers, scheduler) as client,
        show_progress(source, bool(outputs) or not sys.stdout.isatty()) as source,
    ):
        if client:
            stats = filter_on_cluster(model, tokenizer, source, outputs, options, client)
        else:
            stats = filter_corpus(load_model(model, tokenizer), source, outputs, options)
    print("markov:", stats, file=sys.stderr)
    error_limit.check(stats)
