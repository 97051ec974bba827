"""jieba's default segmentation, compiled, over jieba's own dictionary and model.

The tokens are exactly those of `jieba.cut`, down to the order of additions and how ties fall: the
most probable path through the dictionary's words, then Viterbi on the remaining characters.
"""

import string

import numpy as np

from markov.kernels.intrinsics import stack_array
from markov.kernels.jit import inline_kernel, kernel, to_int64
from markov.tokenizers.jieba.data import JiebaData
from markov.tokenizers.unicode_ranges import JIEBA_HAN_FIRST, JIEBA_HAN_LAST
from markov.trie import ABSENT, ROOT, find_child

_OTHER, _SYMBOL, _LETTER, _DIGIT, _HAN = range(5)
_KIND = np.zeros(128, np.uint8)
for _kind, _characters in [
    (_SYMBOL, "+#&._%-"),
    (_LETTER, string.ascii_letters),
    (_DIGIT, string.digits),
]:
    _KIND[list(_characters.encode())] = _kind
_DOT, _PERCENT = b".%"
_B, _E, _M, _S = range(4)


def find_token_ends(code_points: np.ndarray, data: JiebaData) -> np.ndarray:
    """Return whether a token ends with each of these code points."""
    size = len(code_points) + 1
    ends = np.zeros(size, np.bool_)
    _mark_ends(code_points, data, np.empty(size), np.empty(size, np.int32), ends)
    return ends[:-1]


@inline_kernel
def _get_kind(code_point: int) -> int:
    if code_point < 128:
        return to_int64(_KIND[code_point])
    return _HAN if JIEBA_HAN_FIRST <= code_point <= JIEBA_HAN_LAST else _OTHER


@inline_kernel
def _find_best_path(
    text: np.ndarray, start: int, stop: int, data: JiebaData, best: np.ndarray, step: np.ndarray
) -> None:
    """Fill `step` with the first word's end on each position's best path; longer wins ties."""
    best[stop] = 0
    for first in range(stop - 1, start - 1, -1):
        score, end, node = -np.inf, first + 1, ROOT
        for last in range(first, stop):
            node = find_child(data.code_point, data.first_child, node, text[last])
            if node == ABSENT:
                break
            candidate = data.log_frequency[node] - data.log_total + best[last + 1]
            if candidate >= score and candidate > -np.inf:
                score, end = candidate, last + 1
        # A character that starts no word counts as if it had been seen once.
        best[first] = score if score > -np.inf else best[first + 1] - data.log_total
        step[first] = end


@inline_kernel
def _find_node(text: np.ndarray, start: int, stop: int, data: JiebaData) -> int:
    node = ROOT
    for pos in range(start, stop):
        node = find_child(data.code_point, data.first_child, node, text[pos])
        if node == ABSENT:
            break
    return node


@inline_kernel
def _is_word(text: np.ndarray, start: int, stop: int, data: JiebaData) -> bool:
    node = _find_node(text, start, stop, data)
    return node != ABSENT and data.log_frequency[node] > -np.inf


@inline_kernel
def _split_deleted(
    text: np.ndarray, start: int, stop: int, data: JiebaData, ends: np.ndarray
) -> None:
    """Split into characters any word from the HMM that the user has deleted."""
    for last in range(start, stop):
        if ends[last]:
            node = _find_node(text, start, last + 1, data)
            if node != ABSENT and data.is_split[node]:
                for pos in range(start, last):
                    ends[pos] = True
            start = last + 1


@inline_kernel
def _run_viterbi(
    text: np.ndarray,
    start: int,
    stop: int,
    data: JiebaData,
    backpointers: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Mark word ends by the HMM. `backpointers` takes two bits per state; later states win ties."""
    score, next_score = stack_array(4, np.float64), stack_array(4, np.float64)
    for state in range(4):
        score[state] = data.start[state] + data.emission[text[start], state]
    for pos in range(start + 1, stop):
        backpointers[pos] = 0
        for state in range(4):
            one, other = (_E, _S) if state in (_B, _S) else (_B, _M)
            emission = data.emission[text[pos], state]
            by_one = score[one] + data.transition[one, state] + emission
            by_other = score[other] + data.transition[other, state] + emission
            next_score[state] = max(by_one, by_other)
            backpointers[pos] |= (other if by_other >= by_one else one) << (2 * state)
        score, next_score = next_score, score
    state = _S if score[_S] >= score[_E] else _E
    for pos in range(stop - 1, start - 1, -1):
        ends[pos] = state in (_E, _S)
        state = backpointers[pos] >> (2 * state) & 3


@inline_kernel
def _skip_kinds(text: np.ndarray, pos: int, stop: int, min_kind: int, max_kind: int) -> int:
    while pos < stop and min_kind <= _get_kind(text[pos]) <= max_kind:
        pos += 1
    return pos


@inline_kernel
def _segment_unknown(
    text: np.ndarray, start: int, stop: int, data: JiebaData, scratch: np.ndarray, ends: np.ndarray
) -> None:
    """Split a run of single characters into HMM words, numbers like 3.5%, and runs of symbols."""
    while start < stop:
        kind = _get_kind(text[start])
        if kind == _HAN:
            end = _skip_kinds(text, start, stop, _HAN, _HAN)
            _run_viterbi(text, start, end, data, scratch, ends)
            if len(data.is_split):
                _split_deleted(text, start, end, data, ends)
        elif kind == _SYMBOL:
            end = _skip_kinds(text, start, stop, _SYMBOL, _SYMBOL)
        else:
            end = _skip_kinds(text, start, stop, _LETTER, _DIGIT)
            if end + 1 < stop and text[end] == _DOT and _get_kind(text[end + 1]) == _DIGIT:
                end = _skip_kinds(text, end + 1, stop, _DIGIT, _DIGIT)
            end += end < stop and text[end] == _PERCENT
        ends[end - 1] = True
        start = end


@kernel
def _mark_ends(
    text: np.ndarray, data: JiebaData, best: np.ndarray, step: np.ndarray, ends: np.ndarray
) -> None:
    """Mark the last code point of each token.

    text: (n,) code points
    best, step: (n + 1,) scratch space
    ends: (n + 1,) all False; receives the result
    """
    pos = 0
    while pos < len(text):
        stop = _skip_kinds(text, pos, len(text), _SYMBOL, _HAN)
        _find_best_path(text, pos, stop, data, best, step)
        while pos < stop:
            end = pos
            while end < stop and step[end] == end + 1:
                end += 1
            if end == pos:
                end = step[pos]
                ends[end - 1] = True
            elif end == pos + 1 or _is_word(text, pos, end, data):
                for single in range(pos, end):
                    ends[single] = True
            else:
                _segment_unknown(text, pos, end, data, step, ends)
            pos = end
        ends[pos] = True  # any other character stands alone
        pos += 1
