"""Extract the text from structured files: JSON, tables, Parquet, WET and annotated lines.

`detect_layout` infers a layout from a file's first lines, by the heuristics in `sniffer`. The
layout's `iter_records` yields each record's text or error, and its `notice` states any assumption.
"""

import re
from itertools import islice

import numpy as np

from markov.corpus.records import annotated, delimited, json_records, parquet, sniffer, wet
from markov.corpus.records.fields import Field, Records, split_lines
from markov.errors import ParseError
from markov.files.decoding import TextChunk

__all__ = [
    "FORMATS",
    "Field",
    "Layout",
    "RecordLayout",
    "Records",
    "detect_layout",
    "reject_records",
]

FORMATS = ("auto", "text", "tagged", "wet", "toutiao", "jsonl", "csv", "tsv")
RecordLayout = (
    json_records.JsonLayout
    | delimited.DelimitedLayout
    | parquet.ParquetLayout
    | wet.WetLayout
    | annotated.AnnotatedLayout
)
Layout = RecordLayout | None  # None for plain text

_BY_EXTENSION = {"json": "jsonl", "jsonl": "jsonl", "ndjson": "jsonl", "csv": "csv", "tsv": "tsv"}
_OBJECT_LINE = re.compile(r'\n[ \t\ufeff]*\{\s*"[^"\n]*"\s*:.*\}[ \t,]*$', re.MULTILINE)


def detect_layout(prefix: str, extension: str, format: str, field: Field) -> Layout:
    numbered = enumerate(split_lines(prefix[:200_000].rstrip()), 1)
    by_number = dict(islice((x for x in numbered if x[1].strip(",; \t")), sniffer.SAMPLE_LINES))
    lines = list(by_number.values())
    if format == "text" or not lines:
        return None
    if format == "wet" or (format == "auto" and wet.VERSION_LINE.match(lines[0])):
        return wet.detect_layout(prefix, field)
    if format == "tagged":
        return annotated.detect_tagged_layout(lines)
    if format == "auto":
        is_json = json_records.START.match(prefix) or sniffer.is_majority(
            map(json_records.START.match, lines)
        )
        format = "jsonl" if is_json else _BY_EXTENSION.get(extension[1:], "auto")
    if format == "jsonl":
        return json_records.detect_layout(prefix, lines, field)
    if format == "auto" and field is None:
        annotated.reject_tags(lines)
        if layout := annotated.detect_transcript_layout(lines):
            return layout
    separator = delimited.detect_separator(lines, format, field)
    return delimited.detect_layout(by_number, separator, field) if separator else None


def reject_records(block: TextChunk) -> None:
    """Raise `ParseError` if plain text continues as records, as in concatenated files."""
    text, starts = block.text, []
    if "{" in text and _has_json_key(text) and (found := _OBJECT_LINE.search("\n" + text)):
        starts.append(found.start())
    for separator in ("\t", "_!_"):
        if separator[0] in text and (pos := text.find(separator)) >= 0:
            start = text.rfind("\n", 0, pos) + 1
            rows = [line.strip().split(separator) for line in text[start:].split("\n", 10)[:10]]
            if len(rows) >= 5 and min(map(len, rows)) > 1 and sniffer.is_table(rows, separator):
                starts.append(start)
    if starts:
        reason = "plain text turns into records here: put them in a file of their own"
        line = block.line_number + text.count("\n", 0, min(starts))
        raise ParseError(f"{reason}, or read them as they are with --format text", line)


def _has_json_key(text: str) -> bool:
    """Return whether `text` contains '":'. Using `in` would slow training by a tenth."""
    data = np.frombuffer(text.encode(), np.uint8)
    return bool(((data[:-1] == ord('"')) & (data[1:] == ord(":"))).any())
