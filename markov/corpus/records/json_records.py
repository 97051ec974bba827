"""Sentences from JSON: one record on each line, or one array of records."""

import json
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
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
)
from markov.errors import ParseError
from markov.files.decoding import TextChunk, iter_whole_lines
from markov.tokenizers.normalization import BYTE_ORDER_MARK

START = re.compile(r"""[\s\ufeff]*(\[\s*)*(\{\s*["'][^"'\n]*["']\s*:|\[\s*"|\[\s*\d+,\s*")""")
_BEFORE_ITEM = re.compile(r"[\s\ufeff]*(?:,|(?:\][\s\ufeff]*)?\[)\s*")
_decode = json.JSONDecoder().raw_decode


class JsonLayout(NamedTuple):
    is_by_line: bool
    field: str | int | None = None  # a key, or a position from 0 in records that are lists
    notice: str = ""

    def iter_records(
        self, chunks: Iterable[TextChunk], name: str, strict: bool
    ) -> Iterator[Records]:
        is_by_line, field, _ = self
        if not is_by_line:
            items = _iter_array_items(
                chunks, lambda item: _validate_text(extract_text(item, field))
            )
            return (Records(texts, (), []) for texts in items)
        return (_parse_lines(block, field) for block in iter_whole_lines(chunks, name, strict))


def detect_layout(prefix: str, lines: list[str], field: Field) -> JsonLayout:
    parsed = {}
    for index, line in enumerate(lines):
        with suppress(ParseError):  # reported with its line, when the file is read
            parsed[index] = _parse_line(line)
    if lines[0].lstrip()[0] != "[" or (0 in parsed and lines[1:]):
        return JsonLayout(True, *choose_field(list(parsed.values()), field))
    sample = next(_iter_array_items([TextChunk(prefix, 1)], lambda item: item))[
        : sniffer.SAMPLE_LINES
    ]
    return JsonLayout(False, *choose_field(sample, field))


def choose_field(sample: list[Any], field: Field) -> tuple[str | int | None, str]:
    """Return the field that holds the text in most `sample` records, and a notice if inferred."""
    kind = Counter(map(type, sample or [""])).most_common(1)[0][0]
    sample = [record for record in sample if type(record) is kind]
    if field is not None:
        return int(field) - 1 if kind is list and str(field).isdecimal() else str(field), ""
    if kind is dict:
        key_counts = Counter(key for record in sample for key, _ in _iter_members(record))
        keys = [key for key, count in key_counts.items() if 2 * count >= len(sample)]
        if named := [key for key in keys if key.lower() in sniffer.TEXT_NAMES]:
            return None if named[0] in sniffer.TEXT_NAMES else named[0], ""
        outermost = [key for key in keys if any(key in record for record in sample)]
        if (key := _infer_text_field(sample, outermost) or _infer_text_field(sample, keys)) is None:
            hint = _suggest_item_field(sample) or format_field_choices(key_counts)
            raise ParseError(f"cannot infer the text field; {hint}", 1)
        return key, f"took the field {key!r} as the text"
    # Lists are tokens or sentences, unless they are alike enough to be a table's rows.
    are_rows = kind is list and len(set(map(len, sample))) == 1 < len(set(map(str, sample)))
    if are_rows and (column := _infer_text_field(sample, range(len(sample[0])))) is not None:
        return column, f"took item {column + 1} of each list as the text"
    return None, ""


def _iter_members(
    value: Any, enters_lists: bool = False, name: str = "", depth: int = 8
) -> Iterator[tuple[str, Any]]:
    """Yield a record's keys and values, flattening nested objects to keys like "meta.text"."""
    if isinstance(value, dict) and depth:
        for key, member in value.items():
            yield from _iter_members(member, enters_lists, f"{name}.{key}", depth - 1)
    elif enters_lists and depth and _is_object_list(value):
        for item in value:
            yield from _iter_members(item, enters_lists, name, depth - 1)
    else:
        yield name[1:], value


def _is_object_list(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _suggest_item_field(sample: list[Any]) -> str:
    """If most of the text is in lists of objects, as a chat's is, name the field that reads it."""
    lengths: Counter[str] = Counter()
    for record in sample:
        for key, value in _iter_members(record, enters_lists=True):
            if isinstance(value, str):
                lengths[key] += len(value) * (1 + bool(sniffer.PHRASE.search(value[:200])) * 9)
    outside_lists = {key for record in sample for key, _ in _iter_members(record)}
    if not lengths or (best := lengths.most_common(1)[0][0]) in outside_lists:
        return ""
    return f"--field {best[:80]} reads every item of its list; {format_field_choices(lengths)}"


def _infer_text_field(sample: list[Any], fields: Iterable[Any]) -> Any:
    def get_text(record: Any, field: Any) -> str:
        with suppress(ParseError):
            return extract_text(record, field)
        return ""

    texts = sniffer.find_text_columns(
        {field: [get_text(record, field) for record in sample] for field in fields}
    )
    return texts[0] if len(texts) == 1 else None


def _parse_lines(block: TextChunk, field: str | int | None) -> Records:
    """Parse a block of JSON lines. Try the whole block first, which takes half the time."""
    lines = split_lines(block.text)
    with suppress(ParseError, ValueError, RecursionError):
        records, ends = zip(*map(_decode, lines), strict=True)
        if ends == tuple(map(len, lines)):
            texts = [extract_text(record, field) for record in records]
            if "\\u" in block.text:
                _validate_text("".join(texts))
            return Records(texts, range(block.line_number, block.line_number + len(lines) + 1), [])
    return extract_line_records(
        block, lambda line: _validate_text(extract_text(_parse_line(line), field))
    )


def _parse_line(line: str) -> Any:
    try:
        return json.loads(line.strip())
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "too large")
        raise ParseError(f"not JSON ({reason}); give one record a line, or one array") from None


def _iter_array_items(
    chunks: Iterable[TextChunk], extract: Callable[[Any], Any]
) -> Iterator[list[Any]]:
    """Stream a JSON array, yielding `extract` of its items in batches."""
    text, line = "", 1
    for chunk in chunks:
        text, offset, items = text + chunk.text, 0, []
        while gap := _BEFORE_ITEM.match(text, offset):
            try:
                item, offset = _decode(text, gap.end())
                items.append(extract(item))
            except ValueError, RecursionError:
                break  # the item may go on in the next piece
            except ParseError as error:
                raise ParseError(error.reason, line + text.count("\n", 0, gap.end())) from None
        yield items
        text, line = text[offset:], line + text.count("\n", 0, offset)
        if len(text) > limits.LINE_CHARACTERS:
            break
    if "".join(text.split()).strip(BYTE_ORDER_MARK) not in ("]", "[]"):
        raise ParseError("the JSON array's next item is malformed, cut off or too long", line)


def extract_text(record: Any, field: str | int | None) -> str:
    """Return a record's sentences, one per line. A list is tokens, unless it holds phrases."""
    value = record
    if isinstance(record, dict):
        key = field if field is not None else "sentence" if "sentence" in record else "text"
        value = record[key] if key in record else _get_member(record, str(key))
    elif isinstance(field, str) and _is_object_list(record):
        value = _get_member(record, field)
    elif field is not None:
        if not (isinstance(record, list) and isinstance(field, int) and 0 <= field < len(record)):
            raise ParseError(f"{_format_value(record)} has no such field")
        value = record[field]
    if isinstance(value, str):
        return value
    if not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        hint = _suggest_item_field([record]) if _is_object_list(value) else ""
        reason = f"expected text or a list of strings, not {_format_value(value)}"
        raise ParseError(f"{reason}; {hint}" if hint else reason)
    is_prose = value and sniffer.PHRASE.search(sorted(value, key=len)[len(value) // 2])
    return ("\n" if is_prose else " ").join(value)


def _get_member(record: Any, name: str) -> Any:
    """Return a member by case-insensitive name, with dots for nested objects.

    A list on the way gives the text of each of its items, on a line of its own.
    """
    outer, _, inner = name.partition(".")
    if (
        isinstance(record, dict)
        and isinstance(nested := record.get(outer), dict)
        and inner in nested
    ):
        return nested[inner]  # the usual case, quickly
    members = dict(_iter_members(record))
    if name in members:
        return members[name]
    for key, items in members.items():
        prefix = f"{key}.".casefold() if key else ""
        is_on_path = isinstance(items, list) and name.casefold().startswith(prefix)
        if is_on_path and (text := _join_items(items, name[len(prefix) :])) is not None:
            return text
    try:
        return list(members.values())[find_field(list(members), name)]
    except ParseError:
        if hint := _suggest_item_field([record]):
            raise ParseError(f"there is no field {name!r}; {hint}") from None
        raise


def _join_items(items: list[Any], name: str) -> str | None:
    """Return the lines of the member `name` of `items`, or None if there are items and none has it.

    Items without it, such as a chat's tool calls and images, are skipped.
    """
    texts = []
    for item in filter(lambda item: isinstance(item, dict), items):
        try:
            value = item[name] if name in item else _get_member(item, name)
        except ParseError:
            # A turn's content is either a list of parts, each with a "text", or that text itself.
            outer, _, inner = name.rpartition(".")
            if inner != "text" or not isinstance(value := item.get(outer), str):
                continue
        if _is_object_list(value):
            value = _join_items(value, "text")
        texts.append("" if value is None else extract_text(value, None))
    return "\n".join(filter(None, texts)) if texts or not items else None


def _format_value(value: Any) -> str:
    return reprlib.repr(value) if value is not None else "null"


def _validate_text(text: str) -> str:
    """Reject a NUL or a lone surrogate, which JSON escapes can produce."""
    with suppress(UnicodeEncodeError):
        if "\0" not in text and text.encode("utf-16"):
            return text
    raise ParseError("the text holds a NUL or half of a surrogate pair")
