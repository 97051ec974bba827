"""Copy some of a Parquet file's rows, with all their columns."""

__lazy_modules__ = ["pyarrow", "pyarrow.parquet"]  # optional; reading the input checks for it

from typing import Any

import numpy as np
import pyarrow as arrow
from pyarrow.parquet import ParquetWriter

from markov.corpus.records import parquet
from markov.filtering import annotation
from markov.filtering.quantile import ScoredBatch

_ROW_GROUP_BYTES = 32 << 20


class ParquetRecordWriter:
    def __init__(self, source: Any, file: Any, annotate: bool) -> None:

        self._annotate, self._schema = annotate, source.schema_arrow
        if annotate:
            name = annotation.find_unused_name(self._schema.names)
            self._schema = self._schema.append(arrow.field(name, arrow.float64()))
        self._writer = ParquetWriter(file, self._schema, compression="zstd")
        self._batches = parquet.iter_batches(source)
        self._rest = arrow.Table.from_batches([], source.schema_arrow)
        self._pending: list[Any] = []
        self._size = 0

    def write(self, batch: ScoredBatch, passed: np.ndarray) -> None:
        rows = self._rest
        while len(rows) < len(passed):
            more = arrow.Table.from_batches([next(self._batches)])
            rows = arrow.concat_tables([rows, more])
        self._rest, rows = rows.slice(len(passed)), rows.slice(0, len(passed)).filter(passed)
        if self._annotate:
            rows = rows.append_column(self._schema.field(-1), [batch.perplexities[passed]])
        self._pending.append(rows)
        self._size += rows.nbytes + 1024
        if self._size > _ROW_GROUP_BYTES:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._writer.close()

    def _flush(self) -> None:
        if any(map(len, self._pending)):
            self._writer.write_table(arrow.concat_tables(self._pending))
        self._pending, self._size = [], 0
