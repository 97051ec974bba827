"""Select a model file's format: by its magic bytes when reading, by its name when writing."""

import io
import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from markov import validation
from markov.errors import FormatError, OutputPathError, TokenizerError
from markov.files import atomic_write, decoding
from markov.files.decoding import StrPath
from markov.storage import arpa, native
from markov.storage.kenlm_binary.layout import MAX_QUANTIZATION_BITS
from markov.storage.kenlm_binary.model import BinaryModel
from markov.storage.kenlm_binary.writer import write_trie
from markov.storage.native import ModelData
from markov.table import Table
from markov.table.metadata import ModelMetadata
from markov.tokenizers.builtin import TOKENIZERS
from markov.tokenizers.protocol import Tokenizer
from markov.tokenizers.registry import get_missing_data_hint, restore_tokenizer

_KENLM_EXTENSIONS = {".klm", ".kenlm", ".bin", ".binary", ".mmap", ".trie"}
_ARCHIVE_EXTENSIONS = {".zip", ".tar", ".tgz", ".7z", ".rar"}
_PICKLE_NAME = "the pickled model"

# A native file; or a KenLM file, with the kind and the data of the tokenizer that it was given.
PickleState = bytes | tuple[bytes, str | None, bytes | None]


def load_model(
    path: Path, tokenizer: Tokenizer | None = None
) -> tuple[Table | BinaryModel, ModelMetadata, np.ndarray | None]:
    """Return a file's n-grams, metadata and any hash index. `tokenizer` overrides the file's."""
    magic = decoding.read_magic(path)
    if magic == decoding.COUNTS_MAGIC:
        raise FormatError(f"{path} holds counts, not a model: train one from it first")
    if magic == decoding.KENLM_MAGIC:
        return BinaryModel.from_file(path), _make_kenlm_metadata(tokenizer), None
    if magic == decoding.MODEL_MAGIC:
        table, metadata, slots = native.load_model(path)
        name = metadata.tokenizer.name if metadata.tokenizer else None
    else:
        (table, name, metadata), slots = arpa.read_arpa(path), None
    if tokenizer and name and name.startswith(f"{tokenizer.kind}+") and name != tokenizer.name:
        notice = "%s was trained with %s tokens, and %s gives others"
        logging.getLogger("markov").warning(notice, path, name, tokenizer.name)
    tokenizer = tokenizer or metadata.tokenizer or (_find_builtin(name, path) if name else None)
    return table, metadata._replace(tokenizer=tokenizer), slots


def _make_kenlm_metadata(tokenizer: Tokenizer | None) -> ModelMetadata:
    return ModelMetadata(tokenizer, verbatim=True)  # KenLM keeps tokens as written


def _find_builtin(name: str, path: Path) -> Tokenizer:
    if hint := get_missing_data_hint(name):
        raise TokenizerError(f"{path} needs {hint}; or --tokenizer space, for segmented text")
    return TOKENIZERS[
        validation.validate_choice(f"the tokenizer that {path} names", name, TOKENIZERS)
    ]


def save_model(path: StrPath, model: ModelData, quantize: int | None = None) -> None:
    """Write a model, with options that `check_format` has accepted."""
    extension = decoding.get_extension(Path(path))
    if extension == ".arpa":
        arpa.write_arpa(path, model.table, model.metadata)
    elif extension in _KENLM_EXTENSIONS:
        write_trie(path, model.table, model.metadata, quantize and int(quantize))
    else:
        native.save_model(path, model)


def check_output(
    path: StrPath, inputs: Iterable[Path] = (), index: bool = False, quantize: int | None = None
) -> None:
    """Reject early a `path` that cannot be written with these options, or is one of `inputs`."""
    check_format(path, index, quantize)
    atomic_write.check_output(path, inputs)


def check_format(path: StrPath, index: bool, quantize: int | None) -> None:
    """Reject a name that selects no format, or one to which the options do not apply."""
    extension = decoding.get_extension(Path(path))
    is_kenlm, is_compressed = extension in _KENLM_EXTENSIONS, decoding.is_compressed(Path(path))
    if index and (extension == ".arpa" or is_kenlm or is_compressed):
        raise OutputPathError(
            f"cannot write {path} with an index, which is mapped from an uncompressed file in our "
            "own format: end the name in .lm"
        )
    if extension == ".probing" or (is_kenlm and is_compressed):
        raise OutputPathError(
            f"cannot write {path}: KenLM's format is written only as an uncompressed trie; end the "
            "name in .klm"
        )
    if quantize is not None:
        validation.validate_integer("quantize", quantize, 2, MAX_QUANTIZATION_BITS)
        if not is_kenlm:
            raise OutputPathError(
                f"cannot quantize {path}: only KenLM's trie is quantized; end the name in .klm"
            )
    if extension in _ARCHIVE_EXTENSIONS:
        raise OutputPathError(f"cannot write {path}: to compress, end the name in .gz, .xz or .zst")


def create_pickle_state(ngrams: Table | BinaryModel, metadata: ModelMetadata) -> PickleState:
    if isinstance(ngrams, BinaryModel):
        content, tokenizer = ngrams.wait_for_tables().data.tobytes(), metadata.tokenizer
        return (content, tokenizer.kind, tokenizer.data) if tokenizer else (content, None, None)
    file = io.BytesIO()
    native.write_model(file, ModelData(ngrams, metadata))
    return file.getvalue()


def parse_pickle_state(state: PickleState) -> tuple[Table | BinaryModel, ModelMetadata]:
    if isinstance(state, bytes):
        return native.parse_model(np.frombuffer(bytearray(state), np.uint8), _PICKLE_NAME)[:2]
    content, kind, data = state
    tokenizer = restore_tokenizer(kind, data) if data else TOKENIZERS.get(kind or "")
    ngrams = BinaryModel(np.frombuffer(content, np.uint8), _PICKLE_NAME)
    return ngrams, _make_kenlm_metadata(tokenizer)
