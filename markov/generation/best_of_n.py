"""Generate fluent sentences: sample many paths along observed n-grams, and keep the best.

Smoothing gives most of the probability to unseen bigrams, which suits scoring but makes exact
samples unreadable. So these paths avoid backing off to unigrams, and a `Reranker` selects one.
"""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from markov import limits, validation
from markov.generation.generator import Generator, Hypothesis
from markov.generation.reranker import ENDING_LENGTH, RejectionReason, Reranker
from markov.generation.sampler import Sampler, SamplingParams
from markov.generation.successors import Prefix, SampledPaths, Successors, sample_paths
from markov.generation.targets import NO_TARGET, EndingQuotas, penalize_paths
from markov.kernels import rng
from markov.tokenizers import brackets
from markov.tokenizers.unicode_ranges import EAST_ASIAN, contains_character
from markov.vocabulary import END_ID, START_ID, UNKNOWN_ID

_CANDIDATES = 64  # per round; rounds repeat while every candidate has a defect
_MIN_ROUNDS, _MAX_ROUNDS = 6, 40  # the range of the limit, which grows with the model
_NGRAMS_PER_ROUND = 500
_MAX_UNPRODUCTIVE_ROUNDS = 2  # in a row, without a new path
_MAX_STALLED_SENTENCES = 3  # in a row with a defect, after which it is tolerated
_MAX_OFF_TARGET_ROUNDS = 4
_RECENT_ENDINGS = 8  # sentences
_MAX_SUBSTITUTE_LENGTH = 8  # characters
_OFF_TARGET = RejectionReason.OFF_TARGET.value


class _Candidate(NamedTuple):
    reasons: int = 2 * max(RejectionReason)  # worse than any sentence's
    sentence: Hypothesis | None = None
    steps: np.ndarray = np.empty(0, np.int32)


class BestOfNGenerator:
    """Generates the sentences of one call, and tracks them to avoid duplicates."""

    def __init__(self, generator: Generator, unsmoothed: Successors, reranker: Reranker) -> None:
        self._generator, self._unsmoothed, self._reranker = generator, unsmoothed, reranker
        self._start = _substitute_unknown_word(generator)
        rounds = len(reranker.ranked.word) // _NGRAMS_PER_ROUND
        self._max_rounds = min(max(rounds, _MIN_ROUNDS), _MAX_ROUNDS)
        self._generated: set[str] = set()
        self._endings: deque[list[str]] = deque(maxlen=_RECENT_ENDINGS)

    def generate(self, n: int, params: SamplingParams, seed: int | None) -> list[Hypothesis]:
        generator, random = self._generator, rng.create_state(seed)
        observed = self._unsmoothed.create_sampler(params._replace(observed_only=True), random)
        found, recent_reasons = [], deque([0], _MAX_STALLED_SENTENCES)
        n = validation.validate_integer("n", n, 0, limits.SENTENCES)
        quotas = EndingQuotas.for_sentences(n)
        for _ in range(n):
            reasons, sentence, steps = self._select_best(observed, quotas, min(recent_reasons))
            quotas.add_selected(steps)
            recent_reasons.append(reasons & ~_OFF_TARGET)
            if sentence is None:  # the constraints exclude all observed paths
                [sentence] = generator.draw(1, generator.successors.create_sampler(params, random))
            found.append(sentence)
            self._generated.add(found[-1].text)
            self._endings.append(found[-1].tokens[-ENDING_LENGTH:])
        return found

    def _select_best(self, sampler: Sampler, quotas: EndingQuotas, tolerated: int) -> _Candidate:
        """Return the candidate with the mildest rejection reasons, then the lowest cost."""
        generator, best, target = self._generator, _Candidate(), NO_TARGET
        seen: set[bytes] = set()
        last_productive_round = 0
        for round_count in range(1, self._max_rounds + 1):
            sampled = sample_paths(sampler, self._start, generator.constraints, _CANDIDATES)
            scores = self._reranker.score_paths(self._start, sampled)
            target, reasons = penalize_paths(sampled, scores, target, quotas), scores.reasons
            for path in np.lexsort((scores.costs, reasons)).tolist():
                if reasons[path] >= best.reasons:
                    break
                steps = sampled.words[sampled.bounds[path] : sampled.bounds[path + 1]]
                words = generator.lexicon.words.take(steps).tolist()
                for sentence in generator.build_hypotheses([words], [0.0]):
                    if (
                        all_reasons := int(reasons[path]) | self._check_text(sentence)
                    ) < best.reasons:
                        # Rescore, as the path may have been sampled after a substituted word.
                        ids = [*generator.start.ids.tolist(), *steps.tolist(), END_ID]
                        log_prob = generator.successors.score_prefix(ids).log_prob
                        best = _Candidate(all_reasons, sentence._replace(log_prob=log_prob), steps)
            if round_count == _MAX_OFF_TARGET_ROUNDS:
                tolerated |= _OFF_TARGET
            if best.reasons <= tolerated:
                break
            if not seen.issuperset(paths := _list_paths(sampled)):  # a tiny corpus has few
                seen.update(paths)
                last_productive_round = round_count
            elif round_count - last_productive_round == _MAX_UNPRODUCTIVE_ROUNDS:
                break
        return best

    def _check_text(self, sentence: Hypothesis) -> int:
        generator, text = self._generator, sentence.text
        reasons = 0 if brackets.are_balanced(text) else RejectionReason.UNBALANCED.value
        if text in self._generated:
            return reasons | RejectionReason.DUPLICATE.value
        if not reasons and generator.tokenizer.is_ambiguous:
            # New tokens may still spell an old line, as 国产 手机 spells 国产手机.
            retokenized = generator.lexicon.get_ids(generator.tokenizer.tokenize(text))
            if self._reranker.could_be_copy([START_ID, *retokenized, END_ID]):
                return RejectionReason.COPY.value
        # Low-cost junctions tend to lead to the same few endings.
        return reasons | (
            RejectionReason.SAME_ENDING.value
            if sentence.tokens[-ENDING_LENGTH:] in self._endings
            else 0
        )


def _list_paths(sampled: SampledPaths) -> list[bytes]:
    data = sampled.words.tobytes()
    return [data[i:j] for i, j in pairwise((sampled.bounds * sampled.words.itemsize).tolist())]


def _substitute_unknown_word(generator: Generator) -> Prefix:
    """Return the prefix, with an unknown last word replaced by a similar known one, if any.

    That is the same word in another case, or in Chinese a suffix, such as 飞机 for 大飞机.
    """
    *ids, last = generator.start.ids.tolist()
    if last != UNKNOWN_ID:
        return generator.start
    word = generator.tokens[-1]
    ending = word[-_MAX_SUBSTITUTE_LENGTH:]
    endings = [
        ending[pos:] for pos in range(len(ending)) if contains_character(EAST_ASIAN, ending[pos])
    ]
    variants = " ".join([word.lower(), word.title(), word.upper(), *endings]).encode()
    known = [i for i in generator.lexicon.find_words(variants).tolist() if i > END_ID]
    return generator.successors.score_prefix([*ids, known[0]]) if known else generator.start
