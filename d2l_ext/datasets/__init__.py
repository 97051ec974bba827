"""Datasets and mini-batches: Fashion-MNIST, batch iterators, and the book's downloads."""
