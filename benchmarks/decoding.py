"""One word at a time, beside KenLM's Python module; and the manual's pinyin decoder."""

import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import kenlm_peer as kenlm
from benchmarks import peers
from benchmarks.harness import Row, Timing, run_command, time_interleaved
from benchmarks.kenlm_peer import get_scratch_path
from markov import NgramModel
from markov import kenlm as ours
from markov.table.backoff import LN_10

WORDS = 100_000  # at most, of the held-out text
BATCH = 1000
TYPED = 1000  # held-out lines, at most
SMOOTHERS = ["kneser-ney", "tuned"]


def measure_rows() -> Iterator[Row]:
    for size, order in kenlm.CASES:
        yield from _measure_steps(kenlm.train_model(size, order), size)


def generate_notes() -> Iterator[str]:
    page = (Path(__file__).parents[1] / "docs/decoding.md").read_text(encoding="utf-8")
    manual: dict[str, Any] = {}
    exec(
        next(block for block in re.findall("(?s)```python(.*?)```", page) if "def decode" in block),
        manual,
    )
    yield "\n| Corpus | Model | Characters right | Lines right | A syllable |\n" + "|---" * 5 + "|"
    for size in ("small", "medium"):
        train, test = (
            path.read_text(encoding="utf-8").replace(" ", "").split()
            for path in peers.get_corpus_paths(size)
        )
        homophones, test = manual["homophones_in"](train), test[:TYPED]
        typed, truth = list(map(manual["spell"], test)), np.array(list("".join(test)))
        chinese = np.concatenate(typed) != truth
        for order, smoothing in [(1, SMOOTHERS[0]), *((4, name) for name in SMOOTHERS)]:
            model = NgramModel.train(train, order, tokenizer="char", smoothing=smoothing)
            decode = partial(manual["decode"], model, homophones)
            decode(typed[0])
            start = time.perf_counter()
            found = list(map(decode, typed))
            each = Timing((time.perf_counter() - start) / len(truth))
            right = (np.array(list("".join(found))) == truth)[chinese].mean()
            whole = np.mean([a == b for a, b in zip(found, test, strict=True)])
            yield f"| {size} | {smoothing}, order {order} | {right:.2%} | {whole:.1%} | {each} |"


def _measure_steps(model: NgramModel, size: str) -> Iterator[Row]:
    model.save(get_scratch_path("decoding.arpa"))
    run_command(
        kenlm.make_build_binary_command(
            get_scratch_path("decoding.arpa"), get_scratch_path("decoding.bin")
        )
    )
    reference, drop_in = kenlm.load_model(get_scratch_path("decoding.bin")), ours.Model(model)
    lines = kenlm.read_heldout(size)
    words = [word for line in lines for word in [*line.split(), "</s>"]][:WORDS]
    peer_steps = _collect_steps(reference, kenlm.import_kenlm().State, words)
    markov_steps = _collect_steps(drop_in, ours.State, words)
    states, ids = np.array([state._context for state, _ in markov_steps]), model.word_ids(words)

    def score_steps(
        lm: Any, new_state: Callable[[], Any], steps: list[tuple[Any, str]]
    ) -> list[float]:
        score, next_state = lm.BaseScore, new_state()
        return [score(state, word, next_state) for state, word in steps]

    def make_batch_scorer(inputs: Any) -> Callable[[], list[np.ndarray]]:
        starts = range(0, len(words), BATCH)
        parts = [(states[i : i + BATCH], inputs[i : i + BATCH]) for i in starts]
        return lambda: [model.step(*part)[0] for part in parts]

    peer_loop = partial(score_steps, reference, kenlm.import_kenlm().State, peer_steps)
    markov_loop = partial(score_steps, drop_in, ours.State, markov_steps)
    for scores in (markov_loop(), np.concatenate(make_batch_scorer(words)()) / LN_10):
        np.testing.assert_allclose(scores, peer_loop(), rtol=1e-4, atol=1e-6)
    timings = time_interleaved(
        peer_loop, markov_loop, make_batch_scorer(ids), make_batch_scorer(words)
    )
    peer, single, by_id, by_name = (timing.per(len(words)) for timing in timings)
    case = f"{size}, order {model.order}"
    yield Row(f"`BaseScore`, {case}", single, "`kenlm`", peer, 0.5)
    yield Row(f"`step`, a word, ids, {case}", by_id, "`kenlm`", peer, 4)
    yield Row(f"`step`, a word, strings, {case}", by_name, "`kenlm`", peer, 4)
    timings = time_interleaved(
        *(partial(_score_lines, lm, lines) for lm in (reference, drop_in)), repeats=5
    )
    peer, whole = (timing.per(len(lines)) for timing in timings)
    yield Row(f"`score`, a sentence, {case}", whole, "`kenlm`", peer)


def _score_lines(model: Any, lines: list[str]) -> list[float]:
    return [model.score(line) for line in lines]


def _collect_steps(
    model: Any, new_state: Callable[[], Any], words: list[str]
) -> list[tuple[Any, str]]:
    """Each word with the state before it."""
    model.BeginSentenceWrite(start := new_state())
    steps, state = [], start
    for word in words:
        steps.append((state, word))
        model.BaseScore(state, word, next_state := new_state())
        state = start if word == "</s>" else next_state
    return steps
