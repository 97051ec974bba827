import sys

import pytest

from d2l_ext.environment import start_file

pytestmark = pytest.mark.skipif(sys.version_info < (3, 15), reason=".start files need Python 3.15")


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Code that processes the `.start` file in a temporary directory, as Python does at startup."""
    monkeypatch.setattr(start_file.sysconfig, "get_path", lambda name: tmp_path)
    start_file.enable()
    return f"import site, sys; site.addsitedir({str(tmp_path)!r})\n"


def test_d2l_ext_loads_only_when_book_package_is_imported(python, site):
    program = "assert 'd2l_ext' not in sys.modules\nimport d2lzh; print(d2lzh.sgd.__module__)"
    assert python(site + program).stdout == "d2l_ext.classifier.ops\n"


def test_startup_hook_is_silent_after_uninstall(python, site, chapter_directory):
    (chapter_directory / "mxnet.py").write_text("print('user module')")
    result = python(arguments=["-S", "-E", "-c", site + "import mxnet"])
    assert (result.stdout, result.stderr) == ("user module\n", "")


def test_disable_removes_all_files(site, tmp_path):
    (tmp_path / "d2l_ext_enabled.pth").touch()
    for _ in range(2):
        start_file.disable()
    assert list(tmp_path.iterdir()) == []
