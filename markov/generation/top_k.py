"""List the most probable words after a context, without a pass over the vocabulary.

A *context* is the node of the longest n-gram below the top order that a path ends with. The
*back-off chain* of the context "我 爱" is "我 爱", "爱" and "" (the root). A word takes its
probability from the first context in the chain that has it as a child, and is *shadowed* in the
later ones: if "我 爱 猫" is a trigram, the bigram "爱 猫" must not list 猫 again. The trie holds
every suffix, so checking the previous context in the chain is enough.
"""

from typing import NamedTuple, Self

import numpy as np

from markov import limits
from markov.kernels.intrinsics import stack_array
from markov.kernels.jit import inline_kernel, register_jitable, register_methods, to_int64
from markov.scoring.lookup import make_lookup
from markov.search import NOTHING
from markov.search.constraints import bisect_left
from markov.table import Table
from markov.trie import ABSENT, ROOT, find_child

MAX_CHAIN_LENGTH = limits.ORDER


class RankedTrie(NamedTuple):
    """A table's arrays, plus suffix links and children sorted by probability.

    It implements `search.beam.BestSuccessors`, whose methods only kernels can call.
    """

    word: np.ndarray  # (nodes,)
    first_child: np.ndarray  # (contexts + 1,)
    log_prob: np.ndarray  # (nodes,)
    backoff: np.ndarray  # (contexts,)
    suffix: np.ndarray  # (nodes,)
    by_rank: np.ndarray  # (nodes,) the nodes again, with each context's children best first

    @classmethod
    def from_table(cls, table: Table) -> Self:
        trie, bits = table.trie, (0 - table.log_prob).view(np.int32)
        sortable = bits ^ (bits >> 31 & 0x7FFFFFFF)  # integers that sort as these floats do
        keys = (trie.compute_parents().astype(np.int64) << 32) + sortable
        keys[ROOT] = -(1 << 32)
        by_rank = keys.argsort(kind="stable").astype(np.int32)
        suffix = trie.compute_suffixes().clip(ROOT)  # a malformed file may lack some
        return cls(trie.word, trie.first_child, table.log_prob, table.backoff, suffix, by_rank)

    def count_ids(self) -> int:
        return self.first_child[1] - 1

    def find_best(self, context: int, excluded: np.ndarray, k: int) -> list[tuple[float, int]]:
        """Return the `k` best (log probability, word) pairs that are not `excluded`."""
        nodes, offsets = (
            stack_array(MAX_CHAIN_LENGTH, np.int64),
            stack_array(MAX_CHAIN_LENGTH, np.float64),
        )
        chain, cursors = (
            get_backoff_chain(self, context, nodes, offsets),
            stack_array(MAX_CHAIN_LENGTH, np.int64),
        )
        reset_cursors(self, chain, cursors)
        found = [(0.0, 0) for _ in range(0)]
        while len(found) < k:
            cost, word = pop_best(self, chain, cursors, excluded)
            if word == NOTHING:
                break
            found.append((-cost, word))
        return found

    def get_next_context(self, context: int, word: int) -> int:
        """Return the context after appending `word`."""
        return get_context(self, score_word(self, context, word)[0])


register_jitable(bisect_left)
register_methods(RankedTrie, "count_ids", "get_next_context")
register_methods(RankedTrie, "find_best", allocates=True)


class BackoffChain(NamedTuple):
    length: int
    node: np.ndarray  # the longest first
    offset: np.ndarray  # the sum of the back-off weights of the longer contexts


@inline_kernel
def _find_node(ranked: RankedTrie, context: int, word: int) -> int:
    return find_child(ranked.word, ranked.first_child, context, word)


@inline_kernel
def _get_log_prob(ranked: RankedTrie, node: int) -> float:
    return ranked.log_prob[node]


@inline_kernel
def _back_off(ranked: RankedTrie, context: int) -> tuple[float, int]:
    return ranked.backoff[context], to_int64(ranked.suffix[context])


_look_up = make_lookup(_find_node, _get_log_prob, _back_off)


@inline_kernel
def score_word(ranked: RankedTrie, context: int, word: int) -> tuple[int, float]:
    """Return the node of the longest n-gram that matches, and log p(word | context)."""
    log_prob, node, _ = _look_up(ranked, to_int64(context), word)
    return node, log_prob


@inline_kernel
def get_context(ranked: RankedTrie, node: int) -> int:
    return node if node < len(ranked.backoff) else to_int64(ranked.suffix[node])


@inline_kernel
def get_backoff_chain(
    ranked: RankedTrie, context: int, node: np.ndarray, offset: np.ndarray
) -> BackoffChain:
    """Return the back-off chain of `context`, up to `len(node)` entries."""
    length, node[0], offset[0] = 1, context, 0.0
    while length < len(node) and node[length - 1] != ROOT:
        node[length] = ranked.suffix[node[length - 1]]
        offset[length] = offset[length - 1] + ranked.backoff[node[length - 1]]
        length += 1
    return BackoffChain(length, node, offset)


@inline_kernel
def get_longer_context(chain: BackoffChain, index: int) -> int:
    """Return the previous context in the chain, or ABSENT for the first."""
    return chain.node[index - 1] if index else ABSENT


@inline_kernel
def is_shadowed(ranked: RankedTrie, longer: int, word: int) -> bool:
    return longer != ABSENT and find_child(ranked.word, ranked.first_child, longer, word) != ABSENT


@inline_kernel
def is_allowed(ranked: RankedTrie, longer: int, word: int, excluded: np.ndarray) -> bool:
    """Return whether `word` is neither in the sorted `excluded` nor shadowed by `longer`."""
    index = bisect_left(excluded, len(excluded), word)
    if index < len(excluded) and excluded[index] == word:
        return False
    return not is_shadowed(ranked, longer, word)


@inline_kernel
def get_sort_key(
    ranked: RankedTrie, chain: BackoffChain, index: int, node: int
) -> tuple[float, int]:
    """Return a candidate's cost and word: smaller is better."""
    return -(chain.offset[index] + ranked.log_prob[node]), to_int64(ranked.word[node])


@inline_kernel
def reset_cursors(ranked: RankedTrie, chain: BackoffChain, cursors: np.ndarray) -> None:
    """Point each of `cursors` at the best child, in `by_rank`, of one context of the chain."""
    for index in range(chain.length):
        cursors[index] = ranked.first_child[chain.node[index]]


@inline_kernel
def pop_best(
    ranked: RankedTrie, chain: BackoffChain, cursors: np.ndarray, excluded: np.ndarray
) -> tuple[float, int]:
    """Return the sort key of the best remaining word, or NOTHING: one step of a k-way merge.

    cursors: from `reset_cursors`; advanced past that word
    """
    while True:
        best, best_index = (np.inf, to_int64(NOTHING)), -1
        for index in range(chain.length):
            if cursors[index] < ranked.first_child[chain.node[index] + 1]:
                key = get_sort_key(ranked, chain, index, ranked.by_rank[cursors[index]])
                if key < best:
                    best, best_index = key, index
        if best_index < 0:
            return best
        cursors[best_index] += 1
        if is_allowed(ranked, get_longer_context(chain, best_index), best[1], excluded):
            return best
