"""Find and read what `d2l-ext run` runs: notebooks, scripts and the book's Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from markdown_it import MarkdownIt

from d2l_ext.book import tabs

if TYPE_CHECKING:  # nbformat takes a second to import, which scripts need not wait for.
    from nbformat import NotebookNode

# The book's fences, such as {.python .input  n=3} and the saved {.json .output n=3} after it.
_CODE_FENCE = re.compile(r"\{\s*\.python\s+\.input\b.*\}")
_OUTPUT_FENCE = re.compile(r"\{\s*\.json\s+\.output\b.*\}")
_BUILD_SCRIPTS = {"setup.py", "conf.py", "conftest.py"}


class DocumentError(ValueError):
    """A path cannot be run: it is missing, unreadable or in an unsupported format."""


def find_documents(paths: Iterable[Path], exclude: Path | None = None) -> list[Path]:
    """Return the files in `paths` and the runnable files under its directories, deduplicated."""
    found: dict[Path, Path] = {}
    for path in paths:
        if path.is_dir():
            files = list(_walk(path, exclude and exclude.resolve()))
            if not files:
                raise DocumentError(f"{path} holds no notebook, script or Markdown with code cells")
        else:
            files = [path]
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _walk(directory: Path, exclude: Path | None) -> Iterator[Path]:
    # Beside its chapters, a checkout of the book holds its authors' own scripts and drafts.
    chapters = [path for path in directory.glob("chapter_*") if path.is_dir()]
    is_checkout = chapters and any((directory / name).is_dir() for name in ("d2l", "d2lzh"))
    for path in sorted(chapters if is_checkout else directory.iterdir(), key=_get_sort_key):
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            if _is_runnable(path):
                yield path
        elif not (path.is_symlink() or path.resolve() == exclude or _is_environment(path)):
            yield from _walk(path, exclude)


def _get_sort_key(path: Path) -> list[str | int]:
    """Sorts section 3.2 before section 3.10."""
    parts = re.split(r"(\d+)", path.name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _is_environment(directory: Path) -> bool:
    return (directory / "pyvenv.cfg").exists() or (directory / "conda-meta").exists()


def _is_runnable(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".py":  # But not a module of a package, such as the book's own d2lzh/.
        return path.name not in _BUILD_SCRIPTS and not path.with_name("__init__.py").exists()
    if suffix != ".md":  # The published notebooks of sections without an MXNet tab are empty files.
        return suffix == ".ipynb" and not (path.is_file() and path.stat().st_size == 0)
    if path.stem.endswith("_origin") and path.with_stem(path.stem.removesuffix("_origin")).exists():
        return False  # The English text that the section was translated from.
    try:
        return has_code(read_notebook(path))
    except DocumentError:
        return True  # So that the error is reported.


def has_code(notebook: NotebookNode) -> bool:
    return any(cell.cell_type == "code" and cell.source.strip() for cell in notebook.cells)


def read_notebook(path: Path) -> NotebookNode:
    """Read a notebook, or convert a Markdown section of the book to one."""
    import nbformat

    if path.suffix.lower() not in (".ipynb", ".md") and path.exists():
        raise DocumentError("not a notebook (.ipynb), Markdown (.md) or a script (.py)")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DocumentError(error.strerror) from error
    except UnicodeDecodeError as error:
        raise DocumentError(f"not UTF-8 at byte {error.start}: save it as UTF-8") from error
    if path.suffix.lower() == ".md":
        return _filter_mxnet_cells(parse_markdown(text))
    try:
        notebook = nbformat.reads(text, as_version=4, capture_validation_error={})
        has_code(notebook)
    except Exception as error:  # nbformat raises whatever the malformed JSON leads to.
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise DocumentError(f"not a Jupyter notebook: {cause}") from error
    return _filter_mxnet_cells(notebook)


def _filter_mxnet_cells(notebook: NotebookNode) -> NotebookNode:
    """Drop the cells and passages for other frameworks, and strip the tab markers."""
    has_mxnet_tab = not any(
        cell.cell_type == "code" and tabs.excludes_mxnet(cell.source) for cell in notebook.cells
    )
    cells = []
    for cell in notebook.cells:
        if cell.cell_type != "code":
            source: str | None = tabs.resolve_prose(cell.source)
        else:
            source = tabs.resolve_code(cell.source) if has_mxnet_tab else None
        if source is not None:
            cell.source = source
            cells.append(cell)
    notebook.cells = cells
    return notebook


def parse_markdown(text: str) -> NotebookNode:
    """Split Markdown at the book's code fences. Every other fence stays prose."""
    from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

    lines = text.split("\n")
    cells = []
    prose_start = 0

    def add_prose(end: int) -> None:
        if prose := "\n".join(lines[prose_start:end]).strip():
            cells.append(new_markdown_cell(prose))

    # With HTML on, a fence on the line after a tag would count as part of the tag's block.
    for token in MarkdownIt("commonmark", {"html": False}).parse(text):
        is_code = _CODE_FENCE.fullmatch(token.info.strip())
        if token.map and (is_code or _OUTPUT_FENCE.fullmatch(token.info.strip())):
            add_prose(token.map[0])
            prose_start = token.map[1]
            if is_code:
                cells.append(new_code_cell(token.content.rstrip("\n")))
    add_prose(len(lines))
    return new_notebook(cells=cells)
