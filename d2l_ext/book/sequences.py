"""Wrappers for d2lzh's character-level corpora, iterators and predictions."""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from d2l_ext import settings
from d2l_ext.datasets.validation import validate_positive_integer

type Corpus = tuple[list[int], dict[str, int], list[str], int]


def wrap_corpus_loader(load: Callable[[], Corpus]) -> Callable[[], Corpus]:
    """Wrap `load` to sort its vocabulary.

    d2lzh indexes characters in set order, which changes per process and invalidates saved weights.
    """

    @functools.wraps(load)
    def load_sorted() -> Corpus:
        indices, _, unsorted, vocab_size = load()
        idx_to_char = sorted(unsorted)
        char_to_idx = {char: index for index, char in enumerate(idx_to_char)}
        return [char_to_idx[unsorted[i]] for i in indices], char_to_idx, idx_to_char, vocab_size

    return load_sorted


def wrap_corpus_iterator(
    iterate: Callable[..., Iterator[Any]], shuffled: bool
) -> Callable[..., Iterator[Any]]:
    """Wrap `iterate` to reject a corpus shorter than one batch, and to apply the batch limit."""

    @functools.wraps(iterate)
    def iterate_checked(
        corpus_indices: Sequence[int], batch_size: int, num_steps: int, ctx: Any = None
    ) -> Iterator[Any]:
        validate_positive_integer("batch_size", batch_size)
        validate_positive_integer("num_steps", num_steps)
        # Labels are shifted by one token, which takes one more in all, or one more per row.
        min_length = batch_size * num_steps + (1 if shuffled else batch_size)
        if len(corpus_indices) < min_length:
            raise ValueError(
                f"the corpus is too short: it has {len(corpus_indices)} tokens, and one batch "
                f"needs {min_length}. Lower batch_size ({batch_size}) or num_steps ({num_steps})."
            )
        return settings.limit_batches(iterate(corpus_indices, batch_size, num_steps, ctx))

    return iterate_checked


def wrap_predictor(predict: Callable[..., str]) -> Callable[..., str]:
    """Wrap `predict` to skip out-of-vocabulary prefix characters but keep them in the output."""
    signature = inspect.signature(predict)

    @functools.wraps(predict)
    def predict_known(*args: Any, **kwargs: Any) -> str:
        arguments = signature.bind(*args, **kwargs).arguments
        prefix, vocabulary = arguments["prefix"], arguments["char_to_idx"]
        known = [char for char in prefix if char in vocabulary]
        if not known:
            raise ValueError(
                f"no character of the prefix {prefix!r} is in the vocabulary: "
                "start with one that occurs in the corpus"
            )
        if unknown := [char for char in prefix if char not in vocabulary]:
            message = f"the model skips {unknown} in the prefix {prefix!r}: not in the vocabulary"
            warnings.warn(message, stacklevel=2)
        text = predict(**{**arguments, "prefix": known})
        return "".join(prefix) + text.removeprefix("".join(known))

    return predict_known
