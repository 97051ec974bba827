"""Patches to MXNet's operators, where they are wrong, missing or slow."""
