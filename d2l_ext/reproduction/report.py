"""One edition's report: an index, a page and a notebook per section, and the stored results."""

import base64
import json
import mimetypes
import platform
import re
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from urllib.parse import unquote

import nbformat

from d2l_ext.book.edition_selection import EDITIONS
from d2l_ext.course.report import load_templates
from d2l_ext.reproduction.sections import SectionFile, load_catalog
from d2l_ext.reproduction.verdicts import (
    Comparison,
    SectionResult,
    Verdict,
    format_counts,
    format_duration,
)
from d2l_ext.runner.manifest import OutputPaths, track_output

_CHINESE_VERDICTS = {
    Verdict.REPRODUCED: "已重现",
    Verdict.RAN: "已运行",
    Verdict.NOT_CHECKED: "未核对",
    Verdict.MISSED: "不符",
    Verdict.FAILED: "出错",
}


class EditionReport:
    """The report in `output_directory/<edition>-edition`. It keeps earlier runs' other sections."""

    def __init__(self, output_directory: Path, edition: str) -> None:
        self.edition = edition
        self.directory = output_directory / f"{edition}-edition"
        self.results: dict[str, SectionResult] = {}
        self._page_names: dict[str, str] = {}
        self._output_paths, self._templates = OutputPaths(), load_templates()
        self.index = self._output_paths.reserve_path(self.directory / "index.html")
        for name in load_catalog(edition):
            with suppress(OSError, ValueError, KeyError, TypeError):  # Missing or unreadable.
                self._load_result(name)

    def add_result(self, file: SectionFile, result: SectionResult) -> None:
        """Write the section's page, notebook and result, and update the index."""
        stem = _get_stem(result.name)
        page, notebook = (
            self._output_paths.reserve_path(self.directory / f"{stem}{suffix}")
            for suffix in (".html", ".ipynb")
        )
        with track_output(notebook):
            nbformat.write(file.notebook, notebook, capture_validation_error={})
        html = self._templates.get_template("notebook.html").render(
            index=self.index, title=result.name, cells=file.notebook.cells
        )
        with track_output(page):
            page.write_text(_embed_images(html, file.path.resolve().parent), encoding="utf-8")

        path = self._get_result_path(result.name)
        path.parent.mkdir(exist_ok=True)
        temporary_path = path.with_suffix(".tmp")
        temporary_path.write_text(json.dumps({**asdict(result), "page": page.name}), "utf-8")
        temporary_path.replace(path)
        self.results[result.name], self._page_names[result.name] = result, page.name
        self.write_index()

    def write_index(self) -> None:
        catalog, edition = load_catalog(self.edition), EDITIONS[self.edition]
        html = self._templates.get_template("book.html").render(
            title=f"The {edition.title}'s results · {edition.chinese_title}的结果重现",
            catalog=catalog,
            results=[self.results[name] for name in catalog if name in self.results],
            unrun_names=[name for name in catalog if name not in self.results],
            page_names=self._page_names,
            summary=format_counts(self.results.values()),
            chinese_verdicts=_CHINESE_VERDICTS,
            format_duration=format_duration,
            machine=f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        )
        with track_output(self.index):
            self.index.write_text(html, encoding="utf-8")

    def _load_result(self, name: str) -> None:
        record = json.loads(self._get_result_path(name).read_bytes())
        record["verdict"] = Verdict(record["verdict"])
        record["comparisons"] = [Comparison(*values) for values in record["comparisons"]]
        self._page_names[name] = record.pop("page")
        self.results[name] = SectionResult(**record)

    def _get_result_path(self, name: str) -> Path:
        return self.directory / ".d2l-ext-results" / f"{_get_stem(name)}.json"


def _get_stem(name: str) -> str:
    return name.removeprefix("chapter_").replace("/", "--")


def _embed_images(html: str, chapter_directory: Path) -> str:
    """Replace references to the book's `img` directory with data URIs."""

    def embed(match: re.Match[str]) -> str:
        path = chapter_directory.parent / "img" / Path(unquote(match[1])).name
        if not path.is_file():
            return match[0]
        content = base64.b64encode(path.read_bytes()).decode()
        return f'<img src="data:{mimetypes.guess_type(path.name)[0]};base64,{content}"'

    return re.sub(r'<img src="\.\./img/([^"]+)"', embed, html)
