"""The one interface through which kernels search a KenLM file, whichever structure it has.

A *word* is the file's own id. An *id* is ours, in which the three markers come first. An *entry*
is an n-gram's index in its level; a unigram's is its word.

Nothing in the file is trusted. The layout is checked against the file's size, and each word and
entry against the layout, so damaged content gives wrong results and no invalid access.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from markov.kernels.intrinsics import select, stack_array, to_int64, to_uint64
from markov.kernels.jit import inline_kernel, kernel
from markov.storage.kenlm_binary import packed_trie, probing
from markov.storage.kenlm_binary.fields import BATCH_SIZE, multiply
from markov.vocabulary import END_ID, START_ID
from markov.word_table import LINE_END, MISSING, load_prefix

NO_WORD = 1 << 31  # stands for a marker that the file lacks, and sorts after every word
_MURMUR_FACTOR = to_int64(0xC6A4A7935BD1E995)


class Tables(NamedTuple):
    data: Any  # the file's bytes
    levels: np.ndarray  # of `layout.LEVEL`: the vocabulary, then each order
    is_trie: bool
    word_count: int
    start_word: int  # <s>
    end_word: int  # </s>


@inline_kernel
def _fold_high_bits(bits: int) -> int:
    return bits ^ to_int64(to_uint64(bits) >> 47)


@inline_kernel
def hash_word(text: Any, start: int, end: int) -> int:
    """Return Austin Appleby's MurmurHash64A of `text[start:end]`, with the seed 0."""
    state = multiply(end - start, _MURMUR_FACTOR)
    while start + 8 <= end:
        block = _fold_high_bits(multiply(load_prefix(text, start, end), _MURMUR_FACTOR))
        state = multiply(state ^ multiply(block, _MURMUR_FACTOR), _MURMUR_FACTOR)
        start += 8
    if start < end:
        state = multiply(state ^ load_prefix(text, start, end), _MURMUR_FACTOR)
    return _fold_high_bits(multiply(_fold_high_bits(state), _MURMUR_FACTOR))


@inline_kernel
def to_id(tables: Tables, word: int) -> int:
    """Return the id of a word other than `<unk>`."""
    ordinary = word + 2 - to_int64(word > tables.start_word) - to_int64(word > tables.end_word)
    other = select(word == tables.end_word, END_ID, ordinary)
    return select(word == tables.start_word, START_ID, other)


@inline_kernel
def to_word(tables: Tables, word_id: int) -> int:
    """Return the word of an id. A marker that the file lacks is `<unk>`, as in KenLM."""
    word = to_int64(word_id) - 2
    word += word >= min(tables.start_word, tables.end_word)
    word += word >= max(tables.start_word, tables.end_word)
    word = select(word_id == START_ID, tables.start_word, word)
    word = select(word_id == END_ID, tables.end_word, word)
    return select((word > 0) & (word < tables.word_count), word, 0)


@partial(kernel, sized_by="text")
def find_ids(tables: Tables, text: bytes, spans: np.ndarray, ids: np.ndarray) -> None:
    """Look up words, as `word_table.find_ids` does. `<unk>` is MISSING."""
    hashes, words = stack_array(BATCH_SIZE, np.int64), stack_array(BATCH_SIZE, np.int64)
    for first in range(0, len(spans), BATCH_SIZE):
        batch = spans[first : first + BATCH_SIZE]
        for i in range(len(batch)):
            hashes[i] = hash_word(text, to_int64(batch[i, 0]), to_int64(batch[i, 1]))
        if tables.is_trie:
            packed_trie.find_words(tables.data, tables.levels, hashes[: len(batch)], words)
        else:
            probing.find_words(tables.data, tables.levels, hashes[: len(batch)], words)
        for i in range(len(batch)):
            is_known = (words[i] > 0) & (words[i] < tables.word_count)
            word_id = select(is_known, to_id(tables, words[i]), MISSING)
            ids[first + i] = select(batch[i, 0] == batch[i, 1], LINE_END, word_id)


@inline_kernel
def find_ngrams(
    tables: Tables, order: int, words: np.ndarray, suffixes: np.ndarray, entries: np.ndarray
) -> None:
    """Look up at most BATCH_SIZE n-grams of one order above 1.

    words: (n,) each n-gram's first word
    suffixes: (n,) the entry of its other words
    entries: (n,) receives its entry, or ABSENT
    """
    if tables.is_trie:
        packed_trie.find_ngrams(tables.data, tables.levels, order, words, suffixes, entries)
    else:
        probing.find_ngrams(tables.data, tables.levels, order, words, suffixes, entries)


@inline_kernel
def split_ngram(tables: Tables, order: int, entry: int, candidates: Any) -> tuple[int, int]:
    """Return an n-gram's first word, and its suffix's entry or ABSENT: `find_ngrams` in reverse.

    candidates: a range that contains the first word
    """
    if tables.is_trie:
        return packed_trie.split_ngram(tables.data, tables.levels, order, entry)
    return probing.split_ngram(tables.data, tables.levels, order, entry, candidates)
