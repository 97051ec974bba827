"""Match the tokens of segmented text to a model's words."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from unicodedata import is_normalized

from markov.lexicon import WordIndex
from markov.spans import has_other_whitespace
from markov.tokenizers.builtin import WHITESPACE
from markov.tokenizers.normalization import (
    BYTE_ORDER_MARK,
    SEPARATORS,
    compose,
    normalize_text,
    normalize_whitespace,
    split_tokens,
)
from markov.word_table import MISSING

# A marker that is only a part of a token. The literal "<" comes first, as that is searched fastest.
_ATTACHED_MARKER = re.compile(f"<(?:(?<=[^{SEPARATORS}]<)(?:/?s|unk)>|(?:/?s|unk)>[^{SEPARATORS}])")


def is_canonical(line: str) -> bool:
    """Return True only if `WordMatcher.respell` would leave `line` unchanged, for any model."""
    return (
        line.isprintable()
        and is_normalized("NFC", line)
        and not ("<" in line and _ATTACHED_MARKER.search(line))
    )


class WordMatcher(NamedTuple):
    """Keeps each token that is a word of the model as written, and normalises the others.

    Those are composed (NFC), and split at markers and where KenLM's queries split. Unless the model
    is `verbatim`, they are split at all Unicode whitespace, as its training text was.
    """

    lexicons: Sequence[WordIndex]  # several for the parts of a mixture
    verbatim: bool

    def respell(self, text: str) -> bytes:
        """Encode segmented lines as UTF-8, with the tokens that the model should look up."""
        data = text.encode()
        if self.verbatim:
            needs_splitting = b"\v" in data or b"\f" in data
        else:
            needs_splitting = has_other_whitespace(data + b"  ")
        if (
            needs_splitting
            or normalize_text(text) != text
            or (b"<" in data and _ATTACHED_MARKER.search(text))
        ):
            return "\n".join(map(self._respell_line, text.split("\n"))).encode()
        return data

    def _respell_line(self, line: str) -> str:
        if is_canonical(line):
            return line
        if line.startswith(BYTE_ORDER_MARK) and not self._is_word(split_tokens(line)[0]):
            line = line.lstrip(BYTE_ORDER_MARK)
        return " ".join(map(self._respell_token, split_tokens(line)))

    def _respell_token(self, token: str) -> str:
        if is_canonical(token) or self._is_word(token):
            return token
        spaced = WHITESPACE.segment(token).decode().replace("\v", " ").replace("\f", " ")
        parts = split_tokens(spaced if self.verbatim else normalize_whitespace(spaced))
        return " ".join(part if self._is_word(part) else compose(part) for part in parts)

    def _is_word(self, token: str) -> bool:
        word = token.encode()
        return any(lexicon.find_word(word) != MISSING for lexicon in self.lexicons)
