import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import nbformat
import pytest
from hypothesis import settings
from nbformat.v4 import new_code_cell, new_notebook

SHARED = Path(__file__).resolve().parents[2] / "shared"
# An unrelated directory of that name lacks these files.
HAS_SHARED = all(
    (SHARED / name).is_file()
    for name in ("data/toutiao_mini.txt", "source-notebooks/softmax-scratch.ipynb")
)

# Set on import, so that the kernels and commands that tests start inherit them.
os.environ["MARKOV_OFFLINE"] = "1"
os.environ["D2L_EXT_FETCH"] = "1"  # Lets an import download MXNet into the cache.
os.environ["D2L_EXT_FASHION_MNIST"] = "bundled"  # Never downloaded, and the same on every machine.
if HAS_SHARED:
    os.environ.setdefault("MARKOV_DATA", str(SHARED / "data"))

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def shared():
    """The directory of third-party notebooks and corpora, which the project may not ship."""
    if not HAS_SHARED:
        pytest.skip("needs the source notebooks and corpora in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def book_revision(shared):
    """The environment variables that select the book's revision of Fashion-MNIST."""
    if not (shared / "data/mxnet/datasets/fashion-mnist").is_dir():
        pytest.skip("needs the book's Fashion-MNIST in ../shared")
    return {"D2L_EXT_FASHION_MNIST": "book", "MXNET_HOME": str(shared / "data/mxnet")}


@pytest.fixture(scope="session")
def symbolic_links(tmp_path_factory):
    """For tests that make links: Windows asks for a privilege, and Wine only pretends."""
    link = tmp_path_factory.mktemp("links") / "link"
    with suppress(OSError):
        link.symlink_to("nowhere")
    if not link.is_symlink():
        pytest.skip("cannot make symbolic links here")


@pytest.fixture(scope="session")
def d2l_ext():
    """Runs the command as a user would."""

    def run(*arguments, cwd, **environment):
        return subprocess.run(
            [sys.executable, "-m", "d2l_ext", *map(str, arguments)],
            cwd=cwd,
            env={**os.environ, **environment},
            capture_output=True,
            encoding="utf-8",
            timeout=900,
        )

    return run


@pytest.fixture(scope="session")
def write_notebook():
    def write(path, *sources, kernel="python3"):
        notebook = new_notebook(cells=[new_code_cell(source) for source in sources])
        notebook.metadata.kernelspec = {"name": kernel, "display_name": kernel}
        path.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, path)
        return path

    return write


@pytest.fixture(scope="session")
def read_notebook_output():
    """A function that returns the text output of an executed notebook's cells."""

    def read(path):
        cells = nbformat.read(path, as_version=4).cells
        outputs = [output for cell in cells for output in cell.get("outputs", ())]
        return "".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs)

    return read


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"condition still false after {seconds} s"
            time.sleep(0.02)

    return wait
