"""Read a corpus: expand paths, extract text fields from records, and split sentences.

In: files of any supported format, strings or token lists. Out: blocks of UTF-8 with one sentence
on each line and spaces between its tokens.
"""
