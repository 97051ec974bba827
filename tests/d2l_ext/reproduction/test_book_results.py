import json
import math
import re
import signal
import sys

import pytest
from matplotlib.figure import Figure
from nbformat.v4 import new_output

from d2l_ext import settings
from d2l_ext.reproduction import sections
from d2l_ext.reproduction.cell_metrics import parse_metrics, read_metrics, record_curves
from d2l_ext.reproduction.command import names_book, reproduce_book
from d2l_ext.reproduction.verdicts import Verdict, judge_section
from d2l_ext.runner.documents import parse_markdown
from d2l_ext.runner.failures import Failure


def make_markdown(code):
    return f"![A picture](../img/a.svg)\n\n```{{.python .input}}\n{code}\n```\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "epoch 1, loss 0.9, train acc 0.5\nepoch 2, loss 0.4893, train acc 0.835, test acc 0.8",
            {"loss": 0.4893, "train_acc": 0.835, "test_acc": 0.8},
        ),
        ("loss: 0.243, 0.05 sec/epoch", {"loss": 0.243}),
        ("epoch 1, loss 0.3\nepoch 2, loss inf", {"loss": math.inf}),
        ("train loss 5e-05, valid loss 4.7", {"loss": 5e-5, "valid_loss": 4.7}),
        ("MLM loss 7.3, NSP loss 0.8", {"mlm_loss": 7.3, "nsp_loss": 0.8}),
        ("epoch 20, x1: -2.38, x2 -0.000000", {"x1": -2.38, "x2": 0}),
        ("epoch 10, x: 0.06", {"x": 0.06}),
        ("困惑度 1.1, 25000.0 词元/秒 gpu(0)", {"perplexity": 1.1}),
        (
            "折5，训练log rmse0.1, 验证log rmse0.2\n平均训练log rmse: 0.16, 平均验证log rmse: 0.17",
            {"train_rmse": 0.16, "valid_rmse": 0.17},
        ),
        ("w的L2范数： 15.01", {"w_norm": 15.01}),
        (
            "weight: [[ 5.  -1.5e-02\n 3.1 ]] \nbias: [4.9]",
            {"weight[0]": 5, "weight[1]": -0.015, "weight[2]": 3.1, "bias[0]": 4.9},
        ),
        (
            "read 1000 training examples\nread 100 examples",
            {"examples_read[0]": 1000, "examples_read[1]": 100},
        ),
    ],
)
def test_parse_metrics(text, expected):
    assert parse_metrics(text) == expected


@pytest.mark.parametrize(
    ("y_label", "curve", "expected"),
    [
        ("loss", [4, 1, 2], {"mean_loss": 2, "mean_test_loss": 9}),
        ("loss", [1, 0], {"mean_loss": 1e-4, "mean_test_loss": 9}),
        ("loss", [1, math.nan], {"mean_loss": math.nan, "mean_test_loss": 9}),
        ("loss", [], {"mean_test_loss": 9}),
        ("accuracy", [4, 1, 2], {}),
    ],
)
def test_mean_losses_are_read_from_a_loss_plot(y_label, curve, expected, monkeypatch):
    monkeypatch.setattr(Figure, "_repr_mimebundle_", None, raising=False)
    record_curves()
    axes = Figure().subplots(subplot_kw={"ylabel": y_label})
    axes.plot(curve)
    axes.plot([9, 9])
    output = new_output("display_data", axes.figure._repr_mimebundle_())
    assert read_metrics([output]) == pytest.approx(expected, nan_ok=True)


def judge_output(name, text, *, edition="second", edited=False, failure=None, bundled=False):
    """Judge a section whose cells all print `text` against the committed ranges."""
    section = sections.load_catalog(edition)[name]
    notebook = parse_markdown(make_markdown("pass") * 20)
    for cell in sections.get_code_cells(notebook):
        cell.outputs = [new_output("stream", text=text)]
    code_hash = "other" if edited else sections.hash_code(notebook)
    section = sections.Section(edition, name, [code_hash], 0, section.cells)
    return judge_section(sections.SectionFile(None, section, notebook), failure, bundled)[0]


LENET = "chapter_convolutional-neural-networks/lenet"
CORRECT = "loss 0.472, train acc 0.823, test acc 0.82"


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (CORRECT, {}, Verdict.REPRODUCED),
        (CORRECT, {"edition": "first"}, Verdict.MISSED),
        (CORRECT.replace("0.472", "0.6"), {}, Verdict.MISSED),
        (f"{CORRECT}\nloss nan", {}, Verdict.MISSED),
        ("", {}, Verdict.MISSED),
        (CORRECT, {"edited": True}, Verdict.NOT_CHECKED),
        (CORRECT, {"bundled": True}, Verdict.NOT_CHECKED),
        (f"{settings.TRUNCATED_MESSAGE}\n{CORRECT}", {}, Verdict.NOT_CHECKED),
        ("", {"failure": Failure("cell 1", "DownloadError: a.zip")}, Verdict.NOT_CHECKED),
        ("", {"failure": Failure("cell 1", "timed out", timed_out=True)}, Verdict.NOT_CHECKED),
        (CORRECT, {"failure": Failure("cell 9", "ZeroDivisionError")}, Verdict.FAILED),
    ],
)
def test_verdict(text, options, expected):
    assert judge_output(LENET, text, **options) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("loss 0.35, train acc 0.87, test acc 0.88", Verdict.REPRODUCED),
        ("loss 2.303, train acc 0.099, test acc 0.100", Verdict.REPRODUCED),
        ("loss 300, train acc 0.099, test acc 0.100", Verdict.MISSED),
    ],
)
def test_nin_has_two_modes(text, expected):
    assert judge_output("chapter_convolutional-modern/nin", text) is expected


def test_an_overflow_is_inconclusive_only_where_correct_runs_collapse():
    failure = Failure("cell 4", "FloatingPointError: the loss became nan in epoch 3")
    nin = "chapter_convolutional-modern/nin"
    assert judge_output(nin, "", failure=failure) is Verdict.NOT_CHECKED
    assert judge_output(LENET, "", failure=failure) is Verdict.FAILED


@pytest.mark.parametrize(
    ("mean_loss", "expected"), [(0.267, Verdict.REPRODUCED), (0.31, Verdict.MISSED)]
)
def test_slow_convergence_to_the_correct_loss_misses(mean_loss, expected):
    text = f"mean_loss {mean_loss}\nloss: 0.244, 0.1 sec per epoch"
    assert judge_output("chapter_optimization/adam", text, edition="first") is expected


@pytest.mark.parametrize(("loss", "mode_index"), [(5, 0), (1e9, 1), (math.inf, 1), (math.nan, 1)])
def test_polynomial_fit_may_diverge_but_not_stall(loss, mode_index):
    cell = sections.load_catalog("first")["chapter_deep-learning-basics/underfit-overfit"].cells[0]
    mode = cell.select_mode({"loss": loss})
    low, _, high = mode["loss"]
    assert mode is cell.modes[mode_index]
    assert sections.is_within(loss, low, high) == bool(mode_index)


def test_catalogs_have_every_section_with_code():
    assert [len(sections.load_catalog(edition)) for edition in sections.EDITIONS] == [71, 103, 129]


def test_code_hash_ignores_comments_but_not_values():
    original, commented, edited = (
        sections.hash_code(parse_markdown(make_markdown(code)))
        for code in ["lr = 0.1", "# 学习率\nlr = 0.1  # mine \n", "lr = 0.2"]
    )
    assert original == commented != edited


def test_course_names_take_precedence_over_directories(chapter_directory):
    for name in ("markov", "book"):
        (chapter_directory / name).mkdir()
    assert [names_book(names) for names in ([], ["markov"], ["book"])] == [False, False, True]
    with pytest.raises(ValueError, match="cannot mix"):
        names_book(["markov", "book"])


@pytest.fixture
def write_book(tmp_path, monkeypatch):
    """Return a function that writes a first edition, whose sections must end at a loss near 0.5."""

    def write(**code_by_name):
        catalog = {}
        for directory in ("chapter_a", "img"):
            (tmp_path / "book" / directory).mkdir(parents=True)
        (tmp_path / "book/img/a.svg").write_text("<svg/>")
        for name, code in code_by_name.items():
            (tmp_path / f"book/chapter_a/{name}.md").write_text(make_markdown(code))
            catalog[f"chapter_a/{name}"] = {
                "code_hashes": [sections.hash_code(parse_markdown(make_markdown(code)))],
                "book_seconds": 300,
                "cells": [{"index": 0, "modes": [{"loss": [0.4, 0.5, 0.6]}]}] * ("loss" in code),
            }
        (tmp_path / "first.json").write_text(json.dumps(catalog))
        for edition in ("second", "english"):
            (tmp_path / f"{edition}.json").write_text("{}")
        return [str(tmp_path / "book")]

    monkeypatch.setattr(sections, "get_catalog_path", lambda edition: tmp_path / f"{edition}.json")
    monkeypatch.delenv("MPLBACKEND")
    sections.load_catalog.cache_clear()
    yield write
    sections.load_catalog.cache_clear()


def test_concurrent_sections_are_judged_from_plots_and_text(write_book, tmp_path, capsys):
    book = write_book(
        plotted="import matplotlib.pyplot as p; p.plot([2, 0.55]); p.legend(['train loss']);",
        wrong="print('epoch 1, loss 0.7 <b>')",
    )
    assert reproduce_book(book, tmp_path / "out", False, 2, None) == (True, None)
    output = capsys.readouterr()
    assert "training took 10 min" in output.err
    assert re.search(r"reproduced +chapter_a/plotted", output.out)
    assert re.search(r"MISSED .*cell 1 loss: expected 0.4 to 0.6, got 0.7", output.out)
    index, page = (
        (tmp_path / "out/first-edition" / name).read_text(encoding="utf-8")
        for name in ("index.html", "a--wrong.html")
    )
    assert "1 reproduced, 1 missed" in index
    assert ">0.55<" in index
    assert "data:image/svg+xml;base64,PHN2Zy8+" in page
    assert "<b>" not in page


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGTERM")
@pytest.mark.slow
def test_interrupted_run_resumes(write_book, tmp_path, capsys):
    interrupt_once = (
        "import os, time\nif not os.path.exists('marker'):\n"
        "    os.mkdir('marker'); os.kill(os.getppid(), 15); time.sleep(60)"
    )
    book = write_book(a="import os; os.mkdir('fails-if-repeated')", b=interrupt_once)
    assert reproduce_book(book, tmp_path / "out", True, 1, None) == (False, signal.SIGTERM)
    assert reproduce_book(book, tmp_path / "out", True, 1, None) == (False, None)
    output = capsys.readouterr()
    assert "Resuming after 1 section" in output.err
    assert "Sections: 2 ran." in output.out
    assert not list((tmp_path / "out").glob(".d2l-ext-unfinished-*"))
