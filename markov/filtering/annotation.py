"""Add a record's perplexity to its text, and change nothing that was there."""

import json
import re
from collections.abc import Collection
from itertools import count

from markov.corpus.records import Layout, delimited
from markov.corpus.records.delimited import DelimitedLayout
from markov.corpus.records.json_records import JsonLayout
from markov.corpus.records.wet import WetLayout
from markov.tokenizers.normalization import BYTE_ORDER_MARK

NAME = "perplexity"
_WARC_HEADER_END = re.compile(r"((?>\r\n?|\n))[ \t]*[\r\n]")


def find_unused_name(taken: Collection[str]) -> str:
    """Return "perplexity", with a numeric suffix if that field is already `taken`."""
    names = (f"{NAME}_{n}" if n > 1 else NAME for n in count(1))
    return next(name for name in names if name not in taken)


def annotate_record(record: str, value: str, layout: Layout) -> str:
    """Add `value` to `record`, before its line terminator if it has one."""
    if isinstance(layout, JsonLayout):
        return _annotate_json(record, value)
    if isinstance(layout, WetLayout):
        return _annotate_warc(record, value)
    if isinstance(layout, DelimitedLayout) and layout.separator != " ":
        return annotate_row(record, value, layout)
    body = record.rstrip("\r\n")
    return f"{body}\t{value}{record[len(body) :]}"


def annotate_row(record: str, value: str, layout: DelimitedLayout) -> str:
    """Append `value` as the last column, padding or trimming trailing empty cells."""
    body, separator = record.rstrip("\r\n"), layout.separator
    missing = layout.widths[-1] - len(delimited.split_row(body.lstrip(BYTE_ORDER_MARK), separator))
    cells = body + separator * missing if missing >= 0 else body.rsplit(separator, -missing)[0]
    return f"{cells}{separator}{value}{record[len(body) :]}"


def _annotate_warc(record: str, value: str) -> str:
    header, newline, *_ = _WARC_HEADER_END.split(record, 1)
    name = find_unused_name([line.partition(":")[0].lower() for line in header.split(newline)])
    return f"{header}{newline}{name}: {value}{record[len(header) :]}"


def _annotate_json(record: str, value: str) -> str:
    body = record.rstrip()
    end, content = record[len(body) :], body.lstrip(BYTE_ORDER_MARK).lstrip()
    if not content.startswith("{"):
        return f'{{"text": {content}, "{NAME}": {value}}}{end}'
    name = find_unused_name(json.loads(content)) if f'"{NAME}"' in content else NAME
    return f'{body[:-1]}, "{name}": {value}}}{end}'
