"""What pruning and mixing do to held-out perplexity."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain

from benchmarks import kenlm_peer as kenlm
from benchmarks import peers
from benchmarks.kenlm_peer import get_scratch_path
from markov import NgramModel, tokenize


def generate_notes() -> Iterator[str]:
    yield from _measure_pruning()
    yield ""
    yield from _measure_mixing()


def _measure_pruning() -> Iterator[str]:
    whole, lines = kenlm.train_model("medium", 3), kenlm.read_heldout("medium")
    models = {"Unpruned": whole}
    for counts in ([0, 0, 1], [0, 1, 1]):
        by_count = models[f"`prune={counts}`"] = kenlm.train_model("medium", 3, prune=counts)
        size = sum(by_count.ngram_counts)
        models[f"`prune(size={size})`"] = whole.prune(size=size)
    models |= {f"`prune({threshold})`": whole.prune(threshold) for threshold in (1e-7, 1e-6, 1e-5)}
    yield "| Model | N-grams | File | Perplexity |\n|---|---|---|---|"
    for name, model in sorted(models.items(), key=lambda item: -sum(item[1].ngram_counts)):
        model.save(get_scratch_path("ours.lm"))
        ngrams, megabytes = (
            sum(model.ngram_counts),
            get_scratch_path("ours.lm").stat().st_size / 1e6,
        )
        yield f"| {name} | {ngrams:,} | {megabytes:.1f} MB | {model.perplexity(lines):.1f} |"


def _measure_mixing() -> Iterator[str]:
    """Both corpora are segmented afresh by jieba. No test headline is among the others."""
    headlines, held_out, newspaper = (
        list(dict.fromkeys(path.read_text(encoding="utf-8").replace(" ", "").split()))
        for path in (*peers.get_corpus_paths("small"), peers.get_corpus_paths("medium")[0])
    )
    seen = set(headlines)
    held_out = [line for line in held_out if line not in seen]
    tuning, test = held_out[::2], held_out[1::2]
    frequency = Counter(chain.from_iterable(map(tokenize, headlines + newspaper)))
    train = partial(NgramModel.train, vocabulary=[w for w, count in frequency.items() if count > 1])
    parts = [train(headlines), train(newspaper)]
    fitted = NgramModel.mix(parts, heldout=tuning)
    yield f"| Model, over {fitted.ngram_counts[0]:,} words | Perplexity on {len(test)} headlines |"
    yield "|---|---|"
    for name, model in {
        "Headlines": parts[0],
        "Newspaper": parts[1],
        "Trained on both texts": train(headlines + newspaper),
        "Mixed equally": NgramModel.mix(parts),
        f"Mixed with fitted weights, {fitted.weights[0]:.2f} and {fitted.weights[1]:.2f}": fitted,
    }.items():
        yield f"| {name} | {model.perplexity(test):.1f} |"
