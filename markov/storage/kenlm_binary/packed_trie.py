"""Search KenLM's bit-packed trie.

Word ids are the ranks of hashes, so sorted keys are uniform and interpolation search takes few
steps. Many searches advance together, one step each, so that their cache misses overlap.
"""

from typing import Any

import numpy as np

from markov.kernels.intrinsics import load_int64, select, stack_array, to_int64
from markov.kernels.jit import inline_kernel
from markov.storage.kenlm_binary.fields import BATCH_SIZE, get_position, prefetch_entry, read_bits
from markov.trie import ABSENT

_INTERPOLATION_STEPS = 12  # then bisection, which also ends soon in a damaged file


@inline_kernel
def read_key(data: np.ndarray, level: Any, entry: int) -> int:
    return read_bits(data, get_position(level, entry)) & level.key_mask


@inline_kernel
def read_low(data: np.ndarray, level: Any, entry: int) -> int:
    """Return the low bits of an entry's pointer."""
    position = get_position(level, entry) + level.pointer_offset
    return read_bits(data, position) & (1 << level.pointer_bits) - 1


@inline_kernel
def read_high(data: np.ndarray, level: Any, high: int) -> int:
    """Return the first entry whose pointer's high bits are at least `high`."""
    return load_int64(data, (level.high_table >> 3) + 8 * high)


@inline_kernel
def _read_pointers(
    data: np.ndarray, level: Any, entries: np.ndarray, shift: int, pointers: np.ndarray
) -> None:
    """Set `pointers[i]` to the index of the first child of entry `entries[i] + shift`."""
    for i in range(len(entries)):
        pointers[i] = 0
    count = level.high_count
    while count > 1:  # bisect the table of high bits
        half = count >> 1
        for i in range(len(entries)):
            first_entry = read_high(data, level, pointers[i] + half)
            pointers[i] += select(first_entry <= entries[i] + shift, half, 0)
        count -= half
    for i in range(len(entries)):
        low = read_low(data, level, entries[i] + shift)
        pointers[i] = pointers[i] << level.pointer_bits | low


@inline_kernel
def _find_keys(
    data: np.ndarray,
    level: Any,
    max_key: int,
    keys: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    entries: np.ndarray,
) -> None:
    """Set `entries[i]` to the entry in `starts[i]:stops[i]` with `keys[i]`, or ABSENT.

    `starts` and `stops` are overwritten.
    """
    indexes, pivots = stack_array(BATCH_SIZE, np.int64), stack_array(BATCH_SIZE, np.int64)
    # The keys just outside each range.
    lows, highs = stack_array(BATCH_SIZE, np.int64), stack_array(BATCH_SIZE, np.int64)
    count = 0
    for i in range(len(keys)):
        stops[i] = min(stops[i], level.entry_count)
        entries[i], lows[i], highs[i], indexes[count] = ABSENT, 0, max_key, i
        count += starts[i] < stops[i]
    step = 0
    while count:
        for j in range(count):
            i, fraction = indexes[j], np.float32(0.5)
            # In single precision, to find the same copy of a repeated word as KenLM does.
            if step < _INTERPOLATION_STEPS:
                fraction = np.float32(keys[i] - lows[i]) / np.float32(highs[i] - lows[i])
            width = stops[i] - starts[i]
            pivots[j] = starts[i] + min(to_int64(fraction * np.float32(width)), width - 1)
            prefetch_entry(data, level, pivots[j])
        pending_count, count, step = count, 0, step + 1
        for j in range(pending_count):
            i, pivot = indexes[j], pivots[j]
            key, stored = keys[i], read_key(data, level, pivot)
            is_below = stored < key
            start, stop = select(is_below, pivot + 1, starts[i]), select(is_below, stops[i], pivot)
            lows[i], highs[i] = (
                select(is_below, stored, lows[i]),
                select(is_below, highs[i], stored),
            )
            starts[i], stops[i], entries[i] = start, stop, select(stored == key, pivot, ABSENT)
            indexes[count] = i
            count += (stored != key) & (start < stop)


@inline_kernel
def find_words(data: np.ndarray, levels: np.ndarray, hashes: np.ndarray, words: np.ndarray) -> None:
    level, keys = levels[0], stack_array(BATCH_SIZE, np.int64)
    starts, stops = stack_array(BATCH_SIZE, np.int64), stack_array(BATCH_SIZE, np.int64)
    for i in range(len(hashes)):
        keys[i], starts[i], stops[i] = hashes[i] >> 1 & level.key_mask, 0, level.entry_count
    _find_keys(data, level, level.key_mask, keys[: len(hashes)], starts, stops, words)
    for i in range(len(hashes)):
        words[i] += 1  # <unk> has the id 0, and no hash


@inline_kernel
def find_ngrams(
    data: np.ndarray,
    levels: np.ndarray,
    order: int,
    words: np.ndarray,
    suffixes: np.ndarray,
    entries: np.ndarray,
) -> None:
    starts, stops = stack_array(BATCH_SIZE, np.int64), stack_array(BATCH_SIZE, np.int64)
    _read_pointers(data, levels[order - 1], suffixes, 0, starts)
    _read_pointers(data, levels[order - 1], suffixes, 1, stops)
    _find_keys(data, levels[order], levels[1].entry_count, words, starts, stops, entries)


@inline_kernel
def split_ngram(data: np.ndarray, levels: np.ndarray, order: int, entry: int) -> tuple[int, int]:
    """The suffix is the last entry of the lower order whose pointer is at most `entry`."""
    lower = levels[order - 1]
    high = entry >> lower.pointer_bits
    start, stop = 0, lower.entry_count
    if high + 1 < lower.high_count:
        stop = min(read_high(data, lower, high + 1), stop)
    if high < lower.high_count:
        start = max(read_high(data, lower, high), 0)
    while start < stop:
        middle = start + stop >> 1
        if read_low(data, lower, middle) <= entry - (high << lower.pointer_bits):
            start = middle + 1
        else:
            stop = middle
    suffix = start - 1 if start <= lower.entry_count else ABSENT
    return read_key(data, levels[order], entry), suffix
