"""Search KenLM's probing hash tables, which hold a 64-bit hash of each word and n-gram."""

from typing import Any

import numpy as np

from markov.kernels.intrinsics import prefetch, stack_array, to_int64, to_uint64
from markov.kernels.jit import inline_kernel
from markov.storage.kenlm_binary.fields import (
    BATCH_SIZE,
    SIGN_BIT,
    get_position,
    multiply,
    read_bits,
    read_uint32,
)
from markov.trie import ABSENT

_SUFFIX_FACTOR, _WORD_FACTOR = to_int64(8978948897894561157), to_int64(17894857484156487943)
_SUFFIX_INVERSE = to_int64(pow(_SUFFIX_FACTOR, -1, 2**64))
_PREFETCH_DISTANCE = 8


@inline_kernel
def _get_home_entry(level: Any, key: int) -> int:
    """Return the unsigned `key` modulo the table's size, in most cases without a slow division."""
    quotient = to_int64((key >> 11 & (1 << 53) - 1) * level.reciprocal)
    remainder = to_int64(to_uint64(key) - to_uint64(quotient) * to_uint64(level.entry_count))
    return remainder if 0 <= remainder < level.entry_count else remainder % level.entry_count


@inline_kernel
def _probe_table(data: np.ndarray, level: Any, key: int, entry: int) -> int:
    """Return the entry with `key`, from its home `entry` on, or ABSENT. A free entry's key is 0."""
    for _ in range(level.probe_limit):
        stored = read_bits(data, get_position(level, entry))
        if (stored == key) | (stored == 0):
            return entry if stored == key else ABSENT
        entry = entry + 1 if entry + 1 < level.entry_count else 0
    return ABSENT


@inline_kernel
def _find_keys(
    data: np.ndarray, level: Any, keys: np.ndarray, indexes: np.ndarray, entries: np.ndarray
) -> None:
    """Set `entries[i]` to the entry with `keys[i]`, or ABSENT, for each i in `indexes`."""
    for step in range(len(indexes) + _PREFETCH_DISTANCE):
        if step < len(indexes):
            i = indexes[step]
            entries[i] = _get_home_entry(level, keys[i])
            offset = get_position(level, entries[i]) >> 3
            prefetch(data, offset)
            prefetch(data, offset + 48)
        if step >= _PREFETCH_DISTANCE:
            i = indexes[step - _PREFETCH_DISTANCE]
            entries[i] = _probe_table(data, level, keys[i], entries[i])


@inline_kernel
def find_words(data: np.ndarray, levels: np.ndarray, hashes: np.ndarray, words: np.ndarray) -> None:
    level, indexes = levels[0], stack_array(BATCH_SIZE, np.int64)
    for i in range(len(hashes)):
        indexes[i] = i
    _find_keys(data, level, hashes, indexes[: len(hashes)], words)
    for i in range(len(hashes)):
        if words[i] != ABSENT:
            words[i] = read_uint32(data, get_position(level, words[i]) + 64)


@inline_kernel
def find_ngrams(
    data: np.ndarray,
    levels: np.ndarray,
    order: int,
    words: np.ndarray,
    suffixes: np.ndarray,
    entries: np.ndarray,
) -> None:
    keys, indexes = stack_array(BATCH_SIZE, np.int64), stack_array(BATCH_SIZE, np.int64)
    lower, count = levels[order - 1], 0
    for i in range(len(words)):
        position = get_position(lower, suffixes[i])
        suffix_key = read_bits(data, position) if order > 2 else suffixes[i]
        keys[i] = multiply(suffix_key, _SUFFIX_FACTOR) ^ multiply(words[i] + 1, _WORD_FACTOR)
        entries[i], indexes[count] = ABSENT, i
        # The sign of a log probability is set if its n-gram is the suffix of no other.
        count += read_uint32(data, position + lower.log_prob_offset) < SIGN_BIT
    _find_keys(data, levels[order], keys, indexes[:count], entries)


@inline_kernel
def split_ngram(
    data: np.ndarray, levels: np.ndarray, order: int, entry: int, candidates: Any
) -> tuple[int, int]:
    """The hash is invertible given the first word, so try each until the suffix exists."""
    key, lower = read_bits(data, get_position(levels[order], entry)), levels[order - 1]
    for word in candidates:
        suffix_key = multiply(key ^ multiply(word + 1, _WORD_FACTOR), _SUFFIX_INVERSE)
        if order > 2:
            suffix = _probe_table(data, lower, suffix_key, _get_home_entry(lower, suffix_key))
        else:
            suffix = suffix_key if 0 <= suffix_key < lower.entry_count else ABSENT
        if suffix != ABSENT:
            return word, suffix
    return 0, ABSENT
