"""The tokenizer for a SentencePiece model."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from markov.errors import TokenizerError, import_optional
from markov.tokenizers.normalization import normalize_whitespace
from markov.tokenizers.protocol import Tokenizer

_SPACE_SYMBOL = "▁"
_MAX_FILE_BYTES = 200_000_000  # a model of 250,000 pieces has 5 million


@dataclass(frozen=True)
class SentencePieceTokenizer(Tokenizer):
    """`data` is the content of a .model file. Only tokenizing needs the library."""

    kind = "sentencepiece"
    marks_spaces = True
    data: bytes = field(repr=False)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES)
        try:
            _load_processor(data)
        except TokenizerError:
            raise TokenizerError(
                f"{path} is not a SentencePiece model: name the .model file that its trainer "
                "wrote. For a jieba dictionary, use --user-dict (user_dict= in Python)"
            ) from None
        return cls(data)

    def encode_lines(self, lines: list[str]) -> list[str]:
        """Return each line's pieces, exactly as the library gives them, joined by spaces."""
        pieces = _load_processor(self.data).encode(lines, out_type=str, num_threads=1)
        return list(map(" ".join, pieces))

    def insert_spaces(self, text: str, votes: np.ndarray | None) -> bytes:
        return normalize_whitespace("\n".join(self.encode_lines(text.split("\n")))).encode()

    def detokenize(self, text: str, spacing_rules: tuple[str, ...] = ()) -> str:
        decode = _load_processor(self.data).decode_pieces
        lines = (decode(line.split()) if line else "" for line in text.split("\n"))
        return "\n".join(line.replace("\n", " ") for line in lines)  # a piece can be a newline

    def list_tokenizations(self, phrase: str) -> list[list[str]]:
        # A phrase alone is tokenized as if after a space, which Chinese text does not have.
        pieces = self.tokenize(phrase)
        return [pieces, " ".join(pieces).removeprefix(_SPACE_SYMBOL).split()]

    def canonicalize(self, text: str) -> str:
        return self.detokenize(" ".join(self.tokenize(text)))  # NFKC turns ， into ,


@functools.lru_cache(8)
def _load_processor(data: bytes) -> Any:
    library = import_optional("sentencepiece", "a SentencePiece tokenizer")
    processor = library.SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(data)
    except RuntimeError:
        raise TokenizerError("the stored SentencePiece model is unreadable: train again") from None
    return processor
