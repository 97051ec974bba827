"""File input and output for corpora, dictionaries and models: decoding, and atomic writes."""
