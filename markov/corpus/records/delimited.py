"""Sentences from one column of a table."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice, product, tee, zip_longest
from typing import Any, NamedTuple

from markov import limits
from markov.corpus.records import sniffer
from markov.corpus.records.fields import (
    Field,
    Records,
    extract_line_records,
    find_field,
    format_field_choices,
    split_lines,
    validate_line,
)
from markov.errors import ParseError
from markov.files.decoding import BLOCK_BYTES, TextChunk, iter_whole_lines

_QUOTED = ("\t", ",", ";")  # the separators of tables whose cells may be in quotes
_DEFAULT_SEPARATOR = {"csv": ",", "tsv": "\t", "toutiao": "_!_"}
_TOUTIAO = ["id", "code", "category", "title", "keywords"]
_MAX_TITLE_LINES = 5  # lines above the first row; more may stand above a named column
_STRAY_QUOTE = re.compile(r'(?<![^\t])(?:("(?:[^"]|"")*+")(?=[\t\n])|"[^\t\n]*)')


class DelimitedLayout(NamedTuple):
    separator: str
    column: int  # from 0
    widths: range  # how many cells a row may have
    first_line: int  # the line after any titles and header
    notice: str = ""
    names: tuple[str, ...] = ()  # the header's, if there is one

    @property
    def is_by_line(self) -> bool:
        return self.separator not in _QUOTED and self.first_line == 1

    def iter_records(
        self, chunks: Iterable[TextChunk], name: str, strict: bool
    ) -> Iterator[Records]:
        separator, column, widths, first, *_ = self
        blocks = iter_whole_lines(chunks, name, strict)
        if separator in _QUOTED:
            return _iter_quoted_records(blocks, separator, column, widths, first)

        def extract(line: str) -> str:
            row = split_row(line, separator)
            return row[column] if len(row) in widths else _get_cell(row, column, widths)

        return (extract_line_records(block, extract, first) for block in blocks)


def detect_separator(lines: list[str], format: str, field: Field) -> str | None:
    """Return the column separator, or None for plain text if `format` and `field` allow that."""
    if any(line.count("_!_") >= 3 for line in lines):
        return "_!_"
    for line, separator in product(lines[:20] if _is_name(field) else [], _QUOTED):
        if len(row := split_row(line, separator)) > 1 and _contains_name(row, field):
            return separator
    candidates = list(sniffer.iter_separators(lines))
    for separator in candidates:
        if sniffer.is_table([split_row(line, separator) for line in lines], separator):
            return separator
    if format == "auto" and field is None:
        return None
    default = _DEFAULT_SEPARATOR.get(format, ",")
    if format == "auto" and candidates == [" "] and not _is_name(field):
        return " "  # the first word is an id, which only `field` can tell from a number of the text
    return next((x for x in candidates if x in _QUOTED and default == ","), default)


def detect_layout(lines: dict[int, str], separator: str, field: Field) -> DelimitedLayout:
    """Infer the header and text column from the first non-blank `lines`, keyed by line number."""
    rows = [[cell.strip() for cell in split_row(line, separator)] for line in lines.values()]
    top = _find_top_row(rows, field)
    head, first = rows[top], list(lines)[top]
    is_toutiao = separator == "_!_" and len(head) in (4, 5) and (head[0] + head[1]).isdecimal()
    if is_toutiao and not str(field).isdecimal():
        return DelimitedLayout(
            separator, find_field(_TOUTIAO, str(field or "title")), range(4, 6), first
        )
    columns = list(zip_longest(*rows[top:], fillvalue=""))[: len(head)]
    below = {i: cells[1:] for i, cells in enumerate(columns)}
    names = head if _is_name(field) or sniffer.is_header(head, below) else []
    texts = sniffer.find_text_columns(below if rows[top + 1 :] else dict(enumerate(columns)))
    column = _select_column(field, names, len(head), texts)
    first += bool(names)
    notice = f"took column {column + 1}{f' ({names[column]!r})' if names else ''} as the text"
    if top or names:
        notice += f", from line {first} on"
    is_assumed = field is None or (not _is_name(field) and (top or names))
    # Only a header shows that a short row lacks its last cells, and is not cut at the wrong place.
    min_width = min(max(2, column + 1), len(head)) if names else len(head)
    widths = range(min_width, len(head) + 1)
    return DelimitedLayout(
        separator, column, widths, first, notice if is_assumed else "", tuple(names)
    )


def _select_column(field: Field, names: list[str], width: int, texts: list[int]) -> int:
    if _is_name(field):
        return find_field(names, str(field))
    if field is None:
        default = [i for i, name in enumerate(names) if name.lower() in sniffer.TEXT_NAMES]
        candidates = [0] if width == 1 else [i for i in default if i in texts] or texts or default
        message = (
            "cannot infer the text column of this table; "
            f"{format_field_choices(names or range(1, width + 1))}, "
            "or read whole lines with --format text"
        )
    else:
        candidates = [i for i in range(width) if str(field) in (str(i + 1), *names[i : i + 1])]
        message = f"there is no column {field}: the columns are 1 to {width}"
        if len(candidates) > 1:  # pandas names columns 0, 1 and so on
            candidates = [i for i in candidates if i in texts]
            message = f"{field} is both a column's name and another's position: rename it"
    if len(candidates) != 1:
        raise ParseError(message)
    return candidates[0]


def _find_top_row(rows: list[list[str]], field: Field) -> int:
    """Return the index of the header or first record, skipping title lines above it."""
    filled = [sum(map(bool, row)) for row in rows]
    if _is_name(field) and (
        matching := [i for i, row in enumerate(rows[:20]) if _contains_name(row, field)]
    ):
        return max(matching, key=filled.__getitem__)
    return next((i for i, count in enumerate(filled[: _MAX_TITLE_LINES + 1]) if count > 1), 0)


def _contains_name(row: list[str], field: Field) -> bool:
    return str(field).strip().casefold() in (cell.strip().casefold() for cell in row)


def _is_name(field: Field) -> bool:
    return field is not None and not str(field).isdecimal()


def split_row(line: str, separator: str) -> list[str]:
    if separator in _QUOTED:
        return next(
            _create_reader(
                _repair_lines(iter([line + "\n"]), separator, 1), separator, strict=False
            )
        )
    return line.split(None, 1) if separator == " " else line.split(separator)


def _get_cell(row: list[str], column: int, widths: range) -> str:
    """Return a row's text. Empty cells past the last column don't count."""
    if len(row) not in widths and (len(row) < widths[0] or "".join(row[widths[-1] :]).strip()):
        if not "".join(row).strip():
            return ""
        found = f"{len(row)} columns" if len(row) > 1 else "1 column"
        hint = "fix the row, or read whole lines with --format text"
        raise ParseError(f"{found}, where the first row has {widths[-1]}; {hint}")
    return row[column]


def _iter_quoted_records(
    blocks: Iterable[TextChunk], separator: str, column: int, widths: range, first: int
) -> Iterator[Records]:
    """Yield a column of a table in which a cell may run over several lines."""
    all_lines = (line + "\n" for block in blocks for line in split_lines(block.text))
    lines = _repair_lines(islice(all_lines, first - 1, None), separator, widths[-1])
    texts, starts, errors, size = [], [first], [], 0
    for row, source in _iter_rows(lines, separator):
        try:
            size += len(validate_line("".join(source)))
            if isinstance(row, csv.Error):
                raise ParseError(f"check the quotes ({row})")
            texts.append(_get_cell(row, column, widths))
        except ParseError as error:
            texts.append("")
            errors.append((error.reason, starts[-1]))
        starts.append(starts[-1] + len(source))
        if size + 100 * len(errors) > BLOCK_BYTES:
            yield Records(texts, starts, errors)
            texts, starts, errors, size = [], starts[-1:], [], 0
    yield Records(texts, starts, errors)


def _iter_rows(lines: Iterator[str], separator: str) -> Iterator[tuple[Any, list[str]]]:
    """Yield each row, or its `csv.Error`, with its source lines.

    A quote that never closes would swallow good rows, so reading resumes on the line after it.
    """
    consumed: list[str] = []
    pushed_back: list[str] = []  # last first

    def feed() -> Iterator[str]:
        while line := pushed_back.pop() if pushed_back else next(lines, ""):
            consumed.append(line)
            yield line

    while True:
        try:
            for row in _create_reader(feed(), separator, strict=True):
                yield row, consumed
                consumed.clear()
            return
        except csv.Error as error:
            yield error, consumed[:1]
            pushed_back += consumed[:0:-1]
            consumed.clear()


def _create_reader(lines: Iterator[str], separator: str, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    return csv.reader(lines, delimiter=separator, strict=strict)


def _repair_lines(lines: Iterator[str], separator: str, width: int) -> Iterator[str]:
    return _escape_stray_quotes(lines, width - 1) if separator == "\t" else lines


def _escape_stray_quotes(lines: Iterator[str], tabs: int) -> Iterator[str]:
    """Spreadsheets quote TSV cells and most tools don't, so a quote may be a part of the text.

    One that stays open runs on to the next line only if the two lines are not both whole rows.
    """
    lines, ahead = tee(lines)
    filled, is_open = islice(filter(str.strip, ahead), 1, None), False
    for line in lines:
        following = next(filled, "") if line.strip() else ""
        if '"' in line:
            odd = line.count('"') % 2 == 1
            escaped = _STRAY_QUOTE.sub(lambda m: m[1] or '"' + m[0].replace('"', '""') + '"', line)
            short = line.count("\t") < tabs or (following and following.count("\t") < tabs)
            if is_open or (escaped != line and odd and short):
                is_open ^= odd
            else:
                line = escaped
        yield line
