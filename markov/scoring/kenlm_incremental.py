"""Score one word at a time against a KenLM binary file, with KenLM's states.

A state is one integer, whose low five bits count its words. The rest is those words if they fit.
Otherwise it is their n-gram's entry, and as many low bits of each word but the last as fit. A
probing table stores no words, so they are recovered by trying those that end in these bits.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np

from markov.kernels.intrinsics import stack_array, to_int64
from markov.kernels.jit import inline_kernel, kernel
from markov.limits import KENLM_ORDER
from markov.scoring.incremental import find_next_words
from markov.scoring.kenlm_batch import PREDICTED_START, score_ids
from markov.scoring.kenlm_matches import (
    ENTRY_CAPACITY,
    Matches,
    get_entry,
    match_ngrams,
    score_position,
)
from markov.scoring.protocols import INVALID_STATE, StateScorer
from markov.storage.kenlm_binary.fields import BATCH_SIZE
from markov.storage.kenlm_binary.model import BinaryModel
from markov.storage.kenlm_binary.tables import NO_WORD, Tables, find_ids, split_ngram, to_word
from markov.trie import ABSENT
from markov.vocabulary import END_ID, START_ID, UNKNOWN_ID

_LENGTH_BITS, _PAYLOAD_BITS = 5, 58
_LENGTH_MASK = (1 << _LENGTH_BITS) - 1
_WORDS_PER_CHUNK = BATCH_SIZE - KENLM_ORDER - 1  # leaves room for the context and </s>


class KenlmIncrementalScorer(StateScorer):
    def __init__(self, model: BinaryModel) -> None:
        self._model, self.vocabulary_size = model, model.sizes[0]
        self.sentence_start = model.start_word % NO_WORD << _LENGTH_BITS | 1

    @cached_property
    def step_word(self) -> Any:
        return self._model.bind_kernel(_step_word, (0, b""))

    @cached_property
    def score_words(self) -> Any:
        return self._model.bind_kernel(_score_words, (b"", True, True))

    def _step_all(self, states: np.ndarray, ids: np.ndarray, log_probs: np.ndarray) -> int:
        if len(ids) and not 0 <= ids.min() <= ids.max() < self.vocabulary_size:
            return int(np.argmax((ids < 0) | (ids >= self.vocabulary_size)))
        return self._model.call_kernel(
            _step_all, states, ids, log_probs, np.empty(len(ids), np.int8)
        )


@inline_kernel
def _get_field_bits(tables: Tables, length: int) -> tuple[int, int]:
    """Return the bits for a state's entry, which are 0 if its words fit, and for each word."""
    word_bits = tables.levels[1].index_bits
    if length * word_bits <= _PAYLOAD_BITS:
        return 0, word_bits
    entry_bits = tables.levels[length].index_bits
    return entry_bits, min((_PAYLOAD_BITS - entry_bits) // (length - 1), word_bits)


@inline_kernel
def _encode_state(matches: Matches, position: int, length: int) -> int:
    payload = 0
    entry_bits, word_bits = _get_field_bits(matches.tables, length)
    for t in range(position - length + 1, position + (entry_bits == 0)):
        payload = payload << word_bits | matches.entries[t] & (1 << word_bits) - 1
    if entry_bits:
        payload = payload << entry_bits | get_entry(matches, position, length)
    return payload << _LENGTH_BITS | length


@inline_kernel
def _decode_state(tables: Tables, state: int, words: np.ndarray) -> int:
    """Write a state's words to the start of `words`; return how many, or -1 if it is invalid."""
    length, payload = state & _LENGTH_MASK, state >> _LENGTH_BITS
    if length >= len(tables.levels) - 1:
        return -1
    entry_bits, word_bits = _get_field_bits(tables, length)
    entry, payload = payload & (1 << entry_bits) - 1, payload >> entry_bits
    for i in range(length - (entry_bits > 0) - 1, -1, -1):
        words[i], payload = payload & (1 << word_bits) - 1, payload >> word_bits
    if entry_bits:
        if entry >= tables.levels[length].entry_count:
            return -1
        for i in range(length - 1):
            candidates = range(words[i], tables.word_count, 1 << word_bits)
            words[i], entry = split_ngram(tables, length - i, entry, candidates)
            if entry == ABSENT:
                return -1
        words[length - 1] = entry
    for i in range(length):
        payload |= words[i] >= tables.word_count
    return -1 if payload else length


@partial(kernel, sized_by="states")
def _step_all(
    tables: Tables, states: np.ndarray, ids: np.ndarray, log_probs: np.ndarray, orders: np.ndarray
) -> int:
    """Return the index of the first invalid state, or else n. All arrays are (n,).

    Each state's words and the new word are laid end to end, and only the last two are matched.
    """
    matches = Matches(
        tables, stack_array(ENTRY_CAPACITY, np.int64), stack_array(BATCH_SIZE, np.int8)
    )
    max_orders = stack_array(BATCH_SIZE, np.int8)
    words, positions = matches.entries, stack_array(BATCH_SIZE, np.int64)
    first = 0
    while first < len(states):
        stop, t = first, 0
        while stop < len(states) and t + KENLM_ORDER <= BATCH_SIZE:
            length = _decode_state(tables, states[stop], words[t:])
            if length < 0:
                return stop
            for i in range(length):
                max_orders[t + i] = length * (i + 1 == length)
            t += length
            words[t], max_orders[t] = to_word(tables, ids[stop]), length + 1
            positions[stop - first], stop, t = t, stop + 1, t + 1
        match_ngrams(matches, max_orders[:t])
        for i in range(first, stop):
            t = positions[i - first]
            length = max_orders[t] - 1
            if length and matches.orders[t - 1] < length:
                return i
            log_probs[i], orders[i], length = score_position(matches, t, length)
            states[i] = _encode_state(matches, t, length)
        first = stop
    return len(states)


@partial(kernel, nogil=False, sized_by="text")
def _step_word(tables: Tables, state: int, text: bytes) -> tuple[float, int, int]:
    spans, found = stack_array((1, 2), np.int32), stack_array(1, np.int32)
    states, ids = stack_array(1, np.int64), stack_array(1, np.int64)
    log_probs, orders = stack_array(1, np.float64), stack_array(1, np.int8)
    spans[0, 0], spans[0, 1] = 0, len(text)
    find_ids(tables, text, spans, found)
    states[0], ids[0] = state, max(found[0], UNKNOWN_ID)
    if not _step_all(tables, states, ids, log_probs, orders):
        return 0.0, INVALID_STATE, 0
    matched = to_int64(orders[0])
    return log_probs[0], states[0], -matched if ids[0] == UNKNOWN_ID else matched


@partial(kernel, nogil=False, sized_by="text")
def _score_words(tables: Tables, text: bytes, bos: bool, eos: bool) -> tuple[float, int]:
    spans, ids = stack_array((_WORDS_PER_CHUNK, 2), np.int32), stack_array(BATCH_SIZE, np.int32)
    log_probs, orders = stack_array(BATCH_SIZE, np.float64), stack_array(BATCH_SIZE, np.int8)
    total, unknown_count, offset = 0.0, 0, 0
    ids[0], first = START_ID, 1
    while True:
        count, offset = find_next_words(text, offset, spans)
        find_ids(tables, text, spans[:count], ids[first:])
        stop, is_last = first + count, offset >= len(text)
        for t in range(first, stop):
            unknown_count += ids[t] < 0
            ids[t] = PREDICTED_START if ids[t] == START_ID else max(ids[t], UNKNOWN_ID)
        ids[stop] = END_ID
        stop += is_last & eos
        score_ids(tables, ids[:stop], bos, log_probs, orders)
        for t in range(first, stop):
            total += log_probs[t]
        if is_last:
            return total, unknown_count
        first = KENLM_ORDER  # the next chunk's context
        for t in range(first):
            ids[t] = ids[stop - first + t]
