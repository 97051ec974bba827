"""Write a table as a KenLM trie with compressed pointers, and optionally quantized values."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from markov.files import atomic_write
from markov.files.decoding import StrPath
from markov.kernels.intrinsics import PREFETCH_DISTANCE, prefetch, to_uint64
from markov.kernels.jit import kernel
from markov.kernels.threads import ordered_map
from markov.lexicon import Lexicon
from markov.storage.kenlm_binary import layout
from markov.storage.kenlm_binary.fields import SIGN_BIT
from markov.storage.kenlm_binary.layout import Header
from markov.storage.kenlm_binary.quantization import quantize_values
from markov.storage.kenlm_binary.tables import hash_word
from markov.table.backoff import LN_10, Table
from markov.table.hash_index import mark_backoff
from markov.table.metadata import ModelMetadata
from markov.tokenizers.registry import get_missing_data_hint
from markov.trie import Trie, TrieBuilder
from markov.vocabulary import END_ID, START_ID

_DEFAULT_MAX_ORDER = 6  # of KenLM, unless it is compiled with another KENLM_MAX_ORDER
_MAX_HIGH_BITS = 64  # leaves the choice to the layout, which takes the smallest


class _Column(NamedTuple):
    position: int  # the first entry's bit
    stride: int  # the bits from one entry to the next
    values: np.ndarray
    entries: np.ndarray = np.empty(0, np.int32)  # of each value; empty if they are in order


def write_trie(path: StrPath, table: Table, metadata: ModelMetadata, bits: int | None) -> None:
    """Write atomically. `bits` is that of each probability and back-off weight above order 1."""
    if b"\0" in table.lexicon.to_bytes():
        raise ValueError("a word holds a NUL, which KenLM's format cannot: save in markov's own")
    _log_losses(path, table, metadata)
    if table.trie.order == 1:  # KenLM requires a level of bigrams
        table = _add_empty_level(table)
    model_type = layout.QUANTIZED_ARRAY_TRIE if bits else layout.ARRAY_TRIE
    header = Header(model_type, table.trie.sizes, True, 1.5, bits or 0, bits or 0, _MAX_HIGH_BITS)
    levels, size = layout.compute_layout(header)
    content = np.zeros(size // 8 + 2, np.uint64)
    content.view(np.uint8)[: header.size] = list(header.to_bytes())

    ids, hashes = _sort_by_hash(table.lexicon)
    content[header.size // 8 :][: len(ids)] = np.append(np.uint64(len(hashes)), hashes)
    if bits:
        parameters = layout.QUANTIZATION_VERSION, bits, bits
        content.view(np.uint8)[header.search_offset :][:3] = parameters
    reverse_trie, indexes = _reverse_trie(table.trie, ids)
    log_frequencies = _estimate_log_frequencies(table)

    def write_level(order: int) -> None:
        # Levels may be written concurrently, as 8 bytes of padding separate them.
        columns = _iter_fields(table, log_frequencies, reverse_trie, indexes, levels, order)
        for position, stride, values, entries in columns:
            _write_fields(values.astype(np.int64, copy=False), entries, position, stride, content)

    list(ordered_map(write_level, range(table.trie.order, 0, -1)))
    for level in levels[levels["high_count"] > 0]:
        content.view(np.uint8)[level["parameters"] // 8 + 1] = _MAX_HIGH_BITS
    with atomic_write.open_atomic(path) as file:
        file.write(content.view(np.uint8)[:size].data)
        words = table.lexicon.to_bytes().split(b"\n")
        file.write(b"\0".join(map(words.__getitem__, ids.tolist())) + b"\0")


def _log_losses(path: StrPath, table: Table, metadata: ModelMetadata) -> None:
    warn = partial(logging.getLogger("markov").warning, "%s: %s", path)
    if (tokenizer := metadata.tokenizer) and not tokenizer.keeps_spacing:
        option = f"--tokenizer {tokenizer.name} (tokenizer= in Python)"
        needed = get_missing_data_hint(tokenizer.name) or option
        warn(f"KenLM's format cannot hold the tokenizer, so raw text will need {needed}")
    if table.trie.order > _DEFAULT_MAX_ORDER:
        warn(f"KenLM reads order {table.trie.order} only if compiled with a higher KENLM_MAX_ORDER")
    if count := np.count_nonzero(table.log_prob > 0):
        warn(f"KenLM's format holds no probability above 1, so {count:,} are lowered to 1")


def _add_empty_level(table: Table) -> Table:
    word_count = len(table.lexicon)
    no_children = np.zeros(word_count, np.int32)
    trie = Trie.from_levels([table.trie.word[1:], no_children[:0]], [no_children])
    return Table(table.lexicon, trie, table.log_prob, np.zeros(1 + word_count, np.float32))


def _sort_by_hash(lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids in KenLM's order, which starts with `<unk>`, and the others' hashes."""
    signed = np.empty(len(lexicon), np.int64)
    _hash_words(signed, lexicon.to_bytes(), lexicon.arrays.offsets)
    ids = signed[1:].view(np.uint64).argsort() + 1
    hashes = signed.view(np.uint64)[ids]
    if len(ties := np.flatnonzero(np.diff(hashes) == 0)):
        first, second = lexicon.words[ids[ties[0] :][:2]]
        raise ValueError(f"the words {first!r} and {second!r} have the same hash in KenLM's format")
    return np.append(0, ids), hashes


def _reverse_trie(trie: Trie, ids: np.ndarray) -> tuple[Trie, list[np.ndarray]]:
    """Return the trie of the reversed n-grams, and for each order their level indexes in it."""
    first_words = np.empty(len(ids), np.int32)
    first_words[ids] = np.arange(len(ids))
    builder, indexes, suffixes = TrieBuilder(len(ids)), [first_words], trie.compute_suffixes()
    for order in range(2, trie.order + 1):
        first_words = first_words.repeat(trie.count_children(order - 1))
        parents = indexes[-1].take(suffixes[trie.level(order)] - trie.level(order - 1).start)
        indexes += builder.add_level([parents], [first_words])
    return builder.finish(), indexes


def _estimate_log_frequencies(table: Table) -> np.ndarray:
    """Return each n-gram's joint log probability by the chain rule, within a range safe for exp."""
    trie, joint = table.trie, table.log_prob.copy()
    joint[1 + START_ID] = joint[1 + END_ID]
    for order in range(2, trie.order + 1):
        joint[trie.level(order)] += joint[trie.level(order - 1)].repeat(
            trie.count_children(order - 1)
        )
    return joint.clip(-100, 0, out=joint)


def _iter_fields(
    table: Table,
    log_frequencies: np.ndarray,
    reverse_trie: Trie,
    indexes: list[np.ndarray],
    levels: np.ndarray,
    order: int,
) -> Iterator[_Column]:
    """Yield one level's columns."""
    level: Any = levels[order]
    start, stride, nodes = level["start"], level["entry_bits"], reverse_trie.level(order)
    entries = indexes[order - 1]
    if order > 1:
        yield _Column(start, stride, reverse_trie.word[nodes])
    log_probs = _to_log10(table.log_prob[nodes].clip(max=0))
    if level["log_prob_table"]:
        weights = np.exp(log_frequencies[nodes], dtype=float)
        centers, codes = quantize_values(log_probs, weights, level["log_prob_mask"] + 1)
        yield _Column(level["log_prob_table"], 32, centers.view(np.uint32))
    else:
        codes = log_probs.view(np.uint32) & np.uint32(SIGN_BIT - 1 if order > 1 else -1 % 2**32)
    yield _Column(start + level["log_prob_offset"], stride, codes, entries)
    if order == reverse_trie.order:
        return

    backoffs = _to_log10(mark_backoff(table, order))
    if level["backoff_table"]:  # the first two codes are -0.0 and 0.0
        codes, is_nonzero = 1 - np.signbit(backoffs), backoffs != 0
        centers, others = quantize_values(
            backoffs[is_nonzero], weights[is_nonzero], level["backoff_mask"] - 1
        )
        codes[is_nonzero] = 2 + others
        yield _Column(level["backoff_table"], 32, np.append([SIGN_BIT, 0], centers.view(np.uint32)))
    else:
        codes = backoffs.view(np.uint32)
    yield _Column(start + level["backoff_offset"], stride, codes, entries)

    pointers = reverse_trie.first_child[nodes.start : nodes.stop + 1].astype(np.int64) - nodes.stop
    low_bits = pointers & (1 << level["pointer_bits"]) - 1
    yield _Column(start + level["pointer_offset"], stride, low_bits)
    boundaries = np.arange(level["high_count"]) << level["pointer_bits"]
    yield _Column(level["high_table"], 64, pointers.searchsorted(boundaries))


def _to_log10(natural_logs: np.ndarray) -> np.ndarray:
    return np.divide(natural_logs, LN_10, dtype=float, out=np.empty(len(natural_logs), np.float32))


@kernel
def _hash_words(hashes: np.ndarray, word_bytes: bytes, offsets: np.ndarray) -> None:
    """Fill `hashes`, (words,), from the arrays of a `Lexicon`."""
    for word in range(len(hashes)):
        hashes[word] = hash_word(word_bytes, offsets[word], offsets[word + 1] - 1)


@kernel
def _write_fields(
    values: np.ndarray, entries: np.ndarray, start: int, stride: int, content: np.ndarray
) -> None:
    """OR a `_Column` of non-negative values into the uint64 array `content`."""
    for i in range(len(values)):
        value, position = values[i], start + stride * i
        if len(entries):
            upcoming = entries[min(i + PREFETCH_DISTANCE, len(entries) - 1)]
            prefetch(content, start + stride * upcoming >> 6)
            position = start + stride * entries[i]
        index, shift = position >> 6, position & 63
        content[index] |= to_uint64(value << shift)
        overflow = to_uint64(value >> 1 >> 63 - shift)
        if overflow != 0:
            content[index + 1] |= overflow
