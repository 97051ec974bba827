import os
from types import SimpleNamespace

import pytest

SECTION = """\
```{.python .input  n=1}
%matplotlib inline
import pandas as pd
import neighbour

table = pd.read_csv('../data/houses.csv')
print(list(table.dtypes[table.dtypes != 'object'].index), neighbour.VALUE)
```

```{.python .input}
!no-such-program-as-nvidia-smi
print('seen' in globals(), file=open('saved', 'w'))
```
"""


@pytest.fixture(scope="module")
def book(tmp_path_factory, d2l_ext, write_notebook):
    """A small book with one file for each way to pass or fail, after one run over all of it."""
    root = tmp_path_factory.mktemp("user")
    chapter = root / "book" / "第 1 章"
    write_notebook(chapter / "a-error.ipynb", "seen = 1", "x = 0\n1 / x", "print('never')")
    write_notebook(chapter / "b-dies.ipynb", "import os\nos.kill(os.getpid(), 9)", kernel="gone")
    (chapter / "c-section.md").write_text(SECTION, encoding="utf-8-sig", newline="\r\n")
    (chapter / "d-broken.ipynb").write_text("{")
    (chapter / "e-error.py").write_text("print('so far')\n\n{}['key']\n")
    (chapter / "f-exits.py").write_text("raise SystemExit(3)")
    (chapter / "neighbour.py").write_text("VALUE = 7\nassert __name__ in ('__main__', 'neighbour')")
    (root / "book/data").mkdir()
    (root / "book/data/houses.csv").write_text("street,price\nPave,1.5\n")
    # An old kernel of the same name, as the book's own instructions would have left.
    (root / "jupyter/kernels/gluon").mkdir(parents=True)
    (root / "jupyter/kernels/gluon/kernel.json").write_text('{"argv": ["false"]}')
    before = {path: path.read_bytes() for path in chapter.iterdir()}
    result = d2l_ext("run", "book", "-o", "out", cwd=root, JUPYTER_PATH=str(root / "jupyter"))
    lines = result.stdout.replace(f"{chapter.relative_to(root)}{os.sep}", "").splitlines()
    return SimpleNamespace(
        result=result, lines=lines, before=before, chapter=chapter, out=root / "out" / chapter.name
    )


def test_prints_one_line_per_file_with_location_and_cause(book):
    error, dies, section, broken, script, exits, neighbour = book.lines
    assert error == "FAILED   a-error.ipynb: cell 2 `x = 0`: ZeroDivisionError: division by zero"
    cause = "exit status 9" if os.name == "nt" else "SIGKILL"
    assert dies.startswith(f"FAILED   b-dies.ipynb: cell 1 `import os`: the kernel died ({cause}")
    assert section.startswith("passed   c-section.md")
    assert broken.startswith("FAILED   d-broken.ipynb: not a Jupyter notebook")
    assert script == "FAILED   e-error.py: line 3: KeyError: 'key'"
    assert exits == "FAILED   f-exits.py: exit status 3"
    assert neighbour.startswith("passed   neighbour.py")
    assert book.result.stderr == "so far\n2 passed, 5 failed\n"
    assert book.result.returncode == 1


def test_each_section_runs_in_new_process_from_its_directory(book, read_notebook_output):
    assert "['price'] 7" in read_notebook_output(book.out / "c-section.ipynb")
    assert (book.chapter / "saved").read_text() == "False\n"


def test_inputs_are_unchanged_and_failed_outputs_are_saved(book, read_notebook_output):
    assert {path: path.read_bytes() for path in book.before} == book.before
    assert "ZeroDivisionError" in (book.out / "a-error.ipynb").read_text()
    assert "never" not in read_notebook_output(book.out / "a-error.ipynb")
    assert (book.out / "e-error.log").read_text() == "so far\n"


def test_output_directory_must_differ_from_inputs(tmp_path, d2l_ext, write_notebook):
    notebook = write_notebook(tmp_path / "a.ipynb", "print(1)")
    before = notebook.read_bytes()
    result = d2l_ext("run", "a.ipynb", "-o", ".", cwd=tmp_path)
    assert result.returncode == 1
    assert "choose another directory" in result.stderr
    assert notebook.read_bytes() == before


def test_missing_files_fail_and_prose_is_skipped(tmp_path, d2l_ext):
    (tmp_path / "index.md").write_text("# Only prose")
    result = d2l_ext("run", "index.md", "lost.py", "lost", cwd=tmp_path)
    assert result.stdout.splitlines() == [
        "skipped  index.md: no code cells",
        "FAILED   lost.py: No such file or directory",
        "FAILED   lost: No such file or directory",
    ]
    assert result.returncode == 1


@pytest.mark.slow
def test_batch_limit_and_simulated_gpus_reach_the_kernel(tmp_path, d2l_ext, write_notebook):
    write_notebook(
        tmp_path / "a.ipynb",
        "import d2lzh as d2l\nfrom mxnet import gluon, nd",
        "loader = gluon.data.DataLoader(gluon.data.ArrayDataset(nd.arange(50)), 5)",
        "print('batches', sum(1 for _ in loader), 'devices', len(d2l.try_all_gpus()))",
        "(nd.ones(2) + nd.ones(3)).asnumpy()",
    )
    result = d2l_ext("run", ".", "--max-batches", 3, "--simulate-gpus", 2, "-v", cwd=tmp_path)
    assert "batches 3 devices 2" in result.stderr
    assert "cut short after 3 batches" in result.stderr
    assert "--simulate-gpus 2" in result.stderr
    [line] = result.stdout.splitlines()
    assert "cell 4" in line
    assert "could not be broadcast" in line
    assert "Traceback" not in line


def test_kernel_starts_with_long_paths_and_shadowed_random_module(
    tmp_path, d2l_ext, write_notebook
):
    write_notebook(tmp_path / "a.ipynb", "import random")
    (tmp_path / "random.py").write_text("raise ImportError('a module that the kernel needs')")
    (temporary := tmp_path / ("long" * 30)).mkdir()
    result = d2l_ext("run", tmp_path / "a.ipynb", cwd=temporary, TMPDIR=str(temporary))
    assert result.stdout.startswith("passed"), result.stdout + result.stderr


def test_kernel_startup_failure_is_one_line(tmp_path, d2l_ext, write_notebook):
    write_notebook(tmp_path / "a.ipynb", "1")
    (tmp_path / "ipykernel.py").write_text("raise ImportError('broken')")
    (tmp_path / "elsewhere").mkdir()
    result = d2l_ext(
        "run", tmp_path / "a.ipynb", cwd=tmp_path / "elsewhere", PYTHONPATH=str(tmp_path)
    )
    assert result.stdout.endswith("the kernel did not start: ImportError: broken\n")
    assert result.stderr == ""


def test_scripts_get_the_arguments_after_two_dashes(tmp_path, d2l_ext, write_notebook):
    (tmp_path / "a.py").write_text("import sys; print(sys.argv[1:])")
    result = d2l_ext("run", "a.py", "--", "-o", "第 1", "--help", "--", cwd=tmp_path)
    assert result.stderr == "['-o', '第 1', '--help', '--']\n"
    write_notebook(tmp_path / "a.ipynb", "1")
    assert "are for scripts" in d2l_ext("run", "a.ipynb", "--", "1", cwd=tmp_path).stderr


def test_outputs_never_overwrite_user_files(tmp_path, d2l_ext, write_notebook):
    write_notebook(tmp_path / "book/a.ipynb", "1")
    (tmp_path / "book/b.py").write_text("print(2)")
    user_files = [write_notebook(tmp_path / "mine" / name, "mine") for name in ("a.ipynb", "b.log")]
    before = [path.read_bytes() for path in user_files]
    result = d2l_ext("run", "book", "-o", "mine", "--max-batches", 1, cwd=tmp_path)
    assert [path.read_bytes() for path in user_files] == before
    assert (tmp_path / "mine/b.2.log").read_text() == "2\n"
    assert "Writing a.2.ipynb" in result.stderr
    assert "cut short" not in result.stdout + result.stderr


def test_help_imports_nothing_heavy(tmp_path, d2l_ext):
    result = d2l_ext("--help", cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"mxnet", "numpy", "matplotlib", "nbformat", "IPython", "rich"}
    assert all(name in result.stdout for name in ("reproduce", "softmax", "run", "lab", "doctor"))
