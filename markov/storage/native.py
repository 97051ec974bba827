"""The files that hold a model or counts. docs/formats.md describes them."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from markov import limits
from markov.errors import FormatError, ParseError, TokenizerError
from markov.files import atomic_write
from markov.files.decoding import COUNTS_MAGIC, MODEL_MAGIC, StrPath
from markov.lexicon import Lexicon
from markov.storage import container
from markov.storage.container import Container, require_field
from markov.table import hash_index
from markov.table.backoff import MAX_ABS_LOG, Table
from markov.table.counts import Counts
from markov.table.metadata import SMOOTHERS, ModelMetadata
from markov.tokenizers.builtin import TOKENIZERS
from markov.tokenizers.detokenizer import is_spacing_rules
from markov.tokenizers.protocol import Tokenizer
from markov.tokenizers.registry import restore_tokenizer
from markov.trie import ABSENT, Trie

_OPTIONAL_FIELDS = ("spacing", "verbatim")  # omitted from the header if empty or false


class ModelData(NamedTuple):
    table: Table
    metadata: ModelMetadata
    slots: np.ndarray | None = None  # the index, as `table.hash_index` builds it


def save_model(path: StrPath, model: ModelData) -> None:
    with atomic_write.open_atomic(path) as file:
        write_model(file, model)


def write_model(file: BinaryIO, model: ModelData) -> None:
    table, metadata, index = model
    sections = {}
    if index is not None:
        word_index, offsets = table.lexicon.build_index()
        sections = {"index": index, "word_index": word_index, "word_offsets": offsets}
    values = [table.log_prob, table.backoff]
    _write_file(file, MODEL_MAGIC, metadata._asdict(), sections, table.lexicon, table.trie, values)


def save_counts(path: StrPath, counts: Counts) -> None:
    spacing = {gap: vote for gap, vote in sorted(counts.spacing.items()) if vote}
    header = {"tokenizer": counts.tokenizer, "spacing": spacing}
    with atomic_write.open_atomic(path) as file:
        _write_file(file, COUNTS_MAGIC, header, {}, counts.lexicon, counts.trie, [counts.count])


def load_model(path: Path) -> ModelData:
    with suppress(FormatError):  # the damage may be in the file's snapshot only
        return parse_model(container.read_bytes(path, mapped_if="index"), str(path))
    return parse_model(container.read_bytes(path, mapped_if="index", verify=True), str(path))


def parse_model(data: np.ndarray, name: str) -> ModelData:
    """Parse a model file's bytes into views of `data`. Errors call the file `name`."""
    with container.open_container(data, name) as contents:
        metadata = _read_metadata(contents)
        lexicon, trie, (log_prob, backoff) = _unpack_body(contents, np.float32, with_backoff=True)
        for field, values in {"log_prob": log_prob, "backoff": backoff}.items():
            low, high = float(values.min()), float(values.max())
            is_valid = -MAX_ABS_LOG <= low <= high <= MAX_ABS_LOG
            require_field(is_valid, field, f"a range within ±{MAX_ABS_LOG:g}", (low, high))
        slots = None
        if "index" in contents.sections:
            slots = _read_section(contents, "index", hash_index.SLOT.itemsize).view(hash_index.SLOT)
            is_valid = hash_index.is_valid(slots, trie.sizes)
            require_field(is_valid, "index", "one valid slot for each n-gram, and a free slot")
    return ModelData(Table(lexicon, trie, log_prob, backoff), metadata, slots)


def load_counts(path: Path) -> Counts:
    with container.open_container(container.read_bytes(path), str(path)) as contents:
        lexicon, trie, (count,) = _unpack_body(contents, np.uint32, with_backoff=False)
        votes = contents.header.get("spacing", {})
        is_valid = isinstance(votes, dict) and all(
            len(gap) == 2 and type(vote) is int for gap, vote in votes.items()
        )
        require_field(is_valid, "spacing", "an integer for each pair of characters", votes)
        counts = Counts(lexicon, trie, count, _read_tokenizer(contents), votes)
        require_field(ABSENT not in counts.suffixes, "trie", "the suffix of every n-gram")
    return counts


def _write_file(
    file: BinaryIO,
    magic: bytes,
    header: dict[str, Any],
    sections: dict[str, Any],
    lexicon: Lexicon,
    trie: Trie,
    values: Sequence[np.ndarray],
) -> None:
    header = {key: value for key, value in header.items() if value or key not in _OPTIONAL_FIELDS}
    if tokenizer := header["tokenizer"]:
        header["tokenizer"] = tokenizer.kind
        if tokenizer.data is not None:
            sections = {**sections, "tokenizer": tokenizer.data}
    body = [trie.word, trie.first_child, *values, lexicon.to_bytes()]
    container.write_container(file, magic, {**header, "sizes": trie.sizes}, sections, body)


def _read_metadata(contents: Container) -> ModelMetadata:
    smoothing, discounts, weights = map(contents.header.get, ("smoothing", "discounts", "weights"))
    spacing = contents.header.get("spacing", [])
    require_field(smoothing in (None, *SMOOTHERS), "smoothing", f"one of {SMOOTHERS}", smoothing)
    require_field(is_spacing_rules(spacing), "spacing", "a list of strings", spacing)
    require_field(isinstance(discounts, list), "discounts", "a list", discounts)
    triples: Any = tuple(_read_numbers(row, "discounts") for row in discounts or ())
    require_field(all(len(row) == 3 for row in triples), "discounts", "3 for each order", triples)
    weights = _read_numbers(weights, "weights")
    verbatim = contents.header.get("verbatim", False)
    require_field(isinstance(verbatim, bool), "verbatim", "true or false", verbatim)
    tokenizer = _read_tokenizer(contents)
    return ModelMetadata(tokenizer, smoothing, triples, weights, tuple(spacing), verbatim)


def _read_numbers(values: Any, field: str) -> tuple[float, ...]:
    is_valid = isinstance(values, list) and all(
        type(value) in (int, float) and abs(value) <= sys.float_info.max for value in values
    )
    require_field(is_valid, field, "a list of finite numbers", values)
    return tuple(map(float, values))


def _read_tokenizer(contents: Container) -> Tokenizer | None:
    kind = contents.header.get("tokenizer")
    if "tokenizer" in contents.sections:
        try:
            return restore_tokenizer(str(kind), contents.sections["tokenizer"].tobytes())
        except TokenizerError as error:
            raise ParseError(f"invalid tokenizer: {error}") from None
    require_field(kind in (None, *TOKENIZERS), "tokenizer", f"one of {list(TOKENIZERS)}", kind)
    return TOKENIZERS[kind] if kind else None


def _read_section(contents: Container, name: str, item_bytes: int) -> np.ndarray:
    size = len(contents.sections.get(name, ()))
    expected = f"a positive multiple of {item_bytes}"
    require_field(size and size % item_bytes == 0, f"size of section {name!r}", expected, size)
    return contents.sections[name]


def _unpack_body(
    contents: Container, dtype: type, with_backoff: bool
) -> tuple[Lexicon, Trie, list[np.ndarray]]:
    sizes: Any = contents.header.get("sizes")
    require_field(
        isinstance(sizes, list)
        and 1 <= len(sizes) <= limits.ORDER
        and all(type(size) is int and size >= 0 for size in sizes)
        and sum(sizes) <= limits.NGRAMS,
        "sizes",
        f"1 to {limits.ORDER} n-gram counts that total at most {limits.NGRAMS:,}",
        sizes,
    )
    nodes, contexts = 1 + sum(sizes), 1 + sum(sizes[:-1])
    lengths = [nodes, contexts + 1, nodes, *[contexts] * with_backoff]
    body, array_bytes = contents.body, 4 * sum(lengths)
    require_field(array_bytes < len(body), "body size", f"over {array_bytes} bytes", len(body))
    word, first_child, *values, word_bytes = np.split(body, 4 * np.cumsum(lengths))
    trie = Trie(word.view(np.int32), first_child.view(np.int32), tuple(sizes))
    require_field(trie.is_valid(), "trie", "sorted children, with links and word ids in range")
    lexicon = _read_lexicon(contents, word_bytes)
    require_field(len(lexicon) == sizes[0], "vocabulary size", str(sizes[0]), len(lexicon))
    return lexicon, trie, [array.view(dtype) for array in values]


def _read_lexicon(contents: Container, word_bytes: np.ndarray) -> Lexicon:
    size, max_size = len(word_bytes), limits.VOCABULARY_BYTES
    require_field(size <= max_size, "vocabulary", f"at most {max_size:,} bytes", size)
    try:
        if "index" in contents.sections:
            slots = _read_section(contents, "word_index", 16)
            return Lexicon.from_index(slots, word_bytes, _read_section(contents, "word_offsets", 8))
        word_list = str(word_bytes.data, "utf-8").encode()
    except UnicodeDecodeError as error:
        raise ParseError(f"invalid vocabulary: {error}") from None
    lexicon = Lexicon.from_bytes(word_list)
    require_field(lexicon.to_bytes() == word_list, "vocabulary", "distinct words, one on each line")
    return lexicon
