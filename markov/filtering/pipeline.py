"""Filter a corpus with one threshold over all its files, in this process or on a Dask cluster."""

__lazy_modules__ = ["distributed", "markov.training.cluster"]  # Dask is optional

import functools
import logging
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client

from markov.corpus import reader
from markov.corpus.reader import Corpus
from markov.corpus.records import Layout
from markov.corpus.records.delimited import DelimitedLayout
from markov.files import atomic_write, decoding
from markov.filtering.options import FilterOptions, FilterStats
from markov.filtering.outputs import Outputs, make_concatenation_error
from markov.filtering.quantile import Bounds, ScoredBatch, ScoreSpool
from markov.filtering.shard import Shard, get_file_version
from markov.filtering.text_writer import Concatenation
from markov.ngram import NgramModel
from markov.tokenizers.protocol import get_public_name
from markov.tokenizers.registry import find_tokenizer
from markov.training.cluster import check_workers, report_killed_workers


class _ScoredShard(NamedTuple):
    layout: Layout
    data: Iterator[bytes]  # the file's bytes, to copy from
    batches: Iterable[ScoredBatch]


class _Run:
    """The state that a run's files share: the statistics, the notices and the threshold."""

    def __init__(self, source: Corpus, outputs: Outputs, options: FilterOptions) -> None:
        self.shards = [Shard.from_path(source, path, options) for path in source.paths]
        self.stats, self._outputs, self._options = FilterStats(), outputs, options
        self._notices = {""}
        self._is_concatenated = len(self.shards) > 1 and not isinstance(outputs, list)
        if self._is_concatenated:
            _check_concatenation(self.shards)

    def report_error(self, message: str) -> None:
        logging.getLogger("markov").warning("%s", message)
        self.stats.bad += 1

    def report_layout(self, shard: Shard, layout: Layout) -> None:
        if layout and layout.notice not in self._notices:
            self._notices.add(layout.notice)
            reader.log_notice(shard.path, layout)

    def select_bounds(
        self, scored: Iterable[_ScoredShard], stack: ExitStack
    ) -> Iterator[tuple[_ScoredShard, Bounds]]:
        """Pair each file with its bounds. For a fraction to keep, this first scores them all."""
        minimum, fraction = self._options.min_perplexity or 0, self._options.keep
        if not fraction:
            yield from ((x, Bounds(minimum, self._options.max_perplexity or inf)) for x in scored)
            return
        spool, replays = ScoreSpool(stack.enter_context(tempfile.TemporaryFile())), []  # noqa: SIM115
        for index, each in enumerate(scored):
            spool.add_file(each.batches)
            replays.append(each._replace(batches=spool.iter_batches(index)))
        yield from zip(replays, spool.find_bounds(fraction, minimum), strict=True)

    def write_shards(
        self, selected: Iterable[tuple[_ScoredShard, Bounds]], is_reread: bool
    ) -> None:
        outputs, concatenation = self._outputs, Concatenation() if self._is_concatenated else None
        with nullcontext() if isinstance(outputs, list) else _open_output(outputs) as shared_file:
            for index, (scored, bounds) in enumerate(selected):
                shard = self.shards[index]
                with (
                    _open_output(outputs[index])
                    if isinstance(outputs, list)
                    else nullcontext(shared_file) as file
                ):
                    self.stats.merge(shard.write_records(*scored, bounds, file, concatenation))
                    if is_reread:
                        shard.check_unchanged()


def filter_corpus(
    lm: NgramModel, source: Corpus, outputs: Outputs, options: FilterOptions
) -> FilterStats:
    """Write the records that pass, one file after another."""
    run = _Run(source, outputs, options)
    with ExitStack() as stack:

        def score_shard(shard: Shard) -> _ScoredShard:
            data, replay = shard.tee_chunks(stack, lockstep=not options.keep)
            layout, chunks = shard.decode_chunks(data)
            run.report_layout(shard, layout)
            batches = shard.score_records(lm, layout, chunks, run.report_error)
            return _ScoredShard(layout, replay, batches)

        run.write_shards(run.select_bounds(map(score_shard, run.shards), stack), bool(options.keep))
    return run.stats


def filter_on_cluster(
    model: Path,
    tokenizer: str | None,
    source: Corpus,
    outputs: Outputs,
    options: FilterOptions,
    client: Client,
) -> FilterStats:
    """Give the results of `filter_corpus`, with one task to score each file.

    The workers also write, unless there is a single output.
    """
    model, paths = model.expanduser().absolute(), tuple(path.absolute() for path in source.paths)
    model.stat()  # a missing model is reported by its name
    check_workers(client, [model, *paths])
    run = _Run(replace(source, paths=paths, progress=None), outputs, options)
    # Unlike a path, the name of a SentencePiece tokenizer carries its model to the workers.
    name = get_public_name(find_tokenizer(tokenizer)) if tokenizer else None
    model_key = client.submit(_ModelKey, model, get_file_version(model), name, pure=False)
    futures = client.map(_score_shard, run.shards, model=model_key, pure=False)

    def fetch_scores(shard: Shard, future: Any) -> _ScoredShard:
        layout, batches, errors = future.result()
        run.report_layout(shard, layout)
        for message in errors:
            run.report_error(message)
        return _ScoredShard(layout, decoding.iter_chunks(shard.path), batches)

    with ExitStack() as stack, report_killed_workers("split the largest file"):
        selected = run.select_bounds(map(fetch_scores, run.shards, futures, strict=True), stack)
        if not isinstance(outputs, list):
            run.write_shards(selected, is_reread=True)
            return run.stats
        tasks = zip(run.shards, futures, outputs, selected, strict=True)
        writes = [
            client.submit(_write_shard, shard, future, bounds, output, pure=False, priority=1)
            for shard, future, output, (_, bounds) in tasks
        ]
        for write in writes:
            run.stats.merge(write.result())
    return run.stats


class _ModelKey(NamedTuple):
    path: Path
    version: tuple[int, int] | None
    tokenizer: str | None


@functools.lru_cache(1)
def _load_model(key: _ModelKey) -> NgramModel:
    return NgramModel.load(key.path, key.tokenizer)


def _score_shard(shard: Shard, model: _ModelKey) -> tuple[Layout, list[ScoredBatch], list[str]]:
    """Return a file's layout, its scores, and a message for each bad record."""
    errors: list[str] = []
    layout, chunks = shard.decode_chunks(shard.read_chunks())
    batches = shard.score_records(_load_model(model), layout, chunks, errors.append, threads=1)
    return layout, list(batches), errors


def _write_shard(
    shard: Shard, scored: tuple[Layout, list[ScoredBatch], list[str]], bounds: Bounds, output: Path
) -> FilterStats:
    layout, batches, _ = scored
    with atomic_write.open_atomic(output) as file:
        stats = shard.write_records(layout, shard.read_chunks(), batches, bounds, file)
        shard.check_unchanged()
    return stats


def _open_output(path: Path | str | None) -> AbstractContextManager[Any]:
    return atomic_write.open_atomic(path) if path else nullcontext(sys.stdout.buffer)


def _check_concatenation(shards: Sequence[Shard]) -> None:
    """Reject files whose records would not form one valid file."""
    if shards[0].source.encoding in ("utf-16", "utf-32"):  # each file has its own byte order
        raise make_concatenation_error(f"files in {shards[0].source.encoding}")
    names_by_format: dict[object, str] = {}
    for shard in shards:
        if not shard.version:
            raise make_concatenation_error(f"{shard.name}, which is not a plain file")
        layout, chunks = shard.decode_chunks(decoding.iter_chunks(shard.path))
        if isinstance(layout, DelimitedLayout):
            names_by_format.setdefault((layout.separator, layout.names), shard.name)
        elif layout or next(chunks).text.strip():
            names_by_format.setdefault(type(layout), shard.name)
    if len(names_by_format) > 1:
        first, second, *_ = names_by_format.values()
        raise make_concatenation_error(f"{first} and {second}, whose formats or headers differ")
