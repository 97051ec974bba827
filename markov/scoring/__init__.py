"""Score text with a back-off table: in batches, by document, or one word at a time.

In: a `Table` or a KenLM binary file, and tokenized text. Out: log probabilities.
"""
