"""Dask: two workers against one, and 100 million tokens on workers of 2 GB each."""

import re
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from distributed import Client

from benchmarks import kenlm_peer as kenlm
from benchmarks import peers
from benchmarks.harness import Command, Row, run_command, time_call, time_interleaved
from benchmarks.kenlm_peer import MARKOV, get_scratch_path
from markov import NgramModel, read_corpus
from markov.training.cluster import count_shards, create_local_cluster

_cluster = partial(create_local_cluster, memory_limit="2GB")


def generate_corpus(millions: int) -> Path:
    """Raw Chinese text of so many million tokens, sampled from the medium corpus's bigrams."""
    path = peers.CACHE_DIRECTORY / f"generated-{millions}M.txt"
    if not path.exists():
        model, tokens = kenlm.train_model("medium", 2), 0
        with get_scratch_path("generating.txt").open("w", encoding="utf-8") as file:
            while tokens < millions * 10**6:
                sentences = model.sample(n=10_000, seed=tokens, max_length=500)
                file.writelines(sentence.text + "\n" for sentence in sentences)
                tokens += sum(len(sentence.tokens) for sentence in sentences)
        shutil.move(file.name, path)
    return path


def _get_peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1.024e-3


def measure_rows() -> Iterator[Row]:
    corpus = read_corpus(generate_corpus(20))
    stages: list[tuple[str, Callable[..., object], float | None]] = [
        ("Segment and count", partial(count_shards, corpus, 3), 1.7),
        ("Train", partial(NgramModel.train, corpus), None),
    ]
    with _cluster(1) as small, _cluster(2) as large, Client(small) as one, Client(large) as two:
        for work, call, target in stages:
            two_workers, peer = time_interleaved(
                partial(call, client=two), partial(call, client=one), repeats=3
            )
            yield Row(f"{work} 20M tokens, 2 workers", two_workers, "1 worker", peer, target)
    yield Row("Train 20M tokens, no cluster", time_call(partial(NgramModel.train, corpus), 3))

    counts, whole, model = (
        get_scratch_path("20M.counts"),
        get_scratch_path("whole.lm"),
        get_scratch_path("cluster.lm"),
    )
    yield Row(
        "`markov count`, 20M tokens",
        run_command([*MARKOV, "count", generate_corpus(20), "-o", counts])[0],
    )
    timing = run_command(
        [*MARKOV, "train", counts, peers.get_corpus_paths("medium")[0], "-o", model]
    )[0]
    yield Row("`markov train` from those counts and 1M more tokens", timing)

    train: Command = [*MARKOV, "train", generate_corpus(100), "-o"]
    yield Row("`markov train`, 100M tokens, no cluster", run_command([*train, whole])[0])
    with _cluster(2) as cluster, Client(cluster) as client:
        workers = set(client.nthreads())
        timing = run_command([*train, model, "--scheduler", cluster.scheduler_address])[0]
        peaks = client.run(_get_peak_megabytes)
    assert set(peaks) == workers, "a worker was restarted"
    assert model.read_bytes() == whole.read_bytes()
    ngrams = sum(NgramModel.load(model).ngram_counts)
    work = f"The same on 2 workers (peak {max(peaks.values()):,.0f} MB each; {ngrams:,} n-grams)"
    yield Row(work, timing)
