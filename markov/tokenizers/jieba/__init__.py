"""jieba's segmentation, compiled, over its own dictionary and a user's changes to that.

In: code points. Out: where each token ends.
"""
