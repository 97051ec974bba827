"""Training, and reading and writing ARPA, beside KenLM's tools."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks import kenlm_peer as kenlm
from benchmarks import peers
from benchmarks.harness import Command, Row, Timing, run_command, time_call, time_commands
from benchmarks.kenlm_peer import MARKOV, get_scratch_path
from markov import NgramModel, read_corpus


def measure_rows() -> Iterator[Row]:
    for size, order in kenlm.CASES:
        yield from _measure_segmented(size, order)
    for order in (3, 5):
        yield _measure_raw(order)
    yield from _measure_pruning()
    yield from _measure_scaling()


def _build_index(model: NgramModel) -> None:
    model.log_prob("a")  # builds the hash index


def _measure_segmented(size: str, order: int) -> Iterator[Row]:
    case, text = f"{size}, order {order}", peers.get_corpus_paths(size)[0]
    arpa, binary, model_path = (
        get_scratch_path("kenlm.arpa"),
        get_scratch_path("kenlm.bin"),
        get_scratch_path("ours.lm"),
    )
    lmplz = time_commands(kenlm.make_lmplz_command(size, order, text, arpa))
    build = time_commands(kenlm.make_build_binary_command(arpa, binary))
    both = Timing(lmplz.seconds + build.seconds, max(lmplz.megabytes or 0, build.megabytes or 0))

    in_process = time_call(lambda: _build_index(kenlm.train_model(size, order)))
    yield Row(f"File to queryable model, {case}", in_process, "`lmplz`", lmplz, 5)
    options = ["--order", str(order), "--tokenizer", "space"]
    command = time_commands([*MARKOV, "train", text, "-o", model_path, *options])
    target = 3 if size == "large" else None
    yield Row(
        f"`markov train`, {case}",
        command,
        "`lmplz`, `build_binary`",
        both,
        target,
    )

    model, reference = NgramModel.load(model_path), kenlm.load_model(binary)
    for read in (model, NgramModel.load(arpa, "space")):
        kenlm.check_agreement(read, reference, kenlm.read_heldout(size))
    assert model_path.stat().st_size <= binary.stat().st_size
    reading = time_call(lambda: _build_index(NgramModel.load(arpa)), 3)
    yield Row(f"Read ARPA, {case}", reading, "`build_binary`", build, 1)
    writing = time_call(partial(model.save, get_scratch_path("ours.arpa")), 3)
    yield Row(f"Write ARPA, {case}", writing, "`lmplz`", lmplz, 1)


def _measure_raw(order: int) -> Row:
    raw, segmented, arpa = (
        get_scratch_path("raw.txt"),
        get_scratch_path("cut.txt"),
        get_scratch_path("kenlm.arpa"),
    )
    raw.write_bytes(peers.get_corpus_paths("medium")[0].read_bytes().replace(b" ", b""))
    jieba: Command = [
        "sh",
        "-c",
        'exec "$0" -m jieba -q -d " " "$1" > "$2"',
        sys.executable,
        raw,
        segmented,
    ]
    run_command(jieba)  # fills its cache
    peer_timing = time_commands(
        jieba,
        kenlm.make_lmplz_command("medium", order, segmented, arpa),
        kenlm.make_build_binary_command(arpa, get_scratch_path("kenlm.bin")),
    )
    timing = time_commands(
        [*MARKOV, "train", raw, "-o", get_scratch_path("ours.lm"), "--order", str(order)]
    )
    assert list(read_corpus(raw)) == list(read_corpus(segmented, "space"))
    work = f"`markov train`, medium without spaces, order {order}"
    return Row(work, timing, "`jieba`, `lmplz`, `build_binary`", peer_timing, 2)


def _measure_pruning() -> Iterator[Row]:
    text, arpa = peers.get_corpus_paths("medium")[0], get_scratch_path("kenlm.arpa")
    for thresholds in ([0, 0, 1], [1, 1, 2]):
        listed = list(map(str, thresholds))
        peer_timing = time_commands(
            kenlm.make_lmplz_command("medium", 3, text, arpa, "--prune", *listed)
        )
        train = partial(kenlm.train_model, "medium", 3, prune=thresholds)
        assert train().ngram_counts == NgramModel.load(arpa).ngram_counts
        kenlm.check_agreement(train(), kenlm.load_model(arpa), kenlm.read_heldout("medium"))
        work = f"Train with `prune={thresholds}`, medium"
        yield Row(work, time_call(train), "`lmplz --prune`", peer_timing)


def _measure_scaling() -> Iterator[Row]:
    """Ten times the tokens may take twelve times as long: a ratio of 1/12."""
    whole, tenth = peers.get_corpus_paths("large")[0], get_scratch_path("tenth.txt")
    tenth.write_bytes(b"".join(whole.read_bytes().splitlines(keepends=True)[::10]))
    options = ["-o", str(get_scratch_path("ours.lm")), "--tokenizer", "space"]
    large, small = (time_commands([*MARKOV, "train", text, *options]) for text in (whole, tenth))
    yield Row("Growth: `markov train`, large", large, "A tenth of it", small, 1 / 12)
    large, small = (
        time_call(partial(NgramModel.train, read_corpus(text, "space"))) for text in (whole, tenth)
    )
    yield Row("Growth: `NgramModel.train`, large", large, "A tenth of it", small, 1 / 12)
