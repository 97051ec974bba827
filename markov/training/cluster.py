"""Count a corpus on a Dask cluster.

Workers count parts of the files with the code of a single process, and split the counts into
shards by first word. Each shard is merged by its own tasks, so no worker holds all the counts.
"""

import importlib.metadata
import logging
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markov import validation
from markov.corpus.reader import Block, Corpus, Sentences, detect_tokenizer
from markov.errors import ClusterError, import_optional
from markov.files import decoding
from markov.table.counts import Counts
from markov.tokenizers.builtin import WHITESPACE
from markov.training.counting import count_blocks

if TYPE_CHECKING:
    import dask
    import distributed
else:
    distributed = import_optional("distributed", "running on a cluster", "'dask[distributed]'")
    dask = import_module("dask")

_DISTRIBUTION = "d2l-ext"
_TIMEOUT_SECONDS = 10  # for a scheduler or its first worker
_TASK_BYTES = 32 << 20
_MERGE_FAN_IN = 16
_MAX_SHARDS = 256
_MAX_PASSES = 16
_NOT_FILES = "a cluster reads files that its workers can open, not a list or a pipe"
# In these, no byte of a longer character looks like a line's end.
_SEEKABLE_ENCODINGS = {"utf-8", "utf-8-sig", "ascii", "gbk", "gb2312", "gb18030", "big5"}


@dataclass(frozen=True)
class _Part:
    """A byte range of a file or, if the file is not seekable, every n-th block of it."""

    corpus: Corpus
    span: range | None = None
    stride: tuple[int, int] = (0, 1)

    def iter_texts(self) -> Iterator[str | list[str]]:
        [path] = self.corpus.paths
        if self.span is None:
            yield from islice(
                self.corpus.iter_file_texts(path), self.stride[0], None, self.stride[1]
            )
            return
        try:
            yield from self.corpus.iter_file_texts(path, self.span)
        except ValueError:
            for _ in self.corpus.iter_file_texts(path):  # fails again, with the line's true number
                pass
            raise


def create_local_cluster(
    workers: int | None, memory_limit: str = "auto"
) -> distributed.LocalCluster:
    """Start `workers` single-threaded workers on loopback."""
    # By Dask's default, each block's buffers go back to the system and fault in afresh.
    allocator = {"MALLOC_MMAP_THRESHOLD_": 4 << 20, "MALLOC_TRIM_THRESHOLD_": 32 << 20}
    settings = {f"distributed.nanny.pre-spawn-environ.{k}": v for k, v in allocator.items()}
    with dask.config.set(settings):
        return distributed.LocalCluster(
            n_workers=validation.validate_integer("workers", workers, 1, 1024),
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )


@contextmanager
def connect_client(workers: int | None, scheduler: str | None) -> Iterator[distributed.Client]:
    """Yield a client of a new cluster on loopback, or of a running scheduler."""
    if scheduler is None:
        with create_local_cluster(workers) as cluster, distributed.Client(cluster) as client:
            yield client
        return
    try:
        client = distributed.Client(scheduler, timeout=_TIMEOUT_SECONDS // 2)
    except OSError, ValueError:
        raise ClusterError(
            f"no Dask scheduler answers at {scheduler}: start one with `dask scheduler`, "
            "and give its address as tcp://HOST:PORT"
        ) from None
    with client:
        yield client


@contextmanager
def report_killed_workers(hint: str) -> Iterator[None]:
    """Turn Dask's error for a task that kills its workers into a `ClusterError`."""
    try:
        yield
    except distributed.KilledWorker:
        raise ClusterError(
            f"workers keep dying on one task: give them more memory, or {hint}"
        ) from None


def count_shards(sentences: Sentences, order: int, client: distributed.Client) -> list[Any]:
    """Return the finished futures of counts that merge to the corpus's.

    Dask's setting `markov.block-size` is how many bytes of text one task counts.
    """
    if not isinstance(sentences, Corpus):
        raise ClusterError(_NOT_FILES)
    paths = tuple(path.absolute() for path in sentences.paths)
    corpus, threads = replace(sentences, paths=paths, progress=None), check_workers(client, paths)
    if corpus.tokenizer is None and paths:
        corpus = replace(corpus, tokenizer=detect_tokenizer(replace(corpus, quiet=True), None)[0])
    total = sum(map(_estimate_text_bytes, paths))
    # Tasks come in equal sizes and in whole rounds, so that no thread waits for the last one.
    task_count = threads * max(1, math.ceil(total / threads / _TASK_BYTES))
    default_bytes = max(1 << 20, math.ceil(total / task_count))
    block_bytes = max(
        1, dask.utils.parse_bytes(dask.config.get("markov.block-size", default_bytes))
    )
    tasks = list(_group_parts(corpus, block_bytes, threads))
    if not tasks:
        return []
    shards = min(_MAX_SHARDS, task_count)
    count = dask.delayed(_count_parts, nout=shards, pure=False)
    merge = dask.delayed(Counts.merge, pure=False)
    counted = [count(dask.delayed(task, traverse=False), order, shards) for task in tasks]
    merged = []
    for parts in map(list, zip(*counted, strict=True)):
        while len(parts) > 1:
            starts = range(0, len(parts), _MERGE_FAN_IN)
            parts = [merge(parts[first : first + _MERGE_FAN_IN]) for first in starts]
        merged += parts
    futures = client.compute(merged, optimize_graph=False)
    if sentences.progress:
        with redirect_stdout(sys.stderr):
            distributed.progress(futures, notebook=False)
    with report_killed_workers("set DASK_MARKOV__BLOCK_SIZE=8MB"):
        for future in distributed.as_completed(futures):
            if future.status != "finished":
                future.result()
    return futures


def collect_shards(futures: list[Any]) -> Iterator[Counts]:
    """Fetch and release one shard at a time: sending all at once would double a worker's memory."""
    while futures:
        yield futures.pop().result()


def _count_parts(parts: Sequence[_Part], order: int, shards: int) -> list[Counts]:
    tokenizer = parts[0].corpus.tokenizer or WHITESPACE
    blocks = (Block(text, tokenizer) for part in parts for text in part.iter_texts())
    return count_blocks(blocks, order, tokenizer, threads=1).split_shards(shards)


def _estimate_text_bytes(path: Path) -> int:
    """Return a file's size, assuming a ratio of 3 if it is compressed."""
    return path.stat().st_size * (3 if decoding.is_compressed(path) else 1)


def _group_parts(corpus: Corpus, block_bytes: int, threads: int) -> Iterator[list[_Part]]:
    """Yield each task's parts: large files are split, and small ones are grouped."""
    small: list[_Part] = []
    small_bytes = 0
    for path, layout, _ in corpus.iter_layouts():
        single_file, size = replace(corpus, paths=(path,)), _estimate_text_bytes(path)
        if size <= block_bytes:
            small.append(_Part(single_file))
            small_bytes += size
            if small_bytes >= block_bytes:
                yield small
                small, small_bytes = [], 0
            continue
        seekable = single_file.encoding in _SEEKABLE_ENCODINGS and (
            layout or not single_file.split_sentences
        )
        if seekable and not decoding.is_compressed(path) and (not layout or layout.is_by_line):
            for start in range(0, size, block_bytes):
                yield [_Part(single_file, range(start, start + block_bytes))]
        else:
            passes = min(math.ceil(size / block_bytes), max(_MAX_PASSES, threads))
            yield from ([_Part(single_file, stride=(first, passes))] for first in range(passes))
    if small:
        yield small


def check_workers(client: distributed.Client, paths: Sequence[Path]) -> int:
    """Make sure that all workers run this code on these files; return their threads."""
    if not all(path.is_file() for path in paths):
        raise ClusterError(_NOT_FILES)
    try:
        client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
    except TimeoutError:
        raise ClusterError("the scheduler has no workers: start some with `dask worker`") from None
    local_version = importlib.metadata.version(_DISTRIBUTION)
    versions = client.run(importlib.metadata.version, _DISTRIBUTION, on_error="return")
    for worker, version in versions.items():
        if version != local_version:
            found = f"version {version}" if isinstance(version, str) else "no copy"
            raise ClusterError(
                f"worker {worker} has {found} of {_DISTRIBUTION}: install {local_version} there"
            )
    sizes = _get_file_sizes(paths)
    for worker, seen in client.run(_get_file_sizes, paths).items():
        for path, size, remote_size in zip(paths, sizes, seen, strict=True):
            if remote_size != size:
                reason = "cannot see" if remote_size is None else "sees a different"
                raise ClusterError(
                    f"worker {worker} {reason} {path}: use a directory that all share"
                )
    return sum(client.nthreads().values())


def _get_file_sizes(paths: Sequence[Path]) -> list[int | None]:
    return [path.stat().st_size if path.is_file() else None for path in paths]
