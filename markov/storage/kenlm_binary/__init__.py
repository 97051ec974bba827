"""KenLM's binary format, version 5: probing hash tables and bit-packed tries.

`layout` computes where everything is, `tables` searches both structures through one interface,
and `model` wraps a mapped file. `listing` converts a trie to a `Table`, and `writer` the reverse.
The format is defined by KenLM's source, by Kenneth Heafield and others.
"""
