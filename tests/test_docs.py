"""Runs each page's `python` blocks as one program, and the `markov` lines of its `sh` blocks."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from markov.datasets import load_sample

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/*.md"))]


def extract_blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def collect_examples():
    for page in PAGES:
        if program := extract_blocks(page, "python"):
            marks = (
                [pytest.mark.slow]
                if re.search("d2l|mxnet|matplotlib|pictures|tuned", program)
                else []
            )
            yield pytest.param(
                [sys.executable, "-c", program], id=f"{page.name}-python", marks=marks
            )
        if lines := re.findall(r"^(?:.*\| )?markov .*", extract_blocks(page, "sh"), re.MULTILINE):
            marks = [] if page.name == "README.md" else [pytest.mark.slow]  # a process a line
            yield pytest.param(["sh", "-ec", "\n".join(lines)], id=f"{page.name}-sh", marks=marks)


@pytest.mark.parametrize("command", list(collect_examples()))
def test_the_examples_run(command, tmp_path):
    if not shutil.which(command[0]):
        pytest.skip("needs a Unix shell")
    (tmp_path / "titles.txt").write_text("\n".join(load_sample()), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "MPLBACKEND": "agg", "PYTHONIOENCODING": "utf-8"}
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True)
    assert result.returncode == 0, result.stderr.decode(errors="replace")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
