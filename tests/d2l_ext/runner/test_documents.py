import pytest

from d2l_ext.runner.documents import DocumentError, find_documents, read_notebook

SECTION = """\
# 标题

```bash
pip install something
```

```{.python .input}
%matplotlib inline
x = 1
```

```{.json .output n=1}
[{"name": "stdout", "text": "old"}]
```

<div>
```{.python .input  n=3}
if x:

    print('中文')
```
</div>

```python
not_a_cell()
```

````markdown
```{.python .input}
only_an_example()
```
````

```eval_rst
.. toctree::
```

```{.python .input n="12"}\x20\x20
!nvidia-smi
```"""
CELLS = ["%matplotlib inline\nx = 1", "if x:\n\n    print('中文')", "!nvidia-smi"]


def read_sources(path, kind):
    return [cell.source for cell in read_notebook(path).cells if cell.cell_type == kind]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_only_python_input_fences_are_code(tmp_path, encoding, newline):
    path = tmp_path / "section.md"
    path.write_text(SECTION, encoding=encoding, newline=newline)
    assert read_sources(path, "code") == CELLS
    prose = read_sources(path, "markdown")
    assert prose[0] == "# 标题\n\n```bash\npip install something\n```"
    assert "not_a_cell()" in prose[-1]
    assert not any("old" in text for text in prose)


def test_first_line_can_start_a_cell(tmp_path):
    path = tmp_path / "SECTION.MD"
    path.write_text("```{.python .input}\n1\n```\n", encoding="utf-8-sig")
    assert read_sources(path, "code") == ["1"]


def test_a_notebook_with_a_byte_order_mark(tmp_path, write_notebook):
    path = write_notebook(tmp_path / "a.ipynb", "1 + 1")
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_sources(path, "code") == ["1 + 1"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ipynb", b"", "not a Jupyter notebook"),
        ("a.ipynb", b"[1, 2]", "not a Jupyter notebook"),
        ("a.ipynb", b'{"nbformat": 4, "metadata": {}, "cells": [{}]}', "not a Jupyter notebook"),
        ("a.md", "# 标题".encode("gbk"), "save it as UTF-8"),
        ("a.txt", b"1", "not a notebook"),
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DocumentError, match=cause):
        read_notebook(tmp_path / name)


def test_directory_is_walked_in_natural_order(tmp_path):
    expected = ["ch3/3.2.md", "ch3/3.10.md", "ch10/a.ipynb", "train.py"]
    excluded = ["setup.py", "d2lzh/__init__.py", "d2lzh/utils.py", "env/pyvenv.cfg", "env/a.py"]
    excluded += ["ch3/.ipynb_checkpoints/a.ipynb", "out/a.ipynb", "img/a.svg"]
    for name in expected + excluded:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(SECTION, encoding="utf-8")
    (tmp_path / "ch3/index.md").write_text("# No code\n```python\n1\n```")
    found = find_documents([tmp_path, tmp_path / "train.py"], exclude=tmp_path / "out")
    assert found == [tmp_path / name for name in expected]


def test_directory_without_documents_is_an_error(tmp_path):
    with pytest.raises(DocumentError, match="holds no notebook"):
        find_documents([tmp_path])


def test_only_mxnet_tabs_are_code(tmp_path):
    tabs = [
        "",
        "#@tab all\n",
        "#@tab pytorch\n",
        "#@tab paddle,mxnet\n",
        "# @tab tensorflow, paddle\n",
        "%%tab pytorch, mxnet\n",
        "%%tab jax\n",
        "# %%tab jax\n",
    ]
    fences = [f"```{{.python .input}}\n{tab}%%time\n{i}\n```" for i, tab in enumerate(tabs)]
    (tmp_path / "a.md").write_text("\n".join(fences), newline="\r\n")
    assert read_sources(tmp_path / "a.md", "code") == [f"%%time\n{i}" for i in (0, 1, 3, 5)]


def test_only_mxnet_tabs_are_prose(tmp_path):
    passages = [
        f":begin_tab:`{tab}`\nFor {tab}.\n:end_tab:\n" for tab in ("jax", "mxnet", "pytorch")
    ]
    (tmp_path / "a.md").write_text(f"Before.\n{''.join(passages)}After.")
    assert read_sources(tmp_path / "a.md", "markdown") == ["Before.\nFor mxnet.\nAfter."]


def test_sections_without_mxnet_tab_are_not_found(tmp_path):
    for name, tabs in [("a", "'pytorch', 'mxnet'"), ("b", "['pytorch']")]:
        cells = [f"%load_ext d2lbook.tab\ntab.interact_select({tabs})\n#note", "%%tab all\n1"]
        fences = (f"```{{.python .input}}\n{cell}\n```\n" for cell in cells)
        (tmp_path / f"{name}.md").write_text("".join(fences))
    (tmp_path / "b.ipynb").touch()
    assert find_documents([tmp_path]) == [tmp_path / "a.md"]


def test_checkout_yields_only_chapter_sections(tmp_path):
    for name in (
        "chapter_a/b.md",
        "chapter_a/b_origin.md",
        "ci/job.py",
        "contrib/c.md",
        "d2l/x.txt",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(SECTION, encoding="utf-8")
    assert find_documents([tmp_path]) == [tmp_path / "chapter_a/b.md"]
