import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import nbformat
import psutil
import pytest
import requests
from nbformat.v4 import new_code_cell, new_notebook, new_output

from d2l_ext.course.lab import copy_course, split_arguments
from d2l_ext.course.lab_contents import SectionContentsManager
from d2l_ext.resources import NOTEBOOKS
from markov.markup import surprise_html

IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
SECTION = b"$x^2$ ![](../img/a.svg)\n\n```{.python .input}\nimport os; print(os.getcwd())\n```\n"


def is_listening(address):
    try:
        return requests.get(f"{address}/api", timeout=30).ok
    except requests.ConnectionError:
        return False


@contextmanager
def start_lab(home, *arguments):
    """`d2l-ext lab` on a free port, with settings of its own; yields its address and token."""
    directories = {
        f"JUPYTER_{kind}_DIR": str(home / kind) for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    command = [sys.executable, "-m", "d2l_ext", "lab", *arguments, "--no-browser", "--port", "0"]
    command += ["--allow-root"] * IS_ROOT
    # JupyterLab would otherwise ask the internet for news and updates.
    command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    log = home / "lab.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=home, env={**os.environ, **directories}, stderr=output
        )
    try:
        deadline = time.monotonic() + 90
        pattern = r"(http://127.0.0.1:\d+)/lab\?token=(\w+)\s"
        while not ((found := re.search(pattern, log.read_text())) and is_listening(found[1])):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield found.groups()
    finally:
        # On Windows the command cannot become JupyterLab, which is then its child.
        children = psutil.Process(server.pid).children(True) if sys.platform == "win32" else []
        for process in (server, *children):
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        server.wait(30)


def test_copy_course_keeps_edits_and_restores_missing_notebooks(tmp_path):
    copy_course(tmp_path)
    edited, deleted, *_ = sorted(tmp_path.iterdir())
    edited.write_text("my edits")
    deleted.unlink()
    copy_course(tmp_path)
    assert edited.read_text() == "my edits"
    assert deleted.read_bytes() == (NOTEBOOKS / deleted.name).read_bytes()


def test_section_maps_to_a_notebook_that_is_created_once(tmp_path):
    (tmp_path / "section.md").write_bytes(SECTION)
    (tmp_path / "index.md").write_text("No code.")
    manager = SectionContentsManager(root_dir=str(tmp_path))
    listing = asyncio.run(manager.get(""))["content"]
    assert {entry["name"]: entry["path"] for entry in listing} == {
        "index.md": "index.md",
        "section.md": "section.ipynb",
    }
    model = asyncio.run(manager.get("section.ipynb"))
    assert [cell.cell_type for cell in model["content"].cells] == ["markdown", "code"]
    model["content"].cells[1].source = "edited"
    asyncio.run(manager.save(model, "section.ipynb"))
    assert asyncio.run(manager.get("section.ipynb"))["content"].cells[1].source == "edited"
    assert (tmp_path / "section.md").read_bytes() == SECTION


@pytest.mark.slow
def test_lab_requires_token_and_registers_both_kernel_names(tmp_path):
    with start_lab(tmp_path) as (address, token):
        assert requests.get(f"{address}/api/contents", timeout=30).status_code == 403
        specs, contents = (
            requests.get(f"{address}/api/{name}", {"token": token}, timeout=30).json()
            for name in ("kernelspecs", "contents")
        )
    assert specs["default"] == "gluon"
    for name in ("gluon", "python3"):
        assert "d2l_ext.kernel" in json.dumps(specs["kernelspecs"][name])
    assert {file["name"] for file in contents["content"]} == {
        path.name for path in NOTEBOOKS.glob("*.ipynb")
    }


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("book --browser firefox", ["--browser=firefox"]),
        ("--browser firefox book", ["--browser=firefox"]),
        ("--no-browser book", ["--no-browser"]),
        ("-y --browser=firefox book", ["-y", "--browser=firefox"]),
    ],
)
def test_option_value_is_not_parsed_as_directory(line, options):
    assert split_arguments(line.split()) == ([Path("book")], options)


def test_missing_directory_is_an_error(d2l_ext, tmp_path):
    result = d2l_ext("lab", "nowhere", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (1, "d2l-ext: nowhere: no such directory\n")


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page()
        page.set_default_timeout(90_000)
        yield page
        browser.close()


@pytest.mark.slow
def test_report_renders_in_mobile_viewport(page, d2l_ext, tmp_path):
    assert d2l_ext("reproduce", "4", "5", "-o", "report", cwd=tmp_path).returncode == 0
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "report/index.html").as_uri())
    assert page.locator("ol li").count() == 7
    assert page.locator("ol li").nth(3).inner_text().endswith("Checked · 已核对")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.get_by_role("link", name="Markov chains").click()
    assert page.locator("math").count() > 10
    assert not page.get_by_text("smoothed").first.is_visible()
    page.get_by_text("Solution 1").click()
    assert page.get_by_text("smoothed").first.is_visible()
    page.get_by_role("link", name="Next: A Markov language model").first.click()
    page.get_by_role("link", name="Previous: Markov chains").first.wait_for()
    page.wait_for_function(
        "document.images.length && [...document.images].every(i => i.naturalWidth)"
    )
    assert page.evaluate("[...document.images].every(i => i.width < 390)")
    widest = max(page.locator("img").all(), key=lambda image: int(image.get_attribute("width")))
    widest.click()
    assert widest.bounding_box()["width"] > 390
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert all(url.startswith(("file:", "data:")) for url in requested)


@pytest.mark.slow
def test_markdown_section_opens_as_a_notebook(page, wait_until, tmp_path):
    for name in ("chapter_a", "img"):
        (tmp_path / "book" / name).mkdir(parents=True)
    (tmp_path / "book/img/a.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="33" height="9"/>'
    )
    (section := tmp_path / "book/chapter_a/section.md").write_bytes(SECTION)
    with start_lab(tmp_path, "book") as (address, token):
        page.goto(f"{address}/lab/tree/chapter_a?token={token}")
        page.locator(".jp-DirListing-item").get_by_text("section.md").dblclick()
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-Notebook mjx-container").wait_for()
        page.wait_for_function("document.querySelector('.jp-Notebook img')?.naturalWidth == 33")
        page.locator(".jp-CodeCell .cm-content").click()
        page.keyboard.press("Control+End")
        page.keyboard.type("; 6 * 7")
        page.keyboard.press("Control+Enter")
        page.locator(".jp-OutputArea").get_by_text("42").wait_for()
        page.keyboard.press("Control+s")
        notebook = section.with_suffix(".ipynb")
        wait_until(lambda: '"42"' in notebook.read_text(encoding="utf-8"))
    assert all(text in notebook.read_text(encoding="utf-8") for text in ("chapter_a", "6 * 7"))
    assert section.read_bytes() == SECTION


@pytest.mark.slow
def test_notebook_runs_and_reopens_without_widget_errors(
    page, write_notebook, wait_until, tmp_path
):
    cell = """\
from mxnet import nd
from markov import NgramModel
from markov.playground import Playground

print("the sum is", nd.arange(10).sum().asscalar())
Playground(NgramModel.train(["a cat", "the <b>$dog$</b>"], order=2, tokenizer="space"), "a")"""
    exec(cell, {})  # Compile Numba's kernels now, outside the browser's timeouts.
    section = write_notebook(tmp_path / "book/section.ipynb", cell, kernel="python3")
    html = surprise_html([SimpleNamespace(token="a", log_prob=-99, oov=True)])
    untrusted = new_code_cell(outputs=[new_output("display_data", {"text/html": html})])
    nbformat.write(new_notebook(cells=[untrusted]), tmp_path / "book/untrusted.ipynb")
    shutil.copy(NOTEBOOKS / "01-fashion-mnist.ipynb", tmp_path / "book")
    with start_lab(tmp_path, "book") as (address, token):
        page.goto(f"{address}/lab/tree/section.ipynb?token={token}")
        page.get_by_text("Python 3 (with d2l_ext) | Idle").wait_for()
        page.locator(".jp-Notebook .cm-content").click()
        page.keyboard.press("Control+Enter")
        page.locator(".jp-OutputArea").get_by_text("the sum is 45.0").wait_for()
        page.get_by_label("prefix").fill("the")
        page.get_by_text("the <b>$dog$</b>", exact=True).first.wait_for()
        page.get_by_role("button", name="Restart the kernel", exact=False).first.click()
        page.get_by_role("button", name="Confirm Kernel Restart").click()
        page.get_by_text("Python 3 (with d2l_ext) | Idle").wait_for()
        assert not page.get_by_text("Error displaying widget").count()
        page.get_by_role("button", name="Save and create checkpoint").click()
        wait_until(lambda: "45.0" in section.read_text(encoding="utf-8"))
    with start_lab(tmp_path, "book") as (address, token):
        page.goto(f"{address}/lab/tree/section.ipynb?token={token}")
        page.locator(".jp-OutputArea").get_by_text("next word").wait_for()
        assert page.locator(".jp-OutputArea").get_by_text("A static snapshot").is_visible()
        assert not page.get_by_text("Error displaying widget").count()
        page.set_viewport_size({"width": 1280, "height": 2000})
        page.goto(f"{address}/lab/tree/01-fashion-mnist.ipynb?token={token}")
        page.locator(".jp-OutputArea img").first.wait_for()
        page.goto(f"{address}/lab/tree/untrusted.ipynb?token={token}")
        word = page.get_by_title("unknown word")
        assert word.evaluate("element => element.style.backgroundColor") == "rgb(245, 92, 61)"
