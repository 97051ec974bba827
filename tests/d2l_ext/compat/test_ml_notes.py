"""The Markov notebooks of ML_Notes, unedited, in the kernel and the runner."""

import ast
import os
import shutil
import subprocess
import sys

import nbformat
import pytest

from d2l_ext.compat.programs.ml_notes import CORPUS_URL
from d2l_ext.runner.documents import read_notebook
from d2l_ext.runner.notebook import execute_notebook

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason="markov needs a newer Python")

IMPORT = "from ml_models.pgm import SimpleMarkovModel; print(SimpleMarkovModel.__module__)"
PEAK_MEMORY = "import re; int(re.search(r'VmHWM:\\s+(\\d+)', open('/proc/self/status').read())[1])"


def test_the_source_notebook_runs_unedited_in_little_memory(shared, tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(shared / "data/toutiao_mini.txt", tmp_path / "data")
    notebook = read_notebook(shared / "source-notebooks/markov-language-model.ipynb")
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    if sys.platform == "linux":
        notebook.cells.append(nbformat.v4.new_code_cell(PEAK_MEMORY))

    assert execute_notebook(notebook, tmp_path, os.environ) is None

    zeros, scores, sentence = (cell.outputs[0] for cell in [c for c in code if c.outputs][-3:])
    assert "0.9620576756873548" in zeros.data["text/plain"]
    expected = [-29.792768141732772, -36.43292810682986]
    assert list(map(float, scores.text.split())) == pytest.approx(expected, abs=1e-9, rel=0)
    assert 2 <= len(ast.literal_eval(sentence.data["text/plain"])) <= 11  # Its start is random.
    if sys.platform == "linux":
        peak_kilobytes = int(notebook.cells[-1].outputs[0].data["text/plain"])
        assert peak_kilobytes < 500_000


def test_a_users_own_package_is_preferred(tmp_path, write_notebook):
    """As in a checkout of ML_Notes, whose notebooks change to the parent directory first."""
    (tmp_path / "ml_models").mkdir()
    (tmp_path / "ml_models/pgm.py").write_text("class SimpleMarkovModel: ...")
    path = write_notebook(tmp_path / "notebooks/a.ipynb", "import os; os.chdir('../')", IMPORT)
    notebook = read_notebook(path)
    assert execute_notebook(notebook, path.parent, os.environ) is None
    assert notebook.cells[-1].outputs[0].text == "ml_models.pgm\n"


@pytest.mark.parametrize(
    "name", ["reader.py", pytest.param("reader.ipynb", marks=pytest.mark.slow)]
)
def test_a_missing_corpus_is_explained(d2l_ext, write_notebook, tmp_path, name):
    source = f"{IMPORT}\nSimpleMarkovModel(2).fit([0, 1])\nopen('./data/toutiao_mini.txt')"
    (tmp_path / "reader.py").write_text(source)
    write_notebook(tmp_path / "reader.ipynb", source)
    result = d2l_ext("run", name, cwd=tmp_path, COLUMNS="2000")
    output = result.stdout + result.stderr
    assert result.returncode == 1
    assert f"{CORPUS_URL} and save it as {tmp_path / 'data/toutiao_mini.txt'}" in output


def test_importing_d2l_ext_does_not_provide_ml_models(tmp_path):
    program = "import d2l_ext, importlib.util as util; print(util.find_spec('ml_models'))"
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert output.strip() == "None"
