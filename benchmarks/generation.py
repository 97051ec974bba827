"""Random text beside markovify: how fast it comes, and how well it reads."""

import functools
import random
import statistics
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count, pairwise
from typing import Any

from benchmarks import kenlm_peer as kenlm
from benchmarks import peers
from benchmarks.harness import Row, Timing, time_interleaved
from markov import NgramModel, read_corpus
from markov.datasets import load_toutiao
from markov.tokenizers.brackets import are_balanced

BATCH = 10_000
SINGLES = 2000
JUDGED = 2000
Sentences = list[list[str]]


@functools.cache
def _import_markovify() -> Any:
    sys.path.append(str(peers.install_package("markovify")))
    import markovify

    return markovify


def measure_rows() -> Iterator[Row]:
    for size, order in kenlm.CASES:
        if size != "large":  # markovify needs many gigabytes there
            yield from _measure_sampling(size, order)
    yield _measure_generate()


def _measure_sampling(size: str, order: int) -> Iterator[Row]:
    model, sentences = (
        kenlm.train_model(size, order),
        list(read_corpus(peers.get_corpus_paths(size)[0], "space")),
    )
    chain = _import_markovify().Chain(sentences, order - 1).compile()

    def sample_markovify() -> int:
        walks = [chain.walk() for _ in range(BATCH)]
        list(map(" ".join, walks))  # ours come with their text too
        return sum(map(len, walks))

    def sample_markov() -> int:
        return sum(len(h.tokens) for h in model.sample(n=BATCH, seed=0, max_length=10_000))

    timing, peer = time_interleaved(sample_markov, sample_markovify, repeats=5)
    timing, peer = timing.per(sample_markov()), peer.per(sample_markovify())
    yield Row(f"`sample`, a token of a batch, {size}, order {order}", timing, "markovify", peer, 2)
    if size == "small":  # the medium corpus's lines run past the default `max_length`
        timing, peer = _time_single_calls(model.sample, chain.walk)
        yield Row(f"`sample`, one sentence, {size}, order {order}", timing, "markovify", peer, 1)
        seeds = count()
        timing, peer = _time_single_calls(lambda: model.sample(seed=next(seeds)), chain.walk)
        yield Row(f"The same with a seed, {size}, order {order}", timing, "markovify", peer, 1)


def _measure_generate() -> Row:
    sentences = list(read_corpus(peers.get_corpus_paths("small")[0], "space"))
    timing, peer = _time_single_calls(
        kenlm.train_model("small", 3).generate, _make_markovify_generator(sentences)
    )
    return Row("`generate`, one sentence, small", timing, "markovify's `make_sentence`", peer)


def _time_single_calls(*calls: Callable[[], object]) -> list[Timing]:
    def repeat(call: Callable[[], object]) -> None:
        for _ in range(SINGLES):
            call()

    timings = time_interleaved(*(functools.partial(repeat, call) for call in calls), repeats=5)
    return [timing.per(SINGLES) for timing in timings]


def _make_markovify_generator(sentences: Sentences) -> Callable[[], str]:
    """Two words of memory, as our trigrams have, and the usual check against reciting."""
    text = _import_markovify().Text(None, state_size=2, parsed_sentences=sentences).compile()
    return functools.partial(text.make_sentence, tries=100)


def generate_notes() -> Iterator[str]:
    """The generators learn half of the different headlines, and the judge learns the other half."""
    headlines = list({"".join(line.split()): line.split() for line in load_toutiao()}.values())
    random.seed(0)  # markovify draws from it too
    random.shuffle(headlines)
    training, judge_training = headlines[::2], headlines[1::2]
    judge = NgramModel.train(map("".join, judge_training), 4, tokenizer="char")
    model, peer = NgramModel.train(training, tokenizer="space"), _make_markovify_generator(training)
    written = {
        "`generate`": [model.generate(seed=seed)[0].tokens for seed in range(JUDGED)],
        "markovify": [peer().split() for _ in range(JUDGED)],
        "`sample`": [h.tokens for h in model.sample(n=JUDGED, seed=0)],
        "Real headlines": training[:JUDGED],
    }
    lines, pairs = (
        set(map("".join, training)),
        {pair for words in training for pair in pairwise(words)},
    )
    yield (
        f"\n| {JUDGED:,} sentences | Judged perplexity | Characters | Distinct | Unseen pair "
        "| Unbalanced | Under 5 characters | Copy | Final ？ | Commonest ending |\n"
        + "|---" * 10
        + "|"
    )
    for name, sentences in written.items():
        texts = list(map("".join, sentences))
        counts = [
            len(set(texts)),
            sum(not pairs.issuperset(pairwise(words)) for words in sentences),
            sum(not are_balanced(text) for text in texts),
            sum(len(text) < 5 for text in texts),
            sum(text in lines for text in texts),
            sum(text.endswith("？") for text in texts),
            Counter(tuple(words[-3:]) for words in sentences).most_common(1)[0][1],
        ]
        fractions = " | ".join(f"{x / JUDGED:.1%}" for x in counts)
        length = statistics.mean(map(len, texts))
        yield f"| {name} | {judge.perplexity(texts):.0f} | {length:.0f} | {fractions} |"
