"""The back-off lookup, for any data structure that holds a table's n-grams.

    log p(w | h) = log_prob(h w)                          if the n-gram "h w" is present
                 = backoff(h) + log p(w | suffix of h)    otherwise

Every word has a unigram, so the recursion ends at the empty context.
"""

from collections.abc import Callable
from typing import Any

from markov.kernels.jit import inline_kernel
from markov.trie import ABSENT


def make_lookup(
    find_ngram: Callable[[Any, Any, int], int],
    get_log_prob: Callable[[Any, int], float],
    back_off: Callable[[Any, Any], tuple[float, Any]],
) -> Any:
    """Compile the lookup over three inline kernels, which each take the data structure first.

    find_ngram: from a context and a word to their n-gram's entry, or ABSENT
    get_log_prob: from an entry to its log probability
    back_off: from a context to its back-off weight and its suffix
    """

    @inline_kernel
    def look_up(ngrams: Any, context: Any, word: int) -> tuple[float, int, Any]:
        """Return log p(word | context), the longest matching n-gram's entry, and its context."""
        backoff_sum = 0.0
        while True:
            entry = find_ngram(ngrams, context, word)
            if entry != ABSENT:
                return backoff_sum + get_log_prob(ngrams, entry), entry, context
            weight, context = back_off(ngrams, context)
            backoff_sum += weight

    return look_up
