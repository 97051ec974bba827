"""The committed notebooks."""

import json
import os
import re

import nbformat
import pytest

from d2l_ext.resources import NOTEBOOKS
from d2l_ext.runner.documents import read_notebook
from d2l_ext.runner.notebook import execute_notebook

COURSE = pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda p: p.stem)


@COURSE
def test_committed_after_one_clean_run_with_no_machine_path(path):
    notebook = read_notebook(path)
    nbformat.validate(notebook)
    assert notebook.metadata.kernelspec.name == "gluon"
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for output in (output for cell in code for output in cell.outputs):
        assert output.output_type != "error"
        output.get("data", {}).pop("image/png", None)
        assert not re.search(r"/(tmp|home|root|Users|work)/|site-packages", json.dumps(output))


@COURSE
def test_prose_is_in_both_languages(path):
    for cell in read_notebook(path).cells:
        if cell.cell_type == "markdown":
            assert re.search(r"[a-z]{3}", cell.source), cell.source
            assert re.search(r"[一-龥]{2}", cell.source), cell.source


@COURSE
def test_outputs_quote_only_a_few_headlines(shared, path):
    def extract_chinese(text):
        return "".join(re.findall(r"[一-龥]", text))

    corpus = (shared / "data/toutiao_mini.txt").read_text(encoding="utf-8").split("\n")
    shown = extract_chinese(path.read_text(encoding="utf-8"))
    quoted = {line for line in map(extract_chinese, corpus) if len(line) > 6 and line in shown}
    assert len(quoted) <= 6, quoted


@COURSE
def test_figures_render_in_untrusted_notebook(path):
    for cell in read_notebook(path).cells:
        for output in cell.get("outputs", ()):
            assert not any(re.search("svg|widget", kind) for kind in output.get("data", ()))


def extract_solutions(notebook):
    folded = [cell.source for cell in notebook.cells if cell.source.startswith("<details>")]
    return [re.search(r"```python\n(.*?)```", source, re.DOTALL)[1] for source in folded]


@COURSE
def test_every_exercise_has_a_solution(path):
    notebook = read_notebook(path)
    exercises = "".join(cell.source.partition("## Exercises · 练习")[2] for cell in notebook.cells)
    assert len(extract_solutions(notebook)) == len(
        set(re.findall(r"^\d\. ", exercises, re.MULTILINE))
    )


@pytest.mark.slow
@COURSE
def test_the_solutions_run(path, tmp_path):
    notebook = read_notebook(path)
    notebook.cells += map(nbformat.v4.new_code_cell, extract_solutions(notebook))
    assert execute_notebook(notebook, tmp_path, os.environ, timeout=900) is None
