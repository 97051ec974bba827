"""The kernels of a `Lexicon`: an open-addressing hash table from UTF-8 words to ids."""

from typing import Any, NamedTuple

import numpy as np

from markov.kernels.intrinsics import load_int64, prefetch, stack_array
from markov.kernels.jit import (
    UncheckedKernel,
    get_bucket,
    inline_kernel,
    kernel,
    mix_hash,
    to_int64,
)
from markov.spans import NEWLINE, RETURN, SPACE, TAB
from markov.vocabulary import END_ID, START_ID, UNKNOWN_ID

MISSING, LINE_END = -1, -2

# A word of up to 8 bytes is its own key. A longer one is keyed by a hash, then compared.
SLOT = np.dtype([("key", np.int64), ("length", np.int32), ("id", np.int32)], align=True)
_BATCH_SIZE = 64
_PREFIX_MASKS = np.array([256**n - 1 for n in range(8)] + [-1])


class LexiconArrays(NamedTuple):
    slots: np.ndarray  # open addressing; a length of 0 marks a free slot
    word_bytes: np.ndarray  # every word's bytes, each followed by a newline
    offsets: np.ndarray  # where each word starts in `word_bytes`, and where the next one will


@inline_kernel
def load_prefix(text: Any, start: int, end: int) -> int:
    """Return the first 8 bytes of a span, padded with zeros."""
    length = min(end - start, 8)
    if start + 8 <= len(text):
        return load_int64(text, start) & to_int64(_PREFIX_MASKS[length])
    packed = 0
    for offset in range(length):
        packed |= to_int64(text[start + offset]) << (8 * offset)
    return packed


@inline_kernel
def _hash_word(text: bytes, start: int, end: int) -> int:
    key = load_prefix(text, start, end)
    for pos in range(start + 8, end, 8):
        key = to_int64(to_int64(mix_hash(key)) + load_prefix(text, pos, end))
    return key


@inline_kernel
def _probe_slot(text: bytes, start: int, end: int, key: int, arrays: LexiconArrays) -> int:
    """Return the slot that holds a word, or the free one where it belongs."""
    slots, word_bytes, offsets = arrays
    index, length = get_bucket(key, len(slots)), end - start
    while slots[index].length:
        if slots[index].key == key and slots[index].length == length:
            same = True
            if length > 8:
                shift = offsets[slots[index].id] - start
                for pos in range(start, end, 8):
                    same &= load_prefix(text, pos, end) == load_prefix(
                        word_bytes, pos + shift, end + shift
                    )
            if same:
                break
        index = index + 1 if index + 1 < len(slots) else 0
    return index


@inline_kernel
def find_id(text: bytes, start: int, end: int, arrays: LexiconArrays) -> int:
    """Return the id of the word `text[start:end]`, or MISSING."""
    slot = arrays.slots[_probe_slot(text, start, end, _hash_word(text, start, end), arrays)]
    return to_int64(slot.id) if slot.length else MISSING


@UncheckedKernel
def find_word(text: bytes, slots: np.ndarray, word_bytes: np.ndarray, offsets: np.ndarray) -> int:
    return find_id(text, 0, len(text), LexiconArrays(slots, word_bytes, offsets))


@kernel
def find_ids(text: bytes, spans: np.ndarray, arrays: LexiconArrays, ids: np.ndarray) -> None:
    """Look up words. A batch's slots are all requested before any is read.

    spans: (n, 2) offsets in `text`
    ids: (n,) receives each word's id or MISSING, and LINE_END for an empty span
    """
    keys = stack_array(_BATCH_SIZE, np.int64)
    for first in range(0, len(spans), _BATCH_SIZE):
        batch = spans[first : first + _BATCH_SIZE]
        for i in range(len(batch)):
            keys[i] = _hash_word(text, batch[i, 0], batch[i, 1])
            prefetch(arrays.slots, get_bucket(keys[i], len(arrays.slots)))
        for i in range(len(batch)):
            start, end = batch[i, 0], batch[i, 1]
            slot = arrays.slots[_probe_slot(text, start, end, keys[i], arrays)]
            ids[first + i] = LINE_END if start == end else slot.id if slot.length else MISSING


@kernel
def add_sentence_markers(tokens: np.ndarray, ids: np.ndarray, keep_empty: bool) -> int:
    """Put markers around each line, drop those that the text held, and return the new length.

    tokens: (n,) from `find_ids`
    ids: (2 * n + 1,) receives the lines, with `<unk>` for each missing word
    """
    ids[0] = START_ID
    count = 1
    for token in tokens:
        if token != LINE_END:
            ids[count] = max(token, UNKNOWN_ID)
            count += (token != START_ID) & (token != END_ID)
        elif keep_empty or ids[count - 1] != START_ID:
            ids[count], ids[count + 1] = END_ID, START_ID
            count += 2
    return count - 1


@kernel
def insert_words(
    text: bytes, spans: np.ndarray, arrays: LexiconArrays, size: int, ids: np.ndarray
) -> int:
    """Add words to a lexicon of `size` words, with enough capacity; return its new size.

    spans: (n, 2) offsets in `text`
    ids: (n,) receives each word's id
    """
    slots, word_bytes, offsets = arrays
    for i in range(len(spans)):
        ahead = min(i + 8, len(spans) - 1)
        prefetch(slots, get_bucket(_hash_word(text, spans[ahead, 0], spans[ahead, 1]), len(slots)))
        start, end = spans[i, 0], spans[i, 1]
        key = _hash_word(text, start, end)
        slot = slots[_probe_slot(text, start, end, key, arrays)]
        if not slot.length:
            slot.key, slot.length, slot.id = key, end - start, size
            shift = offsets[size] - start
            for pos in range(start, end):
                word_bytes[pos + shift] = text[pos]
            word_bytes[end + shift] = NEWLINE
            size += 1
            offsets[size] = end + shift + 1
        ids[i] = slot.id
    return size


@kernel
def rehash_slots(old_slots: np.ndarray, slots: np.ndarray) -> None:
    """Move the used slots of `old_slots` into the larger, empty `slots`."""
    for slot in old_slots:
        if slot.length:
            index = get_bucket(slot.key, len(slots))
            while slots[index].length:
                index = index + 1 if index + 1 < len(slots) else 0
            slots[index] = slot


@kernel
def is_valid(arrays: LexiconArrays) -> bool:
    """Return whether the offsets match the words, and every probe terminates within bounds."""
    slots, word_bytes, offsets = arrays
    words = len(offsets) - 1
    if not 0 < words < len(slots) < 1 << 32 or offsets[0] or offsets[words] != len(word_bytes):
        return False
    gaps = used = 0
    for byte in word_bytes:
        gaps += (byte == NEWLINE) | (byte == SPACE) | (byte == TAB) | (byte == RETURN)
    for word in range(words):
        start, end = offsets[word], offsets[word + 1]
        if not start + 1 < end <= len(word_bytes) or word_bytes[end - 1] != NEWLINE:
            return False
    for slot in slots:
        word = min(max(slot.id, 0), words - 1)
        fits = (slot.id == word) & (slot.length == offsets[word + 1] - offsets[word] - 1)
        if (slot.length != 0) & (not fits):
            return False
        used += slot.length != 0
    return gaps == used == words


@kernel
def load_prefixes(word_bytes: np.ndarray, offsets: np.ndarray, prefixes: np.ndarray) -> None:
    """Put each word's first 8 bytes into `prefixes`, of shape (words,)."""
    for word in range(len(prefixes)):
        prefixes[word] = load_prefix(word_bytes, offsets[word], offsets[word + 1] - 1)
