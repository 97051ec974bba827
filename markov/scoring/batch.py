"""Score text against a table, through a hash index of its n-grams.

Cache misses dominate, so about a thousand tokens are matched together, one order at a time, with
their slots prefetched. The back-off lookup then runs over those matches.
"""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from markov import limits
from markov.kernels.intrinsics import prefetch, stack_array
from markov.kernels.jit import bind_kernel, inline_kernel, kernel, to_int64
from markov.scoring.lookup import make_lookup
from markov.scoring.protocols import MAX_SHORT_BYTES, NO_NEWLINE, LineScorer, Scores
from markov.spans import find_spans
from markov.table import Table
from markov.table.hash_index import (
    NOT_FOUND,
    PREFETCH_DISTANCE,
    build_index,
    find_in_bucket,
    get_home_bucket,
    get_next_bucket,
    is_full,
    pack_key,
)
from markov.trie import ABSENT
from markov.vocabulary import END_ID, START_ID
from markov.word_table import LexiconArrays, add_sentence_markers, find_ids

_BLOCK_TOKENS = 1024
_ORDER = limits.ORDER
_STACK_CAPACITY = MAX_SHORT_BYTES + 8


class BatchScorer(LineScorer):
    """Scores segmented text. Builds the table's hash index unless `slots` is given."""

    def __init__(self, table: Table, slots: np.ndarray | None = None) -> None:
        self.lexicon, self._order = table.lexicon, table.trie.order
        self.slots = build_index(table) if slots is None else slots

    def score_ids(self, ids: np.ndarray, order: int | None = None) -> np.ndarray:
        """Return each id's log probability after those before it, using n-grams up to `order`."""
        log_probs, orders = np.empty(len(ids)), np.empty(len(ids), np.int8)
        order = min(order or self._order, self._order)
        _score_ids(ids, self.slots, len(self.lexicon), order, True, log_probs, orders)
        return log_probs

    @cached_property
    def score_short(self) -> Any:
        model = (*self.lexicon.arrays, len(self.lexicon), self.slots, self._order)
        return bind_kernel(_score_short, model, (b"", True, True))

    def _fill_scores(self, *arguments: object) -> tuple[int, int]:
        model = self.lexicon.arrays, len(self.lexicon), self.slots, self._order
        return _score_text(model, *arguments)


class _Matches(NamedTuple):
    """The n-grams found in one block. A context is (the position after it, its length)."""

    slots: np.ndarray
    slot_of: np.ndarray  # (orders, tokens) the slot of each n-gram that ends at each position
    orders: np.ndarray  # (tokens,) the length of the longest of those


@inline_kernel
def _find_match(matches: _Matches, context: tuple[int, int], word: int) -> int:
    position, length = context
    return (
        to_int64(matches.slot_of[length, position]) if length < matches.orders[position] else ABSENT
    )


@inline_kernel
def _get_log_prob(matches: _Matches, slot: int) -> float:
    return matches.slots[slot].log_prob


@inline_kernel
def _back_off(matches: _Matches, context: tuple[int, int]) -> tuple[float, tuple[int, int]]:
    position, length = context
    return matches.slots[matches.slot_of[length - 1, position - 1]].backoff, (position, length - 1)


_look_up = make_lookup(_find_match, _get_log_prob, _back_off)


@inline_kernel
def _match_ngrams(
    ids: np.ndarray, vocabulary_size: int, max_order: int, bos: bool, matches: _Matches
) -> None:
    """Fill `matches` for at most _BLOCK_TOKENS ids, one order at a time."""
    slots, slot_of, orders = matches
    # The positions that matched at the previous order, and the probes that are still pending.
    position = stack_array(_BLOCK_TOKENS, np.int64)
    probe_position = stack_array(_BLOCK_TOKENS, np.int64)
    buckets, keys = stack_array(_BLOCK_TOKENS, np.int64), stack_array(_BLOCK_TOKENS, np.int64)
    matched = 0
    for t in range(len(ids)):
        prefetch(slots, ids[t])
        position[matched], slot_of[0, t], orders[t] = t, ids[t], 1
        matched += bos | (ids[t] != START_ID)
    for order in range(2, max_order + 1):
        pending = 0
        for i in range(matched):
            t = position[i] + 1
            if t < len(ids):
                probe_position[pending] = t
                keys[pending] = pack_key(slot_of[order - 2, t - 1], ids[t])
                buckets[pending] = get_home_bucket(keys[pending], slots, vocabulary_size)
                # An n-gram can be present only if its prefix and its suffix both are.
                pending += (orders[t] == order - 1) & (ids[t] != START_ID)
        matched = 0
        while pending:
            for i in range(min(pending, PREFETCH_DISTANCE)):
                prefetch(slots, buckets[i])
            probe_count, pending = pending, 0
            for i in range(probe_count):
                prefetch(slots, buckets[min(i + PREFETCH_DISTANCE, probe_count - 1)])
                # Branch-free: a whole bucket is compared, and both outcomes are written.
                t, key, bucket = probe_position[i], keys[i], buckets[i]
                found = find_in_bucket(slots, bucket, key)
                position[matched], slot_of[order - 1, t] = t, found
                matched += found != NOT_FOUND
                probe_position[pending], keys[pending] = t, key
                buckets[pending] = get_next_bucket(bucket, slots, vocabulary_size)
                pending += (found == NOT_FOUND) & is_full(slots, bucket)
        for i in range(matched):
            orders[position[i]] = order


@kernel
def _score_ids(
    ids: np.ndarray,
    slots: np.ndarray,
    vocabulary_size: int,
    order: int,
    bos: bool,
    log_probs: np.ndarray,
    orders: np.ndarray,
) -> None:
    """Score each token after those before it. No n-gram reaches back past a `<s>`.

    ids: (tokens,)
    slots: the index, whose first `vocabulary_size` slots are the unigrams
    order: the longest n-gram to look for
    bos: whether `<s>` is context, or only separates the lines
    log_probs, orders: (tokens,) receive each log probability, and the matched n-gram's length
    """
    slot_of = stack_array((_ORDER, _BLOCK_TOKENS), np.uint32)
    # Last block first: a block's first tokens lack context, and the previous block overlaps them.
    for stop in range(len(ids), 0, order - 1 - _BLOCK_TOKENS):
        start = max(stop - _BLOCK_TOKENS, 0)
        matches = _Matches(slots, slot_of, orders[start:stop])
        _match_ngrams(ids[start:stop], vocabulary_size, order, bos, matches)
        length = 0  # of the longest context
        for t in range(start, stop):
            log_probs[t] = _look_up(matches, (t - start, length), ids[t])[0]
            length = min(orders[t], order - 1) * (bos | (ids[t] != START_ID))
        if not start:
            break


@inline_kernel
def sum_lines(scores: Scores, count: int, eos: bool) -> int:
    """Zero the unscored markers among `count` tokens, fill `totals`, and count the lines."""
    ids, log_probs, _, totals = scores
    lines, total = -1, 0.0
    for t in range(count):
        if ids[t] == START_ID:
            lines, total, log_probs[t] = lines + 1, 0.0, 0.0
        elif not eos and ids[t] == END_ID:
            log_probs[t] = 0.0
        total += log_probs[t]
        totals[lines] = total
    return lines + 1


def make_sentence_scorer(score_text: Any) -> Any:
    """Wrap a kernel such as `_score_text`, to score up to MAX_SHORT_BYTES with stack buffers."""

    @inline_kernel
    def score_sentence(model: Any, text: bytes, bos: bool, eos: bool) -> float:
        spans = stack_array((_STACK_CAPACITY, 2), np.int32)
        tokens = stack_array(_STACK_CAPACITY, np.int32)
        scores = Scores(
            stack_array(_STACK_CAPACITY, np.int32),
            stack_array(_STACK_CAPACITY, np.float64),
            stack_array(_STACK_CAPACITY, np.int8),
            stack_array(1, np.float64),
        )
        score_text(model, text, NO_NEWLINE, True, bos, eos, spans, tokens, scores)
        return scores.totals[0]

    return score_sentence


@partial(kernel, sized_by="text")
def _score_text(
    model: tuple[LexiconArrays, int, np.ndarray, int],
    text: bytes,
    newline: int,
    keep_empty: bool,
    bos: bool,
    eos: bool,
    spans: np.ndarray,
    tokens: np.ndarray,
    scores: Scores,
) -> tuple[int, int]:
    """Fill `scores`, and return how many tokens and lines that took.

    It is one call from bytes to totals, so that a thread takes the GIL once per block.

    model: the lexicon, its size, the index and the order
    newline: the byte that ends a sentence, or NO_NEWLINE
    spans, tokens: (bytes + 2, 2) and (bytes + 2,) scratch space
    scores: arrays with capacity for every token and both markers of every line
    """
    (lexicon, vocabulary_size, slots, order), (ids, log_probs, orders, _) = model, scores
    count = find_spans(text, newline, tokens, spans)
    find_ids(text, spans[:count], lexicon, tokens)
    count = add_sentence_markers(tokens[:count], ids, keep_empty)
    _score_ids(ids[:count], slots, vocabulary_size, order, bos, log_probs, orders)
    return count, sum_lines(scores, count, eos)


_score_sentence = make_sentence_scorer(_score_text)


@partial(kernel, nogil=False, sized_by="text")
def _score_short(
    word_slots: np.ndarray,
    word_bytes: np.ndarray,
    offsets: np.ndarray,
    vocabulary_size: int,
    slots: np.ndarray,
    order: int,
    text: bytes,
    bos: bool,
    eos: bool,
) -> float:
    """Score one sentence. `LexiconArrays` is passed as its fields, as a tuple is slow to pass."""
    model = LexiconArrays(word_slots, word_bytes, offsets), vocabulary_size, slots, order
    return _score_sentence(model, text, bos, eos)
