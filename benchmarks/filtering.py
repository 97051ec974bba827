"""`markov filter` on 100 MB of JSON lines beside a loop over KenLM; one model for each class."""

import json
import random
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import kenlm_peer as kenlm
from benchmarks import peers
from benchmarks.harness import Command, Row, run_command, summarize_timings
from benchmarks.kenlm_peer import MARKOV, get_scratch_path
from markov import NgramModel, datasets, tokenize

_LOOP = """
import json, sys
sys.path.append(sys.argv[1])
import kenlm

model, tokenizer, limit = kenlm.Model(sys.argv[2]), sys.argv[3], float(sys.argv[4])
if tokenizer == "jieba":
    from jieba import cut
records, out = open(sys.argv[5], encoding="utf-8"), open(sys.argv[6], "w", encoding="utf-8")
with records, out:
    for record in records:
        total = tokens = 0
        for line in json.loads(record)["text"].split("\\n"):
            if tokenizer == "space":
                tokens += line.count(" ") + 2
            else:
                words = line if tokenizer == "char" else list(cut(line))
                line, tokens = " ".join(words), tokens + len(words) + 1
            total += model.score(line)
        if 10 ** (-total / tokens) <= limit:
            out.write(record)
"""


def measure_rows() -> Iterator[Row]:
    yield from _measure_filter("space", 100)
    yield from _measure_filter("char", 100)
    yield from _measure_filter("jieba", 10)


def _measure_filter(tokenizer: str, megabytes: int) -> Iterator[Row]:
    """Documents of five sentences that the trigram model has not seen. About half pass."""
    training, others = (
        _read_sentences(path, tokenizer) for path in peers.get_corpus_paths("medium")
    )
    lm, model, binary = (
        NgramModel.train(training, tokenizer=tokenizer),
        *map(get_scratch_path, ("f.lm", "f.bin")),
    )
    lm.save(model)
    lm.save(get_scratch_path("f.arpa"))
    run_command(kenlm.make_build_binary_command(get_scratch_path("f.arpa"), binary))

    records, rng = get_scratch_path("records.jsonl"), random.Random(0)
    with records.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            text, url = "\n".join(rng.choices(others, k=5)), f"https://example.org/{file.tell()}"
            file.write(json.dumps({"url": url, "text": text}, ensure_ascii=False).encode() + b"\n")
    sample = ["\n".join(rng.choices(others, k=5)) for _ in range(2000)]
    max_perplexity = f"{np.median(lm.perplexities(sample)):.3g}"

    output, peer_output = get_scratch_path("ours.jsonl"), get_scratch_path("theirs.jsonl")
    command: Command = [*MARKOV, "filter", model, records, "-o", output]
    peer = (
        peers.install_kenlm(),
        binary,
        tokenizer,
        max_perplexity,
        records,
        peer_output,
    )
    commands: list[Command] = [
        [*command, "--keep", "0.5"],
        [*command, "--max-perplexity", max_perplexity, "--annotate"],
        [*command, "--max-perplexity", max_perplexity],
        [sys.executable, "-c", _LOOP, *peer],
    ]
    run_command(commands[0])  # compiles the kernels
    rounds = [[run_command(each)[0] for each in commands] for _ in range(3)]
    by_fraction, annotating, plain, loop = map(summarize_timings, zip(*rounds, strict=True))
    kept = [set(path.read_bytes().splitlines()) for path in (output, peer_output)]
    assert len(kept[0] ^ kept[1]) < 1e-4 * len(kept[1])  # KenLM sums in single precision
    yield Row(f"{megabytes} MB, `{tokenizer}`", plain, "`json` and KenLM", loop, 3)
    yield Row("The same with `--annotate`", annotating)
    yield Row("The same with `--keep 0.5`", by_fraction)


def _read_sentences(path: Path, tokenizer: str) -> list[str]:
    text = path.read_text(encoding="utf-8").replace("。 ", "。\n")
    return (text if tokenizer == "space" else text.replace(" ", "")).splitlines()


def generate_notes() -> Iterator[str]:
    """The class whose model gives a headline the highest probability, with the class's own."""
    path = datasets.get_data_directory() / "toutiao_raw.txt"
    if not path.exists():
        yield f"\nOne model for each class: skipped, as Toutiao's records are not in {path}"
        return
    rows = [line.split("_!_") for line in path.read_text(encoding="utf-8").split("\n") if line]
    labelled = list({row[3]: row[2] for row in rows}.items())
    test = labelled[9::10]
    del labelled[9::10]
    sizes = Counter(label for _, label in labelled)
    yield f"\n{len(sizes)} classes of {min(sizes.values())} to {max(sizes.values()):,} headlines\n"
    yield f"| Tokens | Order | Vocabulary | Accuracy on {len(test)} headlines |\n|---|---|---|---|"
    for tokenizer, order in [("jieba", 3), ("char", 3), ("char", 2), ("char", 1)]:
        words = set(chain.from_iterable(tokenize(text, tokenizer) for text, _ in labelled))
        vocabularies: dict[str, Any] = {"Each its own": None, "Shared": words}
        for name, vocabulary in vocabularies.items():
            scores = []
            for label, size in sizes.items():
                texts = [text for text, text_label in labelled if text_label == label]
                lm = NgramModel.train(texts, order, tokenizer=tokenizer, vocabulary=vocabulary)
                scores.append(lm.log_probs([text for text, _ in test]) + np.log(size))
            right = np.array(list(sizes))[np.argmax(scores, axis=0)] == [x for _, x in test]
            yield f"| `{tokenizer}` | {order} | {name} | {right.mean():.1%} |"
