"""Fit multiplicative factors for the masses that maximise the held-out likelihood.

A factor is the exponential of a linear function of a mass's features. There is one function for
each kind of mass at each order, and L-BFGS fits them jointly.
"""

__lazy_modules__ = ["scipy.optimize"]

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from markov.training.tuning.features import Kind, NgramFeatures
from markov.training.tuning.word_classes import find_children
from markov.trie import ABSENT, ROOT
from markov.vocabulary import START_ID

_PENALTY = 10.0  # nats, times the square of each weight; L2 regularisation for small texts
_SAMPLED_PER_VISIT = 16
_ITERATIONS = 60
_MAX_EXPONENT = 20


class Factor(NamedTuple):
    """The fitted function for one kind of mass at one order."""

    low: np.ndarray  # (features, 1) the range seen in fitting, to which features are clipped
    high: np.ndarray
    slopes: np.ndarray  # (features,)
    intercept: float

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return _clipped_exp(self.slopes @ features.clip(self.low, self.high) + self.intercept)


Factors = dict[tuple[Kind, int], Factor]


def fit_factors(ngram_features: NgramFeatures, ids: np.ndarray, counted: np.ndarray) -> Factors:
    """Fit the factors to held-out text.

    ids: (tokens,) held-out sentences, each from `<s>` to `</s>`
    counted: (tokens,) the mask of tokens in the likelihood
    """

    levels, contexts = [], np.full(len(ids), ROOT)
    for order in range(1, ngram_features.trie.order + 1):
        ngrams = find_children(ngram_features.trie, contexts, ids)
        if level := _Level.from_tokens(ngram_features, order, contexts[counted], ngrams[counted]):
            levels.append(level)
        contexts = np.where(ids == START_ID, ABSENT, np.roll(ngrams, 1))
    blocks = [block for level in levels for block in (*level.ngrams, level.contexts)]
    ends = np.cumsum([len(block.inputs) for block in blocks])
    tokens = np.count_nonzero(counted)
    # Precondition, so that blocks that affect few tokens converge like those that affect all.
    scale = np.sqrt(tokens / (100 + np.array([block.usage for block in blocks])))
    scale = scale.repeat(np.diff(ends, prepend=0))

    def assign_weights(point: np.ndarray) -> np.ndarray:
        for block, weights in zip(blocks, np.split(point * scale, ends[:-1]), strict=True):
            block.weights = weights.astype(np.float32)
        return point * scale

    def compute_loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = assign_weights(point)
        prob = np.full(tokens, 1 / (ngram_features.trie.sizes[0] - 1))
        states = [level.forward(prob) for level in levels]
        responsibility = np.ones(tokens)
        for level, state in zip(levels[::-1], states[::-1], strict=True):
            level.backward(state, responsibility)
        value = _PENALTY * weights @ weights - np.log(prob).sum()
        gradient = 2 * _PENALTY * weights - np.concatenate([block.gradient for block in blocks])
        return value / tokens, gradient * scale / tokens

    options = {"maxiter": _ITERATIONS, "ftol": 1e-6}
    assign_weights(
        minimize(compute_loss, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options=options).x
    )
    return {block.name: block.to_factor() for block in blocks}


def _clipped_exp(exponent: np.ndarray) -> np.ndarray:
    return np.exp(exponent.clip(-_MAX_EXPONENT, _MAX_EXPONENT))


class _Block:
    """The masses of one kind and order, with whitened features."""

    def __init__(
        self,
        ngram_features: NgramFeatures,
        kind: Kind,
        order: int,
        nodes: np.ndarray,
        usage: np.ndarray,
    ) -> None:
        """`usage`, of shape (nodes,), estimates how many held-out tokens each mass accounts for."""
        features = ngram_features.compute(kind, order, nodes)
        self.name, self.usage = (kind, order), usage.sum()
        self._range = features.min(axis=1, keepdims=True), features.max(axis=1, keepdims=True)
        weight = ((usage + 1e-12) / (usage + 1e-12).sum()).astype(np.float32)
        self._mean = features @ weight
        features -= self._mean[:, None]
        covariance = ((features * weight) @ features.T).astype(float)
        spread = np.sqrt(covariance.diagonal()).clip(0.1)
        variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
        self._whiten = ((axes / np.sqrt(variances + 0.03)).T / spread).astype(np.float32)
        self.inputs = np.vstack([self._whiten @ features, np.ones(len(nodes), np.float32)])
        self.weights: np.ndarray = np.zeros(len(self.inputs), np.float32)
        self.gradient: np.ndarray = np.zeros_like(self.weights)

    def compute_factors(self) -> np.ndarray:
        return _clipped_exp(self.weights @ self.inputs)

    def to_factor(self) -> Factor:
        slopes = self.weights[:-1] @ self._whiten
        return Factor(*self._range, slopes, float(self.weights[-1] - slopes @ self._mean))


class _State(NamedTuple):
    direct_mass: np.ndarray  # (n-grams + 1,) the last is 0, for the tokens that have no n-gram
    backoff_mass: np.ndarray  # (contexts,)
    total: np.ndarray  # (contexts,)
    from_below: np.ndarray  # (tokens,) the part of each probability that the lower order gave


@dataclass
class _Level:
    """One order of the model, cut down to the contexts that the held-out tokens visit."""

    tokens: np.ndarray  # (tokens,) those whose context has n-grams of this order
    context_of_token: np.ndarray  # (tokens,)
    ngram_of_token: np.ndarray  # (tokens,)
    context_of_ngram: np.ndarray  # (n-grams,)
    direct_mass: np.ndarray  # (n-grams,) before their factors
    backoff_mass: np.ndarray  # (contexts,)
    ngrams: list[_Block]  # the seen ones, then any candidates
    contexts: _Block

    @classmethod
    def from_tokens(
        cls, ngram_features: NgramFeatures, order: int, contexts: np.ndarray, ngrams: np.ndarray
    ) -> _Level | None:
        """Build a level from each counted token's context and n-gram nodes, which may be ABSENT."""
        tokens = np.flatnonzero(np.isin(contexts, ngram_features.get_nodes("context", order)))
        if not len(tokens):
            return None
        visited, context_of_token, visits = np.unique(
            contexts[tokens], return_inverse=True, return_counts=True
        )
        nodes, direct_mass, owners, blocks = [], [], [], []
        for kind in ("seen", "candidate"):
            sample, masses = _sample_ngrams(
                ngram_features, ngram_features.get_nodes(kind, order), visited, visits, ngrams
            )
            owner = visited.searchsorted(ngram_features.parents[sample])
            nodes.append(sample)
            direct_mass.append(masses)
            owners.append(owner)
            if len(sample):
                blocks.append(_Block(ngram_features, kind, order, sample, masses * visits[owner]))
        rows = np.concatenate(nodes)
        row_of = np.full(len(ngram_features.trie) + 1, len(rows), np.int32)
        row_of[rows] = np.arange(len(rows))
        backoff_mass = ngram_features.backoff_mass[visited]
        return cls(
            tokens,
            context_of_token,
            row_of[ngrams[tokens]],
            np.concatenate(owners),
            np.concatenate(direct_mass),
            backoff_mass,
            blocks,
            _Block(ngram_features, "context", order, visited, backoff_mass * visits),
        )

    def forward(self, prob: np.ndarray) -> _State:
        """Turn the tokens' probabilities at the order below into those at this one."""
        direct_mass = np.concatenate([*(block.compute_factors() for block in self.ngrams), [0.0]])
        direct_mass[:-1] *= self.direct_mass
        backoff_mass = self.backoff_mass * self.contexts.compute_factors()
        total = backoff_mass + np.bincount(
            self.context_of_ngram, direct_mass[:-1], len(backoff_mass)
        )
        below = backoff_mass[self.context_of_token] * prob[self.tokens]
        both = direct_mass[self.ngram_of_token] + below
        prob[self.tokens] = both / total[self.context_of_token]
        return _State(direct_mass, backoff_mass, total, below / both)

    def backward(self, state: _State, responsibility: np.ndarray) -> None:
        """Set the blocks' gradients, and propagate `responsibility` to the lower order.

        responsibility: (counted tokens,) the fraction of each probability that came through this
            order

        The gradient by a log mass is its observed responsibility minus its expected one.
        """
        incoming, contexts = responsibility[self.tokens], len(state.backoff_mass)
        responsibility[self.tokens] = outgoing = incoming * state.from_below
        expected = np.bincount(self.context_of_token, incoming, contexts) / state.total
        by_context = (
            np.bincount(self.context_of_token, outgoing, contexts) - state.backoff_mass * expected
        )
        self.contexts.gradient = self.contexts.inputs @ by_context.astype(np.float32)
        observed = np.bincount(self.ngram_of_token, incoming - outgoing, len(state.direct_mass))
        by_ngram = observed[:-1] - state.direct_mass[:-1] * expected[self.context_of_ngram]
        for block in self.ngrams:
            part, by_ngram = np.split(by_ngram, [block.inputs.shape[1]])
            block.gradient = block.inputs @ part.astype(np.float32)


def _sample_ngrams(
    ngram_features: NgramFeatures,
    nodes: np.ndarray,
    visited: np.ndarray,
    visits: np.ndarray,
    hit: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Sample n-grams, with masses reweighted to preserve each visited context's expected total.

    All n-grams in `hit` are included, and the rest are importance-sampled by mass, so the cost of a
    fit does not grow with the corpus.
    """
    draws = np.zeros(ngram_features.trie.context_count)
    draws[visited] = _SAMPLED_PER_VISIT * visits
    draws /= ngram_features.sum_children(ngram_features.direct_mass) + 1e-3
    probability = (draws[ngram_features.parents[nodes]] * ngram_features.direct_mass[nodes]).clip(
        max=1
    )
    probability[np.isin(nodes, hit)] = 1
    drawn = np.random.default_rng(0).random(len(nodes)) < probability
    return nodes[drawn], ngram_features.direct_mass[nodes[drawn]] / probability[drawn]
