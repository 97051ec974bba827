"""Types and functions shared by the JSON, delimited and Parquet readers."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from markov import limits
from markov.errors import ParseError
from markov.files.decoding import TOO_LONG, TextChunk
from markov.tokenizers.normalization import BYTE_ORDER_MARK

Field = str | int | None  # a name, or a position from 1


class Records(NamedTuple):
    """Consecutive records of a file. A blank line counts as one."""

    texts: list[str]  # empty for a bad one
    lines: Sequence[int]  # where each starts, and then where the next will
    errors: list[tuple[str, int]]  # what is wrong with each bad one, and its line


def split_lines(text: str) -> list[str]:
    lines = text.split("\n")
    return [line.lstrip(BYTE_ORDER_MARK) for line in lines] if BYTE_ORDER_MARK in text else lines


def extract_records(items: Iterable[Any], extract: Callable[[Any], str], first: int) -> Records:
    """Apply `extract` to each item, collecting errors. Items are numbered from `first`."""
    texts: list[str] = []
    errors = []
    for item in items:
        try:
            texts.append(extract(item))
        except ParseError as error:
            errors.append((error.reason, first + len(texts)))
            texts.append("")
    return Records(texts, range(first, first + len(texts) + 1), errors)


def extract_line_records(
    block: TextChunk, extract: Callable[[str], str], first: int = 1
) -> Records:
    """Extract one record from each line of `block`, from line number `first` on."""
    lines = split_lines(block.text)[max(first - block.line_number, 0) :]
    return extract_records(
        lines,
        lambda line: extract(validate_line(line)) if line.strip() else "",
        max(first, block.line_number),
    )


def validate_line(line: str) -> str:
    """Reject a line that non-strict decoding has marked as undecodable or too long."""
    if "\0" not in line:
        return line
    if TOO_LONG in line:
        raise ParseError(f"the line is longer than {limits.LINE_CHARACTERS:,} characters")
    raise ParseError("a NUL, or a byte that the encoding does not allow")


def find_field(names: list[str], field: str) -> int:
    for fold in (str, str.casefold):
        matches = [i for i, name in enumerate(names) if fold(name.strip()) == fold(field.strip())]
        if len(matches) > 1:
            raise ParseError(f"{len(matches)} fields are called {field!r}: rename all but one")
        if matches:
            return matches[0]
    raise ParseError(f"there is no field {field!r}; {format_field_choices(names)}")


def format_field_choices(names: Iterable[object]) -> str:
    listed = ", ".join(repr(name)[:32] for name in islice(names, 30))
    return f"choose with --field (field= in Python) from {listed}" if listed else "there are none"
