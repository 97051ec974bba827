"""Resolve `import d2l`, a name that two editions' packages share."""

import multiprocessing
import re
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from d2l_ext import settings
from d2l_ext.book import d2l_helpers
from d2l_ext.book.edition import Edition
from d2l_ext.book.edition_selection import D2L_EDITIONS, DEFAULT_D2L_EDITION, select_d2l_edition
from d2l_ext.environment import wheels


def select_spec(found: ModuleSpec | None) -> ModuleSpec | None:
    """Return the spec of the `d2l` to import, given the one found on `sys.path`, if any.

    That one takes precedence, unless it has the version of another edition than the selected one.
    """
    selection = select_d2l_edition()
    if found and found.origin and (not selection or _get_edition(found) in (None, selection[0])):
        return found
    return wheels.get_spec((selection[0] if selection else DEFAULT_D2L_EDITION).package)


def patch_root(d2l: ModuleType) -> None:
    """Say which edition's package `d2l` is, and add a hint for a bare `import d2l`."""
    if not (d2l.__spec__ and (edition := _get_edition(d2l.__spec__))):
        return
    if multiprocessing.parent_process() is None:
        reason = (select_d2l_edition() or (None, f"by default; {settings.EDITION} selects it"))[1]
        settings.warn_once(f"using the {edition.title}'s {edition.package}, {reason}")
    d2l_helpers.add_missing_attribute_hint(
        d2l,
        "Use `from d2l import mxnet as d2l`, or for the first edition, `import d2lzh as d2l`.",
    )


def _get_edition(spec: ModuleSpec) -> Edition | None:
    """Return the edition whose version the module of `spec` declares, without importing it."""
    source = Path(str(spec.origin)).read_text("latin-1")
    versions = re.findall(r'^__version__ = "(.*)"', source, re.MULTILINE)
    return next((edition for edition in D2L_EDITIONS if edition.package.version in versions), None)
