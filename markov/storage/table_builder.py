"""Build a table from another tool's n-grams, in any order and perhaps without their suffixes."""

from typing import NamedTuple

import numpy as np

from markov.errors import ParseError
from markov.kernels.intrinsics import PREFETCH_DISTANCE, prefetch
from markov.kernels.jit import kernel
from markov.kernels.threads import ordered_map
from markov.lexicon import Lexicon
from markov.table.backoff import LN_10, LOG_ZERO, Table
from markov.trie import ABSENT, Trie, TrieBuilder
from markov.vocabulary import END_ID, START_ID, UNKNOWN_ID

_BLOCK_ROWS = 1 << 16
_MISSING_UNKNOWN = -100 * LN_10  # KenLM's choice


class Entries(NamedTuple):
    words: np.ndarray  # (n, order)
    values: np.ndarray  # (n, 2): log probability and back-off weight, as natural logs


def build_table(lexicon: Lexicon, new_ids: np.ndarray, sections: list[Entries]) -> Table:
    """Build the table, adding any missing prefix or suffix at its backed-off probability.

    new_ids: for each word id in `sections`, its id in `lexicon`
    """
    ngrams = [section.words for section in sections]
    blocks = [x[i : i + _BLOCK_ROWS] for x in ngrams for i in range(0, len(x), _BLOCK_ROWS)]
    list(ordered_map(lambda block: new_ids.take(block, out=block, mode="clip"), blocks))
    trie, nodes = _build_trie(ngrams, len(lexicon))
    parents, suffixes = trie.compute_parents(), trie.compute_suffixes()
    if ABSENT in suffixes:
        for order in range(3, trie.order + 1):
            level = trie.level(order)
            missing = trie.get_ngrams(
                level.start + np.flatnonzero(suffixes[level] < 0), order, parents
            )
            for length in range(2, order):
                ngrams[length - 1] = np.concatenate([ngrams[length - 1], missing[:, -length:]])
        trie, nodes = _build_trie(ngrams, len(lexicon))
        parents, suffixes = trie.compute_parents(), trie.compute_suffixes()

    log_prob = np.full(len(trie), np.nan, np.float32)
    backoff = np.zeros(trie.context_count, np.float32)
    for order, (section, level_nodes) in enumerate(zip(sections, nodes, strict=True), 1):
        level, listed = trie.level(order), level_nodes[: len(section.values)]
        _scatter_values(listed, section.values, log_prob, backoff)
        added = level.start + np.flatnonzero(np.isnan(log_prob[level]))
        if len(added) + len(listed) > trie.sizes[order - 1]:
            duplicate = trie.get_ngrams(np.array([np.bincount(listed).argmax()]), order, parents)[0]
            raise ParseError(
                f"the {order}-gram {' '.join(lexicon.words[duplicate])!r} occurs twice"
            )
        if order > 1:
            log_prob[added] = backoff[parents[added]] + log_prob[suffixes[added]]
        elif 1 + END_ID in added:
            raise ParseError("the 1-grams have no </s>, so no sentence could end")
        else:
            log_prob[added] = np.where(added == 1 + UNKNOWN_ID, _MISSING_UNKNOWN, LOG_ZERO)
    log_prob[0], log_prob[1 + START_ID] = 0, LOG_ZERO
    return Table(lexicon, trie, log_prob, backoff)


def _build_trie(ngrams: list[np.ndarray], words: int) -> tuple[Trie, list[np.ndarray]]:
    """Return the trie of each order's n-grams and their prefixes; and each n-gram's node."""
    builder, indexes = TrieBuilder(words), [rows[:, 0] for rows in ngrams]
    for column in range(1, len(ngrams)):
        longer = [rows[:, column] for rows in ngrams[column:]]
        indexes[column:] = builder.add_level(indexes[column:], longer)
    trie = builder.finish()
    return trie, [
        level_nodes + trie.level(order).start for order, level_nodes in enumerate(indexes, 1)
    ]


@kernel
def _scatter_values(
    nodes: np.ndarray, values: np.ndarray, log_prob: np.ndarray, backoff: np.ndarray
) -> None:
    """Store `values`, (n, 2), at `nodes`, (n,). The top order has no back-off weights."""
    for i in range(len(nodes)):
        upcoming = nodes[min(i + PREFETCH_DISTANCE, len(nodes) - 1)]
        prefetch(log_prob, upcoming)
        log_prob[nodes[i]] = values[i, 0]
        if nodes[i] < len(backoff):
            prefetch(backoff, upcoming)
            backoff[nodes[i]] = values[i, 1]
