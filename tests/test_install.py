"""Install the committed project as users do, into a new environment outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

CHECKOUT = Path(__file__).resolve().parents[1]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="needs a git checkout"),
]


def run(*command, cwd, status=0):
    # No corpus, so that the sample headlines are needed, and nothing fetched earlier.
    environment = {**os.environ, "MARKOV_DATA": str(cwd), "D2L_EXT_CACHE": str(cwd / "cache")}
    environment |= {"PYTHONPATH": "", "D2L_EXT_FETCH": ""}
    environment["MACOSX_DEPLOYMENT_TARGET"] = "14.0"  # PyTorch's minimum; uv's default is 13.
    result = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8", timeout=1200
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """One environment for both installs, since fetching the dependencies takes the time."""
    directory = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", directory, cwd=directory)
    yield directory / ("Scripts" if os.name == "nt" else "bin")
    shutil.rmtree(directory)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_reproduce_works_from_any_directory(scripts, tmp_path, write_notebook, source):
    pip, clone, elsewhere = scripts / "pip", tmp_path / "clone", tmp_path / "elsewhere"
    elsewhere.mkdir()
    run("git", "clone", "--quiet", CHECKOUT, clone, cwd=tmp_path)
    requirement = f"git+{clone.as_uri()}"
    if source == "wheel":
        run(pip, "wheel", "--no-deps", clone, cwd=tmp_path)
        [requirement] = tmp_path.glob("*.whl")
    run(pip, "uninstall", "--yes", "d2l-ext", cwd=tmp_path)
    run(pip, "install", "--no-compile", requirement, cwd=tmp_path)

    assert "Partly checked:" in run(scripts / "d2l-ext", "reproduce", cwd=elsewhere)
    # Plain Jupyter finds the kernel, and the kernel makes MXNet import.
    section = write_notebook(elsewhere / "section.ipynb", "import d2lzh", kernel="gluon")
    run(scripts / "jupyter-execute", section, cwd=elsewhere)
    assert not list(scripts.parent.glob("**/site-packages/d2l_ext_enabled.*"))
    assert len(list(scripts.parent.glob("**/site-packages/[dm][2a][lr]*/py.typed"))) >= 2

    run(scripts / "python", "-c", "import d2lzh", cwd=elsewhere, status=1)
    run(scripts / "d2l-ext", "enable", cwd=elsewhere)
    run(scripts / "python", "-c", "import d2lzh", cwd=elsewhere)
    run(scripts / "d2l-ext", "disable", cwd=elsewhere)


def test_markov_works_without_mxnet(scripts, tmp_path):
    run(scripts / "pip", "install", "--no-compile", f"git+{CHECKOUT.as_uri()}", cwd=tmp_path)
    run(scripts / "pip", "uninstall", "--yes", "d2lzh", cwd=tmp_path)
    assert "figures ok" in run(scripts / "d2l-ext", "reproduce", "4", "5", cwd=tmp_path)
    assert not (tmp_path / "cache").exists()
    program = (
        "import sys, markov.datasets, markov.pictures, markov.playground;"
        "print(len(markov.datasets.load_sample()), 'd2l_ext' in sys.modules)"
    )
    assert run(scripts / "python", "-c", program, cwd=tmp_path) == "606 False\n"


@pytest.mark.parametrize(
    "platform",
    [
        "x86_64-pc-windows-msvc",
        "aarch64-apple-darwin",
        "x86_64-manylinux_2_28",
        "aarch64-manylinux_2_28",
    ],
)
def test_the_dependencies_resolve_to_wheels(platform, tmp_path):
    """Asks what an installer would choose by itself, and then whether that comes as wheels."""
    resolve = [find_uv_bin(), "pip", "compile", "-q", "--python", sys.executable]
    resolve += ["--python-platform", platform, "--no-header", "--no-annotate"]
    pins = run(*resolve, CHECKOUT / "pyproject.toml", cwd=tmp_path)
    (tmp_path / "pins.txt").write_text(pins)
    only_wheels = ["--only-binary", ":all:", "--no-binary", "jieba", "--no-binary", "d2lzh"]
    assert run(*resolve, *only_wheels, "pins.txt", cwd=tmp_path) == pins
    assert "numba==" in pins
