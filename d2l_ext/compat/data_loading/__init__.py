"""Patches to Gluon's data loading: downloads, worker processes and the batch limit."""
