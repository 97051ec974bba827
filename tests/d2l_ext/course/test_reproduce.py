import json
import math
import os
import re
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from d2l_ext.course.chapters import Result, select_chapters
from d2l_ext.course.metric_checks import CheckStatus, ExpectedMetric, check_metric
from d2l_ext.course.report import write_report
from d2l_ext.course.summary import format_summary
from d2l_ext.resources import NOTEBOOKS
from d2l_ext.runner.documents import read_notebook
from d2l_ext.runner.failures import Failure
from d2l_ext.runner.notebook import execute_notebook


@pytest.mark.parametrize(
    ("expected", "tolerance", "measurement", "status", "shown"),
    [
        (0.5, 0.01, {"value": 0.509}, CheckStatus.OK, "0.509"),
        (0.5, 0.01, {"value": 0.489}, CheckStatus.MISS, "0.489"),
        (0.5, 1e-9, {"value": 0.50000001}, CheckStatus.MISS, "0.50000001"),
        (0.5, 0.01, {"value": math.nan}, CheckStatus.MISS, "nan"),
        (0.5, 0.01, {"value": None}, CheckStatus.MISS, ""),
        ([1, 2], 0.1, {"value": [1.05, 2.0]}, CheckStatus.OK, "[1.05, 2]"),
        ([1, 2], 0.1, {"value": [1]}, CheckStatus.MISS, "[1]"),
        ("国产", 0, {"value": "航母"}, CheckStatus.MISS, "航母"),
        (True, 0, {"value": False}, CheckStatus.MISS, "False"),
        (1, 0, {"error": "NameError: W"}, CheckStatus.MISS, "NameError: W"),
        (1, 0, {}, CheckStatus.NOT_CHECKED, ""),
    ],
)
def test_check_metric_status(expected, tolerance, measurement, status, shown):
    result = check_metric(ExpectedMetric("a figure", "x", expected, tolerance), measurement)
    assert (result.status, result.actual) == (status, shown)


@pytest.mark.parametrize(("value", "is_ok"), [(0.4, True), (0.61, False), (math.nan, False)])
def test_a_band_need_not_be_symmetric(value, is_ok):
    result = check_metric(ExpectedMetric("a figure", "x", 0.55, band=[0.4, 0.6]), {"value": value})
    assert (result.status is CheckStatus.OK) == is_ok


def test_the_sources_epoch_figures_are_within_the_bands_of_the_books_revision():
    [chapter] = select_chapters(["softmax"])
    metrics = [metric for metric in chapter.metrics if metric.revision == "book"]
    assert len(metrics) == 15
    assert all(metric.band[0] < metric.source < metric.band[1] for metric in metrics)


def test_chapters_are_selected_by_number_or_name():
    def select_numbers(*names, run_all=False):
        return [int(chapter.name[:2]) for chapter in select_chapters(names, run_all)]

    assert select_numbers() == [2, 5]
    assert select_numbers("4", "Softmax", "markov-chains", "05-markov-language-model.ipynb") == [
        4,
        2,
        5,
    ]
    assert select_numbers(run_all=True) == [1, 2, 3, 4, 5, 6, 7]
    with pytest.raises(ValueError, match=r"'9'.*01-fashion-mnist"):
        select_numbers("9")


@pytest.mark.slow
def test_without_the_corpus_both_chapters_run_and_are_partly_checked(
    d2l_ext, read_notebook_output, tmp_path
):
    result = d2l_ext("reproduce", cwd=tmp_path, MARKOV_DATA="nothing")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "epoch 5, loss" in result.stderr
    assert re.search(r"not checked +share of zeros in P", result.stdout)
    assert re.search(r"ok +sample: beam search", result.stdout)
    assert "Partly checked: 28 figures ok, 13 not checked." in result.stdout
    assert re.search(r"not checked +the source's 15 epoch figures", result.stdout)
    assert "Fashion-MNIST 2017-08-31 (bundled)" in result.stdout
    assert "MARKOV_DATA" in result.stdout
    report = tmp_path / "d2l-ext-report"
    index = (report / "index.html").read_text(encoding="utf-8")
    assert "model-written sample" in read_notebook_output(report / "05-markov-language-model.ipynb")
    assert '<p class="banner not-checked">Partly checked' in index
    assert "mxnet 1." in index
    assert "Fashion-MNIST 2017-08-31" in index
    assert index.count("reproduction · 重现") == 2
    links = sorted(set(re.findall(r'href="(\d[^"]*?\.html)"', index)))
    assert links == ["02-softmax-scratch.html", "05-markov-language-model.html"]
    for page in (index, *((report / link).read_text(encoding="utf-8") for link in links)):
        assert not re.search(r"<script|src=\"http|write_measurements", page)


@pytest.mark.slow
def test_a_wrong_learning_rate_fails(d2l_ext, tmp_path):
    name = "02-softmax-scratch.ipynb"
    text = (NOTEBOOKS / name).read_text(encoding="utf-8")
    wrong = text.replace("num_epochs, lr = 5, 0.1", "num_epochs, lr = 5, 0.05")
    assert wrong != text
    (tmp_path / name).write_text(wrong, encoding="utf-8")
    result = d2l_ext("reproduce", name, cwd=tmp_path)
    assert result.returncode == 1
    assert re.search(r"MISS +.*loss", result.stdout)
    assert "Not reproduced" in (tmp_path / "d2l-ext-report/index.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_failing_cell_is_reported_as_text(d2l_ext, write_notebook, tmp_path):
    notebook = write_notebook(tmp_path / "04-markov-chains.ipynb", "raise OSError('<b>bold</b>')")
    result = d2l_ext("reproduce", notebook, "-o", "out", cwd=tmp_path)
    assert result.returncode == 1
    assert "FAILED in cell 1" in result.stdout
    assert "doctor" not in result.stderr
    for page in ("index.html", "04-markov-chains.html"):
        html = (tmp_path / "out" / page).read_text(encoding="utf-8")
        assert "&lt;b&gt;bold" in html
        assert "<b>" not in html


@pytest.mark.slow
def test_edited_copy_runs_from_its_directory_and_is_not_overwritten(d2l_ext, tmp_path):
    notebook = read_notebook(NOTEBOOKS / "04-markov-chains.ipynb")
    notebook.cells += [new_code_cell("import neighbour"), new_markdown_cell("$x^$ and $<b>^$")]
    (user_directory := tmp_path / "mine").mkdir()
    (user_directory / "neighbour.py").touch()
    nbformat.write(notebook, copy := user_directory / "04-markov-chains.ipynb")
    before = copy.read_bytes()
    result = d2l_ext("reproduce", copy, "-o", user_directory, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert copy.read_bytes() == before
    assert 'href="04-markov-chains.2.ipynb"' in (user_directory / "index.html").read_text(
        encoding="utf-8"
    )
    page = (user_directory / "04-markov-chains.html").read_text(encoding="utf-8")
    assert "$x^$</code>" in page
    assert "<b>" not in page


@pytest.mark.slow
def test_the_doctor_is_suggested_when_mxnet_crashes(d2l_ext, write_notebook, tmp_path):
    notebook = write_notebook(tmp_path / "01-fashion-mnist.ipynb", "import mxnet")
    (tmp_path / "mxnet.py").write_text("import ctypes; ctypes.string_at(0)")
    result = d2l_ext("reproduce", notebook, "-o", tmp_path / "out", cwd=tmp_path.parent)
    assert "d2l-ext doctor" in result.stdout + result.stderr


@pytest.mark.skipif(not os.access("/proc/self/status", os.R_OK), reason="reads Linux's /proc")
@pytest.mark.slow
def test_the_markov_chapter_needs_under_400_mb_and_no_mxnet(shared, tmp_path):
    notebook = read_notebook(NOTEBOOKS / "05-markov-language-model.ipynb")
    probe = "import sys\nassert on_toutiao and 'mxnet' not in sys.modules\n"
    notebook.cells.append(new_code_cell(probe + "print(open('/proc/self/status').read())"))
    environment = {**os.environ, "MARKOV_DATA": str(shared / "data")}
    assert execute_notebook(notebook, tmp_path, environment) is None
    peak_kb = re.search(r"VmHWM:\s+(\d+)", notebook.cells[-1].outputs[0].text)[1]
    assert int(peak_kb) * 1024 < 400e6


@pytest.mark.slow
def test_the_softmax_command_repeats_with_a_seed_and_saves_its_plots(d2l_ext, tmp_path):
    arguments = ("softmax", "--epochs", 1, "--seed", 3, "--device", "cpu")
    result = json.loads(d2l_ext(*arguments, "--json", cwd=tmp_path).stdout)
    [epoch] = result["history"]
    assert result["fashion_mnist"] == "2017-08-31"
    assert epoch["loss"] == pytest.approx(0.7859, abs=0.007)
    assert [(tmp_path / plot).read_bytes()[:4] for plot in result["plots"]] == [b"\x89PNG"] * 4
    again = d2l_ext(*arguments, "--no-plots", cwd=tmp_path)
    assert again.stdout.startswith(f"epoch 1, loss {epoch['loss']:.4f}, train acc")


def test_the_softmax_command_explains_a_bad_learning_rate(d2l_ext, tmp_path):
    result = d2l_ext("softmax", "--lr", -1, cwd=tmp_path)
    assert result.returncode == 1
    assert re.fullmatch(r"d2l-ext: .*lr.*\n", result.stderr)


@pytest.mark.slow
@pytest.mark.parametrize("on_toutiao", [True, False])
def test_remaining_chapters_reproduce(request, d2l_ext, tmp_path, on_toutiao):
    revision = request.getfixturevalue("book_revision") if on_toutiao else {}
    arguments = ["--all", "--strict"] if on_toutiao else ["6", "7"]
    (tmp_path / "corpus").mkdir()  # Named relative to us, though the kernel runs elsewhere.
    if on_toutiao:
        shutil.copy(
            request.getfixturevalue("shared") / "data/toutiao_mini.txt", tmp_path / "corpus"
        )
    result = d2l_ext("reproduce", *arguments, cwd=tmp_path, MARKOV_DATA="corpus", **revision)
    assert result.returncode == 0, result.stdout + result.stderr
    score = re.search(r"ok +score of 我 爱 马云 爸爸 +-29.79277 ± 1e-09 +-29.79277", result.stdout)
    assert bool(score) == on_toutiao


def make_result(name, measurement, strict=False, failure=None):
    [chapter] = select_chapters([name])
    notebook = nbformat.v4.new_notebook(cells=[new_code_cell(f"# chapter {name}")])
    check = check_metric(ExpectedMetric("answer", "x", 42), measurement)
    return Result(chapter, notebook, [check], failure, "cpu(0)", "", 1.0, strict, f"day {name}")


def test_strict_fails_on_a_figure_that_is_not_checked():
    lenient, strict = (make_result("5", {}, strict) for strict in (False, True))
    assert (lenient.passed, strict.passed) == (True, False)
    assert "1 not checked, which --strict" in format_summary([strict])


def test_report_keeps_other_chapters_and_replaces_the_rerun_one(tmp_path):
    def read(name):
        return (tmp_path / f"{name}.html").read_text(encoding="utf-8")

    failed = make_result("1", {}, failure=Failure("cell 1", "<b>boom"))
    write_report([failed, make_result("2", {"value": 0}), make_result("3", {})], tmp_path)
    write_report([make_result("4", {"value": 42}, strict=True)], tmp_path)
    assert "1 figures ok, 1 missed, 1 not checked, 01-fashion-mnist did not" in read("index")
    assert "cell 1: &lt;b&gt;boom" in read("index")
    assert 'rel="next" href="04-markov-chains.html"' in read("03-softmax-gluon")
    write_report([make_result(name, {"value": 42}) for name in "12"], tmp_path)
    assert "Partly checked: 3 figures ok, 1 not checked." in read("index")
    assert re.findall(r'href="#0(\d)[^"]*">([\w ]+) ·', read("index")) == [
        ("1", "Checked"),
        ("2", "Reproduced"),
        ("3", "Partly checked"),
        ("4", "Checked"),
    ]
    assert re.findall(r"day (\d)", read("index")) == list("1234")
    assert len(list(tmp_path.glob("*.ipynb"))) == 4


def test_report_links_a_page_whose_stored_result_is_unreadable(tmp_path):
    write_report([make_result("4", {})], tmp_path)
    (tmp_path / ".d2l-ext-results/04-markov-chains.json").write_text("{")
    index = write_report([make_result("5", {})], tmp_path)
    assert 'href="04-markov-chains.html">earlier run' in index.read_text(encoding="utf-8")
