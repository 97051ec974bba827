import json
from importlib.machinery import ModuleSpec

import pytest

from d2l_ext import settings
from d2l_ext.book import d2l_package, edition_selection
from d2l_ext.environment import wheels

LABEL = ":label:`sec_adam`"


@pytest.fixture
def write_document(chapter_directory, monkeypatch):
    def write(text):
        (path := chapter_directory / "a.ipynb").write_text(text, encoding="utf-8")
        monkeypatch.setenv(settings.DOCUMENT, str(path))

    monkeypatch.delenv(settings.EDITION, raising=False)
    write("")
    return write


def get_selected_name():
    selection = edition_selection.select_d2l_edition()
    return selection and selection[0].name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("trainer = d2l.Trainer(3)  # 训练", "english"),
        ("%%tab all\n1", "english"),
        (f"# Adam\n{LABEL}", "english"),
        (f"# 优化\n{LABEL}", None),
        (json.dumps(f"{LABEL} 优化"), None),
        (f"{LABEL}\nd2l.train_ch3(net)", "second"),
        ("# My notes\nd2l.plot(x)", None),
    ],
)
def test_edition_from_document(write_document, text, expected):
    write_document(text)
    assert get_selected_name() == expected


def test_setting_overrides_checkout_which_overrides_document(
    write_document, chapter_directory, monkeypatch
):
    write_document("d2l.Trainer")
    (chapter_directory.parent / "chapter_linear-networks").mkdir()
    assert get_selected_name() == "second"
    monkeypatch.setenv(settings.EDITION, "English")
    assert get_selected_name() == "english"
    monkeypatch.setenv(settings.EDITION, "third")
    with pytest.raises(ValueError, match="D2L_EXT_EDITION must be one of"):
        get_selected_name()


@pytest.mark.parametrize(
    ("installed", "text", "expected"),
    [
        ("0.17.6", "d2l.Trainer", "1.0.3"),
        ("1.0.3", "d2l.train_ch3", "0.17.6"),
        ("1.0.3", "d2l.Trainer", "installed"),
        ("1.0.3", "", "installed"),
        ("my-own", "d2l.Trainer", "installed"),
        (None, "", "0.17.6"),
    ],
)
def test_installed_package_is_used_unless_of_another_edition(
    write_document, tmp_path, monkeypatch, installed, text, expected
):
    write_document(text)
    (tmp_path / "__init__.py").write_text(f'__version__ = "{installed}"')
    found = installed and ModuleSpec("installed", None, origin=str(tmp_path / "__init__.py"))
    monkeypatch.setattr(wheels, "get_spec", lambda wheel: ModuleSpec(wheel.version, None))
    assert d2l_package.select_spec(found).name == expected


def test_bare_import_names_the_package_and_gives_a_hint(python):
    result = python("import d2l_ext, d2l; d2l.plot", status=1, D2L_EXT_EDITION="english")
    assert "using the English edition's d2l 1.0.3, as asked" in result.stderr
    assert "Use `from d2l import mxnet as d2l`" in result.stderr.splitlines()[-1]
