"""`python -m benchmarks.book_builds REPOSITORY OUTPUT`: extract the English edition's results.

REPOSITORY is a clone of d2l-ai/d2l-en-sagemaker, whose history holds the authors' builds. OUTPUT
gets the final metrics that each cell printed or plotted, in the format that `book_ranges` reads.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nbformat
import numpy as np

from d2l_ext.reproduction.cell_metrics import parse_metrics, read_metrics
from d2l_ext.reproduction.sections import get_content_cells, hash_code

type Run = dict[str, float]

_COUNTS = ("examples_read", "sentences", "vocab_size")
_BOARD_LABEL = re.compile(r"(?:train|val)_(?:loss|acc|ppl)")


def read_svg_curves(svg: str) -> dict[str, float]:
    """Return the last value of each `ProgressBoard` curve in a figure saved by matplotlib."""
    builder = ElementTree.TreeBuilder(insert_comments=True)  # Comments hold each label's text.
    root = ElementTree.fromstring(svg, ElementTree.XMLParser(target=builder))
    if (axes := root.find(".//*[@id='axes_1']")) is None:
        return {}
    if (legend := axes.find("*[@id='legend_1']")) is None:
        return {}
    labels = _get_texts(legend)
    if not all(map(_BOARD_LABEL.fullmatch, labels)):
        return {}
    ticks = {
        float(tick.findall(".//{*}use")[0].attrib["y"]): "".join(_get_texts(tick))
        for tick in axes.findall("*[@id='matplotlib.axis_2']/*")
        if tick.attrib["id"].startswith("ytick")
    }
    is_logarithmic = any("10^" in text for text in ticks.values())
    values = {y: _parse_tick(text) for y, text in ticks.items() if text}
    if len(values) == 1:  # On a logarithmic axis, the minor tick below 10^n is 0.9 * 10^n.
        [(major_y, value)] = values.items()
        values[min(y for y in ticks if y > major_y)] = 0.9 * value
    scaled = np.log10([*values.values()]) if is_logarithmic else [*values.values()]
    scale = np.polyfit([*values], scaled, 1)
    # Each frame adds a copy of every curve, so the last lines are the complete ones.
    lines = [group for group in axes if group.get("id", "").startswith("line2d")][-len(labels) :]
    ends = np.polyval(scale, [float(line[0].attrib["d"].split()[-1]) for line in lines])
    return dict(zip(labels, (10**ends if is_logarithmic else ends).tolist(), strict=True))


def _get_texts(element: ElementTree.Element) -> list[str]:
    return [str(node.text).strip() for node in element.iter() if callable(node.tag)]


def _parse_tick(text: str) -> float:
    if power := re.search(r"(?:([\d.]+)\\times)?10\^\{(-?\d+)\}", text):
        return float(power[1] or 1) * 10.0 ** int(power[2])
    return float(text.replace("\u2212", "-"))


def read_cell(cell: nbformat.NotebookNode) -> Run:
    figures = [
        svg for output in cell.outputs if (svg := output.get("data", {}).get("image/svg+xml"))
    ]
    curves = read_svg_curves(figures[-1]) if figures else {}
    plotted = parse_metrics("\n".join(f"{label} {value:.5g}" for label, value in curves.items()))
    metrics = plotted | read_metrics(cell.outputs)
    return {name: int(v) if name.startswith(_COUNTS) else v for name, v in metrics.items()}


def iter_builds(repository: str, path: str) -> Iterator[nbformat.NotebookNode]:
    """Yield each revision of the notebook at `path` in a build of version 1, newest first."""
    for commit in _run_git(
        repository, "log", "--format=%H", "--grep=^Version 1", "--", path
    ).split():
        if text := _run_git(repository, "show", f"{commit}:{path}", check=False):
            yield nbformat.v4.to_notebook(json.loads(text))


def _run_git(repository: str, *arguments: str, check: bool = True) -> str:
    command = ["git", "-C", repository, *arguments]
    return subprocess.run(command, capture_output=True, check=check, encoding="utf-8").stdout


def _get_seconds(cell: nbformat.NotebookNode) -> float:
    times = cell.metadata.execution
    start, end = (
        datetime.fromisoformat(times[key]) for key in ("iopub.execute_input", "shell.execute_reply")
    )
    return round((end - start).total_seconds(), 1)


def extract_section(builds: list[nbformat.NotebookNode]) -> list[dict[str, Any]]:
    """Return the newest build's cells with metrics, and their runs in builds of the same code."""
    cell_lists = [list(get_content_cells(build).values()) for build in builds]
    results = []
    for index, cell in enumerate(cell_lists[0]):
        if not (names := read_cell(cell).keys()):
            continue
        code_hash, *hashes = (
            hash_code(nbformat.NotebookNode(cells=cells[: index + 1])) for cells in cell_lists
        )
        # A build that reuses an earlier one's outputs has the same timestamps.
        executions = {
            str(cells[index].metadata.get("execution")): cells[index]
            for cells, other_hash in zip(cell_lists, [code_hash, *hashes], strict=True)
            if other_hash == code_hash
        }
        runs = [run for other in executions.values() if (run := read_cell(other)).keys() == names]
        results.append({"cell": index, "cell_seconds": _get_seconds(cell), "runs": runs})
    return results


def main(repository: str, output: str) -> None:
    results = {}
    for path in _run_git(repository, "ls-tree", "-r", "--name-only", "HEAD").splitlines():
        if re.fullmatch(r"chapter_[^/]*/[^/]*\.ipynb", path):
            builds = iter_builds(repository, path)
            newest = next(builds, None)
            if newest and extract_section([newest]):
                results[path.removesuffix(".ipynb")] = extract_section([newest, *builds])
    Path(output).write_text(json.dumps(results, indent=1), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
