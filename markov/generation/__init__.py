"""Predict next words and generate sentences from a back-off table.

In: a `Table`, a prefix and constraints. Out: word ids and sentences.
"""
