"""Build and cache what one model needs for generation."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from markov import validation
from markov.corpus.reader import Sentence
from markov.generation.constraints import Constraints
from markov.generation.generator import Generator, split_words
from markov.generation.reranker import Reranker
from markov.generation.successors import Successors
from markov.generation.unsmoothing import estimate_log_frequencies
from markov.table import Table
from markov.table.metadata import ModelMetadata
from markov.vocabulary import START_ID

_IMMUTABLE_TYPES = {int, type(None)}  # constraints of these types can be part of a cache key
_MAX_CACHED_GENERATORS = 16


class TextGenerator:
    """Implements the generation methods of `NgramModel`. Creating one ranks the table's n-grams."""

    def __init__(
        self, table: Table, metadata: ModelMetadata, segment: Callable[[Sentence], bytes]
    ) -> None:
        self._table, self._metadata, self._segment = table, metadata, segment
        self._successors = Successors(table)
        self._generators: dict[tuple[object, ...], Generator] = {}

    @cached_property
    def reranker(self) -> Reranker:
        return Reranker.from_table(self._table, self._successors.ranked)

    @cached_property
    def unsmoothed(self) -> Successors:
        """The table's n-grams, weighted by their frequencies in the training text."""
        log_prob = estimate_log_frequencies(self._table.trie, self._successors.ranked)
        return Successors(replace(self._table, log_prob=log_prob))

    def predict_next_words(
        self, prefix: Sentence, k: int | None, bos: bool
    ) -> list[tuple[str, float]]:
        lexicon = self._table.lexicon
        k = len(lexicon) if k is None else validation.validate_integer("k", k, 0)
        ids = lexicon.get_ids(split_words(self._segment(prefix)))
        best, words = self._successors.find_best([START_ID, *ids] if bos else ids, k), lexicon.words
        return [(words[word], math.exp(min(log_prob, 700))) for log_prob, word in best]

    def get_generator(self, prefix: Sentence, constraints: Constraints) -> Generator:
        """Return a cached generator if possible: building one costs more than sampling once."""
        is_cacheable = type(prefix) is str and (
            not constraints or _IMMUTABLE_TYPES.issuperset(map(type, constraints.values()))
        )
        key = (prefix, *constraints.items())
        if is_cacheable and (generator := self._generators.get(key)):
            return generator
        model = self._table.lexicon, self._successors, self._metadata
        generator = Generator(*model, prefix, self._segment(prefix), constraints)
        if is_cacheable:
            if len(self._generators) >= _MAX_CACHED_GENERATORS:
                self._generators.clear()
            self._generators[key] = generator
        return generator
