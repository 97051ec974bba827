"""A KenLM binary file as a model: its validated header, its vocabulary, and calls of kernels."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from operator import length_hint
from pathlib import Path
from typing import Any, Self

import numpy as np

from markov.errors import FormatError, locate_errors
from markov.files import decoding
from markov.kernels import jit
from markov.kernels.interpreter import interpret
from markov.lexicon import WordIndex
from markov.storage.container import require_field
from markov.storage.kenlm_binary import layout
from markov.storage.kenlm_binary.tables import NO_WORD, Tables, find_ids
from markov.storage.mapped_file import MappedFile
from markov.vocabulary import END, MARKERS, START
from markov.word_table import MISSING

_MAX_UNMAPPED_INPUT = 2048  # bytes or states; a longer input waits for the file's snapshot


class BinaryModel(WordIndex):
    """Creating one reads only the header and two words. Errors call the file `name`."""

    def __init__(self, data: np.ndarray | MappedFile, name: str) -> None:
        self.name = name
        with locate_errors(name):
            self.header = header = layout.read_header(data)
            levels, self._words_offset = layout.compute_layout(header)
            layout.read_bytes(data, self._words_offset, 0)
            if header.has_words:
                first_word = layout.read_bytes(data, self._words_offset, 6)
                require_field(first_word == b"<unk>\0", "first word", "<unk>", first_word)
            word_count = _read_word_count(data, header)
        if header.is_trie:
            levels[0]["entry_count"] = word_count - 1
        self._tables = Tables(data, levels, header.is_trie, word_count, NO_WORD, NO_WORD)
        start, end = (self._find_marker(marker.encode()) for marker in (START, END))
        self._tables = self._tables._replace(start_word=start, end_word=end)
        self.start_word = start
        # The number of n-grams of each order. The markers count as words even if they are missing.
        self.sizes = word_count + (start == NO_WORD) + (end == NO_WORD), *header.counts[1:]

    @classmethod
    def from_file(cls, path: Path) -> Self:
        if not decoding.is_compressed(path):
            return cls(MappedFile(path), str(path))
        with decoding.open_binary(path) as file:
            return cls(np.frombuffer(file.read(), np.uint8), str(path))

    @property
    def lexicon(self) -> Self:
        """The vocabulary, under the name that it has in a `Table`."""
        return self

    def wait_for_tables(self) -> Tables:
        """Return the tables with the file's bytes as an array, which compiled kernels need."""
        if isinstance(data := self._tables.data, MappedFile):
            self._tables = self._tables._replace(data=data.wait_for_array())
        return self._tables

    def call_kernel(self, kernel: Any, *arguments: Any) -> Any:
        """Call a kernel that takes the tables first. The next argument's length is its work."""
        if self._is_copying() and length_hint(arguments[0]) <= _MAX_UNMAPPED_INPUT:
            return interpret(kernel, (self._tables, *arguments))
        return kernel(self.wait_for_tables(), *arguments)

    def bind_kernel(self, kernel: Any, examples: tuple[Any, ...]) -> Callable[..., Any]:
        """Return `call_kernel` for arguments of the types of `examples`, but faster."""
        if not self._is_copying():
            return jit.bind_kernel(kernel, (self.wait_for_tables(),), examples)
        bound: Any = None

        def call_or_bind(*arguments: Any) -> Any:
            nonlocal bound
            if not bound and not self._is_copying():
                bound = self.bind_kernel(kernel, examples)
            return bound(*arguments) if bound else self.call_kernel(kernel, *arguments)

        return call_or_bind

    def find_spans(self, text: bytes, spans: np.ndarray, ids: np.ndarray) -> None:
        self.call_kernel(find_ids, text, spans, ids)

    def read_words(self) -> list[bytes]:
        """Return the file's words, in its own order."""
        if not self.header.has_words:
            raise FormatError(
                f"{self.name} was built with build_binary -v, so it can score text but does not "
                "store its words: use the ARPA file that it was built from"
            )
        words = bytes(self._tables.data[self._words_offset :]).split(b"\0")[:-1]
        with locate_errors(self.name):
            expected = self._tables.word_count
            require_field(len(words) == expected, "word count", str(expected), len(words))
        return words

    @cached_property
    def words(self) -> list[str]:
        """The words by id. A word that the file repeats gets a number, to keep them distinct."""
        markers = 0, self._tables.start_word, self._tables.end_word
        words, occurrences = list(MARKERS), Counter(MARKERS)
        for index, word in enumerate(self.read_words()):
            if index not in markers:
                occurrences[text := word.decode(errors="surrogateescape")] += 1
                words.append(f"{text} {occurrences[text]}" if occurrences[text] > 1 else text)
        return words

    def _is_copying(self) -> bool:
        return isinstance(data := self._tables.data, MappedFile) and not data.is_ready()

    def _find_marker(self, marker: bytes) -> int:
        """While the tables have no markers, each id is the file's word plus 2."""
        spans, ids = np.array([[0, len(marker)]], np.int32), np.empty(1, np.int32)
        interpret(find_ids, (self._tables, marker, spans, ids))
        return NO_WORD if ids[0] == MISSING else int(ids[0]) - 2


def _read_word_count(data: Any, header: layout.Header) -> int:
    """Return the number of words, with `<unk>`, from the 8 bytes that open the vocabulary."""
    stored = int.from_bytes(layout.read_bytes(data, header.size, 8), "little")
    if header.is_trie:
        count, max_count = stored + 1, header.counts[0]
    else:  # its header does not count an <unk> that the ARPA file lacked
        (count, version), max_count = divmod(stored, 1 << 32), header.counts[0] + 1
        require_field(version == 0, "vocabulary version", "0", version)
    require_field(1 <= count <= max_count, "word count", f"1 to {max_count}", count)
    return count
