"""The header of a KenLM binary file, and the position of every field, which follows from it.

A file is the header, the vocabulary's hashes, any quantization tables, one *level* for each
order, and usually the words, each followed by a NUL. A level is an array of *entries*:

    probing   (hash of the n-gram, log_prob, backoff), in a hash table with linear probing
    trie      (first word, values, pointer), sorted by the n-gram's words from last to first

A trie entry's pointer is the index of its first child in the next level. A child has one more word
in front. Unigrams are indexed by word id in both structures. Logs are to base 10.
"""

import math
import struct
from typing import Any, NamedTuple

import numpy as np

from markov import limits
from markov.errors import ParseError
from markov.storage.container import require_field

PROBING, REST_PROBING, TRIE, QUANTIZED_TRIE, ARRAY_TRIE, QUANTIZED_ARRAY_TRIE = range(6)
MAX_QUANTIZATION_BITS = 25
QUANTIZATION_VERSION = 2

_MAGIC = b"mmap lm http://kheafield.com/code format version 5\n"
# The magic, then constants by which KenLM recognises its byte order and type sizes.
_PREAMBLE = struct.pack("<56s3f3IQ", _MAGIC, 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
_PARAMETERS = struct.Struct("<B3xfI?3xI")
_MIN_PROBE_LIMIT = 1 << 16

# Positions are in bits: `start` and the tables from the file's start, the others within an entry.
LEVEL = np.dtype(
    [
        *(
            (name, np.int64)
            for name in (
                "start",
                "entry_bits",
                "entry_count",  # of a hash table, free ones included
                "index_bits",  # that hold any index of an entry
                "key_mask",  # of the trie's sort key, which opens an entry
                "log_prob_offset",
                "log_prob_mask",
                "log_prob_table",  # of the floats that quantized codes index; 0 if none
                "backoff_offset",
                "backoff_mask",
                "backoff_table",
                "pointer_offset",
                "pointer_bits",  # the low bits; `high_table` gives the others
                "high_table",  # for each value of the high bits, the first entry that reaches it
                "high_count",
                "parameters",  # the position of the version and the limit of `high_table`
                "probe_limit",
            )
        ),
        ("reciprocal", np.float64),  # 2048 / entry_count, which replaces a division
    ],
    align=True,
)


class Header(NamedTuple):
    """The parameters from which a file's layout follows."""

    model_type: int
    counts: tuple[int, ...]  # of n-grams, by order
    has_words: bool = True
    probing_multiplier: float = 1.5
    log_prob_bits: int = 0  # 0 unless quantized
    backoff_bits: int = 0
    max_high_bits: int = 0  # of a pointer, which may be moved to a table

    @property
    def is_trie(self) -> bool:
        return self.model_type >= TRIE

    @property
    def is_quantized(self) -> bool:
        return self.model_type in (QUANTIZED_TRIE, QUANTIZED_ARRAY_TRIE)

    @property
    def has_compressed_pointers(self) -> bool:
        return self.model_type >= ARRAY_TRIE

    @property
    def size(self) -> int:
        """The header's length in bytes, after which the vocabulary starts."""
        return _align(len(_PREAMBLE) + _PARAMETERS.size + 8 * len(self.counts))

    @property
    def search_offset(self) -> int:
        """The byte offset of what follows a trie's vocabulary."""
        return self.size + 8 + 8 * self.counts[0]

    def to_bytes(self) -> bytes:
        order, search_version = len(self.counts), int(self.is_trie)
        parameters = _PARAMETERS.pack(
            order, self.probing_multiplier, self.model_type, self.has_words, search_version
        )
        counts = struct.pack(f"<{order}Q", *self.counts)
        return (_PREAMBLE + parameters + counts).ljust(self.size, b"\0")

    def describe_structure(self) -> str:
        parts = ["KenLM trie" if self.is_trie else "KenLM probing hash tables"]
        if self.is_quantized:
            parts += [f"{self.log_prob_bits}-bit probabilities"]
            parts += [f"{self.backoff_bits}-bit back-off weights"]
        return ", ".join(parts + ["compressed pointers"] * self.has_compressed_pointers)


class Layout(NamedTuple):
    levels: np.ndarray  # of LEVEL: the vocabulary, then each order
    words_offset: int  # in bytes; the end of the last level


def read_bytes(data: Any, offset: int, size: int) -> bytes:
    """Return `size` bytes of a file's `data`, or raise `ParseError` if it ends before them."""
    if offset + size > len(data):
        raise ParseError(
            f"the file has {len(data):,} bytes, and its header requires at least "
            f"{offset + size:,}: it is truncated or damaged"
        )
    return bytes(data[offset : offset + size])


def read_header(data: Any) -> Header:
    """Parse and validate the header, and the parameters that a trie stores further on."""
    _check_preamble(bytes(data[: len(_PREAMBLE)]))
    order, multiplier, model_type, has_words, search_version = _PARAMETERS.unpack(
        read_bytes(data, len(_PREAMBLE), _PARAMETERS.size)
    )
    max_order = limits.KENLM_ORDER
    require_field(2 <= order <= max_order, "order", f"2 to {max_order}", order)
    require_field(model_type <= QUANTIZED_ARRAY_TRIE, "model type", "0 to 5", model_type)
    require_field(1 <= multiplier < 2**32, "probing multiplier", "at least 1", multiplier)
    counts = struct.unpack(
        f"<{order}Q", read_bytes(data, len(_PREAMBLE) + _PARAMETERS.size, 8 * order)
    )
    require_field(0 < counts[0] < 2**31 - 4, "1-gram count", "1 to 2,147,483,643", counts[0])
    require_field(max(counts) < 2**48, "n-gram counts", "less than 2**48 each", counts)
    header = Header(model_type, counts, has_words, multiplier)
    expected = int(header.is_trie)
    require_field(search_version == expected, "search version", str(expected), search_version)

    if header.is_quantized:
        version, *bits = read_bytes(data, header.search_offset, 3)
        require_field(version == QUANTIZATION_VERSION, "quantization version", "2", version)
        is_valid = all(1 <= count <= MAX_QUANTIZATION_BITS for count in bits)
        require_field(is_valid, "quantization bits", f"1 to {MAX_QUANTIZATION_BITS}", bits)
        header = header._replace(log_prob_bits=bits[0], backoff_bits=bits[1])
    if header.has_compressed_pointers and order > 2:
        version, max_high_bits = read_bytes(data, _get_bigram_offset(header), 2)
        require_field(version == 0, "pointer compression version", "0", version)
        header = header._replace(max_high_bits=max_high_bits)
    return header


def _check_preamble(preamble: bytes) -> None:
    if preamble == _PREAMBLE:
        return
    if b"incomplete" in preamble:
        raise ParseError("build_binary did not finish writing this KenLM file: build it again")
    if _PREAMBLE.startswith(preamble):
        raise ParseError("the file ends within its KenLM header: it is truncated")
    raise ParseError(
        "invalid KenLM header: expected format version 5 from a little-endian machine, got "
        f"{preamble[:51].decode('ascii', 'replace')!r}; rebuild the file with build_binary"
    )


def compute_layout(header: Header) -> Layout:
    fields, end = (_lay_out_trie if header.is_trie else _lay_out_probing)(header)
    require_field(end < 2**56, "n-gram counts", "a file of less than 2**56 bytes", header.counts)
    for level in fields:
        level["index_bits"] = level["entry_count"].bit_length()
    rows = [tuple(level.get(name, 0) for name in LEVEL.names or ()) for level in fields]
    return Layout(np.array(rows, LEVEL), end)


def _lay_out_probing(header: Header) -> tuple[list[dict[str, Any]], int]:
    multiplier, order = header.probing_multiplier, len(header.counts)
    # Runs of used entries grow as the table fills. The limit ends the probes of a damaged table.
    probe_limit = max(_MIN_PROBE_LIMIT, math.ceil(64 / max(1 - 1 / multiplier, 1e-6) ** 2))
    value_bits = 96 if header.model_type == REST_PROBING else 64
    levels, start = [], 8 * (header.size + 8)
    for length, count in enumerate([header.counts[0], *header.counts]):
        # KenLM multiplies in single precision.
        entry_count = max(count + 1, int(np.float32(multiplier) * np.float32(count)))
        key_bits, entry_count = (0, count + 1) if length == 1 else (64, entry_count)
        entry_bits = key_bits + (32 if length in (0, order) else value_bits)
        levels.append(
            {
                "start": start,
                "entry_bits": entry_bits,
                "entry_count": entry_count,
                "log_prob_offset": key_bits,
                "backoff_offset": key_bits + 32,
                "probe_limit": min(probe_limit, entry_count),
                "reciprocal": 2048 / entry_count if entry_count > 1 else 0,
            }
        )
        start += entry_bits * entry_count
    return levels, start // 8


def _lay_out_trie(header: Header) -> tuple[list[dict[str, Any]], int]:
    counts, offset = header.counts, _get_bigram_offset(header)
    word_bits, table = counts[0].bit_length(), 8 * (header.search_offset + 8)
    levels: list[dict[str, Any]] = [
        # Sorted hashes. The key is their high 63 bits, so that it is never negative.
        {
            "start": 8 * (header.size + 8) + 1,
            "entry_bits": 64,
            "entry_count": counts[0] - 1,
            "key_mask": 2**63 - 1,
        },
        {
            "start": 8 * (offset - 16 * (counts[0] + 2)),
            "entry_bits": 128,
            "entry_count": counts[0],
            "backoff_offset": 32,
            "pointer_offset": 64,
            "pointer_bits": 57,
        },
    ]
    for count, child_count in zip(counts[1:], [*counts[2:], None], strict=True):
        level = {"entry_count": count, "key_mask": 2**word_bits - 1, "log_prob_offset": word_bits}
        entry_bits = word_bits + (header.log_prob_bits or 31)  # a float's sign is implied
        if header.is_quantized:
            level |= {"log_prob_mask": 2**header.log_prob_bits - 1, "log_prob_table": table}
            table += 32 << header.log_prob_bits
        if child_count is not None:
            level["backoff_offset"] = entry_bits
            entry_bits += header.backoff_bits or 32
            if header.is_quantized:  # the back-off weight's code comes first
                level |= {"backoff_mask": 2**header.backoff_bits - 1, "backoff_table": table}
                level["backoff_offset"] = word_bits
                level["log_prob_offset"] += header.backoff_bits
                table += 32 << header.backoff_bits
            pointer_bits = _choose_pointer_bits(count, child_count, header.max_high_bits)
            level |= {"pointer_offset": entry_bits, "pointer_bits": pointer_bits}
            entry_bits += pointer_bits
            if header.has_compressed_pointers:
                high_count = (child_count >> pointer_bits) + 1
                level |= {"high_table": 8 * (_align(offset) + 8), "high_count": high_count}
                level["parameters"] = 8 * offset
                offset += 8 * (1 + high_count) + 7
        levels.append(level | {"start": 8 * offset, "entry_bits": entry_bits})
        offset += ((count + 1) * entry_bits + 7) // 8 + 8  # a last pointer, and room for a load
    return levels, offset


def _get_bigram_offset(header: Header) -> int:
    """Return the byte offset at which a trie's unigrams end."""
    offset = header.search_offset + 16 * (header.counts[0] + 2)
    if header.is_quantized:
        order = len(header.counts)
        offset += 8 + (4 << header.log_prob_bits) * (order - 1)
        offset += (4 << header.backoff_bits) * (order - 2)
    return offset


def _choose_pointer_bits(count: int, child_count: int, max_high_bits: int) -> int:
    """Return how many of a pointer's bits stay in its entry, so that the level is smallest."""
    all_bits = child_count.bit_length()
    choices = range(all_bits, max(all_bits - max_high_bits, 0) - 1, -1)
    return min(choices, key=lambda bits: 64 * (child_count >> bits) + (count + 1) * bits)


def _align(offset: int) -> int:
    return offset + -offset % 8
