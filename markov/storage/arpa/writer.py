"""Write a table as ARPA text."""

import json
import logging
from functools import partial

import numpy as np

from markov.files import atomic_write
from markov.files.decoding import StrPath
from markov.kernels.intrinsics import to_int64, to_uint64
from markov.kernels.jit import inline_kernel, kernel
from markov.kernels.threads import ordered_map
from markov.spans import NEWLINE, SPACE
from markov.table.backoff import LN_10, Table
from markov.table.metadata import ModelMetadata
from markov.tokenizers.registry import get_missing_data_hint
from markov.word_table import LexiconArrays

_TAB, _MINUS, _DOT, _ZERO = b"\t-.0"
_DECIMALS = 7  # as many as the table's 32-bit floats hold
_LINES_PER_CHUNK = 1 << 14


def write_arpa(path: StrPath, table: Table, metadata: ModelMetadata) -> None:
    if b"\0" in table.lexicon.to_bytes():
        raise ValueError("a word holds a NUL, which ARPA text cannot: save in markov's own format")
    trie, parents = table.trie, table.trie.compute_parents()
    # Only an n-gram that the reader added can lie above 0, and it will be added again.
    written = table.log_prob <= 0
    sizes = [int(written[trie.level(order)].sum()) for order in range(1, trie.order + 1)]
    name = metadata.tokenizer.name if metadata.tokenizer else ""
    heading = [f"# tokenizer: {name}"] if name else []
    if needed := get_missing_data_hint(name):
        heading.append(f"# To cut raw text into its words, this model needs {needed}")
        notice = "ARPA cannot hold the tokenizer, so to tokenize raw text %s needs %s"
        logging.getLogger("markov").warning(notice, path, needed)
    if name and metadata.verbatim:
        heading.append("# verbatim: true")
    if metadata.spacing:
        heading.append(f"# spacing: {json.dumps(metadata.spacing, ensure_ascii=False)}")
    if trie.order == 1:  # KenLM reads no file without a section of bigrams
        heading, sizes = [*heading, "# order: 1"], [*sizes, 0]
    heading += ["\\data\\", *(f"ngram {order}={n}" for order, n in enumerate(sizes, 1)), ""]

    def format_lines(order: int, first: int) -> memoryview:
        stop = min(first + _LINES_PER_CHUNK, trie.level(order).stop)
        nodes = first + np.flatnonzero(written[first:stop])
        rows, offsets = trie.get_ngrams(nodes, order, parents), table.lexicon.arrays.offsets
        # As in lmplz's files, only the last section has no weights. pyctcdecode drops any word
        # whose line lacks one.
        weighted = len(nodes) if order < len(sizes) else 0
        backoff = table.backoff[nodes] if order < trie.order else np.zeros(weighted, np.float32)
        capacity = 48 * len(nodes) + (offsets.take(rows + 1) - offsets.take(rows)).sum()
        text = np.empty(capacity, np.uint8)
        return text[
            : _format_entries(rows, table.log_prob[nodes], backoff, table.lexicon.arrays, text)
        ].data

    with atomic_write.open_atomic(path) as file:
        file.write("\n".join(heading).encode())
        for order, size in enumerate(sizes, 1):
            file.write(b"\n\\%d-grams:\n" % order)
            if size:
                level = trie.level(order)
                starts = range(level.start, level.stop, _LINES_PER_CHUNK)
                for text in ordered_map(partial(format_lines, order), starts):
                    file.write(text)
        file.write(b"\n\\end\\\n")


@inline_kernel
def _write_log10(natural_log: float, text: np.ndarray, pos: int) -> int:
    digits = to_int64(abs(natural_log / LN_10) * 10**_DECIMALS + 0.5)
    text[pos] = _MINUS
    pos += natural_log < 0 and digits > 0
    point = pos + 1
    while digits >= 10 ** (_DECIMALS + point - pos):
        point += 1
    end = point + 1 + _DECIMALS
    for index in range(end - 1, pos - 1, -1):
        if index != point:
            text[index] = _ZERO + to_int64(to_uint64(digits) % to_uint64(10))
            digits = to_int64(to_uint64(digits) // to_uint64(10))
    text[point] = _DOT
    while text[end - 1] == _ZERO:
        end -= 1
    return end - (text[end - 1] == _DOT)


@kernel
def _format_entries(
    rows: np.ndarray,
    log_prob: np.ndarray,
    backoff: np.ndarray,
    words: LexiconArrays,
    text: np.ndarray,
) -> int:
    """Write a line for each n-gram into the buffer `text`, and return the number of bytes.

    rows: (n, order) ids
    log_prob: (n,)
    backoff: (n,), or (0,) for lines without it
    """
    pos = 0
    for row in range(len(rows)):
        pos = _write_log10(log_prob[row], text, pos)
        for column in range(rows.shape[1]):
            text[pos] = SPACE if column else _TAB
            pos += 1
            word = rows[row, column]
            for byte_index in range(words.offsets[word], words.offsets[word + 1] - 1):
                text[pos] = words.word_bytes[byte_index]
                pos += 1
        if len(backoff):
            text[pos] = _TAB
            pos = _write_log10(backoff[row], text, pos + 1)
        text[pos] = NEWLINE
        pos += 1
    return pos
