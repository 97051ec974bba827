"""The commands that query a model."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from markov import validation
from markov.cli.input_options import InputOptions, add_input_options, show_progress
from markov.cli.options import (
    Json,
    Model,
    Prefix,
    Tokenizer,
    decode_argument,
    format_examples,
    load_model,
    print_fields,
    print_json,
    print_model_info,
)
from markov.files.atomic_write import check_standard_streams

app = Typer()

Text = Annotated[Path, Argument(metavar="FILE", help="Text; - is standard input.")]


@app.command(
    epilog=format_examples(
        "echo 我爱吃苹果 | markov score news.lm", "markov score news.lm titles.txt --json"
    )
)
@add_input_options
def score(
    model: Model,
    path: Text = Path("-"),
    tokenizer: Tokenizer = None,
    *,
    reader: InputOptions,
    as_json: Json = False,
) -> None:
    """Print each line's natural log probability.

    One line comes out for each line in, empty ones too.
    """
    lm = load_model(model, tokenizer)
    line = '{"log_prob": %.6f}\n' if as_json else "%.6f\n"
    corpus = reader.read_corpus([path], lm.tokenizer)
    check_standard_streams([model, *corpus.paths])
    with show_progress(corpus, not sys.stdout.isatty()) as corpus:
        for log_probs in lm.stream_log_probs(corpus):
            print(line * len(log_probs) % tuple(log_probs.tolist()), end="", flush=True)


@app.command(epilog=format_examples("markov perplexity news.lm held-out.txt --json"))
@add_input_options
def perplexity(
    model: Model,
    path: Text,
    tokenizer: Tokenizer = None,
    *,
    reader: InputOptions,
    as_json: Json = False,
) -> None:
    """Measure how well a model predicts a text."""
    lm = load_model(model, tokenizer)
    with show_progress(reader.read_corpus([path], lm.tokenizer)) as corpus:
        evaluation = lm.evaluate(corpus)
    print_fields(evaluation._asdict(), as_json)


@app.command("next", epilog=format_examples("markov next news.lm 国产航母 -k 5"))
def next_words(
    model: Model,
    prefix: Prefix = "",
    k: Annotated[int, Option("-k", metavar="N", help="How many words.")] = 10,
    tokenizer: Tokenizer = None,
    as_json: Json = False,
) -> None:
    """List the most probable next words."""
    best = load_model(model, tokenizer).next_words(decode_argument(prefix), k)
    if as_json:
        return print_json([{"word": word, "probability": p} for word, p in best])
    for word, probability in best:
        print(f"{word}\t{probability:.6g}")


@app.command(
    epilog=format_examples(
        "markov generate news.lm 国产 -n 5 --seed 1",
        "markov generate news.lm --strategy sample --temperature 0.8",
        "markov generate news.lm 国产 --strategy beam --stop ？ --not-in titles.txt",
    )
)
@add_input_options
def generate(
    model: Model,
    prefix: Prefix = "",
    strategy: Annotated[
        str, Option(metavar="NAME", help="fluent, sample (exact draws), greedy or beam.")
    ] = "fluent",
    n: Annotated[
        int, Option("-n", metavar="N", min=1, help="How many sentences; greedy has one.")
    ] = 5,
    seed: Annotated[int | None, Option(metavar="N", help="Makes random text repeat.")] = None,
    temperature: Annotated[
        float | None, Option(help="Below 1 is less random, above 1 more.")
    ] = None,
    top_k: Annotated[int | None, Option(metavar="N", help="Draw from the best N words.")] = None,
    top_p: Annotated[
        float | None, Option(help="Draw from the best words with this total probability.")
    ] = None,
    width: Annotated[
        int | None, Option(metavar="N", help="The beam width; by default -n, and at least 5.")
    ] = None,
    min_length: Annotated[
        int | None, Option(metavar="N", help="The minimum number of new words.")
    ] = None,
    max_length: Annotated[
        int | None, Option(metavar="N", help="The maximum number of new words; about 50.")
    ] = None,
    stop: Annotated[
        list[str] | None, Option(metavar="WORD", help="End with it. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="WORD", help="Never write it. Repeatable.")
    ] = None,
    no_repeat_ngram: Annotated[int | None, Option(metavar="N", help="No N words recur.")] = None,
    not_in: Annotated[
        Path | None, Option(metavar="FILE", help="Leave out this text's sentences.")
    ] = None,
    tokenizer: Tokenizer = None,
    *,
    reader: InputOptions,
    as_json: Json = False,
) -> None:
    """Continue a prefix, or write whole sentences."""
    validation.validate_choice("--strategy", strategy, ("fluent", "sample", "greedy", "beam"))
    is_random = strategy in ("fluent", "sample")
    if not is_random and (temperature, top_k, top_p) != (None, None, None):
        raise ValueError("--temperature, --top-k and --top-p belong to --strategy fluent or sample")
    if strategy != "beam" and width is not None:
        raise ValueError("--width belongs to --strategy beam")
    lm, prefix = load_model(model, tokenizer), decode_argument(prefix)
    options: dict[str, Any] = {
        "min_length": min_length,
        "max_length": max_length,
        "stop_words": list(map(decode_argument, stop or [])),
        "exclude": list(map(decode_argument, exclude or [])),
        "no_repeat_ngram": no_repeat_ngram,
    }
    if not_in:
        options["not_in"] = reader.read_corpus([not_in], lm.tokenizer)
    if is_random:
        generate_sentences = lm.generate if strategy == "fluent" else lm.sample
        scale = 1.0 if temperature is None else temperature
        found = generate_sentences(
            prefix, n, temperature=scale, top_k=top_k, top_p=top_p, seed=seed, **options
        )
    elif strategy == "beam":
        found = lm.beam_search(prefix, max(n, 5) if width is None else width, **options)[:n]
    else:
        found = [lm.greedy(prefix, **options)]
    if as_json:
        return print_json([hypothesis._asdict() for hypothesis in found])
    print("\n".join(hypothesis.text for hypothesis in found))


@app.command(epilog=format_examples("markov info news.lm"))
def info(model: Model, tokenizer: Tokenizer = None, as_json: Json = False) -> None:
    """Describe a model."""
    lm = load_model(model, tokenizer)
    print_model_info(lm, model, as_json, **({"structure": lm.structure} if lm.structure else {}))
