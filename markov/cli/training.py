"""The commands that write a model or counts."""

__lazy_modules__ = [
    "markov.corpus.paths",
    "markov.ngram",
    "markov.storage",
    "markov.storage.formats",
    "markov.tokenizers.protocol",
    "markov.tokenizers.registry",
    "markov.training",
]

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from markov.cli.input_options import InputOptions, add_input_options, show_progress
from markov.cli.options import (
    Json,
    Model,
    Output,
    Scheduler,
    Tokenizer,
    Workers,
    connect_cluster,
    format_examples,
    list_tokenizer_files,
    load_model,
    print_fields,
    print_model_info,
)
from markov.corpus.paths import expand_paths, expand_wildcards
from markov.ngram import NgramModel
from markov.storage import native
from markov.storage.formats import check_output
from markov.tokenizers.protocol import get_public_name
from markov.tokenizers.registry import resolve_tokenizer
from markov.training import count_sources

app = Typer()

Files = Annotated[
    list[Path],
    Argument(metavar="FILE...", help="Text, saved counts or directories; - is standard input."),
]
Order = Annotated[int, Option(metavar="N", help="The longest n-gram, 1 to 8.")]
NewTokenizer = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="jieba, words, rjieba, space (for segmented text), char or a SentencePiece model. "
        "By default that of any saved counts, else jieba for Chinese and words for other text.",
    ),
]
UserDict = Annotated[
    Path | None, Option(metavar="FILE", help="Words for jieba, as its load_userdict takes them.")
]
Index = Annotated[
    bool, Option("--index", help="Store the index too: processes share it, and start at once.")
]
Quantize = Annotated[
    int | None,
    Option(metavar="BITS", help="For .klm: store each value in 2 to 25 bits, such as 8."),
]


@app.command(
    epilog=format_examples(
        "markov train titles.txt -o news.lm",
        "markov train titles.txt --smoothing tuned -o news.arpa",
        "markov train words.txt --tokenizer space --order 5 --prune 0,0,1 -o news.arpa.gz",
        "markov train news.csv --field title --encoding gbk -o news.lm",
    )
)
@add_input_options
def train(
    paths: Files,
    output: Output,
    order: Order = 3,
    tokenizer: NewTokenizer = None,
    user_dict: UserDict = None,
    smoothing: Annotated[
        str, Option(metavar="NAME", help="kneser-ney, tuned, witten-bell or additive.")
    ] = "kneser-ney",
    alpha: Annotated[
        float | None, Option(help="Additive smoothing's weight; 1 if not given.")
    ] = None,
    heldout: Annotated[
        Path | None,
        Option(metavar="FILE", help="Other text to tune on. By default some lines are set aside."),
    ] = None,
    growth: Annotated[
        float, Option(metavar="X", help="A tuned model has at most X times the n-grams.")
    ] = 2,
    min_count: Annotated[int, Option(metavar="N", help="Rarer words become <unk>.")] = 1,
    max_vocab: Annotated[
        int | None, Option(metavar="N", help="Keep only the N most frequent words.")
    ] = None,
    prune: Annotated[
        str | None, Option(metavar="N,N,...", help="By order, drop n-grams seen at most so often.")
    ] = None,
    index: Index = False,
    quantize: Quantize = None,
    *,
    reader: InputOptions,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Train a model. A name that ends in .arpa or .arpa.gz gives ARPA, and .klm KenLM's trie."""

    thresholds = _parse_numbers("--prune", prune, int)
    with show_progress(
        reader.read_corpus(paths, _resolve_tokenizer(tokenizer, user_dict))
    ) as corpus:
        heldout_corpus = reader.read_corpus([heldout], None) if heldout else None
        inputs = [*corpus.paths, *(heldout_corpus.paths if heldout_corpus else ())]
        check_output(output, inputs + list_tokenizer_files(tokenizer, user_dict), index, quantize)
        with connect_cluster(workers, scheduler) as client:
            model = NgramModel.train(
                corpus,
                order,
                smoothing=smoothing,
                alpha=alpha,
                heldout=heldout_corpus,
                growth=growth,
                min_count=min_count,
                max_vocab=max_vocab,
                prune=thresholds,
                client=client,
            )
    _save_model(model, output, as_json, index, quantize)


@app.command(
    epilog=format_examples(
        "markov count monday.txt -o monday.counts",
        "markov train monday.counts tuesday.txt -o news.lm",
    )
)
@add_input_options
def count(
    paths: Files,
    output: Output,
    order: Order = 3,
    tokenizer: NewTokenizer = None,
    user_dict: UserDict = None,
    *,
    reader: InputOptions,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Save counts, to train from later beside more text."""

    with show_progress(
        reader.read_corpus(paths, _resolve_tokenizer(tokenizer, user_dict))
    ) as corpus:
        check_output(output, [*corpus.paths, *list_tokenizer_files(tokenizer, user_dict)])
        with connect_cluster(workers, scheduler) as client:
            counts = count_sources.collect_counts(corpus, order, None, client)
    native.save_counts(output, counts)
    print_fields(
        {
            "counts": output,
            "order": order,
            "tokenizer": counts.tokenizer and counts.tokenizer.name,
            "ngrams": counts.trie.sizes,
        },
        as_json,
    )


@app.command(
    epilog=format_examples(
        "markov convert news.lm news.arpa.gz",
        "markov convert news.lm served.lm --index",
        "markov convert news.lm small.klm --quantize 8",
        "markov convert kenlm.arpa news.lm --tokenizer jieba",
    )
)
def convert(
    model: Model,
    output: Annotated[
        str, Argument(metavar="OUT", help="Ours, or by name .arpa, .arpa.gz or .klm.")
    ],
    tokenizer: Tokenizer = None,
    user_dict: UserDict = None,
    index: Index = False,
    quantize: Quantize = None,
    as_json: Json = False,
) -> None:
    """Convert between our format, ARPA and KenLM's trie, or add an index."""

    check_output(output, [model, *list_tokenizer_files(tokenizer, user_dict)], index, quantize)
    _save_model(NgramModel.load(model, tokenizer, user_dict), output, as_json, index, quantize)


@app.command(
    epilog=format_examples(
        "markov prune news.lm --size 100000 -o small.lm",
        "markov prune news.arpa --threshold 1e-7 -o small.arpa",
    )
)
def prune(
    model: Model,
    output: Output,
    threshold: Annotated[
        float | None, Option(help="Drop n-grams that change perplexity by less than this fraction.")
    ] = None,
    size: Annotated[int | None, Option(metavar="N", help="Keep N n-grams in total.")] = None,
    tokenizer: Tokenizer = None,
    as_json: Json = False,
) -> None:
    """Shrink a model by relative entropy."""

    check_output(output, [model])
    _save_model(load_model(model, tokenizer).prune(threshold, size=size), output, as_json)


@app.command(
    epilog=format_examples(
        "markov mix news.lm books.lm --weights 0.7,0.3 -o both.lm",
        "markov mix news.lm books.lm --heldout dev.txt -o both.lm",
    )
)
@add_input_options
def mix(
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="Ours, ARPA or KenLM tries.")],
    output: Output,
    weights: Annotated[str | None, Option(metavar="W,W,...", help="Equal if not given.")] = None,
    heldout: Annotated[
        Path | None, Option(metavar="FILE", help="Fit the weights to this text.")
    ] = None,
    tokenizer: Tokenizer = None,
    *,
    reader: InputOptions,
    as_json: Json = False,
) -> None:
    """Interpolate models into one."""

    models = expand_wildcards(models)
    check_output(output, [*models, *(expand_paths(heldout) if heldout else [])])
    mixture_weights, parts = (
        _parse_numbers("--weights", weights, float),
        [load_model(path, tokenizer) for path in models],
    )
    text = (
        show_progress(reader.read_corpus([heldout], parts[0].tokenizer))
        if heldout
        else nullcontext()
    )
    with text as corpus:
        mixture = NgramModel.mix(parts, mixture_weights, corpus)
    _save_model(mixture, output, as_json)


def _save_model(
    model: NgramModel, output: str, as_json: bool, index: bool = False, quantize: int | None = None
) -> None:
    model.save(output, index, quantize=quantize)
    print_model_info(model, output, as_json)


def _resolve_tokenizer(name: str | None, user_dict: Path | None) -> str | None:

    tokenizer = resolve_tokenizer(name, user_dict)
    return get_public_name(tokenizer) if tokenizer else None


def _parse_numbers(option: str, text: str | None, number_type: type) -> list[Any] | None:
    try:
        return (
            None if text is None else [number_type(part) for part in text.replace(",", " ").split()]
        )
    except ValueError:
        raise ValueError(f"{option} takes numbers with commas between them, not {text!r}") from None
