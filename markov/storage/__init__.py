"""Read and write model files: the native format, which also holds counts, and ARPA."""

from typing import Any

from markov.table.metadata import ModelMetadata
from markov.tokenizers.builtin import TOKENIZERS


class Origin:
    """Migrates the metadata in pickles of version 0.1.0, which name this class."""

    def __new__(cls, tokenizer: str | None, *fields: Any) -> Any:
        return ModelMetadata(TOKENIZERS[tokenizer] if tokenizer else None, *fields)
