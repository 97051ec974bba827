"""Run a search from a prefix, and turn its paths into `Hypothesis` objects."""

import os
from collections.abc import Iterator
from itertools import islice, pairwise, repeat
from typing import NamedTuple

import numpy as np

from markov import limits, search, validation
from markov.corpus.reader import Sentence
from markov.errors import GenerationError
from markov.generation.constraints import (
    Constraints,
    build_search_constraints,
    load_excluded_sentences,
    normalize_text,
)
from markov.generation.sampler import Sampler, SamplingParams
from markov.generation.successors import SeededPathSampler, Successors, sample_paths
from markov.kernels import rng
from markov.lexicon import Lexicon
from markov.table.metadata import ModelMetadata
from markov.tokenizers.builtin import WHITESPACE
from markov.tokenizers.normalization import normalize_line, split_tokens
from markov.vocabulary import END, END_ID, START, START_ID

_MAX_RETRY_WIDTH = 256
_MAX_REJECTED_DRAWS = 2000
_MAX_BUFFERED_WORDS = 4096


class Hypothesis(NamedTuple):
    text: str
    tokens: list[str]  # the prefix's, then the new ones
    log_prob: float  # of the whole sentence, as `NgramModel.log_prob` gives it


class _Buffer(NamedTuple):
    """Sentences that were drawn ahead. A forked process must not repeat its parent's."""

    params: SamplingParams | None
    process_id: int
    batch_size: int
    sentences: list[Hypothesis]


class Generator:
    """Continues one prefix under one set of constraints."""

    def __init__(
        self,
        lexicon: Lexicon,
        successors: Successors,
        metadata: ModelMetadata,
        prefix: Sentence,
        segmented: bytes,
        constraints: Constraints,
    ) -> None:
        self.lexicon, self.successors = lexicon, successors
        self.tokenizer, self._spacing_rules = metadata.tokenizer or WHITESPACE, metadata.spacing
        self.tokens = split_words(segmented)
        self.start = successors.score_prefix([START_ID, *lexicon.get_ids(self.tokens)])
        self._prefix_text = self._detokenize(" ".join(self.tokens)) if self.tokens else ""
        self._prefix_characters = len(self._prefix_text) - self._prefix_text.count(" ")
        # A raw prefix stays as it was typed, whatever spaces it has.
        if (
            isinstance(prefix, str)
            and not self.tokenizer.keeps_spacing
            and not (START in prefix or END in prefix)
        ):
            self._prefix_text = " ".join(normalize_line(prefix).split())
        self.constraints = build_search_constraints(
            constraints, len(self.tokens), lexicon, metadata
        )
        self._excluded_sentences = load_excluded_sentences(constraints, self.tokenizer)
        self._buffer = _Buffer(None, 0, 0, [])
        self._idle_samplers: list[SeededPathSampler] = []

    def beam_search(self, width: int, length_penalty: float) -> list[Hypothesis]:
        """Return the best `width` ended paths by `compute_cost`, widening the beam if none is
        valid.
        """
        beam_width = validation.validate_integer("width", width, 1, limits.SENTENCES)
        power = validation.validate_float(
            "length_penalty", length_penalty, allow_zero=True, maximum=10
        )
        while True:
            beam = self.successors.beam_search(self.start, self.constraints, beam_width)
            if found := list(islice(self._iter_best(beam, power, width), width)):
                return found
            if beam_width >= _MAX_RETRY_WIDTH:
                raise self._make_error()
            beam_width *= 4

    def _iter_best(self, beam: search.Beam, power: float, batch_size: int) -> Iterator[Hypothesis]:
        """Yield the ended paths in order of cost, decoding `batch_size` at a time."""
        paths = beam.find_ended()
        # A path that a stop word or the length cut short is still scored with the sentence's end.
        is_truncated = beam.word[paths] != END_ID
        log_probs = beam.log_prob[paths] + is_truncated * self.successors.score_ends(
            beam.context[paths]
        )
        costs = compute_cost(log_probs, beam.length[paths] + is_truncated, power)
        by_cost = costs.argsort()
        paths, log_probs, costs, stop = paths[by_cost], log_probs[by_cost], costs[by_cost], 0
        while stop < len(paths):
            last = min(stop + batch_size, len(paths)) - 1
            part = slice(stop, int(costs.searchsorted(costs[last], "right")))  # with all that tie
            steps = map(beam.get_steps, paths[part].tolist())
            ranked = sorted(zip(costs[part].tolist(), steps, log_probs[part].tolist(), strict=True))
            words = [
                self.lexicon.words.take(steps[:-1] if END_ID in steps else steps).tolist()
                for _, steps, _ in ranked
            ]
            yield from self.build_hypotheses(words, [log_prob for _, _, log_prob in ranked])
            stop = part.stop

    def trace_beam(self, width: int) -> list[list[search.Path]]:
        width = validation.validate_integer("width", width, 1, limits.SENTENCES)
        words, prefix_length = self.lexicon.words, len(self.start.ids)
        return [
            [
                p._replace(states=(*self.tokens, *words[list(p.states[prefix_length:])]))
                for p in paths
            ]
            for paths in self.successors.beam_search(self.start, self.constraints, width).trace()
        ]

    def sample(self, n: int, params: SamplingParams, seed: int | None) -> list[Hypothesis]:
        if type(n) is int and n == 1:
            if seed is None:
                return [self._draw_buffered(params)]
            if found := self._draw_seeded(params, seed):
                return found
        n = validation.validate_integer("n", n, 0, limits.SENTENCES)
        return self.draw(n, self.successors.create_sampler(params, rng.create_state(seed)))

    def _draw_seeded(self, params: SamplingParams, seed: int) -> list[Hypothesis]:
        """Return the first sentence of `draw`, with less setup; nothing if it is rejected."""
        try:
            sampler = self._idle_samplers.pop()  # atomic, so no two threads share one
        except IndexError:
            sampler = None
        if not sampler or sampler.params != params:
            sampler = SeededPathSampler(self.successors, params, self.start, self.constraints)
        steps, log_prob = sampler.sample_path(seed)
        words = self.lexicon.words.take(steps).tolist()
        if params.temperature == 1:  # else it would keep another temperature's tables alive
            self._idle_samplers.append(sampler)
        has_prefix = self.tokens or self._prefix_text
        if has_prefix or self._excluded_sentences or len(words) < self.constraints.min_steps:
            return self.build_hypotheses([words], [log_prob])
        text = self.tokenizer.detokenize(" ".join(words), self._spacing_rules)
        return [tuple.__new__(Hypothesis, (text, words, log_prob))]

    def _draw_buffered(self, params: SamplingParams) -> Hypothesis:
        """Return one unseeded sentence from a batch, as a draw's setup costs more than its steps.

        Batches double in size while the calls repeat `params`.
        """
        buffer, batch_size = self._buffer, 1
        if buffer.params == params and buffer.process_id == os.getpid():
            try:
                return buffer.sentences.pop()
            except IndexError:
                max_size = max(1, _MAX_BUFFERED_WORDS // (self.constraints.max_steps + 1))
                batch_size = min(2 * buffer.batch_size, max_size)
        sampler = self.successors.create_sampler(params, rng.create_state(None))
        sentence, *rest = self.draw(batch_size, sampler, min_count=1)
        self._buffer = _Buffer(params, os.getpid(), batch_size, rest)
        return sentence

    def draw(self, n: int, sampler: Sampler, min_count: int | None = None) -> list[Hypothesis]:
        """Return `n` sentences, or with `min_count` as few as that if some are rejected."""
        found: list[Hypothesis] = []
        rejected = 0
        while len(found) < (min_count or n):
            sampled = sample_paths(
                sampler, self.start, self.constraints, max(n - len(found), rejected)
            )
            words = self.lexicon.words.take(sampled.words).tolist()
            sentences = [words[start:stop] for start, stop in pairwise(sampled.bounds.tolist())]
            new = self.build_hypotheses(sentences, sampled.log_probs.tolist())
            found += new
            rejected = 0 if new else rejected + len(sentences)
            if rejected > _MAX_REJECTED_DRAWS:
                raise self._make_error()
        return found[:n]

    def build_hypotheses(self, steps: list[list[str]], log_probs: list[float]) -> list[Hypothesis]:
        """Turn paths' new words into those sentences that meet the constraints."""
        prefix, sentences = self.tokens, steps
        if prefix:
            sentences = [prefix + words for words in steps]
            log_probs = [self.start.log_prob + log_prob for log_prob in log_probs]
        fields = zip(self._build_texts(sentences), sentences, log_probs, strict=True)
        found = list(map(tuple.__new__, repeat(Hypothesis), fields))  # twice as fast as the class
        if min(map(len, steps)) < self.constraints.min_steps:
            found = [h for h in found if len(h.tokens) - len(prefix) >= self.constraints.min_steps]
        if self._excluded_sentences:
            found = [
                h
                for h in found
                if normalize_text(h.text, self.tokenizer) not in self._excluded_sentences
            ]
        return found

    def _build_texts(self, sentences: list[list[str]]) -> list[str]:
        spaced = "\n".join(map(" ".join, sentences))
        texts = self._detokenize(spaced).split("\n")
        if not self._prefix_text:
            return texts
        return [
            self._prefix_text + _skip_characters(text, self._prefix_characters) for text in texts
        ]

    def _detokenize(self, spaced: str) -> str:
        return self.tokenizer.detokenize(spaced, self._spacing_rules)

    def _make_error(self) -> GenerationError:
        if self._excluded_sentences:
            return GenerationError(
                "found no sentence that meets the constraints and is absent from not_in: raise "
                "temperature, relax the constraints or train on more text"
            )
        return GenerationError(
            "found no way to satisfy the constraints: reduce "
            f"min_length={self.constraints.min_steps}, or relax no_repeat_ngram or exclude"
        )


def compute_cost(log_prob: np.ndarray, tokens: np.ndarray, length_penalty: float) -> np.ndarray:
    """Return the cost that ranks beam results. A `length_penalty` of 0 favours short paths."""
    return -log_prob / tokens**length_penalty


def split_words(segmented: bytes) -> list[str]:
    return [word for word in split_tokens(segmented.decode()) if word not in (START, END)]


def _skip_characters(text: str, count: int) -> str:
    """Return what follows the first `count` non-space characters of `text`."""
    end = count
    while (missing := count - end + text.count(" ", 0, end)) > 0:
        end += missing
    return text[end:]
