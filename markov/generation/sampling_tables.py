"""Sampling tables for a model's probabilities raised to the power 1 / temperature.

Both have the size of the model, and are built at the first draw with that temperature.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from markov.generation.top_k import (
    BackoffChain,
    RankedTrie,
    get_longer_context,
    get_sort_key,
    is_shadowed,
)
from markov.kernels.intrinsics import select
from markov.kernels.jit import inline_kernel, kernel, to_int64
from markov.trie import ABSENT, ROOT, Trie, find_child

_BUCKET = np.dtype([("threshold", np.float32), ("alias", np.int32)], align=True)


class AliasTable(NamedTuple):
    """Walker's alias table for each context's children, which samples one in constant time.

    Each child has a bucket. A uniform draw below the bucket's `threshold` selects that child, and
    any other selects the bucket's `alias`.
    """

    temperature: float
    buckets: np.ndarray  # (nodes,)
    log_total: np.ndarray  # (contexts,) the log of all its children's mass, times the temperature
    direct_fraction: np.ndarray  # (contexts,) its children's fraction of its back-off chain's mass

    @classmethod
    def from_trie(cls, ranked: RankedTrie, temperature: float) -> Self:
        buckets, log_total = np.empty(len(ranked.word), _BUCKET), np.empty(len(ranked.backoff))
        alias_table = cls(temperature, buckets, log_total, np.empty(len(log_total)))
        _fill_buckets(ranked, alias_table, np.empty(ranked.count_ids()))
        _fill_direct_fractions(ranked, alias_table, np.empty(len(log_total)))
        return alias_table


@kernel
def _fill_buckets(ranked: RankedTrie, alias_table: AliasTable, weights: np.ndarray) -> None:
    """Fill `buckets` and `log_total`. `weights`, of shape (V,), is scratch space."""
    temperature, buckets, log_total, _ = alias_table
    for context in range(len(log_total)):
        first = to_int64(ranked.first_child[context])
        count = ranked.first_child[context + 1] - first
        if count < 2:
            log_total[context] = ranked.log_prob[first] if count else -np.inf
            if count:
                buckets[first].threshold, buckets[first].alias = 1, first
            continue
        # Masses are relative to the best child's, so that a low temperature cannot make all 0.
        best, mass = np.float64(ranked.log_prob[ranked.by_rank[first]]), 0.0
        for i in range(count):
            weights[i] = math.exp((ranked.log_prob[ranked.by_rank[first + i]] - best) / temperature)
            mass += weights[i]
        log_total[context] = best + temperature * math.log(mass)
        for i in range(count):
            weights[i] *= count / mass
        # Pair each underfull bucket with an overfull one, which may then become underfull.
        overfull, underfull = 0, count - 1
        while overfull < underfull:
            if weights[overfull] < 1:
                filled, overfull = overfull, overfull + 1
            else:
                filled, underfull = underfull, underfull - 1
            bucket = buckets[ranked.by_rank[first + filled]]
            bucket.threshold, bucket.alias = weights[filled], ranked.by_rank[first + overfull]
            weights[overfull] -= 1 - weights[filled]
        last = ranked.by_rank[first + overfull]
        buckets[last].threshold, buckets[last].alias = 1, last


@kernel
def _fill_direct_fractions(
    ranked: RankedTrie, alias_table: AliasTable, log_all: np.ndarray
) -> None:
    """Fill `direct_fraction`. `log_all`, (contexts,), receives `log_total` for whole chains."""
    temperature, _, log_total, direct_fraction = alias_table
    log_all[ROOT], direct_fraction[ROOT] = log_total[ROOT], 1
    for context in range(ROOT + 1, len(log_all)):  # a suffix comes before its context
        direct, backed_off = (
            log_total[context],
            ranked.backoff[context] + log_all[ranked.suffix[context]],
        )
        if direct == -np.inf:
            log_all[context], direct_fraction[context] = backed_off, 0
        else:
            odds = math.exp(-abs(direct - backed_off) / temperature)  # of the lighter part
            log_all[context] = max(direct, backed_off) + temperature * math.log1p(odds)
            direct_fraction[context] = (1 if direct >= backed_off else odds) / (1 + odds)


@inline_kernel
def compute_chain_masses(alias_table: AliasTable, chain: BackoffChain, masses: np.ndarray) -> float:
    """Fill `masses` for each context of the chain, relative to the largest; return its log."""
    top = -np.inf
    for index in range(chain.length):
        masses[index] = chain.offset[index] + alias_table.log_total[chain.node[index]]
        top = max(top, masses[index])
    for index in range(chain.length):
        masses[index] = math.exp((masses[index] - top) / alias_table.temperature)
    return top


class NucleusTable(NamedTuple):
    """Prefix sums with which top-p computes the mass ahead of a word without listing words.

    A *rank* is an index into `RankedTrie.by_rank`. The words ahead are a context's best
    children, less the shadowed ones. If "我 爱" has the children 猫 and 狗, they shadow the
    bigrams "爱 猫" and "爱 狗". `shadowed` holds the sorted ranks of those bigrams, at the
    indexes of the trigrams. A binary search there and a subtraction in
    `shadowed_cumulative` give the shadowed mass ahead of any rank.
    """

    temperature: float
    cumulative: (
        np.ndarray
    )  # (nodes + 1,) prefix sums by rank of each node's fraction of its context
    shadowed: np.ndarray  # (nodes,)
    shadowed_cumulative: np.ndarray  # (nodes + 1,) the same sums in the order of `shadowed`

    @classmethod
    def from_trie(cls, trie: Trie, ranked: RankedTrie, alias_table: AliasTable) -> Self:
        rank, parents = np.empty_like(ranked.by_rank), trie.compute_parents()
        rank[ranked.by_rank] = np.arange(len(rank), dtype=np.int32)
        keys = parents.astype(np.int64) << 32 | rank[ranked.suffix]
        shadowed = np.sort(keys, kind="stable").astype(np.int32)
        log_fractions = (ranked.log_prob[ranked.by_rank] - alias_table.log_total[parents]).clip(
            max=0
        )
        fractions = np.exp(log_fractions / alias_table.temperature)
        cumulative, shadowed_cumulative = (
            np.append(0, x.cumsum()) for x in (fractions, fractions[shadowed])
        )
        return cls(alias_table.temperature, cumulative, shadowed, shadowed_cumulative)


UNUSED_NUCLEUS = NucleusTable(1.0, np.empty(0), np.empty(0, np.int32), np.empty(0))


@kernel
def compute_mass_ahead(
    ranked: RankedTrie,
    nucleus: NucleusTable,
    chain: BackoffChain,
    masses: np.ndarray,
    top: float,
    excluded: np.ndarray,
    limit: tuple[float, int],
) -> float:
    """Return the tempered mass of a context's allowed words that rank ahead of `limit`.

    masses, top: from `compute_chain_masses`; the result is relative to `top` too
    excluded: (any,) distinct ids
    limit: a cost and a word, from `get_sort_key`
    """
    word, first_child = ranked.word, ranked.first_child
    mass = 0.0
    for index in range(chain.length):
        context = chain.node[index]
        first = low = first_child[context]
        high = first_child[context + 1]
        while low < high:
            middle = (low + high) >> 1
            if get_sort_key(ranked, chain, index, ranked.by_rank[middle]) < limit:
                low = middle + 1
            else:
                high = middle
        if low == first:
            continue
        fraction = nucleus.cumulative[low] - nucleus.cumulative[first]
        if index:
            start = end = first_child[chain.node[index - 1]]
            count = first_child[chain.node[index - 1] + 1] - start
            while count:
                half = count >> 1
                ahead = nucleus.shadowed[end + half] < low
                end, count = select(ahead, end + count - half, end), half
            fraction -= nucleus.shadowed_cumulative[end] - nucleus.shadowed_cumulative[start]
        mass += masses[index] * fraction
        for excluded_word in excluded:
            node = find_child(word, first_child, context, excluded_word)
            if node != ABSENT and not is_shadowed(
                ranked, get_longer_context(chain, index), excluded_word
            ):
                key = get_sort_key(ranked, chain, index, node)
                mass -= math.exp((-key[0] - top) / nucleus.temperature) if key < limit else 0.0
    return mass
