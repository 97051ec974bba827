"""The tokenizers that are selected by name."""

# These load Numba, which `markov.tokenize(text, "space")` does not need.
__lazy_modules__ = [
    "markov.tokenizers.characters",
    "markov.tokenizers.detokenizer",
    "markov.tokenizers.jieba",
    "markov.tokenizers.word_tokenizer",
]

from dataclasses import dataclass, field

import numpy as np

from markov.errors import import_optional
from markov.tokenizers.characters import get_kinds, to_code_points
from markov.tokenizers.detokenizer import count_votes, insert_spaces, join_tokens
from markov.tokenizers.jieba import data, segmenter
from markov.tokenizers.normalization import normalize_whitespace, strip_byte_order_marks
from markov.tokenizers.protocol import Tokenizer
from markov.tokenizers.word_tokenizer import find_token_ends
from markov.vocabulary import MARKERS

_MIN_KERNEL_LENGTH = 1000  # characters; `str.join` is faster for less


class _WordLevelTokenizer(Tokenizer):
    def detokenize(self, text: str, spacing_rules: tuple[str, ...] = ()) -> str:
        return join_tokens(text, spacing_rules)


@dataclass(frozen=True)
class JiebaTokenizer(_WordLevelTokenizer):
    """Gives the tokens of `jieba.cut`. `data` is a serialised `DictionaryDiff`."""

    kind = "jieba"
    data: bytes | None = field(default=None, repr=False)

    def insert_spaces(self, text: str, votes: np.ndarray | None) -> bytes:
        code_points = to_code_points(text)
        ends = segmenter.find_token_ends(code_points, data.load_data(self.data))
        if votes is not None:
            count_votes(code_points, get_kinds(code_points), ends, votes)
        return insert_spaces(code_points, ends)


@dataclass(frozen=True)
class WordTokenizer(_WordLevelTokenizer):
    """Splits punctuation from words, in languages that are written with spaces."""

    kind = "words"

    def insert_spaces(self, text: str, votes: np.ndarray | None) -> bytes:
        code_points = to_code_points(text)
        kinds = get_kinds(code_points)
        ends = find_token_ends(code_points, kinds)
        if votes is not None:
            count_votes(code_points, kinds, ends, votes)
        return insert_spaces(code_points, ends)


@dataclass(frozen=True)
class RjiebaTokenizer(_WordLevelTokenizer):
    """Gives the tokens of jieba's Rust port, which is an optional package."""

    kind = "rjieba"

    def insert_spaces(self, text: str, votes: np.ndarray | None) -> bytes:
        rjieba = import_optional("rjieba", "the rjieba tokenizer")
        return normalize_whitespace(" ".join(rjieba.cut(text))).encode()


@dataclass(frozen=True)
class WhitespaceTokenizer(_WordLevelTokenizer):
    """Takes text that is already segmented, and keeps its tokens as written."""

    kind = "space"
    keeps_spacing = True
    is_ambiguous = False
    is_inferred: bool = field(default=False, compare=False)  # from the corpus, and not named

    def normalize(self, text: str) -> str:
        return strip_byte_order_marks(text)

    def insert_spaces(self, text: str, votes: np.ndarray | None) -> bytes:
        return text.encode()

    def segment(self, text: str, votes: np.ndarray | None = None) -> bytes:
        if "<" in text:  # faster than splitting, where every line has markers
            for marker in MARKERS:
                text = text.replace(marker, f" {marker} ")
        return text.encode()


@dataclass(frozen=True)
class CharacterTokenizer(Tokenizer):
    """Makes each character a token."""

    kind = "char"
    is_ambiguous = False

    def insert_spaces(self, text: str, votes: np.ndarray | None) -> bytes:
        if len(text) < _MIN_KERNEL_LENGTH:
            return " ".join(normalize_whitespace(text)).encode()
        return insert_spaces(to_code_points(text), np.ones(len(text), np.bool_))

    def detokenize(self, text: str, spacing_rules: tuple[str, ...] = ()) -> str:
        return text.replace(" ", "")


JIEBA, WORDS, RJIEBA = JiebaTokenizer(), WordTokenizer(), RjiebaTokenizer()
WHITESPACE, CHARACTERS = WhitespaceTokenizer(), CharacterTokenizer()
INFERRED_WHITESPACE = WhitespaceTokenizer(is_inferred=True)
TOKENIZERS: dict[str, Tokenizer] = {
    tokenizer.kind: tokenizer for tokenizer in (JIEBA, WORDS, RJIEBA, WHITESPACE, CHARACTERS)
}
