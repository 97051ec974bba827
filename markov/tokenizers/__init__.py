"""Split text into tokens, and join tokens into text.

In: lines of text. Out: UTF-8 with spaces between the tokens of each line.
"""
