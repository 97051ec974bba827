"""Make back-off tables.

In: sentences, text files or saved counts, which are counted and smoothed; or other tables, which
are pruned or mixed. Out: a `Table`.
"""
