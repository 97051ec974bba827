"""The HTML report of `d2l-ext reproduce`. Its pages load nothing from the network."""

import base64
import copy
import html
import platform
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

import jinja2
import nbformat
from latex2mathml.converter import convert as latex_to_mathml
from nbconvert.filters import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from d2l_ext.course.chapters import Result, select_chapters
from d2l_ext.course.metric_checks import format_value
from d2l_ext.course.result_store import load_result, save_result
from d2l_ext.course.summary import ReportStatus, format_summary, get_report_status
from d2l_ext.course.widgets import drop_live_widgets
from d2l_ext.datasets.fashion_mnist_revisions import describe_revision
from d2l_ext.runner.manifest import OutputPaths, track_output

_PACKAGES = ("d2l-ext", "d2lzh", "numpy", "scipy", "numba", "jieba")


class _Entry(NamedTuple):
    result: Result
    page: Path
    notebook: Path
    status: ReportStatus


def write_report(new_results: Sequence[Result], directory: Path) -> Path:
    """Add `new_results` to the report in `directory`, and return the path of its index.

    Other chapters keep their earlier results. Each is written as a notebook and as a page.
    """
    for result in new_results:
        save_result(result, directory)
    course = select_chapters([], run_all=True)
    results = [stored for chapter in course if (stored := load_result(chapter, directory))]
    output_paths, templates = OutputPaths(), load_templates()
    index = output_paths.reserve_path(directory / "index.html")
    entries = [
        _Entry(
            result,
            page=output_paths.reserve_path(directory / f"{result.chapter.name}.html"),
            notebook=output_paths.reserve_path(directory / f"{result.chapter.name}.ipynb"),
            status=get_report_status([result]),
        )
        for result in results
    ]

    def render(template: str, path: Path, **values: object) -> None:
        page = templates.get_template(template).render(index=index, **values)
        with track_output(path):
            path.write_text(page, encoding="utf-8")

    for previous, entry, following in zip(
        [None, *entries[:-1]], entries, [*entries[1:], None], strict=True
    ):
        notebook = copy.deepcopy(entry.result.notebook)
        drop_live_widgets(notebook)
        with track_output(entry.notebook):
            nbformat.write(notebook, entry.notebook)
        links = {"previous": previous, "following": following}
        title = entry.result.chapter.title
        render("notebook.html", entry.page, title=title, cells=notebook.cells, **links)
    render(
        "index.html",
        index,
        title="Reproduction report · 重现报告",
        course=course,
        existing_pages={path.stem for path in directory.glob("*.html")},
        entries={entry.result.chapter.name: entry for entry in entries},
        status=get_report_status(results),
        summary=format_summary(results),
        machine=f"{platform.system()} {platform.machine()}",
        versions=_get_versions(new_results),
    )
    return index


def _get_versions(results: Sequence[Result]) -> dict[str, str]:
    versions = {"Python": platform.python_version()}
    if mxnet := max(result.mxnet for result in results):
        versions["mxnet"] = mxnet
    for package in _PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions


class _MathMLRenderer(IPythonRenderer):
    """Renders formulas as MathML, which browsers support without loading MathJax."""

    def block_math(self, body: str) -> str:
        return _render_formula(body, "block")

    def inline_math(self, body: str) -> str:
        return _render_formula(body, "inline")


def _render_formula(latex: str, display: str) -> str:
    try:
        return latex_to_mathml(latex, display=display)
    except Exception:  # The converter's errors share no narrower class.
        return f'<code class="miss" title="Not a valid formula">${html.escape(latex)}$</code>'


def _read_png_width(encoded: str) -> int:
    """Return the width of a base64-encoded PNG, from bytes 16 to 19 of its header."""
    return int.from_bytes(base64.b64decode(encoded[:32])[16:20])


def load_templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("d2l_ext.course"), autoescape=True, trim_blocks=True
    )
    markdown = MarkdownWithMath(_MathMLRenderer(escape=False, exclude_anchor_links=True))
    lexer, formatter = get_lexer_by_name("ipython3"), HtmlFormatter()
    templates.globals["code_style"] = formatter.get_style_defs(".highlight")
    templates.filters.update(
        markdown=markdown.render,
        code=lambda source: highlight(source, lexer, formatter),
        png_width=_read_png_width,
        format_value=format_value,
        describe_revision=describe_revision,
        strip_ansi=strip_ansi,
    )
    return templates
