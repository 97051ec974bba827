"""`run_programs.py RESULTS DEVICE`: run every program on this process's engine."""

import pickle
import sys
import traceback
from pathlib import Path

import networks  # noqa: F401 (importing it adds its programs)
import numpy as np
import numpy_programs  # noqa: F401
import symbol_programs  # noqa: F401
from cpu_oracle import use_cpu_semantics
from programs import PROGRAMS, d2l, mx, nd


def plain(value):
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in plain(item)]
    return [
        value.asnumpy().view(np.ndarray) if isinstance(value, nd.NDArray) else np.asarray(value)
    ]


if __name__ == "__main__":
    use_cpu_semantics()
    results = {}
    for name, run in PROGRAMS.items():
        d2l.seed(0)
        try:
            with mx.Context(sys.argv[2]):
                results[name] = plain(run())
        except Exception:
            results[name] = traceback.format_exc()
    Path(sys.argv[1]).write_bytes(pickle.dumps(results))
