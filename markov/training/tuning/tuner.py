"""Fit, check that the fit helps, and make the table."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Real
from typing import Self

import numpy as np

from markov.corpus import reader
from markov.corpus.reader import Block, Sentences, iter_blocks
from markov.kernels.threads import ordered_map
from markov.scoring.batch import BatchScorer
from markov.table.backoff import Table
from markov.table.counts import Counts
from markov.tokenizers.builtin import WHITESPACE
from markov.tokenizers.protocol import Tokenizer
from markov.training import smoothing
from markov.training.tuning.features import UNKNOWN_NODE, Kind, NgramFeatures
from markov.training.tuning.fitting import Factors, fit_factors
from markov.training.tuning.heldout import HeldoutSplitter
from markov.trie import ROOT
from markov.vocabulary import START_ID, UNKNOWN_ID

_DEFAULT_GROWTH, _MAX_GROWTH = 2, 16
_MIN_WORDS = 500
_NODES_PER_BATCH = 1 << 15
_FOLD_TOKENS = 50  # tokens; every fourth run of the held-out text checks the fit on the other three


class TuningError(Exception):
    """Tuning is impossible or does not help, so training falls back to Kneser-Ney."""


class Tuner:
    """Observes the training text while it is counted, then builds the tuned table."""

    def __init__(self, heldout: Sentences | None, growth: float) -> None:
        self._splitter = HeldoutSplitter()
        self.observe_block = self._splitter.observe_block
        self._heldout, self._growth = heldout, growth

    @classmethod
    def from_options(
        cls, smoothing: str, heldout: Sentences | None, growth: float, on_cluster: bool
    ) -> Self | None:
        """Validate the options, and return a tuner if `smoothing` is "tuned"."""
        if smoothing != "tuned":
            if heldout is not None or growth != _DEFAULT_GROWTH:
                raise ValueError(
                    f"heldout and growth belong to tuned smoothing, not to {smoothing}"
                )
            return None
        if not (isinstance(growth, Real) and 1 <= float(growth) <= _MAX_GROWTH):
            raise ValueError(f"growth must be a number from 1 to {_MAX_GROWTH}, not {growth!r}")
        if heldout is not None:
            iter_blocks(heldout, WHITESPACE)  # reads nothing, but rejects what is not sentences
        elif on_cluster:
            raise ValueError(
                "a cluster sets no lines aside: give the text to tune on with --heldout "
                "(heldout= in Python)"
            )
        return cls(heldout, float(growth))

    def build_table(
        self, counts: Counts, restrict: Callable[[Counts], Counts], thresholds: Sequence[int]
    ) -> Table:
        """Tune on `counts` of all the training text. `restrict` applies the vocabulary limits."""
        lines, fitted_on = self._split_heldout(counts)
        ngram_features = NgramFeatures(restrict(fitted_on), thresholds, self._growth)
        factors, unknown_factor = _fit_and_validate(ngram_features, b"\n".join(lines))
        if fitted_on is not counts:
            del ngram_features, fitted_on
            ngram_features = NgramFeatures(restrict(counts), thresholds, self._growth)
        return build_reweighted_table(ngram_features, factors, unknown_factor)

    def _split_heldout(self, counts: Counts) -> tuple[list[bytes], Counts]:
        """Return the lines to tune on, and counts without them."""
        if self._heldout is not None:
            if lines := self._splitter.select_unseen_lines(
                _segment_heldout(self._heldout, counts.tokenizer or WHITESPACE)
            ):
                return lines, counts
            raise TuningError("the held-out text has no line that the training text lacks")
        if copies := self._splitter.get_heldout_lines():
            text = b"".join((line + b"\n") * count for line, count in copies.items())
            rest = counts.subtract(Counts.from_text([text], counts.trie.order))
            if rest.sentence_count:
                return list(copies), rest
        raise TuningError(
            "there are too few lines of text to set some aside for tuning, and none were given "
            "with --heldout (heldout= in Python)"
        )


def _segment_heldout(heldout: Sentences, tokenizer: Tokenizer) -> Iterator[bytes]:
    reader.check_tokenizer(heldout, tokenizer)
    return map(Block.segment, iter_blocks(heldout, tokenizer))


def _fit_and_validate(ngram_features: NgramFeatures, text: bytes) -> tuple[Factors, float]:
    """Return the factors, and the factor that keeps the mean cost of `<unk>` at Kneser-Ney's."""
    ids, baseline, *_ = BatchScorer(ngram_features.kneser_ney).score(text, keep_empty=False)
    # An `<unk>` that was never counted has an arbitrary probability, which is nothing to fit.
    is_unknown = (ids == UNKNOWN_ID) & (ngram_features.count[UNKNOWN_NODE] == 0)
    counted = (ids != START_ID) & ~is_unknown
    is_validation = np.cumsum(counted) // _FOLD_TOKENS % 4 == 3
    if (words := np.count_nonzero(counted)) < _MIN_WORDS:
        raise TuningError(
            f"there is too little text to tune on: the distinct held-out lines have {words} known "
            f"words, and it takes {_MIN_WORDS}"
        )
    factors = fit_factors(ngram_features, ids, counted & ~is_validation)
    gain = BatchScorer(build_reweighted_table(ngram_features, factors, 1)).score_ids(ids) - baseline
    validation_gain = gain[counted & is_validation]
    if not validation_gain.mean() > validation_gain.std() / math.sqrt(len(validation_gain)):
        raise TuningError("tuning did not clearly lower the perplexity of held-out text")
    return factors, math.exp(-gain[is_unknown].mean()) if is_unknown.any() else 1


def build_reweighted_table(
    ngram_features: NgramFeatures, factors: Factors, unknown_factor: float
) -> Table:
    """Multiply each mass by its factor, normalise, and interpolate the orders."""
    direct_mass, backoff_mass = (
        ngram_features.direct_mass.copy(),
        ngram_features.backoff_mass.astype(float),
    )

    def multiply(kind: Kind, order: int, nodes: np.ndarray) -> None:
        masses = backoff_mass if kind == "context" else direct_mass
        masses[nodes] *= factors[kind, order](ngram_features.compute(kind, order, nodes))

    for kind, order in factors:
        nodes = ngram_features.get_nodes(kind, order)
        parts = (
            nodes[pos : pos + _NODES_PER_BATCH] for pos in range(0, len(nodes), _NODES_PER_BATCH)
        )
        list(ordered_map(partial(multiply, kind, order), parts))

    total = backoff_mass + ngram_features.sum_children(direct_mass)
    prob = (direct_mass / total[ngram_features.parents]).astype(np.float32)
    backoff = (backoff_mass / total).astype(np.float32)
    baseline, trie = ngram_features.kneser_ney, ngram_features.trie
    prob[ROOT] = 1 / (trie.sizes[0] - 1)  # uniform over all but <s>
    for order in range(1, trie.order + 1):
        smoothing.interpolate_order(trie, ngram_features.suffixes, order, prob, backoff)
        if order == 1 and not ngram_features.count[UNKNOWN_NODE]:
            unknown = min(math.exp(baseline.log_prob[UNKNOWN_NODE]) * unknown_factor, 0.5)
            prob[trie.level(1)] *= (1 - unknown) / (1 - prob[UNKNOWN_NODE])
            prob[UNKNOWN_NODE] = unknown
    return Table.from_probabilities(baseline.lexicon, trie, prob, backoff)
