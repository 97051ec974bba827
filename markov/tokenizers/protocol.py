"""The interface of every tokenizer."""

import hashlib
import re
from abc import abstractmethod
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from markov.tokenizers.normalization import normalize_text, split_tokens
from markov.vocabulary import MARKERS

_MARKER = re.compile(f"({'|'.join(MARKERS)})")


class Tokenizer(Protocol):
    """Splits text into tokens and joins them again. Instances are immutable and picklable."""

    kind: str  # such as "jieba"
    data: bytes | None = None  # a dictionary or model, which model files store
    keeps_spacing: bool = False  # whether the input's whitespace alone separates tokens
    marks_spaces: bool = False  # whether a token also encodes the space before it
    is_ambiguous: bool = True  # whether joined tokens can split differently the next time

    @abstractmethod
    def insert_spaces(self, text: str, votes: np.ndarray | None) -> bytes:
        """Do the work of `segment` for text that contains no markers."""

    @abstractmethod
    def detokenize(self, text: str, spacing_rules: tuple[str, ...] = ()) -> str:
        """Join the space-separated tokens of each line into natural text."""

    @cached_property
    def name(self) -> str:
        """The kind, plus a digest of any data, as in "jieba+8c1f03d2a7"."""
        if self.data is None:
            return self.kind
        return f"{self.kind}+{hashlib.sha256(self.data).hexdigest()[:10]}"

    def normalize(self, text: str) -> str:
        """Prepare raw lines for `segment`."""
        return normalize_text(text)

    def segment(self, text: str, votes: np.ndarray | None = None) -> bytes:
        """Encode normalised lines as UTF-8 with spaces between tokens. Markers stay whole.

        votes: from `detokenizer.create_votes`; updated with where `text` itself has spaces
        """
        if "<" not in text:
            return self.insert_spaces(text, votes)
        parts = enumerate(_MARKER.split(text))
        return b" ".join(x.encode() if i % 2 else self.insert_spaces(x, votes) for i, x in parts)

    def tokenize(self, text: str) -> list[str]:
        """Return the tokens of raw text, none of them blank."""
        return split_tokens(self.segment(self.normalize(text)).decode())

    def list_tokenizations(self, phrase: str) -> list[list[str]]:
        """Return each token sequence that `phrase` can have within a sentence."""
        return [self.tokenize(phrase)]

    def canonicalize(self, text: str) -> str:
        """Apply any character substitutions that tokenizing and detokenizing would make."""
        return text

    def matches(self, other: Tokenizer) -> bool:
        """Return whether `other` is this tokenizer, or names its kind and leaves out the data."""
        return other.name in (self.name, self.kind)


def get_public_name(tokenizer: Tokenizer) -> str:
    """Return the value of `lm.tokenizer`: a name that the public API accepts as `tokenizer=`."""
    return tokenizer.name if tokenizer.data is None else TokenizerName(tokenizer)


class TokenizerName(str):
    """A name with a digest. It cannot be resolved alone, so it keeps its tokenizer."""

    tokenizer: Tokenizer

    def __new__(cls, tokenizer: Tokenizer) -> Self:
        name = super().__new__(cls, tokenizer.name)
        name.tokenizer = tokenizer
        return name

    def __reduce__(self) -> tuple[Any, ...]:
        return TokenizerName, (self.tokenizer,)
