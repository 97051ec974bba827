"""The n-gram language model. Each method delegates to the packages below this one."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from markov import search
from markov.corpus.reader import Block, Sentence, Sentences
from markov.files.decoding import StrPath
from markov.generation.best_of_n import BestOfNGenerator
from markov.generation.constraints import Constraints
from markov.generation.generator import Hypothesis, split_words
from markov.generation.sampler import SamplingParams
from markov.ngram.results import Evaluation, TokenScores
from markov.ngram.text_generator import TextGenerator
from markov.ngram.text_scorer import TextScorer
from markov.scoring.batch import BatchScorer
from markov.scoring.protocols import NO_CONTEXT
from markov.storage import formats
from markov.storage.kenlm_binary import listing
from markov.storage.kenlm_binary.model import BinaryModel
from markov.storage.native import ModelData
from markov.table import Table
from markov.table.metadata import Discounts, ModelMetadata
from markov.tokenizers.normalization import normalize_line
from markov.tokenizers.protocol import get_public_name
from markov.tokenizers.registry import resolve_tokenizer
from markov.tokenizers.word_matcher import WordMatcher
from markov.training import mixing, pruning
from markov.training.count_sources import make_vocabulary_filter
from markov.training.trainer import train_table
from markov.vocabulary import UNKNOWN_ID, Vocabulary

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, eq=False, repr=False)
class NgramModel:
    """A back-off model of order 1 to 8. Create one with `train`, `load` or `mix`.

    A sentence is a string, which the model's tokenizer splits, or a list of tokens. A string with
    line breaks is a document, and each of its lines a sentence. Logs are natural. With `bos=False`
    a sentence's first word has no context, and with `eos=False` its end is not scored.

    A model is immutable, thread-safe and picklable.
    """

    _ngrams: Table | BinaryModel
    _metadata: ModelMetadata
    _slots: np.ndarray | None = None  # the hash index, if the model's file stored it

    @classmethod
    def train(
        cls,
        sentences: Sentences,
        order: int = 3,
        *,
        tokenizer: StrPath | None = None,
        user_dict: StrPath | None = None,
        smoothing: str = "kneser-ney",
        alpha: float | None = None,
        heldout: Sentences | None = None,
        growth: float = 2,
        min_count: int = 1,
        max_vocab: int | None = None,
        vocabulary: Iterable[str] | None = None,
        prune: Sequence[int] | None = None,
        client: "Client | None" = None,  # noqa: UP037 (inspect.signature must work without Dask)
    ) -> Self:
        """Train on strings, token lists or `read_corpus(...)`.

        tokenizer: jieba, words, rjieba, space, char, or a SentencePiece model's file. By default
            jieba for Chinese, else words.
        user_dict: a file for `jieba.load_userdict`. The model stores it, and any `add_word`s.
        smoothing: kneser-ney; tuned, which predicts better and trains more slowly; witten-bell; or
            additive, with `alpha` (1) added to each context.
        heldout: text on which tuned smoothing is fitted. By default, some of the training lines.
        growth: the maximum ratio of a tuned model's n-gram count to Kneser-Ney's.
        min_count, max_vocab, vocabulary: select the words to keep; others become `<unk>`.
        prune: by order, the count at or below which n-grams are dropped, as in [0, 0, 1].
        client: a Dask cluster on which to count a corpus's files.
        """
        table, metadata = train_table(
            sentences,
            order,
            resolve_tokenizer(tokenizer, user_dict),
            smoothing=smoothing,
            alpha=alpha,
            heldout=heldout,
            growth=growth,
            restrict=make_vocabulary_filter(min_count, max_vocab, vocabulary),
            prune=prune,
            client=client,
        )
        return cls(table, metadata)

    @classmethod
    def load(
        cls, path: StrPath, tokenizer: StrPath | None = None, user_dict: StrPath | None = None
    ) -> Self:
        """Read a native, ARPA or KenLM file. `tokenizer` and `user_dict` override its own."""
        override = resolve_tokenizer(tokenizer, user_dict)
        return cls(*formats.load_model(Path(path).expanduser(), override))

    @classmethod
    def mix(
        cls,
        models: Iterable[NgramModel],
        weights: Iterable[float] | None = None,
        heldout: Sentences | None = None,
    ) -> Self:
        """Interpolate models: equally, by `weights`, or by weights fitted to `heldout` text."""
        parts = list(models)
        if not parts or not all(isinstance(part, NgramModel) for part in parts):
            raise ValueError(f"models must be one or more NgramModels, not {reprlib.repr(parts)}")
        if weights is not None and heldout is not None:
            raise ValueError("give either weights or held-out text to fit them on, and not both")
        tokenizer = mixing.select_tokenizer([part._metadata for part in parts])
        scorers = [part._get_table_scorer() for part in parts]
        verbatim = all(part._metadata.verbatim for part in parts)
        if heldout is None:
            fractions = mixing.normalize_weights(weights, len(parts))
        else:
            matcher = WordMatcher([part._table.lexicon for part in parts], verbatim)
            blocks = TextScorer(parts[0]._table, tokenizer, matcher, None).iter_blocks(heldout)
            fractions = mixing.fit_weights(scorers, map(Block.segment, blocks))
        table = mixing.mix_tables([part._table for part in parts], scorers, fractions)
        spacing = parts[fractions.argmax()]._metadata.spacing
        metadata = ModelMetadata(tokenizer, None, (), tuple(fractions.tolist()), spacing, verbatim)
        return cls(table, metadata)

    def prune(self, threshold: float | None = None, *, size: int | None = None) -> Self:
        """Return a smaller model: of `size` n-grams in total, or without each n-gram whose removal
        alone raises perplexity by less than the fraction `threshold`, such as 1e-7."""
        return type(self)(pruning.prune_table(self._table, threshold, size), self._metadata)

    def save(self, path: StrPath, index: bool = False, *, quantize: int | None = None) -> None:
        """Write atomically: ARPA if `path` ends in .arpa, KenLM's trie for .klm, else our format.

        index: makes our format about three times as large, and lets processes share it
        quantize: for KenLM's trie, the bits of each probability and back-off weight, 2 to 25
        """
        formats.check_format(path, index, quantize)
        slots = self._get_table_scorer().slots if index else None
        formats.save_model(path, ModelData(self._table, self._metadata, slots), quantize)

    @property
    def order(self) -> int:
        return len(self._ngrams.sizes)

    @property
    def tokenizer(self) -> str:
        """The tokenizer's name, which is also valid as `tokenizer=` for another model."""
        return get_public_name(self.scorer.tokenizer)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The model's words, after `<unk>`, `<s>` and `</s>`."""
        return Vocabulary([self._ngrams.lexicon.words])

    @property
    def ngram_counts(self) -> tuple[int, ...]:
        """The number of n-grams of each order."""
        return self._ngrams.sizes

    @property
    def structure(self) -> str | None:
        """The data structure of a KenLM binary file; None for any other model."""
        ngrams = self._ngrams
        return ngrams.header.describe_structure() if isinstance(ngrams, BinaryModel) else None

    @property
    def smoothing(self) -> str | None:
        """The smoother's name; None for a mixture or a model read from ARPA or KenLM's format."""
        return self._metadata.smoothing

    @property
    def discounts(self) -> tuple[Discounts, ...]:
        """Kneser-Ney's discounts by order, for counts of 1, 2, and 3 or more."""
        return self._metadata.discounts

    @property
    def weights(self) -> tuple[float, ...]:
        """The weight of each part of a mixture."""
        return self._metadata.weights

    @cached_property
    def scorer(self) -> TextScorer:
        """The object behind the scoring methods, which `kenlm` and `filtering` build on."""
        matcher = WordMatcher([self._ngrams.lexicon], self._metadata.verbatim)
        return TextScorer(self._ngrams, self._metadata.tokenizer, matcher, self._slots)

    def tokenize(self, sentence: Sentence) -> list[str]:
        return split_words(self.scorer.segment_sentence(sentence))

    def log_prob(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> float:
        """Return the log probability of a sentence."""
        return self.scorer.score_sentence(sentence, bos, eos)

    def log_probs(
        self,
        sentences: Sentences,
        bos: bool = True,
        eos: bool = True,
        *,
        threads: int | None = None,
    ) -> np.ndarray:
        """Return each sentence's `log_prob`, much faster. A corpus's empty lines are skipped."""
        return self.scorer.score_sentences(sentences, bos, eos, threads)

    def stream_log_probs(
        self, sentences: Sentences, bos: bool = True, eos: bool = True
    ) -> Iterator[np.ndarray]:
        """Yield `log_probs` block by block, in constant memory. Empty lines are scored."""
        return self.scorer.stream_scores(sentences, bos, eos)

    def token_scores(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> TokenScores:
        """Return a `TokenScore` for each token, and one for `</s>`."""
        return self.scorer.score_tokens(sentence, bos, eos)

    def evaluate(
        self,
        sentences: Sentences,
        bos: bool = True,
        eos: bool = True,
        *,
        threads: int | None = None,
    ) -> Evaluation:
        """Compute perplexity with and without the unknown words. Empty sentences are skipped."""
        return self.scorer.evaluate(sentences, bos, eos, threads)

    def perplexity(self, sentences: Sentences, bos: bool = True, eos: bool = True) -> float:
        return self.evaluate(sentences, bos, eos).perplexity

    def perplexities(
        self,
        documents: Sentences,
        bos: bool = True,
        eos: bool = True,
        *,
        threads: int | None = None,
    ) -> np.ndarray:
        """Return the `perplexity` of each document's lines; NaN for a document without words."""
        return self.scorer.compute_perplexities(documents, bos, eos, threads)

    def start_state(self, bos: bool = True) -> int:
        """Return the state before a sentence's first word, or with `bos=False` the empty one."""
        return self.scorer.incremental.sentence_start if bos else NO_CONTEXT

    def word_ids(self, words: Sequence[str]) -> np.ndarray:
        """Return each word's id in `vocabulary`; 0, the id of `<unk>`, for an unknown word."""
        return self.scorer.find_word_ids(words)

    def step(self, states: ArrayLike, words: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return each word's log probability after its state, and the next state.

        states: integers from `start_state` or `step`; equal states score all continuations alike
        words: strings or `word_ids`; broadcast against `states`, as in `states[:, None]`
        """
        return self.scorer.advance_states(states, words)

    def next_words(
        self, prefix: Sentence = "", k: int | None = 10, *, bos: bool = True
    ) -> list[tuple[str, float]]:
        """Return the `k` most probable tokens after `prefix`, including `</s>` and `<unk>`."""
        return self._generation.predict_next_words(prefix, k, bos)

    def generate(
        self,
        prefix: Sentence = "",
        n: int = 1,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        **constraints: Unpack[Constraints],
    ) -> list[Hypothesis]:
        """Generate `n` new, fluent sentences from the bigrams of the training text."""
        params = SamplingParams.from_options(temperature, top_k, top_p)
        generation = self._generation
        generator = generation.get_generator(prefix, constraints)
        best_of_n = BestOfNGenerator(generator, generation.unsmoothed, generation.reranker)
        return best_of_n.generate(n, params, seed)

    def sample(
        self,
        prefix: Sentence = "",
        n: int = 1,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        **constraints: Unpack[Constraints],
    ) -> list[Hypothesis]:
        """Draw `n` sentences exactly from the model's distribution. A `seed` repeats them."""
        params = SamplingParams.from_options(temperature, top_k, top_p)
        return self._generation.get_generator(prefix, constraints).sample(n, params, seed)

    def greedy(self, prefix: Sentence = "", **constraints: Unpack[Constraints]) -> Hypothesis:
        """Take the most probable word at each step."""
        return self.beam_search(prefix, 1, **constraints)[0]

    def beam_search(
        self,
        prefix: Sentence = "",
        width: int = 5,
        *,
        length_penalty: float = 1.0,
        **constraints: Unpack[Constraints],
    ) -> list[Hypothesis]:
        """Return at most `width` sentences, best first by log probability per new token.

        With `length_penalty=0` they are ranked by log probability alone, which favours short ones.
        """
        return self._generation.get_generator(prefix, constraints).beam_search(
            width, length_penalty
        )

    def trace_beam(
        self, prefix: Sentence = "", width: int = 5, **constraints: Unpack[Constraints]
    ) -> list[list[search.Path]]:
        """Return the paths, in words, that beam search keeps at each step."""
        return self._generation.get_generator(prefix, constraints).trace_beam(width)

    @cached_property
    def _table(self) -> Table:
        """The listed n-grams. A KenLM trie is converted at the first access."""
        ngrams = self._ngrams
        return listing.convert_to_table(ngrams) if isinstance(ngrams, BinaryModel) else ngrams

    def _get_table_scorer(self) -> BatchScorer:
        """Return a scorer with the word ids and the hash index of `_table`."""
        scorer = self.scorer.batch
        return scorer if isinstance(scorer, BatchScorer) else BatchScorer(self._table)

    @cached_property
    def _generation(self) -> TextGenerator:
        return TextGenerator(self._table, self._metadata, self.scorer.segment_sentence)

    def __contains__(self, word: object) -> bool:
        """Return whether `word` is one token of the vocabulary, other than `<unk>`."""
        find_word = self._ngrams.lexicon.find_word
        return isinstance(word, str) and (
            find_word(word.encode()) > UNKNOWN_ID
            or find_word(normalize_line(word).encode()) > UNKNOWN_ID
        )

    def __repr__(self) -> str:
        words, total = self.ngram_counts[0], sum(self.ngram_counts)
        return f"<NgramModel of order {self.order}: {words:,} words, {total:,} n-grams>"

    def __getstate__(self) -> formats.PickleState:
        """Pickle as the bytes of the model's file, which every later version opens."""
        return formats.create_pickle_state(self._ngrams, self._metadata)

    def __setstate__(self, state: formats.PickleState) -> None:
        ngrams, metadata = formats.parse_pickle_state(state)
        vars(self).update(_ngrams=ngrams, _metadata=metadata)
