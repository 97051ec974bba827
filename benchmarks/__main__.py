"""`python -m benchmarks [SUITE...]`: run every suite, or the named ones."""

import os
import sys
from importlib import import_module

from benchmarks.harness import print_table

SUITES = (
    "softmax",
    "engine",
    "gpu",
    "first_run",
    "chain",
    "chain_analysis",
    "training",
    "scoring",
    "generation",
    "queries",
    "decoding",
    "kenlm_binary",
    "serving",
    "filtering",
    "ccnet",
    "tokenizers",
    "cluster",
    "quality",
    "tuned",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"no suite is called {unknown.pop()}; choose from {', '.join(SUITES)}")
    os.environ["MARKOV_COMPILE"] = "1"  # so that one untimed call is enough of a warm-up
    for name in sys.argv[1:] or SUITES:
        print(f"\n### {name}\n", flush=True)
        suite = import_module(f"benchmarks.{name}")
        if hasattr(suite, "measure_rows"):
            print_table(suite.measure_rows())
        if hasattr(suite, "generate_notes"):
            for note in suite.generate_notes():
                print(note, flush=True)
