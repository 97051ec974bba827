"""UTF-8 text to word ids, with no Python string for any token."""

import codecs
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from markov import limits, word_table
from markov.errors import ParseError
from markov.spans import find_lines, split_spans
from markov.vocabulary import MARKERS, UNKNOWN_ID
from markov.word_table import MISSING, LexiconArrays, add_sentence_markers, find_ids

_DECODE_CHUNK_BYTES = 1 << 16
_MARKER_BYTES = "".join(f"{marker}\n" for marker in MARKERS).encode()


class WordIndex(ABC):
    """Maps words to ids: a `Lexicon`, or the hashed vocabulary of a KenLM file."""

    @abstractmethod
    def find_spans(self, text: bytes, spans: np.ndarray, ids: np.ndarray) -> None:
        """Look up the words at these (start, end) offsets, as `find_ids` does."""

    def find_word(self, word: bytes) -> int:
        """Return one word's id, or MISSING."""
        ids = np.empty(1, np.int32)
        self.find_spans(word, np.array([[0, len(word)]], np.int32), ids)
        return max(int(ids[0]), MISSING)

    def find_words(self, word_list: bytes) -> np.ndarray:
        """Return the id, or MISSING, of each word between spaces, tabs or line ends."""
        spans = split_spans(word_list)
        spans = spans[spans[:, 0] < spans[:, 1]]
        self.find_spans(word_list, spans, ids := np.empty(len(spans), np.int32))
        return ids

    def find_lines(self, text: bytes, lines: int) -> np.ndarray | None:
        """Treat each line as one word and return its id, or that of `<unk>`.

        Return None if `text` has more than `lines` lines.
        """
        spans, ids = np.zeros((lines, 2), np.int32), np.empty(lines, np.int32)
        if lines and not find_lines(text, spans):
            return None
        self.find_spans(text, spans, ids)
        return np.maximum(ids, UNKNOWN_ID, out=ids)


class Lexicon(WordIndex):
    """A hash table from words to ids. The three markers have the first ids."""

    def __init__(self) -> None:
        self.size = 0
        self.arrays = LexiconArrays(
            np.zeros(1, word_table.SLOT), np.empty(0, np.uint8), np.zeros(1, np.int64)
        )
        self.add_words(" ".join(MARKERS).encode())

    @classmethod
    def from_words(cls, words: Iterable[str]) -> Self:
        return cls.from_bytes("\n".join(words).encode())

    @classmethod
    def from_bytes(cls, word_list: bytes) -> Self:
        lexicon = cls()
        lexicon.add_words(word_list)
        return lexicon

    @classmethod
    def from_index(cls, slots: np.ndarray, word_bytes: np.ndarray, offsets: np.ndarray) -> Self:
        """Wrap a file's arrays without copying: those of `build_index` and of `to_bytes`."""
        lexicon = cls.__new__(cls)
        lexicon.arrays = LexiconArrays(
            slots.view(word_table.SLOT), word_bytes, offsets.view(np.int64)
        )
        lexicon.size = len(lexicon.arrays.offsets) - 1
        decode = codecs.getincrementaldecoder("utf-8")().decode
        for start in range(0, len(word_bytes), _DECODE_CHUNK_BYTES):
            decode(word_bytes[start : start + _DECODE_CHUNK_BYTES].tobytes())
        if not (
            word_bytes[: len(_MARKER_BYTES)].tobytes() == _MARKER_BYTES
            and word_table.is_valid(lexicon.arrays)
        ):
            raise ParseError("invalid word_index: expected one slot and one offset for each word")
        return lexicon

    def build_index(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the slots and offsets to store in a file, independent of insertion order."""
        slots, _, offsets = Lexicon.from_bytes(self.to_bytes()).arrays
        return slots, offsets[: self.size + 1]

    @classmethod
    def merge(cls, lexicons: Iterable[Lexicon]) -> tuple[Lexicon, list[np.ndarray]]:
        """Return the sorted union of `lexicons`, and for each one its words' ids in the union."""
        combined = cls()
        ids = [combined.add_words(lexicon.to_bytes()) for lexicon in lexicons]
        merged, new_ids = combined.sorted()
        return merged, [new_ids[part_ids] for part_ids in ids]

    def __reduce__(self) -> tuple[Any, ...]:
        return Lexicon.from_bytes, (self.to_bytes(),)

    def __len__(self) -> int:
        return self.size

    def to_bytes(self) -> bytes:
        return self.arrays.word_bytes[: self.arrays.offsets[self.size]].tobytes()

    @cached_property
    def words(self) -> np.ndarray:
        """The words as an array of strings, to be indexed by ids."""
        return np.array(self.to_bytes().decode().split("\n")[:-1], object)

    def get_ids(self, tokens: Iterable[str]) -> list[int]:
        """Return each token's id, or that of `<unk>`. No token is blank."""
        return [max(i, UNKNOWN_ID) for i in self.find_words(" ".join(tokens).encode()).tolist()]

    def find_word(self, word: bytes) -> int:
        return word_table.find_word.call(word, *self.arrays)

    def find_spans(self, text: bytes, spans: np.ndarray, ids: np.ndarray) -> None:
        find_ids(text, spans, self.arrays, ids)

    def add_words(self, word_list: bytes) -> np.ndarray:
        """Return each word's id as `find_words` does, adding new words."""
        return self._resolve_ids(word_list, keep_line_ends=False)

    def add_sentences(self, text: bytes) -> np.ndarray:
        """Return the ids of segmented lines, as `<s> ... </s>` for each line that has a word."""
        tokens = self._resolve_ids(text, keep_line_ends=True)
        ids = np.empty(2 * len(tokens) + 1, np.int32)
        return ids[: add_sentence_markers(tokens, ids, False)].copy()

    def sorted(self) -> tuple[Lexicon, np.ndarray]:
        """Return a lexicon of these words in code point order, and each word's new id."""
        _, word_bytes, offsets = self.arrays
        prefixes = np.empty(self.size, np.int64)
        word_table.load_prefixes(word_bytes, offsets, prefixes)
        keys = prefixes.view(np.uint64).byteswap()[len(MARKERS) :]
        order = keys.argsort()
        tied = np.flatnonzero(np.diff(keys[order]) == 0)
        tied = np.union1d(tied, tied + 1)
        order += len(MARKERS)
        words = self.to_bytes().split(b"\n")
        order[tied] = sorted(order[tied].tolist(), key=words.__getitem__)
        order = np.concatenate([np.arange(len(MARKERS)), order])
        new_ids = np.empty(self.size, np.int32)
        new_ids[order] = np.arange(self.size)
        return self.select(order), new_ids

    def select(self, ids: np.ndarray) -> Lexicon:
        """Return a lexicon of the markers followed by the words with these `ids`."""
        offsets = self.arrays.offsets
        spans = np.stack([offsets[ids], offsets[ids + 1] - 1], axis=1, dtype=np.int32)
        lexicon = Lexicon()
        lexicon.add_spans(self.to_bytes(), spans)
        return lexicon

    def _resolve_ids(self, text: bytes, keep_line_ends: bool) -> np.ndarray:
        spans = split_spans(text)
        if not keep_line_ends:
            spans = spans[spans[:, 0] < spans[:, 1]]
        ids = np.empty(len(spans), np.int32)
        find_ids(text, spans, self.arrays, ids)
        if len(missing := np.flatnonzero(ids == MISSING)):
            ids[missing] = self.add_spans(text, spans.take(missing, axis=0))
        return ids

    def add_spans(self, text: bytes, spans: np.ndarray) -> np.ndarray:
        """Return the ids of the words at these (start, end) offsets; new words get the next ids."""
        slots, word_bytes, offsets = self.arrays
        max_words = self.size + len(spans)
        max_bytes = offsets[self.size] + (spans[:, 1] - spans[:, 0]).sum() + len(spans)
        if len(slots) < 2 * max_words:
            slots = np.zeros(3 * max_words, word_table.SLOT)
            word_table.rehash_slots(self.arrays.slots, slots)
        self.arrays = LexiconArrays(
            slots, _ensure_capacity(word_bytes, max_bytes), _ensure_capacity(offsets, max_words + 1)
        )
        ids = np.empty(len(spans), np.int32)
        self.size = word_table.insert_words(text, spans, self.arrays, self.size, ids)
        vars(self).pop("words", None)
        limits.check_vocabulary_size(self.size - len(MARKERS), self.arrays.offsets[self.size])
        return ids


def _ensure_capacity(array: np.ndarray, length: int) -> np.ndarray:
    return array if len(array) >= length else np.concatenate([array, np.empty(length, array.dtype)])
