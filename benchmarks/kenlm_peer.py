"""KenLM at its fastest settings, and the check that our answers are its answers."""

import functools
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.harness import Command
from markov import NgramModel, read_corpus

SCRATCH = peers.CACHE_DIRECTORY / "scratch"
MARKOV: Command = [sys.executable, "-m", "markov"]
CASES = [(size, order) for size in ("small", "medium", "large") for order in (3, 5)]

# A small sort buffer is much faster than the default, which claims 80% of the memory.
_TUNING = {
    "small": ["-S", "8M", "--sort_block", "512K", "--vocab_estimate", "25000"],
    "medium": ["-S", "16M", "--sort_block", "1M", "--vocab_estimate", "60000"],
    "large": ["-S", "100M", "--sort_block", "8M", "--vocab_estimate", "300000"],
}


def get_scratch_path(name: str) -> Path:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    return SCRATCH / name


def make_lmplz_command(size: str, order: int, text: Path, arpa: Path, *options: str) -> Command:
    files: Command = ["-T", SCRATCH, "--text", text, "--arpa", arpa]
    return [peers.build_kenlm_tool("lmplz"), "-o", str(order), *_TUNING[size], *options, *files]


def make_build_binary_command(arpa: Path, binary: Path, *options: str) -> Command:
    return [peers.build_kenlm_tool("build_binary"), *options, arpa, binary]


@functools.cache
def import_kenlm() -> Any:
    sys.path.append(str(peers.install_kenlm()))
    import kenlm

    return kenlm


def load_model(path: Path) -> Any:
    config = import_kenlm().Config()
    config.show_progress, config.arpa_complain = False, import_kenlm().ARPALoadComplain.NONE
    return import_kenlm().Model(str(path), config)


def train_model(size: str, order: int, **options: Any) -> NgramModel:
    return NgramModel.train(read_corpus(peers.get_corpus_paths(size)[0], "space"), order, **options)


def read_heldout(size: str) -> list[str]:
    return peers.get_corpus_paths(size)[1].read_text(encoding="utf-8").split("\n")[:-1]


def check_agreement(model: NgramModel, reference: Any, lines: list[str]) -> None:
    expected = np.array([reference.score(line) for line in lines]) * math.log(10)
    scores = model.log_probs([line.split() for line in lines])
    np.testing.assert_allclose(scores, expected, rtol=1e-4)
    np.testing.assert_allclose(scores.sum(), expected.sum(), rtol=1e-6)
