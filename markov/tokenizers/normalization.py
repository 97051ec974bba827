"""Normalise raw text (NFC, no byte-order marks), and split segmented text into tokens."""

import re
from functools import partial
from unicodedata import normalize

BYTE_ORDER_MARK = "\ufeff"
compose = partial(normalize, "NFC")

# Segmented text has only these between tokens. Any other whitespace is part of a token.
SEPARATORS = " \t\r\n"
OTHER_WHITESPACE = (
    "\v\f\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008"
    "\u2009\u200a\u2028\u2029\u202f\u205f\u3000"
)
TOKEN = re.compile(f"[^{SEPARATORS}]+")

_OTHER_WHITESPACE = re.compile(f"[{OTHER_WHITESPACE}]")
_MARKS_AFTER_NEWLINE = re.compile(f"\n{BYTE_ORDER_MARK}+")
_COMPOSE_CHUNK_LENGTH = 512  # characters


def normalize_line(line: str) -> str:
    """Compose accents and strip byte-order marks, which concatenated files have on any line."""
    return compose(line.lstrip(BYTE_ORDER_MARK))


def normalize_text(text: str) -> str:
    """Normalise each line of a text."""
    if text.isascii():
        return text
    text = strip_byte_order_marks(text)
    # In short pieces, as one combining mark sends a whole string down Python's slow path.
    parts, start = [], 0
    while start < len(text):
        end = text.find("\n", start + _COMPOSE_CHUNK_LENGTH) + 1 or len(text)
        parts.append(compose(text[start:end]))
        start = end
    return "".join(parts)


def strip_byte_order_marks(text: str) -> str:
    """Remove the byte-order marks at the start of each line."""
    if BYTE_ORDER_MARK not in text:
        return text
    return _MARKS_AFTER_NEWLINE.sub("\n", text.lstrip(BYTE_ORDER_MARK))


def normalize_whitespace(text: str) -> str:
    """Replace each character of `OTHER_WHITESPACE` with a space."""
    return _OTHER_WHITESPACE.sub(" ", text)


def split_tokens(segmented: str) -> list[str]:
    """Split at `SEPARATORS` only."""
    return segmented.split() if segmented.isprintable() else TOKEN.findall(segmented)
