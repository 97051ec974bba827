"""The softmax chapter: section 3.6 of Dive into Deep Learning, as a library.

In: batches of features and labels. Out: trained weights, and the history of the training.
Read `model`, `ops`, `training` and `training_loop`, in that order.
"""
