"""Lines with annotations that are not words: part-of-speech tags, or utterance ids."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from markov.corpus.records import sniffer
from markov.corpus.records.fields import Records, extract_line_records
from markov.errors import ParseError
from markov.files.decoding import TextChunk, iter_whole_lines

# Tags of the PKU, Penn and Brown sets: nr, Ng, PRP$, np-tl, -LRB-, and punctuation for itself.
_TAG = r"(?:-?[A-Za-z][A-Za-z\d$*+|-]{0,15}|[.,:;$#()`'\"*-]{1,2}(?:-[a-z-]+)?)"
# What comes between a word and its tag. The conditions exclude identifiers such as max_length.
_TAG_SEPARATORS = (r"/(?<=\S/)", r"_(?<=\S_)(?:(?![a-z])|(?<![!-~]_))")
_TAGS = [re.compile(rf"{separator}{_TAG}(?!\S)") for separator in _TAG_SEPARATORS]
# The People's Daily corpus has line ids, pronunciations, and brackets around compound names.
_PKU_MARKUP = (
    r"^\s*\d{8}-\d\d-\d{3}-\d{3}/m|\[(?<!\S\[)(?=[^\s/_])|\{[a-z]+\d\}(?=/)"
    rf"|/(?<=\S/){_TAG}(?:\]/?[a-z]+)+(?!\S)"
)
_LEADING_ID = r"^[^\s/]+\t"

_UTTERANCE_ID = re.compile(r"\((?<!\S\()([^()\s]+)(?: -?\d+)?\)\s*$")  # a score may follow
_ID_AFTER_END_MARKER = re.compile(r"(?<=</s>)\s*(?:\([^()]+\)|(?=\S*[0-9])[A-Za-z0-9_.-]++\s*$)")


class AnnotatedLayout(NamedTuple):
    annotation: re.Pattern[str]  # matches what is removed from each line
    notice: str = ""
    is_by_line: bool = True

    def iter_records(
        self, chunks: Iterable[TextChunk], name: str, strict: bool
    ) -> Iterator[Records]:
        remove_annotations = partial(self.annotation.sub, "")
        for block in iter_whole_lines(chunks, name, strict):
            yield extract_line_records(block, remove_annotations)


def detect_tagged_layout(lines: list[str]) -> AnnotatedLayout:
    """Return the layout for `format="tagged"`, with the separator that `lines` use most."""
    text = "\n".join(lines)
    tag = max(_TAGS, key=lambda pattern: len(pattern.findall(text)))
    if 2 * len(tag.findall(text)) < len(text.split()):
        raise ParseError(
            "expected tokens such as word/TAG or word_TAG, and most have no tag: "
            "leave out --format tagged"
        )
    patterns = [tag.pattern, _PKU_MARKUP, _LEADING_ID] if tag is _TAGS[0] else [tag.pattern]
    return AnnotatedLayout(re.compile("|".join(patterns)))


def reject_tags(lines: list[str]) -> None:
    """Raise `ParseError` if `lines` look tagged, as the tags may or may not be meant as text."""
    text = "\n".join(lines)
    if text.count("/") + text.count("_") < len(lines):
        return
    rows = [line[:1000].split() for line in lines]
    if not sniffer.is_majority((len(row) > 1 for row in rows), 0.5):
        return  # a list of paths or names
    tokens = [token for row in rows for token in row[:20]]
    for tag in _TAGS:
        tagged = [token for token in tokens if tag.search(token) and "://" not in token]
        if len(tagged) >= max(3, 0.75 * len(tokens)):
            raise ParseError(
                f"the tokens have tags, as in {tagged[1][:40]!r}: use --format tagged for the "
                "words alone, or --format text for whole lines (format= in Python)"
            )


def detect_transcript_layout(lines: list[str]) -> AnnotatedLayout | None:
    """Recognise Sphinx and NIST transcripts, whose lines end in an utterance id in parentheses."""
    notice = "left out the utterance id at the end of each line"
    if any("</s>" in line and _ID_AFTER_END_MARKER.search(line) for line in lines):
        return AnnotatedLayout(_ID_AFTER_END_MARKER, notice)
    ids = [match[1] for line in lines if (match := _UTTERANCE_ID.search(line))]
    is_unique = len(lines) > 1 and len(set(ids)) >= 0.9 * len(lines)
    if is_unique and sniffer.is_identifier_column(ids):
        return AnnotatedLayout(_UTTERANCE_ID, notice)
    return None
