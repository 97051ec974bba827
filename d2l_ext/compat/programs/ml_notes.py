"""What the Markov notebooks of zhulei227/ML_Notes expect from their repository."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from d2l_ext import resources

_CORPUS_NAME = "toutiao_mini.txt"
CORPUS_URL = (
    "https://raw.githubusercontent.com/zhulei227/ML_Notes/"
    f"df90c379828b7d4db0cee38c5eaa8f6a5301a81f/notebooks/data/{_CORPUS_NAME}"
)


def provide_ml_models() -> None:
    """Make `import ml_models` fall back to the bundled stand-in, after every other finder."""
    if _MlModelsFinder not in sys.meta_path:
        sys.meta_path.append(_MlModelsFinder)


def explain_missing_corpus(error: BaseException) -> None:
    """If `error` is about the missing Toutiao corpus, add how to get it to its message."""
    if isinstance(error, FileNotFoundError) and str(error.filename).endswith(_CORPUS_NAME):
        error.strerror = (
            f"The Toutiao corpus is not bundled. Download {CORPUS_URL} and save it as "
            f"{Path(error.filename).absolute()} ({error.strerror})"
        )


class _MlModelsFinder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(resources.DATA)]) if name == "ml_models" else None
