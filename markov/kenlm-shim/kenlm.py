"""Stands in for KenLM's module once `markov.kenlm.install` has put this directory on the path.

The metadata beside it is for programs that look for an installed distribution named kenlm.
"""

import sys

from markov import kenlm

sys.modules[__name__] = kenlm
