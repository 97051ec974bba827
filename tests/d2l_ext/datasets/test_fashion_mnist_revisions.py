import gzip
import hashlib
import struct
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from d2l_ext import settings
from d2l_ext.datasets import fashion_mnist_revisions as revisions
from d2l_ext.datasets import mirrors
from d2l_ext.datasets.fashion_mnist import read_split

BOOK_HASHES = dict(mirrors.FASHION_MNIST)
IMAGES = gzip.compress(struct.pack(">4B3I", 0, 0, 8, 3, 2, 1, 1) + b"ab")
LABELS = gzip.compress(struct.pack(">4BI", 0, 0, 8, 1, 2) + bytes([7, 3]))
FILES = {name: IMAGES if "images" in name else LABELS for name in BOOK_HASHES}


def write_files(directory):
    directory.mkdir(parents=True)
    for name, content in FILES.items():
        (directory / name).write_bytes(content)
    return directory


@pytest.fixture(autouse=True)
def requested_paths(tmp_path, monkeypatch):
    """Make `FILES` the book's revision, with `tmp_path` as home and as MXNet's only server."""
    hashes = {name: hashlib.sha1(content).hexdigest() for name, content in FILES.items()}
    monkeypatch.setattr(mirrors, "FASHION_MNIST", hashes)
    for variable in ("HOME", "USERPROFILE", "APPDATA", settings.CACHE):
        monkeypatch.setenv(variable, str(tmp_path))
    for variable in ("MXNET_HOME", settings.FASHION_MNIST):
        monkeypatch.delenv(variable, raising=False)
    settings.warn_once.cache_clear()
    paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            paths.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("MXNET_GLUON_REPO", f"http://127.0.0.1:{server.server_port}/")
        yield paths
        server.shutdown()


@pytest.mark.parametrize("home", [".mxnet", "custom"])
def test_mxnets_directory_is_used_silently(tmp_path, monkeypatch, capsys, home):
    write_files(tmp_path / home / "datasets/fashion-mnist")
    monkeypatch.setenv("MXNET_HOME", str(tmp_path / "custom"))
    for root in (None, "~/.mxnet/datasets/fashion-mnist"):
        assert read_split(True, root)[1].tolist() == [7, 3]
    assert capsys.readouterr().err == ""


def test_wrong_hash_falls_back_with_one_notice_and_no_request(tmp_path, capsys, requested_paths):
    directory = write_files(tmp_path / ".mxnet/datasets/fashion-mnist")
    (directory / "train-images-idx3-ubyte.gz").write_bytes(IMAGES[:-1])
    assert [len(read_split(False)[1]) for _ in range(2)] == [10000, 10000]
    [notice] = capsys.readouterr().err.splitlines()
    assert "bundled Fashion-MNIST of 2017-08-31" in notice
    assert requested_paths == []


def test_pinned_bundled_revision_wins_and_is_never_downloaded(
    tmp_path, monkeypatch, requested_paths
):
    monkeypatch.setenv(settings.FASHION_MNIST, "bundled")
    assert revisions.fetch_revision()[0] == "bundled"
    assert len(read_split(False, write_files(tmp_path / ".mxnet/datasets/fashion-mnist"))[1]) > 2
    assert requested_paths == []


def test_fetch_downloads_once(tmp_path, requested_paths):
    write_files(tmp_path / "gluon/dataset/fashion-mnist")
    assert [revisions.fetch_revision()[0] for _ in range(2)] == ["book", "book"]
    assert len(requested_paths) == len(set(FILES.values()))
    assert read_split(False)[1].tolist() == [7, 3]


def test_failed_download_is_an_error_only_if_the_books_revision_is_pinned(monkeypatch):
    assert revisions.fetch_revision()[0] == "bundled"
    monkeypatch.setenv(settings.FASHION_MNIST, "book")
    with pytest.raises(OSError, match="HTTP 404"):
        revisions.fetch_revision()
    with pytest.raises(FileNotFoundError, match="d2l-ext setup"):
        read_split(True)


def test_hashes_match_the_books_files(shared, monkeypatch):
    monkeypatch.setattr(mirrors, "FASHION_MNIST", BOOK_HASHES)
    monkeypatch.setenv("MXNET_HOME", str(shared / "data/mxnet"))
    assert revisions.select_revision()[0] == "book"
