"""Paths of the bundled data and notebooks, in a checkout or in an installed wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# setup.py copies the checkout's top-level directories to d2l_ext/bundled/ when it builds a wheel.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

DATA = _ROOT / "data"
NOTEBOOKS = _ROOT / "notebooks"

# A Jupyter data directory whose `gluon` and `python3` kernels both load the patches.
JUPYTER = _PACKAGE / "jupyter"

# Shared by both packages of the distribution.
CHINESE_FONT = _PACKAGE.parent / "markov" / "fonts" / "wqy-microhei.ttf"
