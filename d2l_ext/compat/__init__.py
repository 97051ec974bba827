"""Patches that make MXNet, and programs that were written for it, run today.

Each takes a module that is being imported and modifies it in memory. `patches` applies them.
"""
