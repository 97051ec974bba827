"""Sentences from one column of a Parquet file, whose rows are read as JSON's objects are."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from markov import limits
from markov.corpus.records import json_records, sniffer
from markov.corpus.records.fields import Field, Records, extract_records, validate_line
from markov.errors import FormatError, ParseError, import_optional
from markov.files.decoding import BLOCK_BYTES


class ParquetLayout(NamedTuple):
    path: Path
    field: str | int | None
    notice: str
    is_by_line: bool = False

    def iter_records(self, *_: object) -> Iterator[Records]:
        """Yield the file's records, with row numbers as line numbers."""

        def extract(row: dict[str, Any] | None) -> str:
            if row is None:
                raise ParseError("a byte that is not UTF-8")
            if len(text := json_records.extract_text(row, self.field)) > limits.LINE_CHARACTERS:
                raise ParseError(f"the text is longer than {limits.LINE_CHARACTERS:,} characters")
            return validate_line(text)

        with open_parquet(self.path) as file:
            requested = sniffer.TEXT_NAMES if self.field is None else [str(self.field)]
            # Whole columns: Arrow's dotted paths do not pass through lists.
            outermost = [name.split(".")[0] for name in requested]
            columns = [name for name in outermost if name in file.schema_arrow.names]
            first = 1
            for batch in iter_batches(file, columns or None):
                yield extract_records(_decode_rows(batch), extract, first)
                first += len(batch)


def has_parquet_suffix(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def detect_layout(path: Path, field: Field) -> ParquetLayout:
    with open_parquet(path) as file:
        names = file.schema_arrow.names
        if str(field).isdecimal() and str(field) not in names and 0 < int(str(field)) <= len(names):
            field = names[int(str(field)) - 1]
        sample = next(map(_decode_rows, file.iter_batches(sniffer.SAMPLE_LINES)), [])
    return ParquetLayout(path, *json_records.choose_field(sample, field))


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    pyarrow = import_optional("pyarrow", "Parquet")
    import_module("pyarrow.parquet")
    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=BLOCK_BYTES, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise FormatError(f"{path} is not a whole Parquet file: {error}") from None


def iter_batches(file: Any, columns: list[str] | None = None) -> Iterator[Any]:
    """Yield Arrow record batches of a few times BLOCK_BYTES each."""
    for group in range(file.num_row_groups):  # asked for all at once, Arrow keeps what it has read
        metadata = file.metadata.row_group(group)
        rows = 4 * BLOCK_BYTES * metadata.num_rows // (metadata.total_byte_size + 1)
        yield from file.iter_batches(min(1 + rows, 2048), [group], columns, use_threads=False)


def _decode_rows(batch: Any) -> list[Any]:
    """Convert a batch to dicts, with None for a row that is not valid UTF-8."""
    try:
        return batch.to_pylist()
    except UnicodeDecodeError:
        return (
            [_decode_rows(batch.slice(i, 1))[0] for i in range(len(batch))]
            if len(batch) > 1
            else [None]
        )
