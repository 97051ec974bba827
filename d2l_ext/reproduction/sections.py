"""The sections of each edition and their expected metrics, and how files map to them.

`python -m benchmarks.book_ranges` writes the catalogs, data/figures/book-<edition>-edition.json.
"""

import functools
import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode

from d2l_ext import settings
from d2l_ext.book import install_cells, tabs
from d2l_ext.book.edition import Edition
from d2l_ext.book.edition_selection import (
    DEFAULT_D2L_EDITION,
    EDITIONS,
    identify_checkout,
    identify_text,
)
from d2l_ext.resources import DATA
from d2l_ext.runner.documents import DocumentError, find_documents, has_code, read_notebook

# The minimum, the book's median if it prints the metric, and the maximum.
type Range = tuple[float, float | None, float]
type Mode = Mapping[str, Range]


def is_within(value: float | None, low: float, high: float) -> bool:
    """Return whether `value` is in the closed range. NaN follows an overflow, and counts as one."""
    return value is not None and low <= (math.inf if math.isnan(value) else value) <= high


@dataclass(frozen=True)
class ExpectedCell:
    index: int  # From 0, among the section's code cells that `get_content_cells` returns.
    modes: Sequence[Mode]  # The usual outcome, then any collapse or divergence of correct runs.

    def select_mode(self, metrics: Mapping[str, float]) -> Mode:
        """Return the first mode whose ranges contain all of `metrics`, else the usual one."""
        for mode in self.modes:
            if all(is_within(metrics.get(n), low, high) for n, (low, _, high) in mode.items()):
                return mode
        return self.modes[0]


@dataclass(frozen=True)
class Section:
    edition: str
    name: str  # As "chapter_optimization/adam".
    code_hashes: Sequence[str]  # Of its Markdown, then of its published notebook if that differs.
    book_seconds: float  # The training time in the authors' build; 0 if it is unknown.
    cells: Sequence[ExpectedCell]


@dataclass(frozen=True)
class SectionFile:
    path: Path
    section: Section
    notebook: NotebookNode

    @property
    def code_hash(self) -> str:
        return hash_code(self.notebook)

    @property
    def is_edited(self) -> bool:
        return self.code_hash not in self.section.code_hashes


def get_catalog_path(edition: str) -> Path:
    return DATA / "figures" / f"book-{edition}-edition.json"


@functools.cache
def load_catalog(edition: str) -> dict[str, Section]:
    return {
        name: Section(
            edition,
            name,
            entry["code_hashes"],
            entry["book_seconds"],
            [ExpectedCell(**cell) for cell in entry["cells"]],
        )
        for name, entry in json.loads(get_catalog_path(edition).read_bytes()).items()
    }


def get_code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def get_content_cells(notebook: NotebookNode) -> dict[int, NotebookNode]:
    """Return the code cells by their number from 1, without those that only set up the kernel.

    A section's Markdown and its published notebooks differ in those.
    """
    return {
        number: cell
        for number, cell in enumerate(get_code_cells(notebook), 1)
        if not (install_cells.is_install_cell(cell.source) or tabs.is_menu_cell(cell.source))
    }


def hash_code(notebook: NotebookNode) -> str:
    """Hash the code cells, ignoring comments, blank lines and trailing whitespace."""
    cells = [
        [code for line in cell.source.splitlines() if (code := _strip_comment(line))]
        for cell in get_content_cells(notebook).values()
    ]
    while cells and not cells[-1]:  # Jupyter appends an empty cell after the last one runs.
        cells.pop()
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:16]


def _strip_comment(line: str) -> str:
    return re.sub(r"(^|\s)#.*", "", line).rstrip()


def find_section_files(paths: Sequence[Path], exclude: Path | None = None) -> list[SectionFile]:
    """Return the book's sections in or under `paths`. Of two copies, an unedited one is kept."""
    for path in paths:
        if not path.exists():
            raise DocumentError(f"{path}: no such file or directory")
    files: dict[tuple[str, str], SectionFile] = {}
    for path in find_documents(paths, exclude):
        if not (file := _identify_section(path)):
            settings.warn_once(f"skipping {path}, which is not a section of the book")
            continue
        kept = files.setdefault(key := (file.section.edition, file.section.name), file)
        if kept is not file:
            files[key] = min(kept, file, key=lambda copy: copy.is_edited)
            settings.warn_once(f"{file.section.name} has several copies; using {files[key].path}")
    if not files:
        raise DocumentError(
            f"found no section of the book in {', '.join(map(str, paths))}: sections are "
            "identified by their directory and file names, as in chapter_optimization/adam.md"
        )
    return list(files.values())


def _identify_section(path: Path) -> SectionFile | None:
    name = f"{path.resolve().parent.name}/{path.stem}"
    candidates = [edition for edition in EDITIONS.values() if name in load_catalog(edition.name)]
    if not candidates or path.suffix.lower() == ".py":
        return None
    try:
        notebook = read_notebook(path)
    except DocumentError as error:
        raise DocumentError(f"{path}: {error}") from error
    if not has_code(notebook):
        return None
    # The editions share some names, and for a few sections even the code.
    checkout, code_hash = identify_checkout(path.resolve().parent), hash_code(notebook)
    guess = identify_text("\n".join(cell.source for cell in notebook.cells), candidates)

    def rank(edition: Edition) -> tuple[bool, ...]:
        is_unedited = code_hash in load_catalog(edition.name)[name].code_hashes
        return edition is checkout, is_unedited, edition is guess, edition is DEFAULT_D2L_EDITION

    return SectionFile(path, load_catalog(max(candidates, key=rank).name)[name], notebook)
