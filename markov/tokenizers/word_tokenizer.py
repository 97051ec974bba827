"""The `words` tokenizer, for languages that are written with spaces.

A word is letters and digits of any script with their marks. Single punctuation stays inside it:
don't, well-known, example.com, 1,000.50, 3:30; and so does the last dot of U.S. Any other
character stands alone, a Chinese one too, except in "..." and "--".
"""

import numpy as np

from markov.kernels.jit import inline_kernel, kernel
from markov.tokenizers.characters import DIGIT, ENGLISH, LETTER, MARK, NEWLINE

_DOT, _COMMA, _COLON, _HYPHEN, _UNDERSCORE, _APOSTROPHE = b".,:-_'"
_CURLY_APOSTROPHE, _JOINER = 0x2019, 0x200D


def find_token_ends(code_points: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Return whether a token ends with each of these code points."""
    ends = np.zeros(len(code_points), np.bool_)
    _mark_ends(code_points, kinds, ends)
    return ends


@inline_kernel
def _is_word_character(kinds: np.ndarray, pos: int) -> bool:
    return pos < len(kinds) and ENGLISH <= kinds[pos] <= MARK


@inline_kernel
def _find_word_end(text: np.ndarray, kinds: np.ndarray, start: int) -> int:
    pos = start
    while True:
        while _is_word_character(kinds, pos):
            pos += 1
        if not _is_word_character(kinds, pos + 1):
            break
        mark, in_number = text[pos], kinds[pos - 1] == DIGIT and kinds[pos + 1] == DIGIT
        joins = mark in (_DOT, _HYPHEN, _UNDERSCORE, _APOSTROPHE, _CURLY_APOSTROPHE)
        if not (joins or (in_number and mark in (_COMMA, _COLON))):
            break
        pos += 1
    after_initial = pos - start >= 3 and text[pos - 2] == _DOT and kinds[pos - 1] <= LETTER
    return pos + (after_initial and pos < len(text) and text[pos] == _DOT)


@kernel
def _mark_ends(text: np.ndarray, kinds: np.ndarray, ends: np.ndarray) -> None:
    """Mark the last code point of each token.

    text, kinds: (n,) code points and their kinds
    ends: (n,) all False; receives the result
    """
    pos = 0
    while pos < len(text):
        end = pos + 1
        if _is_word_character(kinds, pos):
            end = _find_word_end(text, kinds, pos)
        elif kinds[pos] > NEWLINE:
            repeats = text[pos] in (_DOT, _HYPHEN)
            while end < len(text) and (
                kinds[end] == MARK
                or text[end - 1] == _JOINER
                or (repeats and text[end] == text[pos])
            ):
                end += 1
        ends[end - 1] = kinds[pos] > NEWLINE
        pos = end
