"""Score one word at a time, as a decoder does, which keeps a *state* for each of its hypotheses.

A state is the longest suffix of the words so far that a later word can depend on, so two
hypotheses with equal states score every continuation alike. It is one integer: that n-gram's
slot in the index, then three bits for its length.
"""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from markov import limits
from markov.kernels.intrinsics import prefetch, select, stack_array
from markov.kernels.jit import bind_kernel, inline_kernel, kernel, to_int64
from markov.scoring.batch import BatchScorer
from markov.scoring.lookup import make_lookup
from markov.scoring.protocols import INVALID_STATE, NO_CONTEXT, StateScorer
from markov.spans import RETURN, SPACE, TAB
from markov.table.hash_index import (
    FREE,
    NOT_FOUND,
    affects_state,
    find_in_bucket,
    find_slot,
    get_home_bucket,
    pack_key,
    unpack_key,
)
from markov.trie import ABSENT
from markov.vocabulary import END_ID, START_ID, UNKNOWN_ID
from markov.word_table import LexiconArrays, find_id, find_ids

_SENTENCE_START = START_ID << 3 | 1
_ORDER = limits.ORDER
_BATCH_SIZE = 96  # words that are looked up together


class IncrementalScorer(StateScorer):
    sentence_start = _SENTENCE_START

    def __init__(self, batch: BatchScorer) -> None:
        self._slots, self.vocabulary_size = batch.slots, len(batch.lexicon)
        self._model = (*batch.lexicon.arrays, self.vocabulary_size, batch.slots)

    @cached_property
    def step_word(self) -> Any:
        return bind_kernel(_step_word, self._model, (0, b""))

    @cached_property
    def score_words(self) -> Any:
        return bind_kernel(_score_words, self._model, (b"", True, True))

    def _step_all(self, states: np.ndarray, ids: np.ndarray, log_probs: np.ndarray) -> int:
        return _step_all(states, ids, log_probs, self._slots, self.vocabulary_size)


@inline_kernel
def _decode_state(state: int, slots: np.ndarray, vocabulary_size: int, context: np.ndarray) -> bool:
    """Write a state's word ids into `context` by following its keys; return whether it is valid."""
    index, length = state >> 3, state & 7
    if not 0 <= index < len(slots):
        return False
    for pos in range(length - 1, 0, -1):
        key = slots[index].key
        if key == FREE:
            return False
        index, context[pos] = unpack_key(key)
    context[0] = index
    return index < vocabulary_size if length else index == 0


class _DecodedState(NamedTuple):
    """The index and one state's words. A context is a suffix of those, as (slot, length)."""

    slots: np.ndarray
    vocabulary_size: int
    words: np.ndarray
    length: int


@inline_kernel
def _find_ngram(state: _DecodedState, context: tuple[int, int], word: int) -> int:
    slot, length = context
    if not length:
        return word
    found = find_slot(pack_key(slot, word), state.slots, state.vocabulary_size)
    return ABSENT if found == NOT_FOUND else found


@inline_kernel
def _get_log_prob(state: _DecodedState, slot: int) -> float:
    return state.slots[slot].log_prob


@inline_kernel
def _back_off(state: _DecodedState, context: tuple[int, int]) -> tuple[float, tuple[int, int]]:
    slot, length = context
    start = state.length - length + 1  # of the suffix, which is found again from its words
    suffix = state.words[start] if length > 1 else 0
    for pos in range(start + 1, state.length):
        suffix = find_slot(pack_key(suffix, state.words[pos]), state.slots, state.vocabulary_size)
    return state.slots[slot].backoff, (suffix, length - 1)


_look_up = make_lookup(_find_ngram, _get_log_prob, _back_off)


@inline_kernel
def _advance_state(
    state: int, word: int, slots: np.ndarray, vocabulary_size: int
) -> tuple[float, int, int]:
    """Return the word's log probability, the next state, and the matched n-gram's length."""
    words = stack_array(_ORDER, np.int64)
    if not _decode_state(state, slots, vocabulary_size, words):
        return 0.0, INVALID_STATE, 0
    decoded = _DecodedState(slots, vocabulary_size, words, state & 7)
    log_prob, slot, context = _look_up(decoded, (state >> 3, state & 7), word)
    matched = context[1] + 1
    while not affects_state(slots, slot):
        if not context[1]:
            return log_prob, NO_CONTEXT, matched
        _, slot, context = _look_up(decoded, _back_off(decoded, context)[1], word)
    return log_prob, slot << 3 | (context[1] + 1), matched


@inline_kernel
def _split_last_word(slots: np.ndarray, index: int) -> tuple[int, int]:
    """Return an n-gram's context slot and last word, without a branch. Any index is safe."""
    key = slots[min(max(index, 0), len(slots) - 1)].key
    context, word = unpack_key(key)
    return select(key == FREE, 0, context), select(key == FREE, index, word)


@inline_kernel
def _prefetch_steps(
    states: np.ndarray, ids: np.ndarray, slots: np.ndarray, vocabulary_size: int
) -> None:
    """Prefetch the slots that at most _BATCH_SIZE steps will read, up to trigrams.

    Each slot's address depends on the previous one, so each loop follows one link for all states.
    """
    # Of the states of three words or more: the word to come, the last word, and what precedes that.
    next_word, last = stack_array(_BATCH_SIZE, np.int64), stack_array(_BATCH_SIZE, np.int64)
    previous, long_count = stack_array(_BATCH_SIZE, np.int64), 0
    for i in range(len(states)):
        prefetch(slots, states[i] >> 3)
        prefetch(slots, ids[i])
        prefetch(slots, get_home_bucket(pack_key(states[i] >> 3, ids[i]), slots, vocabulary_size))
    for i in range(len(states)):
        next_word[long_count], (previous[long_count], last[long_count]) = (
            ids[i],
            _split_last_word(slots, states[i] >> 3),
        )
        prefetch(slots, previous[long_count])
        prefetch(slots, last[long_count])
        prefetch(slots, get_home_bucket(pack_key(last[long_count], ids[i]), slots, vocabulary_size))
        long_count += states[i] & 7 > 2
    for i in range(long_count):
        context, previous[i] = _split_last_word(slots, previous[i])
        prefetch(slots, context)
        prefetch(slots, get_home_bucket(pack_key(previous[i], last[i]), slots, vocabulary_size))
    for i in range(long_count):
        key = pack_key(previous[i], last[i])
        bigram = find_in_bucket(slots, get_home_bucket(key, slots, vocabulary_size), key)
        prefetch(slots, get_home_bucket(pack_key(bigram, next_word[i]), slots, vocabulary_size))


@kernel
def _step_all(
    states: np.ndarray,
    ids: np.ndarray,
    log_probs: np.ndarray,
    slots: np.ndarray,
    vocabulary_size: int,
) -> int:
    """Return the index of the first invalid state or id, or else n.

    states: (n,) receives the next states
    ids: (n,)
    log_probs: (n,) receives the results
    """
    for i in range(len(states)):
        if i % _BATCH_SIZE == 0:
            _prefetch_steps(
                states[i : i + _BATCH_SIZE], ids[i : i + _BATCH_SIZE], slots, vocabulary_size
            )
        if not 0 <= ids[i] < vocabulary_size:
            return i
        log_probs[i], states[i], _ = _advance_state(states[i], ids[i], slots, vocabulary_size)
        if states[i] == INVALID_STATE:
            return i
    return len(states)


@inline_kernel
def find_next_words(text: bytes, start: int, spans: np.ndarray) -> tuple[int, int]:
    """Put words from `start` on into `spans`, (n, 2); return how many, and where the rest start."""
    count = 0
    for pos in range(start, len(text) + 1):
        if pos == len(text) or text[pos] == SPACE or TAB <= text[pos] <= RETURN:
            spans[count, 0], spans[count, 1] = start, pos
            count, start = count + (start < pos), pos + 1
            if count == len(spans):
                break
    return count, start


# These two take `LexiconArrays` in parts, as a tuple is slow to pass, and keep the GIL.


@partial(kernel, nogil=False, sized_by="text")
def _step_word(
    word_slots: np.ndarray,
    word_bytes: np.ndarray,
    offsets: np.ndarray,
    vocabulary_size: int,
    slots: np.ndarray,
    state: int,
    text: Any,
) -> tuple[float, int, int]:
    prefetch(slots, state >> 3)
    word = max(
        find_id(text, 0, len(text), LexiconArrays(word_slots, word_bytes, offsets)), UNKNOWN_ID
    )
    log_prob, state, matched = _advance_state(state, word, slots, vocabulary_size)
    return log_prob, state, -matched if word == UNKNOWN_ID else matched


@partial(kernel, nogil=False, sized_by="text")
def _score_words(
    word_slots: np.ndarray,
    word_bytes: np.ndarray,
    offsets: np.ndarray,
    vocabulary_size: int,
    slots: np.ndarray,
    text: Any,
    bos: bool,
    eos: bool,
) -> tuple[float, int]:
    lexicon = LexiconArrays(word_slots, word_bytes, offsets)
    spans, ids = stack_array((_BATCH_SIZE, 2), np.int32), stack_array(_BATCH_SIZE, np.int32)
    total, unknown, start, previous = 0.0, 0, 0, START_ID
    state = _SENTENCE_START if bos else NO_CONTEXT
    while start < len(text):
        count, start = find_next_words(text, start, spans)
        find_ids(text, spans[:count], lexicon, ids)
        for i in range(count):  # a bigram's slot, unlike a longer one's, follows from its words
            ids[i] = max(ids[i], UNKNOWN_ID)
            prefetch(slots, ids[i])
            prefetch(slots, get_home_bucket(pack_key(previous, ids[i]), slots, vocabulary_size))
            previous = to_int64(ids[i])
        for word in ids[:count]:
            log_prob, state, _ = _advance_state(state, to_int64(word), slots, vocabulary_size)
            total, unknown = total + log_prob, unknown + (word == UNKNOWN_ID)
    if eos:
        total += _advance_state(state, END_ID, slots, vocabulary_size)[0]
    return total, unknown
