"""Parse the lines of an ARPA section: a log probability, the words, perhaps a back-off weight."""

import numpy as np

from markov.errors import ParseError
from markov.files.decoding import TextChunk
from markov.kernels.jit import inline_kernel, kernel
from markov.lexicon import Lexicon
from markov.spans import split_spans
from markov.storage.table_builder import Entries
from markov.table.backoff import LN_10, LOG_ZERO
from markov.word_table import MISSING, find_ids

ENCODING_HINT = "it must be a model, or ARPA text in UTF-8"
_PLUS, _MINUS, _DOT, _ZERO, _E, _LOWER_CASE = b"+-.0e "
_INFINITY = np.frombuffer(b"infinity", np.uint8)
_POWERS = 10.0 ** np.arange(-60, 61)
_MAX_VALUE = 1e7
_ROUNDING = 1e-4  # IRSTLM writes a certain word's log probability as a little above 0
_FIELDS, _NUMBER, _ABOVE_ZERO = 1, 2, 3


def decode_utf8(chunk: TextChunk) -> str:
    """Return the text of a chunk that has one Latin-1 character for each byte."""
    text = chunk.text.encode("latin-1").decode(errors="markov-nul")
    if (index := text.find("\0")) >= 0:
        reason = f"a NUL, or a byte that is not utf-8: {ENCODING_HINT}"
        raise ParseError(reason, chunk.line_number + text.count("\n", 0, index))
    return text


def parse_entries(chunk: TextChunk, order: int, lexicon: Lexicon) -> Entries:
    """Parse lines in Latin-1. Unigrams add their words to `lexicon`; others must find theirs."""
    text = decode_utf8(chunk).encode() if order == 1 else chunk.text.encode("latin-1")
    spans = split_spans(text)
    word_spans, values = np.empty_like(spans), np.empty((len(spans) // 2, 2), np.float32)
    count, error_code, offset = _parse_entries(text, spans, order, word_spans, values)
    if error_code:
        reasons = {
            _FIELDS: f"expected a log probability, {order} word(s) and perhaps a back-off weight",
            _NUMBER: "a log probability or back-off weight is not a usable number",
            _ABOVE_ZERO: "a log probability is above 0",
        }
        raise ParseError(reasons[error_code], chunk.line_number + text.count(b"\n", 0, offset))
    word_spans = word_spans[: count * order]
    if order == 1:
        return Entries(lexicon.add_spans(text, word_spans)[:, None], values[:count].copy())
    ids = np.empty(len(word_spans), np.int32)
    find_ids(text, word_spans, lexicon.arrays, ids)
    if MISSING in ids:
        start, end = word_spans[ids.argmin()]
        word = text[start:end].decode(errors="replace")
        reason = f"the word {word[:40]!r} is not among the 1-grams"
        raise ParseError(reason, chunk.line_number + text.count(b"\n", 0, start))
    return Entries(ids.reshape(count, order), values[:count].copy())


@inline_kernel
def _parse_digits(text: bytes, pos: int, end: int, value: float) -> tuple[int, float]:
    while pos < end and _ZERO <= text[pos] <= _ZERO + 9:
        value = value * 10 + (text[pos] - _ZERO)
        pos += 1
    return pos, value


@inline_kernel
def _parse_log(text: bytes, start: int, end: int) -> float:
    """Return a decimal logarithm's text as a natural logarithm, or NaN."""
    negative = text[start] == _MINUS
    first = start + (negative or text[start] == _PLUS)
    point, value = _parse_digits(text, first, end, 0.0)
    pos, exponent = point, 0.0
    if pos < end and text[pos] == _DOT:
        pos, value = _parse_digits(text, pos + 1, end, value)
        exponent = point + 1.0 - pos
    if point == first and not exponent:
        infinite = negative and (end - first == 3 or end - first == 8)
        for i in range(min(end - first, 8)):
            infinite &= text[first + i] | _LOWER_CASE == _INFINITY[i]
        return LOG_ZERO if infinite else np.nan
    if pos + 1 < end and text[pos] | _LOWER_CASE == _E:
        down = text[pos + 1] == _MINUS
        first = pos + 1 + (down or text[pos + 1] == _PLUS)
        pos, power = _parse_digits(text, first, end, 0.0)
        exponent += np.nan if pos == first else -power if down else power
    value *= _POWERS[int(exponent) + 60] if abs(exponent) <= 60 else 10.0**exponent
    if pos < end or not value < np.inf or (value > _MAX_VALUE and not negative):
        return np.nan
    return -min(value, _MAX_VALUE) * LN_10 if negative else value * LN_10


@kernel
def _parse_entries(
    text: bytes, spans: np.ndarray, order: int, word_spans: np.ndarray, values: np.ndarray
) -> tuple[int, int, int]:
    """Return how many entries there are; then a problem, if any, and its offset.

    spans: (n, 2) the fields of `text`, from `split_spans`
    word_spans: (n, 2) receives those that are words, `order` for each entry
    values: (n / 2, 2) receives each entry's log probability and back-off weight
    """
    count = first = 0
    for last in range(len(spans)):
        if spans[last, 0] < spans[last, 1]:
            continue
        fields, offset = last - first, spans[first, 0]
        if fields:
            if not order + 1 <= fields <= order + 2:
                return count, _FIELDS, offset
            log_prob, backoff = _parse_log(text, offset, spans[first, 1]), 0.0
            if fields == order + 2:
                backoff = _parse_log(text, spans[last - 1, 0], spans[last - 1, 1])
            if np.isnan(log_prob + backoff):
                return count, _NUMBER, offset
            if log_prob > _ROUNDING:
                return count, _ABOVE_ZERO, offset
            values[count, 0], values[count, 1] = min(log_prob, 0.0), backoff
            for i in range(order):
                word_spans[count * order + i, 0] = spans[first + 1 + i, 0]
                word_spans[count * order + i, 1] = spans[first + 1 + i, 1]
            count += 1
        first = last + 1
    return count, 0, 0
