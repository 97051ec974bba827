"""Insert spaces between tokens, and remove them again according to the training text's style.

Whitespace is not a token, yet French has a space before "?" and English has none. So each *gap*
between two tokens is classified by the kinds of character on its sides, such as "a?". Training
counts *votes* for how each class of gap was written. A model stores its *spacing rules*: the
classes that differ from the default, written as in the text, such as "a ?".
"""

import codecs
import functools
from collections.abc import Mapping
from typing import TypeGuard

import numpy as np

from markov.kernels.intrinsics import select
from markov.kernels.jit import UncheckedKernel, inline_kernel, kernel, to_int64
from markov.tokenizers import characters
from markov.tokenizers.characters import (
    DIGIT,
    ENGLISH,
    INNER,
    KIND_OF,
    KINDS,
    NEWLINE,
    OPENING_ASTERISK,
    OPENING_BACKTICK,
    OPENING_DOUBLE,
    OPENING_SINGLE,
    OPENING_UNDERSCORE,
    look_up_kinds,
)
from markov.tokenizers.normalization import OTHER_WHITESPACE

_UNSPACED = "字あ。—…‿"
_NO_SPACE_BEFORE = _UNSPACED + ",.!?;:%)]}”’\"'»›/·-°◌"
_NO_SPACE_AFTER = _UNSPACED + "([{“‘„‚‟‛«‹/·-$£¿¡"
_KIND_COUNT = len(KINDS)
_DOT, _COMMA, _COLON, _DOUBLE, _SINGLE, _CURLY = map(KINDS.index, ".,:\"'’")
# Emphasis marks, as in _italics_, open and close in turn. An opening one has a kind of its own.
_EMPHASIS = {"_": OPENING_UNDERSCORE, "*": OPENING_ASTERISK, "`": OPENING_BACKTICK}
_CLOSING_MARK = {KINDS[opening]: mark for mark, opening in _EMPHASIS.items()}
_OPENING_KIND = np.array([_EMPHASIS.get(mark, 0) for mark in KINDS])
_CONTRACTIONS = np.array([int.from_bytes(x) for x in b"s t d m re ve ll".split()])
_SPACE = ord(" ")
_LAST_WHITESPACE = ord(max(OTHER_WHITESPACE))
_IS_OTHER_WHITESPACE = np.zeros(_LAST_WHITESPACE + 1, np.bool_)
_IS_OTHER_WHITESPACE[list(map(ord, OTHER_WHITESPACE))] = True


def create_votes() -> np.ndarray:
    """Return zeroed votes: for each class of gap, the spaced count minus the unspaced count."""
    return np.zeros(_KIND_COUNT * _KIND_COUNT, np.int64)


def count_votes(
    code_points: np.ndarray, kinds: np.ndarray, ends: np.ndarray, votes: np.ndarray
) -> None:
    """Add a text's own spaces to `votes`, given where its tokens end."""
    _count_votes(code_points, kinds, ends, np.empty((len(code_points) + 1, 3), np.int32), votes)


def insert_spaces(code_points: np.ndarray, ends: np.ndarray) -> bytes:
    """Return the text as UTF-8, with a space after each token and for `OTHER_WHITESPACE`."""
    spaced = np.empty(5 * len(code_points), np.uint8)
    return spaced[: _insert_spaces(code_points, ends, spaced)].tobytes()


def name_votes(votes: np.ndarray) -> dict[str, int]:
    named = {
        KINDS[i // _KIND_COUNT] + KINDS[i % _KIND_COUNT]: int(votes[i])
        for i in np.flatnonzero(votes)
    }
    return {gap: margin for gap, margin in named.items() if "\n" not in gap}


def get_spacing_rules(votes: Mapping[str, int]) -> tuple[str, ...]:
    if votes.get("字字", 0) > 0:  # the text was already segmented, so its spacing is not natural
        return ()
    return tuple(
        (" " if margin > 0 else "").join(gap)
        for gap, margin in sorted(votes.items())
        if margin and ((margin > 0) != _is_spaced_by_default(*gap) or _CLOSING_MARK.keys() & gap)
    )


def is_spacing_rules(value: object) -> TypeGuard[list[str]]:
    """Return whether `value`, parsed from JSON, is a valid list of spacing rules."""
    return isinstance(value, list) and all(isinstance(rule, str) and rule for rule in value)


def join_tokens(text: str, spacing_rules: tuple[str, ...] = ()) -> str:
    """Remove the spaces between tokens that `spacing_rules` and the defaults do not keep."""
    code_points, size = characters.to_code_points(text), len(text)
    joined, spaced = code_points.copy(), _build_spacing_table(spacing_rules)
    kinds, ends = np.empty(size, np.uint8), np.zeros(size, np.bool_)
    spans = np.empty((size + 1, 3), np.int32)
    while (length := _remove_spaces.call(joined, KIND_OF, spaced, kinds, ends, spans)) < 0:
        characters.classify_code_points(code_points)
    return codecs.utf_32_le_decode(joined[:length].data)[0]


def _is_spaced_by_default(left: str, right: str) -> bool:
    return left not in _NO_SPACE_AFTER and right not in _NO_SPACE_BEFORE


@functools.lru_cache(16)
def _build_spacing_table(spacing_rules: tuple[str, ...]) -> np.ndarray:
    overrides = {(rule[0], rule[-1]): " " in rule for rule in spacing_rules}

    def is_spaced(left: str, right: str) -> bool:
        # Without a rule of its own, an opening emphasis mark follows the closing one's.
        plain = _CLOSING_MARK.get(left, left), _CLOSING_MARK.get(right, right)
        return overrides.get((left, right), overrides.get(plain, _is_spaced_by_default(*plain)))

    return np.array([is_spaced(left, right) for left in KINDS for right in KINDS])


@inline_kernel
def _find_tokens(kinds: np.ndarray, ends: np.ndarray, spans: np.ndarray) -> int:
    """Return how many tokens there are. Whitespace ends one too, and a newline counts as one.

    kinds, ends: (n,)
    spans: (n + 1, 3) receives each token's start and end, in its first two columns
    """
    count = start = 0
    for pos in range(len(kinds)):
        following = kinds[pos + 1] if pos + 1 < len(kinds) else NEWLINE
        is_end = ends[pos] | (kinds[pos] <= NEWLINE) | (following <= NEWLINE)
        spans[count, 0], spans[count, 1] = start, pos + 1
        count += is_end & (kinds[pos] >= NEWLINE)
        start = select(is_end, pos + 1, start)
    return count


@inline_kernel
def _is_contraction(text: np.ndarray, start: int, end: int) -> bool:
    if not 1 <= end - start <= 2:
        return False
    packed = text[start] if end - start == 1 else text[start] << 8 | text[start + 1]
    for contraction in _CONTRACTIONS:  # noqa: SIM110 (Numba has no `any`)
        if packed == contraction:
            return True
    return False


@inline_kernel
def _is_inner(text: np.ndarray, kinds: np.ndarray, spans: np.ndarray, token: int) -> bool:
    """Return whether a punctuation token is inside a split word, as in 3 : 2 or don ' t."""
    if not 0 < token < len(spans) - 1:
        return False
    mark, start, end = kinds[spans[token, 0]], spans[token + 1, 0], spans[token + 1, 1]
    before, after = kinds[spans[token - 1, 1] - 1], kinds[start]
    if before == DIGIT and after == DIGIT:
        return mark in (_DOT, _COMMA, _COLON)
    if before != ENGLISH or after != ENGLISH:
        return False
    if mark in (_SINGLE, _CURLY):
        return _is_contraction(text, start, end)
    initials = end - start == 1 and spans[token - 1, 1] - spans[token - 1, 0] == 1
    return (
        mark == _DOT and initials and token + 2 < len(spans) and kinds[spans[token + 2, 0]] == _DOT
    )


@kernel
def _classify_gaps(
    text: np.ndarray, kinds: np.ndarray, ends: np.ndarray, buffer: np.ndarray
) -> int:
    """Return how many tokens there are. A line's end counts as one, so it is in some gaps' names.

    text, kinds, ends: (n,) code points, their kinds, and whether a token ends with each
    buffer: (n + 1, 3) receives each token's start, its end, and the kind of the gap before it
    """
    spans = buffer[: _find_tokens(kinds, ends, buffer)]
    left, in_double, in_single = NEWLINE, False, False
    open_emphases = 0  # one bit for each opening kind
    for token in range(len(spans)):
        start, end = spans[token, 0], spans[token, 1]
        first, last = to_int64(kinds[start]), to_int64(kinds[end - 1])
        in_double &= first != NEWLINE
        in_single &= first != NEWLINE
        open_emphases *= first != NEWLINE
        if max(first, last) <= INNER:
            pass  # no punctuation, as in most tokens
        elif end - start > 1:
            if first in (_SINGLE, _CURLY) and _is_contraction(text, start + 1, end):
                first = INNER
            elif min(first, last) <= DIGIT:  # U.S. and .NET are spaced as any word is
                first, last = (
                    (ENGLISH if first > INNER else first),
                    (ENGLISH if last > INNER else last),
                )
        elif _is_inner(text, kinds, spans, token):
            first = last = INNER
        elif first == _DOUBLE:  # straight quotes open and close in turn
            in_double = not in_double
            first = last = OPENING_DOUBLE if in_double else first
        elif first == _SINGLE:
            in_single = not in_single
            first = last = OPENING_SINGLE if in_single else first
        elif _OPENING_KIND[first]:
            opening = to_int64(_OPENING_KIND[first])
            if left != first and left != opening:  # the marks of a run, as in **bold**, are one
                open_emphases ^= 1 << opening
            first = last = opening if open_emphases >> opening & 1 else first
        spans[token, 2], left = left * _KIND_COUNT + first, last
    return len(spans)


@kernel
def _count_votes(
    text: np.ndarray, kinds: np.ndarray, ends: np.ndarray, spans: np.ndarray, votes: np.ndarray
) -> None:
    """Add each gap to `votes`. The other arrays are as for `_classify_gaps`."""
    for token in range(1, _classify_gaps(text, kinds, ends, spans)):
        votes[spans[token, 2]] += select(spans[token - 1, 1] < spans[token, 0], 1, -1)


@UncheckedKernel
def _remove_spaces(
    text: np.ndarray,
    kind_of: np.ndarray,
    spaced: np.ndarray,
    kinds: np.ndarray,
    no_ends: np.ndarray,
    spans: np.ndarray,
) -> int:
    """Remove spaces in place; return the new length, or -1 if `kind_of` lacks a character.

    spaced: for each kind of gap, whether its space stays
    kinds, no_ends, spans: scratch space, as for `_classify_gaps`
    """
    if look_up_kinds(text, kind_of, kinds):
        return -1
    length = pos = 0
    for token in range(_classify_gaps(text, kinds, no_ends, spans)):
        start, end = spans[token, 0], spans[token, 1]
        dropped = start - 1 if pos < start and not spaced[spans[token, 2]] else -1
        while pos < end:
            text[length] = text[pos]
            length += (pos != dropped) | (text[pos] != _SPACE)
            pos += 1
    for rest in range(pos, len(text)):  # whitespace, which a word of an ARPA file may end with
        text[length] = text[rest]
        length += 1
    return length


@kernel
def _insert_spaces(text: np.ndarray, ends: np.ndarray, spaced: np.ndarray) -> int:
    """Encode `text` (n,) into `spaced` (5 * n,), with a space after each end; return the length."""
    length = 0
    for pos in range(len(text)):
        code = text[pos]
        if code <= _LAST_WHITESPACE and _IS_OTHER_WHITESPACE[code]:
            spaced[length] = _SPACE
        elif code < 0x80:
            spaced[length] = code
        else:
            continuation_bytes = 1 + (code >= 0x800) + (code >= 0x10000)  # bytes, of six bits each
            spaced[length] = 0xFF80 >> continuation_bytes & 0xFF | code >> 6 * continuation_bytes
            for shift in range(6 * continuation_bytes - 6, -1, -6):
                length += 1
                spaced[length] = 0x80 | code >> shift & 0x3F
        spaced[length + 1] = _SPACE
        length += 1 + ends[pos]
    return length
