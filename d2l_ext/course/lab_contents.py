"""A Jupyter contents manager that opens the book's Markdown sections as notebooks.

JupyterLab chooses an editor by the extension of an entry's `path`, and displays its `name`. So a
listing gives `section.md` the path `section.ipynb`, and the first request for that path creates
the notebook. The Markdown is never written.
"""

from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import nbformat
from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager

from d2l_ext.runner.documents import DocumentError, has_code, read_notebook
from d2l_ext.runner.notebook import KERNEL_SPEC


class SectionContentsManager(AsyncLargeFileManager):
    async def get(self, path: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        file = Path(self._get_os_path(path.strip("/")))
        is_missing_notebook = file.suffix == ".ipynb" and not file.exists()
        if is_missing_notebook and (notebook := _read_section(file.with_suffix(".md"))):
            notebook.metadata.kernelspec = dict(KERNEL_SPEC)
            with (
                self.perm_to_403(str(file)),
                suppress(FileExistsError),
                file.open("x", encoding="utf-8") as stream,
            ):
                nbformat.write(notebook, stream)
        model: dict[str, Any] = await super().get(path, *args, **kwargs)
        if model["type"] == "directory":
            for entry in model["content"] or ():
                if entry["name"].endswith(".md") and _read_section(file / entry["name"]):
                    notebook_path = PurePosixPath(entry["path"]).with_suffix(".ipynb")
                    entry.update(path=str(notebook_path), type="notebook", mimetype=None)
        return model


def _read_section(path: Path) -> nbformat.NotebookNode | None:
    """Return `path` as a notebook, or None unless it is Markdown with the book's code cells."""
    with suppress(DocumentError):
        if has_code(notebook := read_notebook(path)):
            return notebook
    return None
