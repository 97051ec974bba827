"""Identify the edition of a document, and select the `d2l` package of this process."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from d2l_ext import settings
from d2l_ext.book import english_edition, first_edition, second_edition
from d2l_ext.book.edition import Edition

EDITIONS = {
    module.EDITION.name: module.EDITION
    for module in (first_edition, second_edition, english_edition)
}
D2L_EDITIONS = [edition for edition in EDITIONS.values() if edition.package.name == "d2l"]
DEFAULT_D2L_EDITION = second_edition.EDITION


def identify_checkout(directory: Path) -> Edition | None:
    """Return the edition of which `directory` is the root or a chapter, if any."""
    for root in (directory, directory.parent):
        editions = [
            edition
            for edition in EDITIONS.values()
            if any((root / name).is_dir() for name in edition.unique_chapters)
        ]
        if len(editions) == 1:
            return editions[0]
    return None


def identify_text(text: str, editions: list[Edition]) -> Edition | None:
    """Return the one of `editions` that a document's code, or else its prose, belongs to."""
    for field in ("code_pattern", "prose_pattern"):
        for edition in editions:
            if (pattern := getattr(edition, field)) and re.search(pattern, text):
                return edition
    return None


def select_d2l_edition() -> tuple[Edition, str] | None:
    """Return the edition whose `d2l` this process needs and the reason, or None without evidence.

    The document is the kernel's notebook, or else the main script.
    """
    edition = EDITIONS.get(settings.get_edition())
    if edition and edition in D2L_EDITIONS:
        return edition, "as asked"
    document = Path(os.environ.get(settings.DOCUMENT) or sys.argv[0])
    directories = [Path.cwd()]
    if os.path.isfile(document):  # noqa: PTH113 (never raises)
        directories.insert(0, document.resolve().parent)
    for directory in directories:
        if (edition := identify_checkout(directory)) and edition in D2L_EDITIONS:
            return edition, "from the checkout's chapters"
    with suppress(OSError):
        if edition := identify_text(document.read_text("utf-8", "replace"), D2L_EDITIONS):
            return edition, "from the document's contents"
    return None
