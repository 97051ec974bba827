"""Score one input file's records, and copy those that pass."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from markov.corpus import sentence_splitter
from markov.corpus.reader import Corpus
from markov.corpus.records import Layout, Records, fields, json_records, parquet
from markov.errors import FormatError, TokenizerError
from markov.files import decoding
from markov.files.decoding import TextChunk
from markov.filtering import ccnet
from markov.filtering.options import FilterOptions, FilterStats
from markov.filtering.parquet_writer import ParquetRecordWriter
from markov.filtering.quantile import Bounds, ScoredBatch
from markov.filtering.text_writer import Concatenation, TextRecordWriter
from markov.kernels.threads import ordered_map
from markov.ngram import NgramModel
from markov.scoring import documents
from markov.tokenizers.sentencepiece import SentencePieceTokenizer

# This many errors before this many valid records mean that the field or format is wrong.
_MAX_INITIAL_ERRORS, _MIN_VALID_RECORDS = 100, 5


@dataclass(frozen=True)
class Shard:
    """One file of a run. It is picklable, so that a cluster's worker can process it."""

    source: Corpus  # with this file only
    options: FilterOptions
    version: tuple[int, int] | None  # the file's size and mtime; None for a pipe

    @classmethod
    def from_path(cls, source: Corpus, path: Path, options: FilterOptions) -> Shard:
        return cls(replace(source, paths=(path,)), options, get_file_version(path))

    @property
    def path(self) -> Path:
        return self.source.paths[0]

    @property
    def name(self) -> str:
        return decoding.get_display_name(self.path)

    def read_chunks(self) -> Iterator[bytes]:
        return decoding.iter_chunks(self.path, progress=self.source.progress)

    def decode_chunks(self, data: Iterator[bytes]) -> tuple[Layout, Iterator[TextChunk]]:
        """Return the file's layout and its text, given its bytes."""
        chunks = decoding.decode_chunks(data, self.name, self.source.encoding, strict=False)
        return self.source.open(self.path, chunks)

    def tee_chunks(
        self, stack: ExitStack, lockstep: bool
    ) -> tuple[Iterator[bytes], Iterator[bytes]]:
        """Return two iterators over the file's bytes: one to score, and one to copy from.

        With `lockstep` the second closely follows the first; otherwise it starts after that ends.
        """
        if lockstep:
            buffered: deque[bytes] = deque()
            return _tap_chunks(self.read_chunks(), buffered.append), iter(buffered.popleft, b"")
        if self.version:
            return self.read_chunks(), decoding.iter_chunks(self.path)
        spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 (the stack closes it)

        def iter_spooled() -> Iterator[bytes]:
            spool.seek(0)
            yield from iter(lambda: spool.read(decoding.BLOCK_BYTES), b"")

        return _tap_chunks(self.read_chunks(), spool.write), iter_spooled()

    def score_records(
        self,
        lm: NgramModel,
        layout: Layout,
        chunks: Iterator[TextChunk],
        report_error: Callable[[str], None],
        threads: int | None = None,
    ) -> Iterator[ScoredBatch]:
        """Score the records in order, and pass a message for each bad one to `report_error`."""
        batches = _iter_records(layout, chunks, self.name)
        batches = _report_errors(batches, self.name, report_error, self.options.max_errors)
        compute_perplexities = _select_scoring(lm, self.source, self.options)
        scorer, first_batches = lm.scorer, list(islice(batches, 1))
        for batch in first_batches:  # only the first batch can reveal a wrong tokenizer
            scorer.check_segmentation(scorer.create_block(batch.texts))
        return ordered_map(
            lambda batch: ScoredBatch(batch.lines, compute_perplexities(batch.texts)),
            chain(first_batches, batches),
            threads,
        )

    def write_records(
        self,
        layout: Layout,
        data: Iterator[bytes],
        batches: Iterable[ScoredBatch],
        bounds: Bounds,
        file: Any,
        concatenation: Concatenation | None = None,
    ) -> FilterStats:
        """Copy the records within `bounds` from the file's bytes, `data`, to `file`."""
        stats, annotate = FilterStats(), self.options.annotate
        selected = bounds.select_records(batches)
        # Score a batch first: wrong options then fail before any output, and `data` has a chunk.
        selected = chain(list(islice(selected, 1)), selected)
        with ExitStack() as stack:
            writer: ParquetRecordWriter | TextRecordWriter
            if isinstance(layout, parquet.ParquetLayout):
                table = stack.enter_context(parquet.open_parquet(self.path))
                writer = ParquetRecordWriter(table, file, annotate)
            else:
                encoding = self.source.encoding
                writer = TextRecordWriter(data, encoding, layout, file, annotate, concatenation)
            with closing(writer):
                for batch, passed in selected:
                    writer.write(batch, passed)
                    stats.add_batch(batch.perplexities, passed)
        return stats

    def check_unchanged(self) -> None:
        if get_file_version(self.path) != self.version:
            raise ValueError(f"{self.name} changed between its two readings: run this again")


def get_file_version(path: Path) -> tuple[int, int] | None:
    is_file = path != decoding.STDIN and path.is_file()
    return (path.stat().st_size, path.stat().st_mtime_ns) if is_file else None


def _select_scoring(
    lm: NgramModel, source: Corpus, options: FilterOptions
) -> Callable[[list[str]], np.ndarray]:
    """Return a thread-safe function from documents to their perplexities."""
    scorer, tokenizer = lm.scorer, lm.scorer.tokenizer
    if options.normalize and source.split_sentences:
        raise ValueError("--normalize ccnet scores a record as one line: drop --split-sentences")
    if options.normalize and not isinstance(tokenizer, SentencePieceTokenizer):
        raise TokenizerError(
            f"--normalize ccnet needs a SentencePiece tokenizer, not {tokenizer.name}: give the "
            "file that came with the model, as in --tokenizer en.sp.model"
        )
    batch_scorer = scorer.batch  # built once, before any thread needs it

    def compute_perplexities(texts: list[str]) -> np.ndarray:
        if options.normalize and isinstance(tokenizer, SentencePieceTokenizer):
            return ccnet.compute_perplexities(scorer, tokenizer, texts)
        if source.split_sentences:
            texts = ["\n".join(sentence_splitter.split_records([text])) for text in texts]
        return documents.compute_perplexities(batch_scorer, scorer.create_block(texts))

    return compute_perplexities


def _tap_chunks(data: Iterator[bytes], save: Callable[[bytes], object]) -> Iterator[bytes]:
    for chunk in data:
        save(chunk)
        yield chunk


def _iter_records(layout: Layout, chunks: Iterator[TextChunk], name: str) -> Iterator[Records]:
    if isinstance(layout, json_records.JsonLayout) and not layout.is_by_line:
        raise FormatError(
            f"{name} is one JSON array, whose items are not lines to copy: put one record on each "
            "line, as jq -c '.[]' does"
        )
    if layout:
        return layout.iter_records(chunks, name, False)
    return (
        fields.extract_records(
            fields.split_lines(block.text), fields.validate_line, block.line_number
        )
        for block in decoding.iter_whole_lines(chunks, name, False)
    )


def _report_errors(
    batches: Iterable[Records], name: str, report_error: Callable[[str], None], max_errors: int
) -> Iterator[Records]:
    """Report the bad records. A file with hardly any others is an error."""
    errors: list[tuple[str, int]] = []
    good, max_initial_errors = 0, max(_MAX_INITIAL_ERRORS, max_errors + 1)

    def report() -> None:
        for reason, line in errors:
            report_error(f"{name}, line {line}: {reason}")
        errors.clear()

    for batch in batches:
        errors += batch.errors
        if good < _MIN_VALID_RECORDS:
            good += sum(map(bool, batch.texts))
        if good >= _MIN_VALID_RECORDS:
            report()
        elif len(errors) >= max_initial_errors:
            break
        if batch.texts:
            yield batch
    if errors and (not good or len(errors) >= max_initial_errors):
        (reason, line), count = errors[0], len(errors)
        raise FormatError(f"{name}, line {line}: {reason} ({count:,} bad records, {good} good)")
    report()
