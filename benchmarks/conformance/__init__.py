"""MXNet's own unit tests, run from a checkout of 1.9.1 on real MXNet and on the torch engine."""
