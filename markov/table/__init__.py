"""The data stored for a set of n-grams: raw `Counts`, and the back-off `Table`.

Both are flat arrays beside a trie, with one value for each n-gram.
"""

from markov.table.backoff import Table

__all__ = ["Table"]
