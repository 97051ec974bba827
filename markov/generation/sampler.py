"""Sample exactly from a back-off table at any temperature, without a pass over the vocabulary.

This is rejection sampling. A draw selects a context of the back-off chain (see `top_k`) by the
mass of its children, then one child. The draw is rejected if the word is shadowed, excluded or
outside the top-p nucleus, which leaves exactly the requested distribution.
"""

import math
from typing import NamedTuple

import numpy as np

from markov import limits, validation
from markov.generation.sampling_tables import (
    AliasTable,
    NucleusTable,
    compute_chain_masses,
    compute_mass_ahead,
)
from markov.generation.top_k import (
    MAX_CHAIN_LENGTH,
    BackoffChain,
    RankedTrie,
    get_backoff_chain,
    get_context,
    is_allowed,
    pop_best,
    reset_cursors,
    score_word,
)
from markov.kernels.intrinsics import prefetch, select, stack_array
from markov.kernels.jit import inline_kernel, kernel, register_methods, to_int64
from markov.kernels.rng import draw_uniform
from markov.search import NOTHING
from markov.trie import ABSENT, ROOT
from markov.vocabulary import MARKERS

_MAX_ATTEMPTS = 128
_CONTEXT_DROPOUT = 0.12  # with `observed_only`, the fraction of steps that use a shorter context


class SamplingParams(NamedTuple):
    """How a distribution is changed before a draw: temperature, then top-k, then top-p."""

    temperature: float = 1.0
    top_k: int = 0  # none
    top_p: float = 1.0
    observed_only: bool = False  # draw among the children of one context, without backing off

    @classmethod
    def from_options(
        cls, temperature: float, top_k: int | None, top_p: float | None
    ) -> SamplingParams:
        if type(temperature) is float and temperature == 1 and top_k is top_p is None:
            return _DEFAULT_PARAMS  # validating would add a tenth to a call of `sample`
        scale = validation.validate_float("temperature", temperature)
        k = 0 if top_k is None else validation.validate_integer("top_k", top_k, 1)
        p = 1.0 if top_p is None else validation.validate_float("top_p", top_p, maximum=1)
        return cls(scale, min(k, limits.WORDS + len(MARKERS)), p)


_DEFAULT_PARAMS = SamplingParams()


class Sampler(NamedTuple):
    """The `RandomSuccessors` of a table, for one caller."""

    ranked: RankedTrie
    alias_table: AliasTable
    nucleus: NucleusTable  # only for top-p without top-k
    params: SamplingParams
    random: np.ndarray  # from `rng.create_state`
    log_prob: np.ndarray  # (1,) accumulates the steps' log probabilities

    def draw(
        self, context: int, excluded: np.ndarray, words: np.ndarray, pos: int, max_count: int
    ) -> tuple[int, int]:
        """Write one word to `words[pos]`; return 1 and the next context, or 0 at a dead end.

        With `observed_only`, a context without an allowed child falls back to its suffix. It falls
        back to the root only from a word that has no children at all. Only kernels can call this.
        """
        ranked, observed_only = self.ranked, self.params.observed_only
        history = _truncate_context(self, context) if observed_only else to_int64(context)
        while True:
            word, node, log_prob = _draw_word(self, history, excluded)
            if word != NOTHING:
                if node == ABSENT or history != context:
                    node, log_prob = score_word(ranked, context, word)
                words[pos] = word
                self.log_prob[0] += log_prob
                return 1, get_context(ranked, node)
            has_children = ranked.first_child[history] < ranked.first_child[history + 1]
            history = to_int64(ranked.suffix[history])
            if not observed_only or (history == ROOT and has_children):
                return 0, context


register_methods(Sampler, "draw")


@inline_kernel
def _truncate_context(sampler: Sampler, context: int) -> int:
    """Return `context` or, with probability _CONTEXT_DROPOUT, a random non-empty suffix."""
    if draw_uniform(sampler.random) >= _CONTEXT_DROPOUT:
        return to_int64(context)
    nodes, offsets = (
        stack_array(MAX_CHAIN_LENGTH, np.int64),
        stack_array(MAX_CHAIN_LENGTH, np.float64),
    )
    between = get_backoff_chain(sampler.ranked, context, nodes, offsets).length - 2
    return (
        nodes[1 + int(between * draw_uniform(sampler.random))] if between > 0 else to_int64(context)
    )


@inline_kernel
def _draw_word(sampler: Sampler, context: int, excluded: np.ndarray) -> tuple[int, int, float]:
    """Return a word after this context, or NOTHING; its node and its log probability.

    The node is ABSENT where those two are not known.
    """
    ranked, (_, top_k, top_p, observed_only) = sampler.ranked, sampler.params
    if not top_k and top_p == 1:
        node, log_prob = _draw_allowed_node(sampler, context, excluded)
        if node != ABSENT:
            return to_int64(ranked.word[node]), node, log_prob
    nodes, offsets = (
        stack_array(MAX_CHAIN_LENGTH, np.int64),
        stack_array(MAX_CHAIN_LENGTH, np.float64),
    )
    usable = nodes[: 1 if observed_only else MAX_CHAIN_LENGTH]
    chain = get_backoff_chain(ranked, context, usable, offsets)
    if not top_k and top_p < 1:
        masses = stack_array(MAX_CHAIN_LENGTH, np.float64)
        top = compute_chain_masses(sampler.alias_table, chain, masses)
        mass_arguments = ranked, sampler.nucleus, chain, masses, top, excluded
        cutoff = top_p * compute_mass_ahead(*mass_arguments, (np.inf, to_int64(0)))
        for _ in range(_MAX_ATTEMPTS):
            node, log_prob = _draw_allowed_node(sampler, context, excluded)
            if node == ABSENT:
                break
            if (
                compute_mass_ahead(*mass_arguments, (-log_prob, to_int64(ranked.word[node])))
                < cutoff
            ):
                return to_int64(ranked.word[node]), node, log_prob
    # Where rejection keeps failing, list the words: the distribution is the same.
    word, mass = _draw_from_top(sampler, chain, excluded, np.inf)
    if top_p < 1:
        word = _draw_from_top(sampler, chain, excluded, top_p * mass)[0]
    return word, ABSENT, 0.0


@inline_kernel
def _draw_allowed_node(sampler: Sampler, context: int, excluded: np.ndarray) -> tuple[int, float]:
    """Draw a node that is neither shadowed nor excluded, with its log probability; or ABSENT."""
    ranked, observed_only = sampler.ranked, sampler.params.observed_only
    shortest = context if observed_only else ROOT
    choices = ranked.first_child[shortest + 1] - ranked.first_child[shortest]
    for _ in range(min(choices, _MAX_ATTEMPTS)):
        history, longer, offset = to_int64(context), to_int64(ABSENT), 0.0
        while (
            not observed_only
            and draw_uniform(sampler.random) >= sampler.alias_table.direct_fraction[history]
        ):
            longer, offset = history, offset + ranked.backoff[history]
            history = to_int64(ranked.suffix[history])
        node = _draw_child(sampler, history)
        if is_allowed(ranked, longer, ranked.word[node], excluded):
            return node, offset + ranked.log_prob[node]
    return to_int64(ABSENT), 0.0


@inline_kernel
def _draw_child(sampler: Sampler, history: int) -> int:
    first = sampler.ranked.first_child[history]
    count = sampler.ranked.first_child[history + 1] - first
    node = first + int(count * draw_uniform(sampler.random))
    _prefetch_node(
        sampler, node
    )  # usually the result, so overlap its cache misses with the bucket's
    bucket = sampler.alias_table.buckets[node]
    node = select(draw_uniform(sampler.random) < bucket.threshold, node, bucket.alias)
    _prefetch_node(sampler, node)
    return node


@inline_kernel
def _prefetch_node(sampler: Sampler, node: int) -> None:
    """Prefetch the fields of `node` that this step and the next will read."""
    ranked = sampler.ranked
    prefetch(ranked.word, node)
    prefetch(ranked.log_prob, node)
    prefetch(ranked.suffix, node)
    context = min(node, len(ranked.backoff))
    prefetch(ranked.backoff, context)
    prefetch(ranked.first_child, context)
    prefetch(sampler.alias_table.direct_fraction, context)


@kernel
def _draw_from_top(
    sampler: Sampler, chain: BackoffChain, excluded: np.ndarray, max_mass: float
) -> tuple[int, float]:
    """Draw among the best words, up to top-k or a total of `max_mass`; also return the total.

    This is weighted reservoir sampling, with masses relative to the best word's.
    """
    ranked, cursors = sampler.ranked, stack_array(MAX_CHAIN_LENGTH, np.int64)
    reset_cursors(ranked, chain, cursors)
    drawn, min_cost, mass = NOTHING, np.inf, 0.0
    for _ in range(sampler.params.top_k or ranked.count_ids()):
        cost, word = pop_best(ranked, chain, cursors, excluded)
        if word == NOTHING or mass >= max_mass:
            break
        min_cost = min(min_cost, cost)
        weight = math.exp((min_cost - cost) / sampler.params.temperature)
        mass += weight
        if draw_uniform(sampler.random) * mass < weight:
            drawn = word
    return drawn, mass
