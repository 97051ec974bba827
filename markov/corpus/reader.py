"""Files or sentences to blocks of lines, ready to be segmented."""

import codecs
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, tee
from operator import length_hint
from pathlib import Path
from typing import NamedTuple

import numpy as np

from markov import limits, validation
from markov.corpus import records, sentence_splitter
from markov.corpus.paths import expand_paths
from markov.corpus.records import Layout, RecordLayout, parquet
from markov.corpus.records.annotated import AnnotatedLayout
from markov.corpus.tokenizer_detection import infer_tokenizer
from markov.errors import ParseError, TokenizerError, locate_errors
from markov.files import decoding
from markov.files.decoding import StrPath, TextChunk
from markov.tokenizers import registry
from markov.tokenizers.builtin import INFERRED_WHITESPACE, WHITESPACE
from markov.tokenizers.normalization import normalize_whitespace, split_tokens
from markov.tokenizers.protocol import Tokenizer
from markov.tokenizers.word_matcher import WordMatcher

Sentence = str | Sequence[str]
Sentences = Iterable[Sentence]

_BLOCK_LENGTH = 1 << 15  # in characters, or in tokens where those are given
_log = logging.getLogger("markov")


class Block(NamedTuple):
    """A batch of unprocessed sentences, which a worker thread then segments.

    A string with line breaks is a document, and each of its lines a sentence.
    """

    sentences: Sequence[Sentence] | str  # a string is a file's lines, without the last newline
    tokenizer: Tokenizer
    matcher: WordMatcher | None = None  # of the model that is queried; None in training

    def segment(self, votes: np.ndarray | None = None) -> bytes:
        """Return one line for each sentence, with `SEPARATORS` between its tokens."""
        sentences, tokenizer, matcher = self
        has_token_lists = False
        if isinstance(sentences, str):
            text = sentences
        else:
            try:
                text = "\n".join(sentences)  # type: ignore[arg-type]
            except TypeError:
                text = "\n".join([_segment_sentence(sentence, tokenizer) for sentence in sentences])
                has_token_lists = True
            if len(sentences) == 1 and len(text) > limits.LINE_CHARACTERS:
                raise limits.make_line_length_error("a sentence")
            text = text.replace("\r", "\n")
        if matcher and (has_token_lists or tokenizer.keeps_spacing):
            return matcher.respell(text)
        text = tokenizer.normalize(text)
        if has_token_lists and not tokenizer.keeps_spacing:
            return WHITESPACE.segment(normalize_whitespace(text))
        return tokenizer.segment(text, votes)


@dataclass(frozen=True)
class Corpus:
    """Files, and how to read them. Iterating gives each sentence's tokens."""

    paths: tuple[Path, ...]
    tokenizer: Tokenizer | None  # None leaves it to the model, or to the text
    encoding: str
    format: str
    field: records.Field
    split_sentences: bool = False
    progress: Callable[[int], object] | None = None  # called with each block's size in bytes
    eager: bool = False  # pass on a pipe's lines as they come
    quiet: bool = False  # do not log which column was selected

    def __iter__(self) -> Iterator[list[str]]:
        tokenizer = self.tokenizer and registry.add_user_words(self.tokenizer)
        for block in detect_tokenizer(self, tokenizer)[1]:
            yield from filter(None, map(split_tokens, block.segment().decode().split("\n")))

    def iter_texts(self) -> Iterator[str | list[str]]:
        """Yield blocks: a string of lines, or a list of records' texts ("" for an empty one)."""
        pending: list[str] = []  # many small files make one block
        length = 0
        for path, layout, chunks in self.iter_layouts():
            for text in self._iter_sentences(path, layout, chunks):
                if isinstance(text, str):
                    pending.append(text)
                    length += len(text) + 1
                if pending and (self.eager or length >= _BLOCK_LENGTH or isinstance(text, list)):
                    yield "\n".join(pending)
                    pending, length = [], 0
                if isinstance(text, list):
                    yield text
        if pending:
            yield "\n".join(pending)

    def iter_layouts(self) -> Iterator[tuple[Path, Layout, Iterator[TextChunk]]]:
        """Yield each file's path, layout and text chunks, logging each assumption once."""
        logged = {""}
        for path in self.paths:
            layout, chunks = self.open(path)
            if layout and layout.notice not in logged and not self.quiet:
                logged.add(layout.notice)
                log_notice(path, layout)
            yield path, layout, chunks

    def iter_file_texts(self, path: Path, span: range | None = None) -> Iterator[str | list[str]]:
        """Return the blocks of one file, or of the lines that start within some of its bytes."""
        layout, chunks = self.open(path)
        if span is not None:
            chunks = decoding.read_text(path, self.encoding, span)
        return self._iter_sentences(path, layout, chunks)

    def open(
        self, path: Path, chunks: Iterator[TextChunk] | None = None
    ) -> tuple[Layout, Iterator[TextChunk]]:
        """Return a file's layout and its text, which is read unless `chunks` is given."""
        with locate_errors(decoding.get_display_name(path)):
            if parquet.has_parquet_suffix(path):
                return parquet.detect_layout(path, self.field), iter(())
            if chunks is None:
                chunks = decoding.read_text(
                    path, self.encoding, None, self.progress, eager=self.eager
                )
            prefix = next(chunks)
            if self.format != "text" and decoding.ARPA_HEADER.search(prefix.text[:4096]):
                raise ParseError("this is an ARPA model, not text")
            layout = records.detect_layout(
                prefix.text, decoding.get_extension(path), self.format, self.field
            )
        return layout, chain([prefix], chunks)

    def _iter_sentences(
        self, path: Path, layout: Layout, chunks: Iterator[TextChunk]
    ) -> Iterator[str | list[str]]:
        name = decoding.get_display_name(path)
        with locate_errors(name):
            if layout:
                for texts, _, errors in layout.iter_records(chunks, name, True):
                    if errors:
                        raise ParseError(*errors[0])
                    if (
                        texts := sentence_splitter.split_records(texts)
                        if self.split_sentences
                        else texts
                    ):
                        yield "\n".join(texts) if self.split_sentences else texts
            elif self.split_sentences:
                found = sentence_splitter.iter_sentences(self._iter_plain_lines(chunks, name), name)
                yield from map("\n".join, filter(None, found))
            else:
                yield from (block.text for block in self._iter_plain_lines(chunks, name))

    def _iter_plain_lines(self, chunks: Iterator[TextChunk], name: str) -> Iterator[TextChunk]:
        for block in decoding.iter_whole_lines(chunks, name):
            if self.format == "auto":
                records.reject_records(block)
            yield block


def log_notice(path: Path, layout: RecordLayout) -> None:
    option = "--format text (format=" if isinstance(layout, AnnotatedLayout) else "--field (field="
    name = decoding.get_display_name(path)
    _log.warning("%s: %s; to change that, use %s in Python)", name, layout.notice, option)


def read_corpus(
    paths: StrPath | Iterable[StrPath],
    tokenizer: StrPath | None = None,
    encoding: str = "utf-8-sig",
    format: str = "auto",
    field: str | int | None = None,
    *,
    split_sentences: bool = False,
) -> Corpus:
    """Describe text files, or directories of them, without reading them yet. "-" is standard input.

    Without a `tokenizer`, training chooses one, and a model that scores uses its own. `format` is
    text, tagged, wet, toutiao, jsonl, csv or tsv. `field` is the key or column of the text, or a
    number from 1. `split_sentences` is for running prose, such as a hard-wrapped novel.
    """
    resolved = None if tokenizer is None else registry.find_tokenizer(tokenizer)
    validation.validate_choice("format", format, records.FORMATS)
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}: try utf-8, gbk or utf-16") from None
    if format in ("text", "tagged", "wet") and field is not None:
        raise ValueError(f"the format {format} has no fields: leave out the field, or the format")
    encoding = codecs.lookup(encoding).name
    return Corpus(expand_paths(paths), resolved, encoding, format, field, split_sentences)


def detect_tokenizer(
    sentences: Sentences, tokenizer: Tokenizer | None
) -> tuple[Tokenizer | None, Iterator[Block]]:
    """Return `tokenizer`, or one inferred from the text (None for token lists), and the blocks."""
    if not tokenizer and isinstance(sentences, Corpus) and sentences.format == "tagged":
        tokenizer = INFERRED_WHITESPACE
    blocks = iter_blocks(sentences, tokenizer or WHITESPACE)
    if tokenizer:
        return tokenizer, blocks
    first_blocks = list(islice(blocks, 1))
    if not any(map(_get_strings, first_blocks)):
        return None, map(_reject_strings, chain(first_blocks, blocks))
    sample, blocks = tee(chain(first_blocks, blocks))
    chosen = infer_tokenizer("\n".join(_get_strings(block)) for block in sample)
    return chosen, (block._replace(tokenizer=chosen) for block in blocks)


def _get_strings(block: Block) -> list[str]:
    items = block.sentences
    return [items] if isinstance(items, str) else [x for x in items if isinstance(x, str)]


def _reject_strings(block: Block) -> Block:
    if _get_strings(block):
        raise ValueError("strings follow token lists: name the tokenizer that should split them")
    return block


def check_tokenizer(sentences: Sentences, tokenizer: Tokenizer) -> None:
    """Reject a corpus whose own tokenizer gives other tokens than the model's `tokenizer`."""
    declared = sentences.tokenizer if isinstance(sentences, Corpus) else None
    if declared and not (declared.keeps_spacing or tokenizer.matches(declared)):
        name = None if tokenizer.data else tokenizer.name
        raise TokenizerError(
            f"the model's tokenizer is {tokenizer.name} and the corpus's {declared.name}: "
            f"use read_corpus(..., tokenizer={name!r})"
        )


def iter_blocks(sentences: Sentences, tokenizer: Tokenizer) -> Iterator[Block]:
    """Yield `sentences` in blocks, in order. A corpus's own tokenizer overrides `tokenizer`."""
    if isinstance(sentences, Corpus):
        if sentences.tokenizer and not tokenizer.matches(sentences.tokenizer):
            tokenizer = sentences.tokenizer
        return (Block(text, tokenizer) for text in sentences.iter_texts())
    validation.reject_mapping("sentences", sentences)
    if isinstance(sentences, str | bytes | os.PathLike):
        raise TypeError(
            f"expected sentences, not the single {type(sentences).__name__} {str(sentences)[:40]!r}"
            ": put one sentence in a list, or read a file with read_corpus(path)"
        )
    return _iter_batches(iter(sentences), tokenizer)


def _iter_batches(sentences: Iterator[Sentence], tokenizer: Tokenizer) -> Iterator[Block]:
    size = 64
    while batch := list(islice(sentences, size)):
        length = len(batch) + sum(map(length_hint, batch))
        size = min(16 * size, 1 + len(batch) * _BLOCK_LENGTH // length)
        if length <= limits.LINE_CHARACTERS:
            yield Block(batch, tokenizer)
        else:
            yield from (Block([sentence], tokenizer) for sentence in batch)


def _segment_sentence(sentence: Sentence, tokenizer: Tokenizer) -> str:
    if isinstance(sentence, str):
        return (
            sentence if tokenizer.keeps_spacing else Block([sentence], tokenizer).segment().decode()
        )
    if type(sentence) is not list:
        validation.reject_mapping("a sentence", sentence)
        if hasattr(sentence, "_fields"):
            raise TypeError("expected a sentence, not a row: pass its text, such as row.text")
    try:
        tokens = list(sentence)
        text = " ".join(tokens)
    except TypeError:
        raise TypeError(
            f"a sentence is a string or a list of strings, not {repr(sentence)[:60]}"
        ) from None
    if text.split() != tokens:
        reject_whitespace(tokens)
        return " ".join(split_tokens(text))
    return text


def reject_whitespace(tokens: Iterable[str]) -> None:
    for token in tokens:
        if len(split_tokens(token)) > 1:
            raise ValueError(f"the token {token!r} holds whitespace: split it, or use '_'")
