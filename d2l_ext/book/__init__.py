"""The book's editions, and replacements for their helper functions that are broken or slow.

Each `*_edition` module defines an `edition.Edition`. A replacement has the signature of its
namesake in d2lzh or d2l.
"""
