"""What has no peer: single queries, loading, pruning, mixing, and each command on a tiny input."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import kenlm_peer as kenlm
from benchmarks.harness import Command, Row, run_command, time_call, time_commands
from benchmarks.kenlm_peer import MARKOV, get_scratch_path
from markov import NgramModel
from markov.datasets import load_sample


def measure_rows() -> Iterator[Row]:
    for size in ("small", "large"):
        yield from _measure_library(size)
    yield from _measure_commands()


def _measure_library(size: str) -> Iterator[Row]:
    model, path, lines = (
        kenlm.train_model(size, 3),
        get_scratch_path("ours.lm"),
        kenlm.read_heldout(size)[:200],
    )
    prefixes = [" ".join(line.split()[:2]) for line in lines]
    queries: dict[str, Callable[[str], object]] = {
        "`token_scores`": model.token_scores,
        "`next_words`": model.next_words,
        "`greedy`": model.greedy,
        "`beam_search`": model.beam_search,
        "`sample`, one sentence": partial(model.sample, seed=0),
        "`generate`, one sentence": partial(model.generate, seed=0),
    }
    for name, query in queries.items():
        inputs = lines if query == model.token_scores else prefixes
        timing = time_call(partial(lambda f, xs: list(map(f, xs)), query, inputs), 3)
        yield Row(f"{name}, {size}", timing.per(len(inputs)))
    other = NgramModel.train(kenlm.read_heldout(size), tokenizer="space", smoothing="witten-bell")
    operations: dict[str, Callable[[], object]] = {
        "`sample`, 1,000 with `top_k=40`": partial(model.sample, n=1000, top_k=40, seed=0),
        "`sample`, 1,000 with `top_p=0.9`": partial(model.sample, n=1000, top_p=0.9, seed=0),
        "`beam_search`, width 10,000": partial(model.beam_search, prefixes[0], 10_000),
        "`save`": partial(model.save, path),
        "`load`": partial(NgramModel.load, path),
        "`load`, then a first `sample`": lambda: NgramModel.load(path).sample(),
        "`prune(1e-7)`": partial(model.prune, 1e-7),
        "`mix`": partial(NgramModel.mix, [model, other], heldout=lines),
    }
    for name, work in operations.items():
        yield Row(f"{name}, {size}", time_call(work, 3))


def _measure_commands() -> Iterator[Row]:
    text, model, out = (
        get_scratch_path("tiny.txt"),
        get_scratch_path("tiny.lm"),
        get_scratch_path("out.lm"),
    )
    text.write_text("\n".join(load_sample()), encoding="utf-8")
    commands: list[Command] = [
        ["--help"],
        ["train", text, "-o", model],
        ["count", text, "-o", get_scratch_path("tiny.counts")],
        ["score", model, text],
        ["perplexity", model, text],
        ["next", model, "国产"],
        ["generate", model, "国产"],
        ["convert", model, get_scratch_path("tiny.arpa")],
        ["prune", model, "--threshold", "1e-5", "-o", out],
        ["mix", model, get_scratch_path("tiny.arpa"), "-o", out],
        ["info", model],
    ]
    for command in commands:
        run_command([*MARKOV, *command])  # compiles, if need be
        yield Row(f"`markov {command[0]}`, tiny", time_commands([*MARKOV, *command]))
