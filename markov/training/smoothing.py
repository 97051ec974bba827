"""Counts to probabilities. Every smoother keeps a part of each count and passes the rest down:

    p(w | h) = (c - discount(c)) / denominator(h) + leftover(h) * p(w | h without its first word)
    denominator(h) = sum of c + per_type * (number of words seen after h) + constant

Below the unigrams lies the uniform distribution. Kneser-Ney follows Chen and Goodman (1998), with
the conventions of Heafield et al. (2013), so that it agrees with KenLM.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from markov import validation
from markov.kernels.jit import kernel
from markov.table.backoff import Table
from markov.table.counts import Counts
from markov.table.metadata import SMOOTHERS, Discounts
from markov.trie import ROOT, Trie, bincount_into
from markov.vocabulary import MARKERS, START_ID

FIXED_DISCOUNTS = (0.5, 1.0, 1.5)


class DiscountError(Exception):
    """One order's Kneser-Ney discounts cannot be estimated from its counts."""


class Smoother(NamedTuple):
    """The terms of the formula above, for one corpus."""

    c: np.ndarray  # (nodes,)
    discounts: tuple[Discounts, ...] = ()  # by order; none if nothing is discounted
    per_type: float = 0.0
    constant: float = 0.0
    warning: str | None = None


def additive(counts: Counts, alpha: float) -> Smoother:
    """Add `alpha` to each context's total, as mass for the lower order."""
    return Smoother(_drop_start_count(counts.count.copy()), constant=alpha)


def witten_bell(counts: Counts) -> Smoother:
    """Add each context's number of distinct successors to its total, for the lower order."""
    return Smoother(_drop_start_count(counts.count.copy()), per_type=1.0)


def kneser_ney(counts: Counts) -> Smoother:
    """Subtract a discount from each count, and use continuation counts at the lower orders."""
    count, discounts, reasons = _drop_start_count(_compute_continuation_counts(counts)), [], []
    for order in range(1, counts.trie.order + 1):
        try:
            discounts.append(_estimate_discounts(count[counts.trie.level(order)], order))
        except DiscountError as reason:
            discounts.append(FIXED_DISCOUNTS)
            reasons.append(str(reason))
    warning = (
        f"the text is too small or too regular to estimate Kneser-Ney's discounts "
        f"({'; '.join(reasons)}), so those orders use the fixed discounts 0.5, 1 and 1.5"
    )
    return Smoother(count, tuple(discounts), warning=warning if reasons else None)


def get_smoother(name: str, alpha: float | None) -> Callable[[Counts], Smoother]:
    smoothers: dict[str, Callable[[Counts], Smoother]] = {
        "kneser-ney": kneser_ney,
        "tuned": kneser_ney,  # which `tuning` starts from, and falls back on
        "witten-bell": witten_bell,
        "additive": partial(
            additive, alpha=1.0 if alpha is None else validation.validate_float("alpha", alpha)
        ),
    }
    if validation.validate_choice("smoothing", name, SMOOTHERS) != "additive" and alpha is not None:
        raise ValueError(f"alpha belongs to additive smoothing, not to {name}")
    return smoothers[name]


def estimate_table(counts: Counts, smoother: Smoother, thresholds: Sequence[int]) -> Table:
    """Build the model. An n-gram at or below its order's threshold gives its mass to back-off."""
    trie, keep = counts.trie, get_keep_mask(counts, thresholds)
    prob, backoff = discount_counts(trie, smoother, keep)
    prob[ROOT] = 1 / (keep[trie.level(1)].sum() - 1)  # uniform over all but <s>
    for order in range(1, trie.order + 1):
        interpolate_order(trie, counts.suffixes, order, prob, backoff)
    table = Table.from_probabilities(counts.lexicon, trie, prob, backoff)
    return table.subset(keep) if any(thresholds) else table


def discount_counts(
    trie: Trie, smoother: Smoother, keep: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the formula's first term for each node, and the leftover of each context."""
    direct, backoff = np.zeros(len(trie), np.float32), np.empty(trie.context_count, np.float32)
    for order in range(1, trie.order + 1):
        discounts = smoother.discounts[order - 1] if smoother.discounts else (0.0, 0.0, 0.0)
        terms = smoother.c, keep, np.array([0, *discounts]), smoother.per_type, smoother.constant
        contexts = trie.level(order - 1)
        _discount(trie.first_child, contexts.start, contexts.stop, *terms, direct, backoff)
    return direct, backoff


def interpolate_order(
    trie: Trie, suffixes: np.ndarray, order: int, prob: np.ndarray, backoff: np.ndarray
) -> None:
    """Add the formula's second term to `prob` for one order. The lower orders must be done."""
    contexts = trie.level(order - 1)
    _interpolate(trie.first_child, suffixes, contexts.start, contexts.stop, prob, backoff)


def get_keep_mask(counts: Counts, thresholds: Sequence[int]) -> np.ndarray:
    """Return a mask of the nodes whose count exceeds their order's threshold."""
    keep = np.ones(len(counts.trie), bool)
    for order, threshold in enumerate(thresholds, 1):
        if threshold:
            keep[counts.trie.level(order)] = counts.count[counts.trie.level(order)] > threshold
    keep[: 1 + len(MARKERS)] = True
    return keep


def _drop_start_count(count: np.ndarray) -> np.ndarray:
    """Zero the unigram count of `<s>`, which is never predicted."""
    count[1 + START_ID] = 0
    return count


def _compute_continuation_counts(counts: Counts) -> np.ndarray:
    """Count each n-gram's distinct predecessors (Heafield et al., equation 1).

    The top order and n-grams that start with `<s>` keep their raw counts.
    """
    trie = counts.trie
    adjusted = np.zeros_like(counts.count)
    bincount_into(counts.suffixes, adjusted)
    top = trie.level(trie.order)
    adjusted[top] = counts.count[top]
    first, stop = 1 + START_ID, 2 + START_ID
    for _ in range(1, trie.order):
        first, stop = trie.first_child[[first, stop]]
        adjusted[first:stop] = counts.count[first:stop]
    return adjusted


def _estimate_discounts(count: np.ndarray, order: int) -> Discounts:
    """Apply Chen and Goodman's equation 26 to the counts of counts from 1 to 4."""
    if not len(count):
        raise DiscountError(f"no sentence is long enough for a {order}-gram")
    count_of_counts = {k: int(np.count_nonzero(count == k)) for k in (1, 2, 3, 4)}
    for k in (1, 2, 3):
        if not count_of_counts[k]:
            raise DiscountError(f"no {order}-gram has a count of {k}")
    y = count_of_counts[1] / (count_of_counts[1] + 2 * count_of_counts[2])
    one, two, more = (
        k - (k + 1) * y * count_of_counts[k + 1] / count_of_counts[k] for k in (1, 2, 3)
    )
    if min(two, more) <= 0:
        raise DiscountError(f"a discount of the {order}-grams is not positive")
    return one, two, more


@kernel
def _discount(
    first_child: np.ndarray,
    first_context: int,
    stop_context: int,
    count: np.ndarray,
    keep: np.ndarray,
    discounts: np.ndarray,
    per_type: float,
    constant: float,
    direct: np.ndarray,
    backoff: np.ndarray,
) -> None:
    """Discount the children of the nodes from `first_context` to `stop_context`.

    count, keep: (nodes,)
    discounts: (4,) for the counts 0, 1, 2, and 3 or more
    direct: (nodes,) receives each child's discounted relative frequency
    backoff: (contexts,) receives each context's leftover
    """
    for context in range(first_context, stop_context):
        first, stop = first_child[context], first_child[context + 1]
        total, types, discounted = 0, 0, 0.0
        for node in range(first, stop):
            c = count[node]
            total += c
            types += c > 0
            discounted += discounts[min(c, 3)] if keep[node] else c
        added = per_type * types + constant
        scale = 1 / (total + added) if total else 0.0
        leftover = (discounted + added) * scale if total else 1.0
        backoff[context] = leftover
        for node in range(first, stop):
            c = count[node]
            direct[node] = (c - discounts[min(c, 3)]) * scale


@kernel
def _interpolate(
    first_child: np.ndarray,
    suffixes: np.ndarray,
    first_context: int,
    stop_context: int,
    prob: np.ndarray,
    backoff: np.ndarray,
) -> None:
    for context in range(first_context, stop_context):
        for node in range(first_child[context], first_child[context + 1]):
            prob[node] += np.float64(backoff[context]) * prob[suffixes[node]]
