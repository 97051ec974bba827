"""KenLM's binary files: scoring them, writing the trie, and the size of each format."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import kenlm_peer as kenlm
from benchmarks.harness import Command, Row, time_call, time_commands, time_interleaved
from benchmarks.kenlm_peer import MARKOV, get_scratch_path
from markov import NgramModel

CASES = [("small", 3), ("medium", 5), ("large", 3), ("large", 5)]
_QUANTIZED = "-q", "8", "-b", "8", "-a", "22", "trie"
_STRUCTURES = {"probing": ("probing",), "trie": ("trie",), "8-bit trie": _QUANTIZED}


def _get_path(size: str, order: int, name: str) -> Path:
    return get_scratch_path(f"{size}-{order}.{name.replace(' ', '-')}")


def measure_rows() -> Iterator[Row]:
    for size, order in CASES:
        model, arpa = kenlm.train_model(size, order), get_scratch_path("binary.arpa")
        model.save(arpa)
        model.save(_get_path(size, order, "lm"))
        for structure, options in _STRUCTURES.items():
            path = _get_path(size, order, structure)
            build = time_commands(kenlm.make_build_binary_command(arpa, path, *options), repeats=1)
            yield from measure_scoring(path, size, f"{structure}, {size}, order {order}")
        output, case = _get_path(size, order, "klm"), f"{size}, order {order}"
        saving = time_call(partial(model.save, output, quantize=8), 3)
        yield Row(f"`save(quantize=8)`, {case}", saving, "`build_binary`", build, 2)
        for name, source in [("ours", _get_path(size, order, "lm")), ("ARPA", arpa)]:
            command: Command = [*MARKOV, "convert", source, output, "--quantize", "8"]
            timing = time_commands(command)
            yield Row(f"`markov convert` from {name}, {case}", timing, "`build_binary`", build, 2)


def measure_scoring(path: Path, size: str, case: str) -> Iterator[Row]:
    model, reference = NgramModel.load(path, "space"), kenlm.load_model(path)
    lines = kenlm.read_heldout(size)
    kenlm.check_agreement(model, reference, lines)
    peer, one_thread, two_threads = time_interleaved(
        lambda: [reference.score(line) for line in lines],
        partial(model.log_probs, lines, threads=1),
        partial(model.log_probs, lines, threads=2),
        repeats=7,
    )
    yield Row(f"`log_probs`, 1 thread, {case}", one_thread, "`kenlm`", peer)
    yield Row(f"`log_probs`, 2 threads, {case}", two_threads, "`kenlm`", peer, 2)


def generate_notes() -> Iterator[str]:
    """Compare the files that `measure_rows` wrote."""
    names = {"lm": "Ours", **{name: f"KenLM's {name}" for name in _STRUCTURES}}
    names["klm"] = "Our 8-bit trie"
    yield f"\n| Megabytes, and the change in perplexity | {' | '.join(names.values())} |"
    yield "|---" * (1 + len(names)) + "|"
    for size, order in CASES:
        paths, lines = [_get_path(size, order, name) for name in names], kenlm.read_heldout(size)
        perplexities = [NgramModel.load(path, "space").perplexity(lines) for path in paths]
        cells = [
            f"{path.stat().st_size / 1e6:.1f}, {perplexity / perplexities[0] - 1:+.2%}"
            for path, perplexity in zip(paths, perplexities, strict=True)
        ]
        yield f"| {size}, order {order} | {' | '.join(cells)} |"
        assert paths[-1].stat().st_size <= paths[-2].stat().st_size
        kenlm.check_agreement(NgramModel.load(paths[-1]), kenlm.load_model(paths[-1]), lines)
