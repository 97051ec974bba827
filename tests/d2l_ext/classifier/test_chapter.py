import ast
import os
import re

import nbformat
import numpy as np
import pytest

import d2l_ext as d2l
from d2l_ext import resources
from d2l_ext.runner.notebook import execute_notebook

nd = d2l.nd


def test_the_source_notebook_runs_unchanged(shared, chapter_directory, find_failed_metrics):
    notebook = nbformat.read(shared / "source-notebooks" / "softmax-scratch.ipynb", 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell("import d2l_ext; d2l_ext.seed(1)"))
    assert execute_notebook(notebook, chapter_directory, os.environ) is None
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    log = "".join(output.get("text", "") for output in outputs)
    figures = re.findall(r"epoch \d, loss (\S+), train acc (\S+), test acc (\S+)", log)
    assert find_failed_metrics([d2l.Epoch(0, *map(float, row), 0) for row in figures]) == []
    assert any("image/svg+xml" in output.get("data", {}) for output in outputs)


@pytest.fixture
def cells():
    """The namespace of the functions that notebook 2 defines, in its cells and its solutions."""
    namespace = {"nd": nd, "autograd": d2l.autograd, "d2l": d2l, "time": d2l.time}
    for cell in nbformat.read(resources.NOTEBOOKS / "02-softmax-scratch.ipynb", 4).cells:
        is_code = cell.cell_type == "code"
        sources = [cell.source] if is_code else re.findall(r"(?s)```python\n(.*?)```", cell.source)
        for source in (source for source in sources if "def " in source):
            functions = [s for s in ast.parse(source).body if isinstance(s, ast.FunctionDef)]
            exec(compile(ast.Module(functions, []), "cell", "exec"), namespace)
    return namespace


def test_notebook_functions_match_library(cells):
    d2l.seed(0)
    logits, y = nd.random.normal(scale=3, shape=(50, 7)), nd.random.randint(0, 7, 50)
    for name, function, arguments in [
        ("softmax", d2l.softmax, [logits]),
        ("stable_softmax", d2l.softmax, [logits * 100]),
        ("cross_entropy", d2l.cross_entropy, [d2l.softmax(logits), y]),
        ("softmax_cross_entropy", d2l.softmax_cross_entropy, [logits * 100, y]),
    ]:
        expected = cells[name](*arguments).asnumpy()
        np.testing.assert_allclose(expected, function(*arguments).asnumpy(), rtol=1e-5, atol=1e-5)
    assert cells["accuracy"](logits, y) == pytest.approx(d2l.accuracy(logits, y))


def test_notebook_training_matches_library(cells, small_iters):
    d2l.seed(0)
    net = d2l.SoftmaxRegression(784, 10)
    expected = net.fit(*small_iters(), 3, 0.1)
    d2l.seed(0)
    W, b = d2l.SoftmaxRegression(784, 10).params
    cells.update(W=W, b=b, num_inputs=784)
    history = cells["train_ch3"](
        cells["net"], *small_iters(), cells["cross_entropy"], 3, 100, [W, b], 0.1
    )
    np.testing.assert_allclose(np.array(history)[:, :4], np.array(expected)[:, :4], atol=1e-5)
    np.testing.assert_allclose(W.asnumpy(), net.W.asnumpy(), atol=1e-5)
