"""Wheel installation, with a small package from an index on loopback."""

import functools
import os
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from uv import find_uv_bin

from d2l_ext.environment import wheel_installer
from d2l_ext.environment.wheels import Wheel

WHEEL = Wheel("oldbook", "1.0", "any", 0.1)
PROGRAM = """
import d2l_ext
from d2l_ext.compat import import_hooks
from d2l_ext.environment import wheels
wheel = wheels.Wheel("oldbook", "1.0", "any", 0.1)
select_spec = lambda found: found if wheels.is_installed(found) else wheels.get_spec(wheel)
import_hooks.on_import("oldbook", lambda module: print("patched"), select_spec=select_spec)
from oldbook.part import NAME
print(NAME)
"""


def write_wheel(directory):
    directory.mkdir(parents=True, exist_ok=True)
    files = {
        "oldbook/__init__.py": "",
        "oldbook/part.py": "NAME = 'fetched'",
        "oldbook-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: oldbook\nVersion: 1.0\n"
        "Requires-Dist: numpy<1",
        "oldbook-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true",
        "oldbook-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(directory / WHEEL.filename, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    """The package's directory in the index that pip and uv use, initially empty."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
            monkeypatch.delenv(name)
        for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_CACHE_DIR": "1", "NO_PROXY": "127.0.0.1"}
        settings |= {"UV_NO_CONFIG": "1", "UV_NO_CACHE": "1", "D2L_EXT_CACHE": tmp_path / "缓存"}
        for name, value in settings.items():
            monkeypatch.setenv(name, str(value))
        yield tmp_path / "index/oldbook"
        server.shutdown()


def test_plain_import_suggests_setup_and_downloads_nothing(python, index):
    write_wheel(index)
    assert "run `d2l-ext setup`" in python(PROGRAM, status=1, D2L_EXT_FETCH="").stderr
    assert not WHEEL.directory.parent.exists()


def test_concurrent_installs_succeed(python, index, chapter_directory):
    write_wheel(index)
    (chapter_directory / "oldbook").mkdir()  # A plain directory must not shadow the package.
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(python, [PROGRAM] * 2))
    assert any("fetching oldbook 1.0" in result.stderr for result in both)
    later = python(PROGRAM, D2L_EXT_FETCH="")
    assert [result.stdout for result in (*both, later)] == ["patched\nfetched\n"] * 3
    assert list(WHEEL.directory.parent.iterdir()) == [WHEEL.directory]


def test_installed_package_takes_precedence(python, chapter_directory):
    (chapter_directory / "oldbook").mkdir()
    (chapter_directory / "oldbook/__init__.py").touch()
    (chapter_directory / "oldbook/part.py").write_text("NAME = 'installed'")
    assert python(PROGRAM).stdout == "patched\ninstalled\n"


def test_offline_error_explains_manual_install(tmp_path):
    with pytest.raises(
        wheel_installer.WheelInstallError, match=rf"{WHEEL.filename}.*put it in .*缓存"
    ):
        wheel_installer.install_wheel(WHEEL)
    assert list(WHEEL.directory.parent.iterdir()) == []
    write_wheel(tmp_path / "缓存")
    (WHEEL.directory / "left by a cleaner").mkdir(parents=True)
    wheel_installer.install_wheel(WHEEL)
    assert WHEEL.is_cached


def test_uv_environment_uses_uv_index(index, tmp_path, monkeypatch):
    write_wheel(index)
    command = [find_uv_bin(), "venv", "-q", "--python", sys.executable, tmp_path / "env"]
    subprocess.run(command, check=True, timeout=120)
    monkeypatch.setenv("UV", find_uv_bin())
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "env"))
    wheel_installer.install_wheel(WHEEL)
    assert WHEEL.is_cached
