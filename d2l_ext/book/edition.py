"""The interface through which the rest of the project knows an edition of the book."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from types import ModuleType

from d2l_ext.environment.wheels import Wheel


@dataclass(frozen=True)
class Edition:
    """One edition. Importing its module must not import MXNet."""

    name: str  # In settings and file names.
    title: str
    chinese_title: str
    package: Wheel
    patch_package: Callable[[ModuleType], None]  # Receives `d2lzh` or `d2l.mxnet`.
    # Three kinds of evidence for this edition, from the strongest to the weakest.
    unique_chapters: Set[str]  # Directory names that no other edition has.
    code_pattern: str
    prose_pattern: str | None = None
