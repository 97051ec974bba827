"""Pass or fail status for asynchronous errors, legacy APIs and users' own copies of d2lzh."""

import shutil
from pathlib import Path

import pytest

import d2l_ext as d2l

pytestmark = pytest.mark.slow

ASYNC_ERROR = "from mxnet import nd\nx = nd.random.normal(0, -1, (2, 2))\n"
LEGACY_APIS = """\
import time, numpy as np, gluonbook as gb, d2lzh
from gluonbook.utils import sgd
assert gb is d2lzh and sgd is d2lzh.sgd and time.clock() > 0
assert np.asscalar(np.ones(1, np.float)) == np.int(1) and np.object is object
"""
FILES = {
    "late.py": ASYNC_ERROR,
    "late-exit.py": ASYNC_ERROR + "raise SystemExit(0)",
    "caught.py": ASYNC_ERROR
    + "import d2lzh\ntry: x.asnumpy()\nexcept Exception: d2lzh.try_all_gpus()",
    "old.py": LEGACY_APIS,
    "own/d2lzh.py": "def sgd(): return 'mine'",
    "own/main.py": "import d2lzh, mxnet\nassert d2lzh.sgd() == 'mine'",
    "copy/main.py": "import d2lzh\nassert d2lzh.sgd() == 'edited'",
}


@pytest.fixture(scope="module")
def result_lines(tmp_path_factory, d2l_ext, write_notebook):
    directory = tmp_path_factory.mktemp("user")
    shutil.copytree(Path(d2l.utils.__file__).parent, directory / "copy/d2lzh")
    with (directory / "copy/d2lzh/utils.py").open("a") as file:
        file.write("def sgd(): return 'edited'")
    for name, code in FILES.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(code)
    write_notebook(directory / "late.ipynb", LEGACY_APIS, ASYNC_ERROR)
    write_notebook(directory / "shown.ipynb", "class A:\n    def __repr__(self): 1 / 0\nA()")
    lines = d2l_ext("run", ".", cwd=directory).stdout.replace("\\", "/").splitlines()
    return {line.split()[1].rstrip(":"): line for line in lines}


@pytest.mark.parametrize("name", ["late.py", "late-exit.py", "late.ipynb"])
def test_asynchronous_error_fails_the_file(result_lines, name):
    assert result_lines[name].startswith(f"FAILED   {name}: after the last ")
    assert "scale" in result_lines[name]


def test_error_in_repr_fails_the_file(result_lines):
    assert result_lines["shown.ipynb"].endswith("ZeroDivisionError: division by zero")


@pytest.mark.parametrize("name", ["caught.py", "old.py", "own/main.py", "copy/main.py"])
def test_valid_files_pass(result_lines, name):
    assert result_lines[name].startswith("passed")
