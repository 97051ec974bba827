"""Tokenize text as a model requires, and route it to the batch or the incremental scorer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from markov import validation
from markov.corpus import reader
from markov.corpus.reader import Block, Corpus, Sentence, Sentences
from markov.files import decoding
from markov.generation.generator import split_words
from markov.kernels.threads import ordered_map
from markov.ngram.results import Evaluation, TokenScore, TokenScores
from markov.ngram.segmentation_check import may_be_unsegmented, reject_unsegmented
from markov.scoring import documents
from markov.scoring.batch import BatchScorer
from markov.scoring.incremental import IncrementalScorer
from markov.scoring.kenlm_batch import KenlmBatchScorer
from markov.scoring.kenlm_incremental import KenlmIncrementalScorer
from markov.scoring.protocols import MAX_SHORT_BYTES, NO_NEWLINE, LineScorer, Scores, StateScorer
from markov.storage.kenlm_binary.model import BinaryModel
from markov.table import Table
from markov.tokenizers.builtin import WHITESPACE
from markov.tokenizers.normalization import SEPARATORS, compose
from markov.tokenizers.protocol import Tokenizer
from markov.tokenizers.word_matcher import WordMatcher, is_canonical
from markov.vocabulary import END, UNKNOWN_ID


class TextScorer:
    """Implements the scoring methods of `NgramModel`, which documents their parameters.

    A model without a tokenizer splits at whitespace, and rejects unsegmented Chinese.
    """

    def __init__(
        self,
        ngrams: Table | BinaryModel,
        tokenizer: Tokenizer | None,
        matcher: WordMatcher,
        slots: np.ndarray | None,
    ) -> None:
        self.tokenizer = tokenizer or WHITESPACE
        self._ngrams, self._matcher, self._slots = ngrams, matcher, slots
        self._checks_segmentation = tokenizer is None
        self._keeps_spacing = self.tokenizer.keeps_spacing

    @cached_property
    def batch(self) -> LineScorer:
        """The scorer of segmented text. For a table, the first access builds the hash index."""
        if isinstance(self._ngrams, BinaryModel):
            return KenlmBatchScorer(self._ngrams)
        return BatchScorer(self._ngrams, self._slots)

    @cached_property
    def incremental(self) -> StateScorer:
        if isinstance(self._ngrams, BinaryModel):
            return KenlmIncrementalScorer(self._ngrams)
        return IncrementalScorer(cast(BatchScorer, self.batch))

    def create_block(self, sentences: Sequence[Sentence]) -> Block:
        return Block(sentences, self.tokenizer, self._matcher)

    def check_segmentation(self, block: Block) -> Block:
        """Return `block`; raise `TokenizerError` if it needs a tokenizer and the model has none."""
        if self._checks_segmentation:
            reject_unsegmented(block, self._ngrams.lexicon)
        return block

    def segment_sentence(self, sentence: Sentence) -> bytes:
        block = self.check_segmentation(self.create_block([sentence]))
        return block.segment().replace(b"\n", b" ")

    def iter_blocks(self, sentences: Sentences) -> Iterator[Block]:
        reader.check_tokenizer(sentences, self.tokenizer)
        blocks = reader.iter_blocks(sentences, self.tokenizer)
        return (self.check_segmentation(x._replace(matcher=self._matcher)) for x in blocks)

    def score_sentence(self, sentence: Sentence, bos: bool, eos: bool) -> float:
        if isinstance(sentence, str) and ("\n" in sentence or "\r" in sentence):
            sentence = sentence.strip(SEPARATORS)
            if "\n" in sentence or "\r" in sentence:
                return float(self.score_sentences([sentence], bos, eos, None)[0])
        if (
            self._keeps_spacing
            and type(sentence) is str
            and len(sentence) < MAX_SHORT_BYTES
            and is_canonical(sentence)
            and not (self._checks_segmentation and may_be_unsegmented(sentence))
        ):
            text = sentence.encode()
        else:
            text = self.segment_sentence(sentence)
        if len(text) <= MAX_SHORT_BYTES:
            return self.batch.score_short(text, bos, eos)
        return float(self.batch.score(text, NO_NEWLINE, True, bos, eos).totals[0])

    def score_sentences(
        self, sentences: Sentences, bos: bool, eos: bool, threads: int | None
    ) -> np.ndarray:
        keep_empty = not isinstance(sentences, Corpus)
        score = partial(documents.compute_log_probs, bos=bos, eos=eos, keep_empty=keep_empty)
        return np.concatenate([np.empty(0), *self._map_blocks(score, sentences, threads)])

    def stream_scores(self, sentences: Sentences, bos: bool, eos: bool) -> Iterator[np.ndarray]:
        threads = None
        if isinstance(sentences, Corpus) and decoding.STDIN in sentences.paths:
            # The writer of the pipe may wait for each answer, so do not read ahead.
            sentences, threads = replace(sentences, eager=True), 1
        score = partial(documents.compute_log_probs, bos=bos, eos=eos)
        return self._map_blocks(score, sentences, threads)

    def score_tokens(self, sentence: Sentence, bos: bool, eos: bool) -> TokenScores:
        lines = self.check_segmentation(self.create_block([sentence])).segment().split(b"\n")
        scores = TokenScores()
        for line in list(filter(split_words, lines)) or lines[:1]:
            ids, log_probs, orders, _ = self.batch.score(line, bos=bos, eos=eos)
            columns = (column[1:].tolist() for column in (log_probs, orders, ids == UNKNOWN_ID))
            scores += map(TokenScore, split_words(line) + [END] * bool(eos), *columns, strict=False)
        return scores

    def evaluate(
        self, sentences: Sentences, bos: bool, eos: bool, threads: int | None
    ) -> Evaluation:
        def score_block(batch: LineScorer, block: Block) -> Scores:
            return batch.score(block.segment(), keep_empty=False, bos=bos, eos=eos)

        return Evaluation.from_scores(self._map_blocks(score_block, sentences, threads), eos)

    def compute_perplexities(
        self, texts: Sentences, bos: bool, eos: bool, threads: int | None
    ) -> np.ndarray:
        score = partial(documents.compute_perplexities, bos=bos, eos=eos)
        return np.concatenate([np.empty(0), *self._map_blocks(score, texts, threads)])

    def find_word_ids(self, words: Sequence[str]) -> np.ndarray:
        if type(words) is not list:
            words = validation.validate_words("words", words)
        text = "\n".join(words)
        ids = self._ngrams.lexicon.find_lines(text.encode(), len(words))
        if ids is None:  # a word contains a newline
            return self.find_word_ids([word.replace("\n", " ") for word in words])
        if compose(text) != text:
            return np.where(ids == UNKNOWN_ID, self.find_word_ids(list(map(compose, words))), ids)
        return ids

    def advance_states(self, states: ArrayLike, words: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        if type(words) is list and words and isinstance(words[0], str):
            words = self.find_word_ids(words)
        elif (words := np.asarray(words)).dtype.kind in "UOT":
            words = self.find_word_ids(words.ravel().tolist()).reshape(words.shape)
        return self.incremental.step(_to_integers("states", states), _to_integers("words", words))

    def _map_blocks[Result](
        self,
        score: Callable[[LineScorer, Block], Result],
        sentences: Sentences,
        threads: int | None,
    ) -> Iterator[Result]:
        return ordered_map(partial(score, self.batch), self.iter_blocks(sentences), threads)


def _to_integers(name: str, values: ArrayLike) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} must have an integer dtype, not {array.dtype}")
    return array
