"""Timings of both packages beside their peers. Run them with `make bench`."""
