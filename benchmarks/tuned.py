"""Tuned smoothing beside `lmplz`: perplexity as KenLM scores both ARPA files, and training time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import kenlm_peer as kenlm
from benchmarks import peers
from benchmarks.harness import Row, Timing, run_command
from benchmarks.kenlm_peer import MARKOV, get_scratch_path
from markov import NgramModel, read_corpus

TARGETS = {1: 0.025, 2: 0.08, 4: 0.10}  # by growth, for Chinese words at order 3


def measure_rows() -> Iterator[Row]:
    """A million tokens may take 30 s, and ten times the tokens twelve times as long."""

    def train(text: Path) -> Timing:
        options = ["--tokenizer", "space", "--smoothing", "tuned"]
        return run_command([*MARKOV, "train", text, "-o", get_scratch_path("tuned.lm"), *options])[
            0
        ]

    train(peers.get_corpus_paths("small")[0])  # compiles the kernels
    yield Row("`markov train`, small", train(peers.get_corpus_paths("small")[0]))
    yield Row(
        "`markov train`, medium", train(peers.get_corpus_paths("medium")[0]), "Limit", Timing(30), 1
    )
    whole, tenth = peers.get_corpus_paths("large")[0], get_scratch_path("tuned-tenth.txt")
    tenth.write_bytes(b"".join(whole.read_bytes().splitlines(keepends=True)[::10]))
    yield Row("`markov train`, large", train(whole), "A tenth of it", train(tenth), 1 / 12)


def generate_notes() -> Iterator[str]:
    yield "\n| Text | Order | `lmplz` | Growth | N-grams | Known words | All words | Target |"
    yield "|---" * 8 + "|"
    headlines, newspaper = _load_distinct_lines("small"), _load_distinct_lines("medium")
    for name, lines in {"Toutiao": headlines, "People's Daily": newspaper}.items():
        yield from _compare_with_lmplz(name, lines, 3, [1, 2, 4], has_targets=True)
    yield from _compare_with_lmplz("People's Daily", newspaper, 5, [2])
    # No feature or constant of the tuner was chosen on these two texts.
    yield from _compare_with_lmplz("Chinese reviews", _load_distinct_lines("reviews"), 3, [2])
    yield from _compare_with_lmplz("English", _load_distinct_lines("large")[:120_000], 3, [1, 2, 4])
    for name, lines in {"Toutiao": headlines, "People's Daily": newspaper}.items():
        characters = list(dict.fromkeys(" ".join(line.replace(" ", "")) for line in lines))
        yield from _compare_with_lmplz(f"{name}, characters", characters, 4, [1, 2])


def _load_distinct_lines(size: str) -> list[str]:
    text = "".join(path.read_text(encoding="utf-8") for path in peers.get_corpus_paths(size))
    return list(dict.fromkeys(text.split("\n")[:-1]))


def _compare_with_lmplz(
    name: str, lines: list[str], order: int, growths: list[int], has_targets: bool = False
) -> Iterator[str]:
    """Both get the same nine tenths. Tuning sets its own lines aside, and never sees the rest."""
    text, arpa, test = get_scratch_path("tuned.txt"), get_scratch_path("tuned.arpa"), lines[9::10]
    training = (line + "\n" for i, line in enumerate(lines) if i % 10 != 9)
    text.write_text("".join(training), encoding="utf-8")
    run_command(kenlm.make_lmplz_command("medium", order, text, arpa))
    size, (known, overall) = (
        sum(NgramModel.load(arpa).ngram_counts),
        _compute_perplexities(arpa, test),
    )
    for growth in growths:
        lm = NgramModel.train(read_corpus(text, "space"), order, smoothing="tuned", growth=growth)
        lm.save(arpa)
        changes = _compute_perplexities(arpa, test) / [known, overall] - 1
        is_met = changes.max() <= -TARGETS[growth] and sum(lm.ngram_counts) <= growth * size
        verdict = f"{-TARGETS[growth]:.1%}, {'met' if is_met else '**missed**'}"
        cells = [name, order, f"{known:.1f}, {overall:.1f}", growth, f"{sum(lm.ngram_counts):,}"]
        cells += [*(f"{change:+.1%}" for change in changes), verdict if has_targets else ""]
        yield f"| {' | '.join(map(str, cells))} |"


def _compute_perplexities(arpa: Path, lines: list[str]) -> np.ndarray:
    """By KenLM: of the words that the model knows, and of all."""
    model = kenlm.load_model(arpa)
    log10, _, is_unknown = np.array([x for line in lines for x in model.full_scores(line)]).T
    return 10 ** -np.array([log10[is_unknown == 0].mean(), log10.mean()])
