"""Infer which field of a file holds the text, from its first 100 lines:

1. They are a table if a separator splits most of them and leaves a column of ids or labels, or is
   one that prose doesn't have.
2. The text is the one column, or JSON key, that holds varied phrases.
3. If there is no such column, or more than one, the user must choose.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from markov.tokenizers.unicode_ranges import HAN, KANA, format_ranges

SAMPLE_LINES = 100  # lines
TEXT_NAMES = ("sentence", "text")
_COLUMN_NAMES = {*TEXT_NAMES, "title", "content", "label", "id", "标题", "内容", "文本"}

# What a cell may hold. A phrase is two words, or five Chinese characters in a row.
NUMBER = re.compile(r"^(?=.*\d)[\d\W年月日时分秒]+$")  # dates and times too
ID = re.compile(r"^((?=.*(\d|_|://))[!-~]+|\w*_\w*)$")
PHRASE = re.compile(rf"[^\W\d_][^\w\s]*\s\W*[^\W\d_]|[{format_ranges(HAN + KANA)}]{{5}}")

# What prose does not open with: an underscore, an address, zero padding, or a long serial number.
_IDENTIFIER = re.compile(
    r"_|://|(?<![\d.,:])0\d\d|\d{7}|\d{3}-\d+-\d{3}|^[A-Za-z](?:\D*\d){5}|^(?=.*\d)[\da-f-]{12,}$"
)
_NUMBERED_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
_TIMESTAMP = re.compile(r"\W?(\d+[-/.:]){2}\d[!-~]*")
_YEARS = range(1000, 2101)
# What continues a sentence after a number: a lower-case word, or a Chinese unit or measure word.
_CONTINUATION = re.compile(r"\s*[a-zß-ÿа-я%％年月日号时点分岁个名位人次元万亿多余条只本件张家种天]")

_NOT_IN_PROSE = ("_!_", "+++$+++", "|||", "<SEP>", "\x01", "\t")
# Each separator, and where it counts: not in "Well, no" or "1,000", but in "7, text".
_SEPARATORS = {
    **{separator: re.escape(separator) for separator in (*_NOT_IN_PROSE, "###", "::", "||", "|")},
    ";": r";(?! )",
    ",": r"(?<!\d),(?! )|,(?![\d ])|^[!-~]*[\d_][!-~]*, ",
    " ": " ",
}


def classify_cell(cell: str) -> re.Pattern[str] | None:
    return next((kind for kind in (NUMBER, ID, PHRASE) if kind.search(cell[:200])), None)


def is_majority(values: Iterable[object], min_fraction: float = 0.66) -> bool:
    counted = list(map(bool, values))
    return sum(counted) >= min_fraction * len(counted) > 0


def iter_separators(lines: list[str]) -> Iterator[str]:
    """Yield the separators that split most of `lines`."""
    text = "\n".join(lines)
    for separator, pattern in _SEPARATORS.items():
        is_common = 2 * text.count(separator) >= len(lines)
        if is_common and is_majority(re.search(pattern, line.strip()[:1000]) for line in lines):
            yield separator


def is_table(rows: list[list[str]], separator: str) -> bool:
    """Return whether `rows` look like a table: an id or label column, and consistent widths."""
    distinct = dict.fromkeys(tuple(cell.strip()[:200] for cell in row) for row in rows if row[1:])
    if not distinct:
        return False
    columns = list(zip(*distinct, strict=False))
    texts = len(find_text_columns(dict(enumerate(columns))))
    is_prose_comma = separator == "," and is_majority(row[1][:1] == " " for row in rows if row[1:])
    is_numbered = is_majority(map(_is_id, columns[0])) and (separator == " " or is_prose_comma)
    # As in "1949 was" or "1949, the year": that column then marks no table.
    is_first_text = is_numbered and not _has_leading_ids(columns[0], columns[1])
    marker_columns = columns[is_first_text:]
    repeats = {  # a clause of prose may come twice, so phrases must repeat more
        len(set(cells)) <= len(cells) * (1 / 3 if is_majority(map(PHRASE.search, cells)) else 3 / 4)
        for cells in marker_columns
    }
    labels = len(distinct) >= 5 and repeats == {True, False}
    if separator == " ":  # every sentence has a first word, and many have the same
        labels &= is_majority(" " not in rest for rest in columns[1])
        return texts > 0 and len(rows) >= 5 and (labels or (is_numbered and not is_first_text))
    ids = any(is_majority(map(_is_id, column)) for column in marker_columns)
    if len(rows) == 1:
        return texts > 0 and ids and separator in _NOT_IN_PROSE
    marked = ids or labels or not _COLUMN_NAMES.isdisjoint(map(str.lower, next(iter(distinct))))
    even = is_majority(len(row) == len(columns) for row in rows)
    return (texts > 0 and separator in _NOT_IN_PROSE) or (marked and (even or texts == 1))


def find_text_columns(columns: Mapping[Any, Sequence[str]]) -> list[Any]:
    """Return the columns of mostly phrases, except those with far fewer distinct values."""
    variety = {
        key: len(set(cells))
        for key, cells in columns.items()
        if 2 * sum(bool(PHRASE.search(cell[:200])) for cell in cells) > len(cells)
    }
    return [key for key, count in variety.items() if 2 * count > max(variety.values())]


def _is_id(cell: str) -> bool:
    return classify_cell(cell) in (NUMBER, ID)


def is_identifier_column(cells: Sequence[str]) -> bool:
    """Return whether `cells` are identifiers such as utt7 or spk_a, unlike 1949, 3rd or B52."""
    if is_majority(map(_IDENTIFIER.search, cells), 0.9):
        return True
    stems = {re.sub(r"\d+", "", cell) for cell in cells}
    return len(stems) == 1 < len(set(cells)) and all(map(_NUMBERED_NAME.fullmatch, cells))


def _has_leading_ids(first_cells: Sequence[str], texts: Sequence[str]) -> bool:
    """Return whether lines open with ids or numeric labels, and not with a number of the prose."""
    if not is_majority(map(_is_id, first_cells), 0.9):
        return False
    cells = list(filter(_is_id, first_cells))  # without any header
    if is_identifier_column(cells):
        return True
    if is_majority(map(_CONTINUATION.match, texts), 0.5):
        return False
    if is_majority(map(_TIMESTAMP.fullmatch, cells), 0.9):
        return True
    if not all(matches := [re.fullmatch(r"\W?(\d{1,9})[.):\]、]?", cell) for cell in cells]):
        return False
    numbers = [int(match[1]) for match in matches if match]
    is_counter = is_majority((b == a + 1 for a, b in pairwise(numbers)), 0.9)
    is_label = max(numbers) < 100 and len(set(numbers)) <= len(numbers) / 2
    return (is_counter and numbers[0] not in _YEARS) or is_label


def is_header(row: list[str], columns: Mapping[int, Sequence[str]]) -> bool:
    """Return whether `row` has a common column name, or differs in type from the cells below."""
    filled = [i for i in columns if row[i]]
    if any(row[i].lower() in _COLUMN_NAMES and row[i] not in columns[i] for i in filled):
        return True
    is_label = any(row[i] in columns[i] for i in filled if not classify_cell(row[i]))
    for kinds in ([NUMBER], [ID, PHRASE]):
        if informative := [
            i for i in filled if is_majority(classify_cell(cell) in kinds for cell in columns[i])
        ]:
            return not is_label and not any(classify_cell(row[i]) in kinds for i in informative)
    return False
