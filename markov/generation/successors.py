"""Compile `markov.search` for a back-off table, with the table's own word ids."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from markov import search
from markov.generation.sampler import Sampler, SamplingParams
from markov.generation.sampling_tables import UNUSED_NUCLEUS, AliasTable, NucleusTable
from markov.generation.top_k import RankedTrie, get_context, score_word
from markov.kernels import rng
from markov.kernels.jit import (
    UncheckedKernel,
    inline_kernel,
    kernel,
    register_jitable,
    register_methods,
    to_int64,
)
from markov.search import NOTHING, Beam, Phrases, SearchConstraints, Tree, beam
from markov.search.constraints import insert_sorted
from markov.table import Table
from markov.trie import ROOT
from markov.vocabulary import END_ID, START_ID

register_methods(Tree, "ends_with", "has_same_suffix")
register_methods(Phrases, "count_phrases", "matches_at", "list_completing")
register_methods(SearchConstraints, "get_max_excluded", "list_excluded")
register_jitable(insert_sorted)
register_jitable(search.sample)
register_jitable(beam.push_candidates, allocates=True)
register_jitable(beam.advance_beam, allocates=True)

_BATCH_WORDS = 1 << 12
_START = np.array([START_ID], np.int32)


class Prefix(NamedTuple):
    ids: np.ndarray  # `<s>` and the prefix
    context: int  # after them
    log_prob: float  # of the prefix


class SampledPaths(NamedTuple):
    """A batch of sampled paths, concatenated."""

    words: np.ndarray  # their steps, without `</s>`
    bounds: np.ndarray  # (paths + 1,) where each starts in `words`
    log_probs: np.ndarray  # (paths,) of their steps and `</s>`
    stops: np.ndarray  # (paths,) `</s>`, a stop word's last id, or NOTHING if cut short


class Successors:
    def __init__(self, table: Table) -> None:
        self.ranked = ranked = RankedTrie.from_table(table)
        self._vocabulary_size, trie = len(table.lexicon), table.trie
        # For the latest two temperatures only, as each is the size of the model.
        self._get_alias_table = alias_table = lru_cache(2)(partial(AliasTable.from_trie, ranked))
        self._get_nucleus = lru_cache(2)(
            lambda temperature: NucleusTable.from_trie(trie, ranked, alias_table(temperature))
        )

    def score_prefix(self, ids: list[int]) -> Prefix:
        array = np.array(ids, np.int32)
        return Prefix(array, *_score_prefix.call(self.ranked, array))

    def find_best(self, ids: list[int], k: int) -> list[tuple[float, int]]:
        """Return the `k` best (log probability, id) pairs after `ids`, never `<s>`."""
        return _find_best.call(
            self.ranked, np.array(ids, np.int32), _START, min(k, self._vocabulary_size)
        )

    def beam_search(self, start: Prefix, constraints: SearchConstraints, width: int) -> Beam:
        return search.beam_search(
            self.ranked, constraints, start.ids, start.context, width, _advance_beam
        )

    def score_ends(self, contexts: np.ndarray) -> np.ndarray:
        """Return the log probability of `</s>` after each context."""
        log_probs = np.empty(len(contexts))
        _score_ends(self.ranked, contexts, log_probs)
        return log_probs

    def create_sampler(self, params: SamplingParams, random: np.ndarray) -> Sampler:
        needs_nucleus = params.top_p < 1 and not params.top_k
        nucleus = self._get_nucleus(params.temperature) if needs_nucleus else UNUSED_NUCLEUS
        alias_table = self._get_alias_table(params.temperature)
        return Sampler(self.ranked, alias_table, nucleus, params, random, np.zeros(1))


def sample_paths(
    sampler: Sampler, start: Prefix, constraints: SearchConstraints, n: int
) -> SampledPaths:
    """Sample between 1 and `n` paths: as many as fit a batch of about _BATCH_WORDS words."""
    scratch, words, bounds, log_probs, stops = _allocate_buffers(start, constraints, n)
    count = _sample_paths.call(
        sampler, constraints, start.ids, start.context, scratch, words, bounds, log_probs, stops
    )
    return SampledPaths(
        words[: bounds[count]], bounds[: count + 1], log_probs[:count], stops[:count]
    )


class SeededPathSampler:
    """Samples one path for each seed, into buffers that it reuses. It is not thread-safe."""

    def __init__(
        self,
        successors: Successors,
        params: SamplingParams,
        start: Prefix,
        constraints: SearchConstraints,
    ) -> None:
        self.params, self._state = params, bytearray(8)
        sampler = successors.create_sampler(params, np.frombuffer(self._state, np.uint64))
        buffers = _allocate_buffers(start, constraints, 1)
        self._arguments = sampler, constraints, start.ids, start.context, *buffers
        self._words, self._bounds, self._log_probs = buffers[1], buffers[2].data, buffers[3].data

    def sample_path(self, seed: int) -> tuple[np.ndarray, float]:
        """Return the steps, which the next call overwrites, and their log probability."""
        self._state[:] = rng.hash_seed(seed)
        _sample_paths.call(*self._arguments)
        return self._words[: self._bounds[1]], self._log_probs[0]


def _allocate_buffers(
    start: Prefix, constraints: SearchConstraints, n: int
) -> tuple[np.ndarray, ...]:
    """Return the arrays that `_sample_paths` writes, for up to `n` paths."""
    max_length = len(start.ids) + constraints.max_steps
    scratch = np.empty(2 * max_length + constraints.get_max_excluded(max_length), np.int32)
    n = min(n, _BATCH_WORDS)
    words = np.empty(min(n * constraints.max_steps, _BATCH_WORDS + constraints.max_steps), np.int32)
    return scratch, words, np.empty(n + 1, np.int64), np.empty(n), np.empty(n, np.int32)


def _estimate_sampling_work(
    sampler: Sampler, constraints: SearchConstraints, *arguments: Any
) -> int:
    """Return the maximum number of steps, weighted by the loops that options add to each."""
    *_, words, _, _, _ = arguments
    scanned = constraints.get_max_excluded(constraints.max_steps) + 8 * sampler.params.top_k
    return len(words) * (1 + scanned // 64)


@partial(UncheckedKernel, sized_by=_estimate_sampling_work)
def _sample_paths(
    sampler: Sampler,
    constraints: SearchConstraints,
    start: np.ndarray,
    context: int,
    scratch: np.ndarray,
    words: np.ndarray,
    bounds: np.ndarray,
    log_probs: np.ndarray,
    stops: np.ndarray,
) -> int:
    """Fill the arrays of `SampledPaths` up to their capacity; return the number of paths.

    scratch: space for the longest path, its parent links, and the excluded ids
    """
    prefix_length, max_length = len(start), len(start) + constraints.max_steps
    path, excluded = (
        Tree(scratch[:max_length], scratch[max_length : 2 * max_length]),
        scratch[2 * max_length :],
    )
    for node in range(max_length):
        path.parent[node] = node - 1
    for node in range(prefix_length):
        path.word[node] = start[node]
    count = pos = bounds[0] = 0
    while count < len(log_probs) and pos + constraints.max_steps <= len(words):
        sampler.log_prob[0] = 0
        last = search.sample(sampler, constraints, path, prefix_length - 1, context, excluded)
        is_stopped = last >= prefix_length and constraints.stops.matches_at(path, last)
        stops[count] = path.word[last] if is_stopped else NOTHING
        steps = path.word[prefix_length : last + (path.word[last] != END_ID)]
        log_probs[count] = sampler.log_prob[0]
        if path.word[last] != END_ID:
            end = score_words(sampler.ranked, context, steps)[0]
            log_probs[count] += score_word(sampler.ranked, end, END_ID)[1]
        for word in steps:
            words[pos] = word
            pos += 1
        count += 1
        bounds[count] = pos
    return count


@inline_kernel
def score_words(ranked: RankedTrie, context: int, words: np.ndarray) -> tuple[int, float]:
    """Return the context after these words, and their log probability."""
    total = 0.0
    for word in words:
        node, log_prob = score_word(ranked, context, word)
        context, total = get_context(ranked, node), total + log_prob
    return context, total


@partial(UncheckedKernel, sized_by="ids")
def _score_prefix(ranked: RankedTrie, ids: np.ndarray) -> tuple[int, float]:
    return score_words(ranked, ranked.get_next_context(ROOT, ids[0]), ids[1:])


@partial(kernel, sized_by="contexts")
def _score_ends(ranked: RankedTrie, contexts: np.ndarray, log_probs: np.ndarray) -> None:
    for i in range(len(contexts)):
        log_probs[i] = score_word(ranked, contexts[i], END_ID)[1]


@partial(UncheckedKernel, allocates=True, sized_by=lambda ranked, ids, excluded, k: k)
def _find_best(
    ranked: RankedTrie, ids: np.ndarray, excluded: np.ndarray, k: int
) -> list[tuple[float, int]]:
    return ranked.find_best(score_words(ranked, to_int64(ROOT), ids)[0], excluded, k)


@partial(kernel, allocates=True, sized_by="tree")
def _advance_beam(
    ranked: RankedTrie,
    constraints: SearchConstraints,
    width: int,
    tree: Beam,
    size: int,
    live: np.ndarray,
) -> tuple[int, np.ndarray]:
    return beam.advance_beam(ranked, constraints, width, tree, size, live)
