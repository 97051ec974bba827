"""Resolve what users and files specify (a name, a path, stored data) to a `Tokenizer`."""

__lazy_modules__ = ["markov.tokenizers.jieba.user_words"]  # loads Numba

import functools
import os
from pathlib import Path

from markov import validation
from markov.errors import TokenizerError
from markov.files.decoding import StrPath
from markov.tokenizers.builtin import JIEBA, TOKENIZERS, JiebaTokenizer
from markov.tokenizers.jieba.dictionary_diff import DictionaryDiff
from markov.tokenizers.jieba.user_words import compute_diff
from markov.tokenizers.protocol import Tokenizer, TokenizerName
from markov.tokenizers.sentencepiece import SentencePieceTokenizer

_MISSING_DATA_HINTS = {
    "jieba": (
        "the user dictionary of its training: markov convert MODEL OUT --user-dict FILE "
        "(user_dict= in Python)"
    ),
    "sentencepiece": (
        "the SentencePiece model of its training: --tokenizer FILE (tokenizer= in Python)"
    ),
}


def find_tokenizer(name: StrPath) -> Tokenizer:
    """Look up a built-in name, a model's `tokenizer`, or the path of a SentencePiece model."""
    if isinstance(name, TokenizerName):
        return name.tokenizer
    if isinstance(name, str) and name in TOKENIZERS:
        return TOKENIZERS[name]
    if isinstance(name, str | os.PathLike):
        path = Path(name).expanduser()
        if path.suffix.lower() == ".model" or path.is_file():
            return SentencePieceTokenizer.from_file(path)
    raise validation.make_choice_error(
        "tokenizer", name, [*TOKENIZERS, "a SentencePiece .model file"]
    )


def add_user_words(tokenizer: Tokenizer, user_dict: StrPath | None = None) -> Tokenizer:
    """Extend plain jieba with this process's `jieba.add_word` calls, then with `user_dict`."""
    if tokenizer != JIEBA:
        if user_dict is not None:
            raise TokenizerError(
                f"a user dictionary is for the jieba tokenizer, not for {tokenizer.name}"
            )
        return tokenizer
    diff = compute_diff(None if user_dict is None else Path(user_dict).expanduser())
    return restore_tokenizer("jieba", diff) if diff else JIEBA


def resolve_tokenizer(name: StrPath | None, user_dict: StrPath | None) -> Tokenizer | None:
    """Resolve the arguments `tokenizer=` and `user_dict=`. The latter alone implies jieba."""
    if name is None and user_dict is None:
        return None
    return add_user_words(JIEBA if name is None else find_tokenizer(name), user_dict)


@functools.lru_cache(4)  # `tokenize` may be called for each line
def restore_tokenizer(kind: str, data: bytes) -> Tokenizer:
    """Rebuild a tokenizer from its `kind` and `data`."""
    if kind == "jieba":
        DictionaryDiff.from_bytes(data)  # validates it
        return JiebaTokenizer(data)
    if kind == "sentencepiece":
        return SentencePieceTokenizer(data)
    raise TokenizerError(f"expected a jieba or sentencepiece tokenizer, got {kind!r}")


def get_missing_data_hint(name: str) -> str | None:
    """For a name with a digest, which is all that ARPA stores, say how to supply the data."""
    kind, has_digest, _ = name.partition("+")
    return _MISSING_DATA_HINTS.get(kind) if has_digest else None


def tokenize(
    text: str, tokenizer: StrPath = "jieba", user_dict: StrPath | None = None
) -> list[str]:
    """Return the tokens that training with these arguments would count, none of them blank.

    tokenizer: jieba, words, rjieba, space, char, or the path of a SentencePiece model
    user_dict: a file for `jieba.load_userdict`
    """
    return add_user_words(find_tokenizer(tokenizer), user_dict).tokenize(text)
