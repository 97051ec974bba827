"""A table's n-grams in a hash table: the index that scoring and decoding look them up in.

The first slots are the unigrams, by id. Any other n-gram is keyed by its context's slot and its
last word. A bucket is one cache line. A probe reads buckets from the key's home bucket on, until
one has a free slot.

A back-off weight of -0.0 marks an n-gram that no later word depends on: nothing extends it, and
backing off from it is free. A decoder's state can forget it.

Model files may hold these slots, so the layout and the hash are part of the file format.
"""

import numpy as np

from markov.kernels.intrinsics import prefetch, select
from markov.kernels.jit import get_bucket, inline_kernel, kernel, to_int64
from markov.table.backoff import MAX_ABS_LOG, Table

SLOT = np.dtype([("key", np.int64), ("log_prob", np.float32), ("backoff", np.float32)], align=True)
FREE = -1  # the key of a free slot, and of a unigram
_LOW_HALF = 0xFFFFFFFF
NOT_FOUND = 0  # no longer n-gram has this slot, as it is a unigram's
SLOTS_PER_BUCKET = 4  # slots in a cache line
PREFETCH_DISTANCE = 24  # how many cache lines are requested before the first is read
_LOAD_FACTOR = 0.55


def build_index(table: Table) -> np.ndarray:
    trie = table.trie
    first_bucket = -(-trie.sizes[0] // SLOTS_PER_BUCKET)
    bucket_count = first_bucket + int(sum(trie.sizes[1:]) / _LOAD_FACTOR / SLOTS_PER_BUCKET) + 1
    bucket_bytes = SLOTS_PER_BUCKET * SLOT.itemsize
    memory = np.full((bucket_count + 1) * bucket_bytes, FREE, np.int8)
    slots = memory[-memory.ctypes.data % bucket_bytes :][: bucket_count * bucket_bytes].view(SLOT)

    indexes = np.arange(trie.sizes[0], dtype=np.uint32)
    slots["log_prob"][indexes] = table.log_prob[trie.level(1)]
    slots["backoff"][indexes] = mark_backoff(table, 1) if trie.order > 1 else -0.0
    for order in range(2, trie.order + 1):
        level, indexes = trie.level(order), indexes.repeat(trie.count_children(order - 1))
        entries = trie.word[level], table.log_prob[level], mark_backoff(table, order)
        _insert_ngrams(indexes, *entries, slots, trie.sizes[0])
    return slots


def is_valid(slots: np.ndarray, sizes: tuple[int, ...]) -> bool:
    """Return whether every probe terminates, stays in bounds and finds finite values."""
    vocabulary_size = sizes[0]
    return (
        len(slots) % SLOTS_PER_BUCKET == 0
        and vocabulary_size + SLOTS_PER_BUCKET <= len(slots) <= _LOW_HALF
        and _count_valid_slots(slots, vocabulary_size) == sum(sizes)
    )


def mark_backoff(table: Table, order: int) -> np.ndarray:
    """Return one order's back-off weights, with -0.0 where `affects_state` is false."""
    backoff = table.backoff[table.trie.level(order)] + np.float32(0)
    if len(backoff):
        backoff[(backoff == 0) & (table.trie.count_children(order) == 0)] = -0.0
    return backoff


@inline_kernel
def affects_state(slots: np.ndarray, index: int) -> bool:
    """Return whether the next word's probability can depend on this n-gram."""
    return slots[index].backoff != 0 or not np.signbit(slots[index].backoff)


@inline_kernel
def pack_key(context: int, word: int) -> int:
    return to_int64(context) << 32 | word


@inline_kernel
def unpack_key(key: int) -> tuple[int, int]:
    """Return the context's slot and the last word."""
    return key >> 32 & _LOW_HALF, key & _LOW_HALF


@inline_kernel
def get_home_bucket(key: int, slots: np.ndarray, vocabulary_size: int) -> int:
    """Return the first slot of the bucket at which the probe for `key` starts."""
    first_bucket = (vocabulary_size + SLOTS_PER_BUCKET - 1) >> 2
    return (
        first_bucket + get_bucket(key, len(slots) // SLOTS_PER_BUCKET - first_bucket)
    ) * SLOTS_PER_BUCKET


@inline_kernel
def get_next_bucket(bucket: int, slots: np.ndarray, vocabulary_size: int) -> int:
    return (
        bucket + SLOTS_PER_BUCKET
        if bucket + SLOTS_PER_BUCKET < len(slots)
        else (vocabulary_size + SLOTS_PER_BUCKET - 1) & -SLOTS_PER_BUCKET
    )


@inline_kernel
def is_full(slots: np.ndarray, bucket: int) -> bool:
    return slots[bucket + SLOTS_PER_BUCKET - 1].key != FREE


@inline_kernel
def find_in_bucket(slots: np.ndarray, bucket: int, key: int) -> int:
    """Return the key's slot within one cache line, or NOT_FOUND; with no branch."""
    found = NOT_FOUND
    for offset in range(SLOTS_PER_BUCKET):
        found = select(slots[bucket + offset].key == key, bucket + offset, found)
    return found


@inline_kernel
def find_slot(key: int, slots: np.ndarray, vocabulary_size: int) -> int:
    """Return the key's slot, or NOT_FOUND."""
    bucket = get_home_bucket(key, slots, vocabulary_size)
    while True:
        found = find_in_bucket(slots, bucket, key)
        if (found != NOT_FOUND) | (not is_full(slots, bucket)):
            return found
        bucket = get_next_bucket(bucket, slots, vocabulary_size)


@kernel
def _count_valid_slots(slots: np.ndarray, vocabulary_size: int) -> int:
    """Count the used slots; return -1 if one is invalid or every bucket is full."""
    used, are_valid = 0, True
    for index in range(len(slots)):
        slot = slots[index]
        context, word = unpack_key(slot.key)
        is_free = slot.key == FREE
        is_used = (not is_free) | (index < vocabulary_size)
        is_finite = (abs(slot.log_prob) <= MAX_ABS_LOG) & (abs(slot.backoff) <= MAX_ABS_LOG)
        are_valid &= (is_free | (context < len(slots)) & (word < vocabulary_size)) & (
            is_finite | (not is_used)
        )
        used += is_used
    for bucket in range(
        (vocabulary_size + SLOTS_PER_BUCKET - 1) & -SLOTS_PER_BUCKET, len(slots), SLOTS_PER_BUCKET
    ):
        if not is_full(slots, bucket):
            return used if are_valid else -1
    return -1


@kernel
def _insert_ngrams(
    indexes: np.ndarray,
    word: np.ndarray,
    log_prob: np.ndarray,
    backoff: np.ndarray,
    slots: np.ndarray,
    vocabulary_size: int,
) -> None:
    """Add one order's n-grams to the index.

    indexes: (n,) the slot of each n-gram's context; receives the n-gram's own slot
    word, log_prob: (n,) each n-gram's last word and log probability
    backoff: (n,), or (0,) at the top order
    """
    for i in range(len(word)):
        ahead = min(i + PREFETCH_DISTANCE, len(word) - 1)
        prefetch(
            slots, get_home_bucket(pack_key(indexes[ahead], word[ahead]), slots, vocabulary_size)
        )
        key = pack_key(indexes[i], word[i])
        index = get_home_bucket(key, slots, vocabulary_size)
        while is_full(slots, index):
            index = get_next_bucket(index, slots, vocabulary_size)
        used = 0
        for offset in range(SLOTS_PER_BUCKET - 1):
            used += slots[index + offset].key != FREE
        slot = slots[index + used]
        slot.key, slot.log_prob = key, log_prob[i]
        slot.backoff = backoff[i] if len(backoff) else -0.0
        indexes[i] = index + used
