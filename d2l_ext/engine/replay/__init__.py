"""Replaying a repeated training step as one CUDA graph, so the GPU does not wait for Python.

The user's Python always runs, which is why a replay cannot change a result. From `record()` on, the
`tracer` compares each call with those of earlier steps. While they match a captured step, it only
defers them. If the whole step has matched at `backward()`, one launch computes it. Any other call,
or any look at a value, first runs the deferred calls in the ordinary way.

    tracer     follows one recording
    history    the call sequences seen so far, as a trie
    capture    a call sequence with its backward pass, as a CUDA graph
"""

from d2l_ext.engine.replay.history import clear_cache
from d2l_ext.engine.replay.tracer import start_tracing

__all__ = ["clear_cache", "start_tracing"]
