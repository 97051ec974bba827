"""Read an ARPA file, whichever tool wrote it."""

import codecs
import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from markov import limits
from markov.errors import FormatError, ParseError, locate_errors
from markov.files import decoding
from markov.files.decoding import TextChunk
from markov.kernels.jit import kernel
from markov.kernels.threads import ordered_map
from markov.lexicon import Lexicon
from markov.spans import NEWLINE, SPACE
from markov.storage.arpa.entries import ENCODING_HINT, decode_utf8, parse_entries
from markov.storage.table_builder import Entries, build_table
from markov.table import Table
from markov.table.metadata import ModelMetadata
from markov.tokenizers.detokenizer import is_spacing_rules
from markov.tokenizers.normalization import compose
from markov.vocabulary import END_ID, MARKERS, START_ID

# A preamble may mention \data\ too, so the header counts only if the unigrams follow it.
_HEADER = re.compile(
    r"^[ \t]*\\data\\((?:\s+ngram[ \t]+\d{1,18}[ \t]*=[ \t]*\d{1,30})++)\s+(?=\\1-grams:)",
    re.MULTILINE | re.IGNORECASE,
)
_HEADING = re.compile(r"\n[ \t]*(\\[^\n]*)")
_MARKER = re.compile(f"\n(?:{'|'.join(MARKERS)})(?=\n)", re.IGNORECASE | re.ASCII)
_BACKSLASH = ord("\\")
_MAX_PREAMBLE_LENGTH = 1_000_000


def read_arpa(path: Path) -> tuple[Table, str | None, ModelMetadata]:
    """Return the table, and the tokenizer name and other metadata from markov's comments."""
    blocks, prefix = _read_blocks(path), ""
    for block in blocks:
        prefix += block.text + "\n"
        if (header := _HEADER.search(prefix)) or len(prefix) > _MAX_PREAMBLE_LENGTH:
            break
    if variant := re.match(r"\s*([iq]ARPA)\b", prefix):
        raise FormatError(
            f"{decoding.get_display_name(path)} is IRSTLM's {variant[1]}, whose numbers are not "
            "ARPA's: convert it with compile-lm --text=yes"
        )
    if not prefix or not header:
        raise FormatError(
            f"{decoding.get_display_name(path)} is not a model: it is neither markov's own format "
            "nor ARPA text, which opens with \\data\\, the 'ngram N=count' lines and \\1-grams:"
        )
    preamble, first_line = prefix[: header.start()], prefix.count("\n", 0, header.end()) + 1
    lexicon = Lexicon()
    with locate_errors(decoding.get_display_name(path)):
        sizes = _parse_sizes(header[1], preamble.count("\n") + 1)
        rest = chain([TextChunk(prefix[header.end() : -1], first_line)], blocks)
        sections = _read_sections(rest, sizes, lexicon)
        if sizes[1:] == [0] and "# order: 1" in preamble.split("\n"):
            sections.pop()
        name, metadata = _parse_comments(decode_utf8(TextChunk(preamble, 1)))
        if name and metadata.verbatim:
            lexicon, new_ids = lexicon.sorted()
        else:
            lexicon, new_ids = _normalize_words(lexicon, sections[0].words[:, 0])
        return build_table(lexicon, new_ids, sections), name, metadata


def _read_blocks(path: Path) -> Iterator[TextChunk]:
    """Return whole lines in Latin-1, one character for each byte.

    Decoding UTF-8 and encoding it again would take a third of the time. Only the preamble and the
    1-grams need validating, as any other word must be among those.
    """
    data, name = decoding.iter_chunks(path), decoding.get_display_name(path)
    first = next(data)
    next(decoding.decode_chunks([first], name, "utf-8", ENCODING_HINT))  # identifies other files
    data = chain([first.removeprefix(codecs.BOM_UTF8)], data)
    chunks = decoding.decode_chunks(data, name, "latin-1", strict=False)
    return decoding.iter_whole_lines(chunks, name)


def _parse_comments(preamble: str) -> tuple[str | None, ModelMetadata]:
    name = re.search(r"^# tokenizer: (\S+)[ \t]*$", preamble, re.MULTILINE)
    spacing = re.search(r"^# spacing: (\[.*\])[ \t]*$", preamble, re.MULTILINE)
    try:
        spacing_rules = json.loads(spacing[1]) if spacing else []
    except ValueError, RecursionError:
        spacing_rules = None
    if not is_spacing_rules(spacing_rules):
        raise ParseError("the comment '# spacing:' is not a JSON list of strings")
    # Other tools, which name no tokenizer, all keep tokens as written.
    verbatim = not name or "# verbatim: true" in map(str.rstrip, preamble.split("\n"))
    metadata = ModelMetadata(spacing=tuple(spacing_rules), verbatim=verbatim)
    return name[1] if name else None, metadata


def _parse_sizes(header: str, line: int) -> list[int]:
    numbers = [int(digits) for digits in re.findall(r"\d+", header)]
    orders, sizes = numbers[::2], numbers[1::2]
    if orders != list(range(1, len(orders) + 1)) or len(orders) > limits.ORDER:
        raise ParseError(
            f"the header must count the orders from 1 up, to {limits.ORDER} at most", line
        )
    if sum(sizes) > limits.NGRAMS:
        raise ParseError(
            f"the header claims {sum(sizes):,} n-grams; the limit is {limits.NGRAMS:,}", line
        )
    return sizes


def _iter_section_chunks(
    blocks: Iterator[TextChunk], sizes: list[int]
) -> Iterator[tuple[int, TextChunk]]:
    """Yield the text under each order's heading, up to the end mark."""
    order, chunk = 0, TextChunk("", 1)
    for block in blocks:
        text = "\n" + block.text
        may_have_heading = "\\" in text and _has_unusual_line(text.encode("latin-1"))
        first, *rest = _HEADING.split(text) if may_have_heading else [text]
        chunk = TextChunk(first, block.line_number - 1)
        if order:
            yield order, chunk
        for heading, text in zip(rest[::2], rest[1::2], strict=True):
            chunk = TextChunk(text, _get_last_line(chunk) + 1)
            heading, order = heading.strip().lower(), order + 1
            if heading == "\\end\\" and not any(sizes[order - 1 :]):
                for _ in blocks:  # a compressed file's checksum comes last
                    pass
                return
            expected = f"\\{order}-grams:" if order <= len(sizes) else "\\end\\"
            if heading != expected:
                raise ParseError(f"by the header, {expected} should come here", chunk.line_number)
            yield order, chunk
    raise ParseError("the file stops without \\end\\: is it cut off?", _get_last_line(chunk))


@kernel
def _has_unusual_line(text: bytes) -> bool:
    """Return whether a line starts with a backslash or whitespace, much faster than `_HEADING`."""
    found = False
    for pos in range(len(text) - 1):
        first = text[pos + 1]
        found |= (text[pos] == NEWLINE) & ((first == _BACKSLASH) | (first <= SPACE))
    return found


def _get_last_line(chunk: TextChunk) -> int:
    return chunk.line_number + chunk.text.count("\n")


def _read_sections(
    blocks: Iterator[TextChunk], sizes: list[int], lexicon: Lexicon
) -> list[Entries]:
    sections = [
        parse_entries(TextChunk("", 1), order, lexicon) for order in range(1, len(sizes) + 1)
    ]
    for order, group in groupby(_iter_section_chunks(blocks, sizes), key=lambda pair: pair[0]):
        chunks = (chunk for _, chunk in group)
        heading = next(chunks)
        parse = partial(parse_entries, order=order, lexicon=lexicon)
        parts, count = [], 0
        for entries in ordered_map(
            parse, chain([heading], chunks), threads=1 if order == 1 else None
        ):
            parts.append(entries)
            count += len(entries.words)
            if count > sizes[order - 1]:
                break
        section = Entries(*map(np.concatenate, zip(*parts, strict=True)))
        # Some files have had the line of <unk> deleted, and their header still counts it.
        if order == 1 and count == sizes[0] - 1:
            count += "<unk>" not in map(str.lower, lexicon.words[section.words[:, 0]])
        if count != sizes[order - 1]:
            found = f"only {count:,}" if count < sizes[order - 1] else "more"
            reason = f"the header says {sizes[order - 1]:,} {order}-grams, but this section has"
            raise ParseError(f"{reason} {found}", heading.line_number)
        sections[order - 1] = section if order > 1 else _drop_repeated_markers(section)
    return sections


def _drop_repeated_markers(unigrams: Entries) -> Entries:
    """Keep the first of each marker, as KenLM does. A recipe for speech decoders repeats </s>."""
    repeats = [np.flatnonzero(unigrams.words == marker)[1:] for marker in (START_ID, END_ID)]
    return Entries(*(np.delete(array, np.concatenate(repeats), axis=0) for array in unigrams))


def _normalize_words(lexicon: Lexicon, unigrams: np.ndarray) -> tuple[Lexicon, np.ndarray]:
    """Normalise <UNK> and decomposed accents as queries do, unless the file has both forms."""
    original = lexicon.to_bytes().decode()
    listing = _MARKER.sub(lambda marker: marker[0].lower(), original)
    if compose(listing) == original:
        return lexicon.sorted()
    normalized = np.array(list(map(compose, listing.split("\n")[:-1])), object)
    words = lexicon.words.copy()
    taken = set(words[unigrams])
    for index in np.flatnonzero(words != normalized):
        if normalized[index] not in taken:
            words[index] = normalized[index]
            taken.add(normalized[index])
    renamed = Lexicon()
    ids = renamed.add_words("\n".join(words).encode())
    renamed, new_ids = renamed.sorted()
    return renamed, new_ids[ids]
