import random

import numpy as np
import pytest

from markov import trie as trie_module
from markov.trie import ABSENT, ROOT, TrieBuilder


@pytest.mark.parametrize("chunk_nodes", [1, 7, 1000])
def test_suffixes_are_found_in_chunks_of_any_size(monkeypatch, chunk_nodes):
    monkeypatch.setattr(trie_module, "_CHUNK_NODES", chunk_nodes)
    rng = random.Random(chunk_nodes)
    rows = np.array([rng.choices(range(1, 6), k=4) for _ in range(60)], np.int32)
    builder, indexes = TrieBuilder(7), [rows[:, 0]]
    for column in range(1, 4):
        indexes = builder.add_level(indexes, [rows[:, column]])
    trie = builder.finish()

    ngrams = sorted({tuple(row[:n]) for row in rows.tolist() for n in (2, 3, 4)})
    ngrams = [(), *((word,) for word in range(7)), *sorted(ngrams, key=len)]
    node_of = {ngram: node for node, ngram in enumerate(ngrams)}
    assert trie.word[1:].tolist() == [ngram[-1] for ngram in ngrams[1:]]
    expected = [node_of.get(ngram[1:], ABSENT) for ngram in ngrams]
    assert {ROOT, ABSENT} < set(expected)
    assert trie.compute_suffixes().tolist() == expected
