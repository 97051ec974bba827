"""Scoring beside KenLM's Python module."""

from collections.abc import Iterator
from functools import partial

from benchmarks import kenlm_peer as kenlm
from benchmarks.harness import Row, run_command, time_interleaved
from benchmarks.kenlm_peer import get_scratch_path
from markov import NgramModel


def measure_rows() -> Iterator[Row]:
    for size, order in kenlm.CASES:
        yield from _measure_scoring(kenlm.train_model(size, order), size)


def _measure_scoring(model: NgramModel, size: str) -> Iterator[Row]:
    model.save(get_scratch_path("ours.arpa"))
    run_command(
        kenlm.make_build_binary_command(
            get_scratch_path("ours.arpa"), get_scratch_path("kenlm.bin")
        )
    )
    reference, lines = kenlm.load_model(get_scratch_path("kenlm.bin")), kenlm.read_heldout(size)
    kenlm.check_agreement(model, reference, lines)
    peer, one_thread, two_threads, per_sentence = time_interleaved(
        lambda: [reference.score(line) for line in lines],
        partial(model.log_probs, lines, threads=1),
        partial(model.log_probs, lines, threads=2),
        lambda: [model.log_prob(line) for line in lines],
    )
    case = f"{size}, order {model.order}"
    yield Row(f"`log_probs`, 1 thread, {case}", one_thread, "`kenlm`", peer, 2)
    yield Row(f"`log_probs`, 2 threads, {case}", two_threads, "`kenlm`", peer, 4)
    timing, peer_timing = per_sentence.per(len(lines)), peer.per(len(lines))
    yield Row(f"`log_prob`, a sentence, {case}", timing, "`kenlm`", peer_timing, 1)
