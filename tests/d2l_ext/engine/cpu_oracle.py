"""Real MXNet's results come from a CPU, so where it differs on a GPU, the engine must not."""

import sys


def use_cpu_semantics():
    if module := sys.modules.get("d2l_ext.engine.operators.network.normalization"):
        module.has_gpu_semantics = lambda data: False
