"""Find the tokens or lines of UTF-8 text. A *span* is a (start, end) pair of byte offsets."""

import numpy as np

from markov.kernels.jit import kernel

NEWLINE, SPACE, TAB, RETURN = b"\n \t\r"


def split_spans(text: bytes) -> np.ndarray:
    """Return the spans, (n, 2), of the tokens, with an empty span for each line's end."""
    spans = np.empty((len(text) + 2, 2), np.int32)
    return spans[: find_spans(text, NEWLINE, np.empty(len(text) + 1, np.int32), spans)]


@kernel
def find_spans(text: bytes, newline: int, gaps: np.ndarray, spans: np.ndarray) -> int:
    """Do the work of `split_spans`, and return the number of spans.

    Only a space, a tab, CR and LF separate tokens, as in ARPA files and `lmplz`.

    gaps: (bytes + 1,) scratch space
    spans: (bytes + 2, 2) receives the offsets
    """
    # Finding the candidates first keeps the loop over bytes free of branches.
    candidates = 0
    for pos in range(len(text)):
        gaps[candidates] = pos
        candidates += text[pos] <= SPACE
    count = start = 0
    for pos in gaps[:candidates]:
        if text[pos] == SPACE or text[pos] in (NEWLINE, TAB, RETURN):
            spans[count, 0], spans[count, 1] = start, pos
            count += start < pos
            start = pos + 1
            if text[pos] == newline:
                spans[count, 0] = spans[count, 1] = pos
                count += 1
    spans[count, 0], spans[count, 1] = start, len(text)
    count += start < len(text)
    spans[count, 0] = spans[count, 1] = len(text)
    return count + 1


@kernel
def has_other_whitespace(text: bytes) -> bool:
    """Return whether `text` has whitespace that `str.split` splits at and `find_spans` does not.

    It must end with two bytes of padding. The loop has no branch, so that it is vectorised.
    """
    found = False
    for pos in range(len(text) - 2):
        first, second, third = text[pos], text[pos + 1], text[pos + 2]
        found |= (first == 0x0B) | (first == 0x0C) | ((first >= 0x1C) & (first <= 0x1F))
        found |= (first == 0xC2) & ((second == 0x85) | (second == 0xA0))
        found |= (first == 0xE1) & (second == 0x9A) & (third == 0x80)
        is_separator = (third <= 0x8A) | (third == 0xA8) | (third == 0xA9) | (third == 0xAF)
        found |= (first == 0xE2) & (second == 0x80) & is_separator
        found |= (first == 0xE2) & (second == 0x81) & (third == 0x9F)
        found |= (first == 0xE3) & (second == 0x80) & (third == 0x80)
    return found


@kernel
def find_lines(text: bytes, spans: np.ndarray) -> bool:
    """Put each line's (start, end) into `spans`, (n, 2) zeros. Return whether they all fit."""
    count = 0
    for pos in range(len(text)):
        spans[count, 1] = pos
        count += text[pos] == NEWLINE
        if count == len(spans):
            return False
    spans[count, 1] = len(text)
    for line in range(count):
        spans[line + 1, 0] = spans[line, 1] + 1
    return True
