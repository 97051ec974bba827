"""The startup hook of `d2l-ext enable`: import d2l_ext just before one of the book's packages.

This file is copied into site-packages, where it outlives an uninstall of d2l_ext. It must import
nothing from d2l_ext at startup, and must do nothing if d2l_ext is missing.
"""

import sys


class PatchingFinder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in ("mxnet", "d2lzh", "d2l") or "d2l_ext" in sys.modules:
            return None
        from importlib.util import find_spec

        if find_spec("d2l_ext") is None:
            return None
        __import__("d2l_ext")
        return find_spec(name)  # Search again, now through d2l_ext's import hooks.


def install() -> None:
    sys.meta_path.insert(0, PatchingFinder())  # type: ignore[arg-type]
