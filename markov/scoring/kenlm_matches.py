"""Match a block of tokens in a KenLM file, one order at a time, for the back-off lookup.

KenLM finds an n-gram from its last word backwards, so each order extends the previous order's
matches by one word to the left.
"""

from typing import NamedTuple

import numpy as np

from markov.kernels.intrinsics import select, stack_array
from markov.kernels.jit import inline_kernel, kernel
from markov.limits import KENLM_ORDER
from markov.scoring.lookup import make_lookup
from markov.storage.kenlm_binary import fields
from markov.storage.kenlm_binary.fields import BATCH_SIZE
from markov.storage.kenlm_binary.tables import Tables, find_ngrams
from markov.table.backoff import LN_10
from markov.trie import ABSENT

ENTRY_CAPACITY = KENLM_ORDER * BATCH_SIZE


class Matches(NamedTuple):
    """The n-grams that end at each position. A context is (the position after it, its length)."""

    tables: Tables
    entries: np.ndarray  # (ENTRY_CAPACITY,) one row for each order; the first is the words
    orders: np.ndarray  # (tokens,) the length of the longest n-gram


@kernel
def match_ngrams(matches: Matches, max_orders: np.ndarray) -> None:
    """Complete `matches`, whose words are set, up to `max_orders[t]` at each position t.

    A position at which that is 0 is only context for later ones. It never exceeds t + 1.
    """
    tables, entries, orders = matches
    positions, found = stack_array(BATCH_SIZE, np.int64), stack_array(BATCH_SIZE, np.int64)
    words, suffixes = stack_array(BATCH_SIZE, np.int64), stack_array(BATCH_SIZE, np.int64)
    matched = 0
    for t in range(len(max_orders)):
        fields.prefetch_entry(tables.data, tables.levels[1], entries[t])
        positions[matched], orders[t] = t, select(max_orders[t] > 0, 1, KENLM_ORDER)
        matched += max_orders[t] > 0
    for order in range(2, len(tables.levels)):
        row, pending = entries[(order - 2) * BATCH_SIZE :], 0
        for i in range(matched):
            t = positions[i]
            positions[pending], suffixes[pending] = t, row[t]
            words[pending] = entries[max(t - order + 1, 0)]
            # An n-gram can be present only if its prefix and its suffix both are.
            pending += (max_orders[t] >= order) & (orders[max(t - 1, 0)] >= order - 1)
        if not pending:
            break
        find_ngrams(tables, order, words[:pending], suffixes[:pending], found)
        matched = 0
        for i in range(pending):
            t = positions[i]
            row[BATCH_SIZE + t], positions[matched] = found[i], t
            orders[t] += found[i] != ABSENT
            matched += found[i] != ABSENT


@inline_kernel
def get_entry(matches: Matches, position: int, order: int) -> int:
    return matches.entries[(order - 1) * BATCH_SIZE + position]


@inline_kernel
def _read_backoff(matches: Matches, position: int, order: int) -> int:
    entry = get_entry(matches, position, order)
    return fields.read_backoff_bits(matches.tables.data, matches.tables.levels[order], entry)


@inline_kernel
def _find_match(matches: Matches, context: tuple[int, int], word: int) -> int:
    """Return the n-gram's index in `entries`."""
    position, length = context
    return length * BATCH_SIZE + position if length < matches.orders[position] else ABSENT


@inline_kernel
def _get_log_prob(matches: Matches, index: int) -> float:
    level = matches.tables.levels[index // BATCH_SIZE + 1]
    return fields.read_log_prob(matches.tables.data, level, matches.entries[index])


@inline_kernel
def _back_off(matches: Matches, context: tuple[int, int]) -> tuple[float, tuple[int, int]]:
    position, length = context
    return fields.to_float(_read_backoff(matches, position - 1, length)), (position, length - 1)


_look_up = make_lookup(_find_match, _get_log_prob, _back_off)


@inline_kernel
def score_position(matches: Matches, position: int, state_length: int) -> tuple[float, int, int]:
    """Score a word after a state of the `state_length` words before it.

    Return its natural log probability, the matched n-gram's length and the next state's.
    """
    log_prob, _, context = _look_up(matches, (position, state_length), 0)
    length = min(context[1] + 1, len(matches.tables.levels) - 2)
    while length and _read_backoff(matches, position, length) == fields.SIGN_BIT:
        length -= 1
    return LN_10 * log_prob, context[1] + 1, length
