"""Classify characters for tokenizing and detokenizing.

A *kind* is an integer, written as a representative character: "a" for any English letter, "字" for
any Chinese one. Each common punctuation mark is a kind of its own.
"""

import codecs
import string
import sys
import unicodedata

import numpy as np

from markov.kernels.jit import kernel
from markov.tokenizers import unicode_ranges

# The last six of these depend on a mark's neighbours, so only `detokenizer` assigns them.
_GENERAL = "\0 \naé0◌字あ。©‟‛⸤⁎ˋ‿"
(
    _UNSEEN, SPACE, NEWLINE, ENGLISH, LETTER, DIGIT, MARK, CHINESE, KANA, WIDE, OTHER,
    OPENING_DOUBLE, OPENING_SINGLE, OPENING_UNDERSCORE, OPENING_ASTERISK, OPENING_BACKTICK, INNER,
) = range(len(_GENERAL))  # fmt: skip
_PUNCTUATION = string.punctuation + "«»‹›“”‘’„‚—–…·¿¡€£¥°№§"
KINDS = _GENERAL + _PUNCTUATION

_RANGES = {
    CHINESE: unicode_ranges.HAN,
    KANA: unicode_ranges.KANA,
    WIDE: unicode_ranges.WIDE_SYMBOLS,
    MARK: ((0xAD, 0xAD), (0x200C, 0x200D), (0x1F3FB, 0x1F3FF)),  # soft hyphen, joiners, skin tones
}
KIND_OF = np.zeros(sys.maxunicode + 1, np.uint8)  # filled lazily


def to_code_points(text: str) -> np.ndarray:
    """Return a read-only array. Naming the codec in `encode` would cost a lookup at every call."""
    return np.frombuffer(codecs.utf_32_le_encode(text)[0], np.int32)


def get_kinds(code_points: np.ndarray) -> np.ndarray:
    kinds = np.empty(len(code_points), np.uint8)
    while look_up_kinds(code_points, KIND_OF, kinds):
        classify_code_points(code_points)
    return kinds


def classify_code_points(code_points: np.ndarray) -> None:
    """Store the kinds of any new `code_points` in `KIND_OF`."""
    for code_point in np.unique(code_points[KIND_OF[code_points] == _UNSEEN]).tolist():
        KIND_OF[code_point] = _classify_character(chr(code_point))


@kernel
def look_up_kinds(code_points: np.ndarray, kind_of: np.ndarray, kinds: np.ndarray) -> bool:
    """Set `kinds[:] = kind_of[code_points]`; return whether any is still unclassified."""
    unseen = False
    for pos in range(len(code_points)):
        kinds[pos] = kind_of[code_points[pos]]
        unseen |= kinds[pos] == _UNSEEN
    return unseen


def _classify_character(character: str) -> int:
    if character.isspace():
        return NEWLINE if character == "\n" else SPACE
    if character in _PUNCTUATION:
        return KINDS.index(character)
    for kind, ranges in _RANGES.items():
        if unicode_ranges.contains_character(ranges, character):
            return kind
    if character.isalpha():
        return ENGLISH if character.isascii() else LETTER
    return {"N": DIGIT, "M": MARK}.get(unicodedata.category(character)[0], OTHER)
