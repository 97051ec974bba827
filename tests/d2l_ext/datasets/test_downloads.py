"""The downloader and its callers, against a server on loopback."""

import hashlib
import io
import os
import shutil
import tarfile
import threading
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

import d2l_ext as d2l
from d2l_ext.book import d2l_helpers, english_edition, second_edition
from d2l_ext.datasets import archives, downloader, mirrors
from d2l_ext.datasets.downloader import DownloadError

CONTENT = b"the published file"
SHA1 = hashlib.sha1(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """The first segment of the request path selects the behavior."""

    def do_GET(self):
        _, kind, *_, name = self.path.split("/")
        self.server.requests_seen.append(kind)
        if kind == "missing":
            return self.send_error(404)
        if kind.startswith("status"):  # "status503x2" fails twice, and then succeeds.
            status, failure_count = map(int, kind.removeprefix("status").split("x"))
            if self.server.requests_seen.count(kind) <= failure_count:
                self.send_response(status)
                self.send_header("Retry-After", "7" if status == 429 else "")
                return self.end_headers()
        if kind == "reset" and self.server.requests_seen.count(kind) == 1:
            return None
        if kind == "unresponsive":
            return self.server.finished.wait(60)
        body = b"<html>Log in</html>" if kind == "portal" else self.server.files.get(name, CONTENT)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body[:5] if kind == "truncated" else body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def host(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests_seen, server.files, server.finished = [], {}, threading.Event()
        server.url = lambda kind, name="a.txt": (
            f"http://127.0.0.1:{server.server_port}/{kind}/{name}"
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("D2L_EXT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(mirrors, "MIRRORS", {})
        monkeypatch.setattr(mirrors, "MEMBER_MIRRORS", {})
        server.delays = []
        monkeypatch.setattr(downloader, "time", SimpleNamespace(sleep=server.delays.append))
        yield server
        server.finished.set()
        server.shutdown()


def make_zip(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


def test_failed_source_falls_back_to_mirror_and_cache_is_reused(host, capsys):
    mirrors.MIRRORS[SHA1] = [host.url(kind) for kind in ("portal", "truncated", "good")]
    for directory in ("../data", "../data", "."):
        path = d2l.gutils.download(host.url("missing"), directory, sha1_hash=SHA1)
        assert Path(path).read_bytes() == CONTENT
        assert list(Path(directory).iterdir()) == [Path(directory, "a.txt")]
    assert host.requests_seen == ["missing", "portal", "truncated", "good"]
    assert "100%" in capsys.readouterr().err


def test_error_lists_all_sources_and_leaves_no_partial_file(host, monkeypatch):
    monkeypatch.setattr(downloader, "_TIMEOUT_SECONDS", 0.2)
    mirrors.MIRRORS[SHA1] = [host.url("unresponsive")]
    with pytest.raises(DownloadError) as raised:
        d2l.gutils.download(host.url("unresponsive", "b.txt"), "../data", sha1_hash=SHA1)
    expected = [host.url("unresponsive"), host.url("unresponsive", "b.txt"), "no response", SHA1]
    assert all(part in str(raised.value) for part in expected)
    assert str(Path("../data/b.txt").resolve()) in str(raised.value)
    assert list(Path("../data").iterdir()) == []


def test_without_hash_truncation_is_detected_and_existing_file_is_kept(host):
    with pytest.raises(DownloadError, match="closed early"):
        d2l.gutils.download(host.url("truncated"))
    Path("a.txt").write_text("mine")
    assert Path(d2l.gutils.download(host.url("good"))).read_text() == "mine"
    assert Path(d2l.gutils.download(host.url("good"), overwrite=True)).read_bytes() == CONTENT


def test_edited_file_is_backed_up_and_cache_stays_valid(host):
    path = Path(d2l.gutils.download(host.url("good"), sha1_hash=SHA1))
    path.write_text("edited")
    d2l.gutils.download(host.url("good"), sha1_hash=SHA1)
    assert (path.read_bytes(), Path("a.txt.1.old").read_text()) == (CONTENT, "edited")


def test_unwritable_cache_is_skipped(host, tmp_path):
    (tmp_path / "cache").write_text("not a directory")
    assert Path(d2l.gutils.download(host.url("good"), sha1_hash=SHA1)).read_bytes() == CONTENT


def test_the_model_zoo_checks_the_file_inside_its_archive(host, monkeypatch):
    store, name = d2l.gluon.model_zoo.model_store, f"net-{SHA1[:8]}"
    monkeypatch.setitem(store._model_sha1, "net", SHA1)
    monkeypatch.setenv("MXNET_GLUON_REPO", host.url("good", ""))
    for archive in (b"no archive", make_zip("other", CONTENT), make_zip(f"{name}.params", "wrong")):
        host.files[f"{name}.zip"] = archive
        with pytest.raises(DownloadError, match=rf"{name}\.params"):
            store.get_model_file("net", "models")
        assert list(Path("models").iterdir()) == []
    host.files[f"{name}.zip"] = make_zip(f"{name}.params", CONTENT)
    assert Path(store.get_model_file("net", "models")).read_bytes() == CONTENT


def test_embeddings_and_datasets_use_the_downloader(host, monkeypatch):
    monkeypatch.setenv("MXNET_GLUON_REPO", host.url("missing", ""))
    with pytest.raises(DownloadError, match=r"glove\.6B\.zip.*HTTP 404"):
        d2l.text.embedding.create(
            "glove", pretrained_file_name="glove.6B.50d.txt", embedding_root="."
        )
    with pytest.raises(DownloadError, match="cifar-10"):
        d2l.gdata.vision.CIFAR10(root=".")


def test_extracted_directory_skips_download(host, monkeypatch):
    monkeypatch.setattr(downloader, "_fetch", None)
    for part in ("train/pos", "train/neg", "test/pos", "test/neg"):
        assert not mirrors.is_extracted(mirrors.IMDB, Path("../data"))
        Path("../data/aclImdb", part).mkdir(parents=True)
        Path("../data/aclImdb", part, "0.txt").write_text("good")
    d2l.download_imdb()
    path = d2l.gutils.download(
        host.url("good", "aclImdb_v1.tar.gz"), "../data", sha1_hash=mirrors.IMDB
    )
    with tarfile.open(path) as archive:
        assert archive.getnames() == []
    assert len(d2l.read_imdb()) == 2


def test_second_edition_download_helpers(host):
    host.files["set.zip"] = archive = make_zip("set/rows.csv", "1,2")
    hub = {"set": (host.url("good", "set.zip"), hashlib.sha1(archive).hexdigest())}
    rows = Path(d2l_helpers.download_extract(hub, "set"), "rows.csv")
    rows.unlink()
    d2l_helpers.download_extract(hub, "set")
    assert rows.read_text() == "1,2"
    Path(second_edition.download(hub, "set")).unlink()
    assert Path(d2l_helpers.download_extract(hub, "set")) == rows.parent
    assert not Path("../data/set.zip").exists()


def test_english_edition_download_helpers(host):
    host.files["set.zip"] = archive = make_zip("set/rows.csv", "1,2")
    hub = {"set": (host.url("good", "set.zip"), hashlib.sha1(archive).hexdigest())}
    assert Path(english_edition.download(hub, "set")) == Path("../data/set.zip")
    english_edition.extract(english_edition.download({}, hub["set"][0], "mine"), "extracted")
    assert Path("extracted/set/rows.csv").read_text() == "1,2"
    with pytest.raises(DownloadError, match="wrong SHA-1"):
        english_edition.download({}, hub["set"][0], sha1_hash=SHA1)


def test_house_price_request_uses_mirrors(host, monkeypatch):
    monkeypatch.setattr(mirrors, "BUCKET", host.url("missing", ""))
    monkeypatch.setattr(mirrors, "HOUSE_PRICES", {"a.txt": SHA1})
    mirrors.MIRRORS[SHA1] = [host.url("good")]
    second_edition.patch_house_price_requests(library := SimpleNamespace(**vars(requests)))
    assert library.get(host.url("missing"), stream=True).content == CONTENT
    assert library.get(host.url("missing", "other")).status_code == 404


@pytest.mark.parametrize(
    ("kind", "delays"),
    [("status503x3", [0.5, 1, 2]), ("status429x1", [7]), ("status500x1", [0.5]), ("reset", [0.5])],
)
def test_transient_failure_is_retried_with_backoff(host, kind, delays):
    assert Path(d2l.gutils.download(host.url(kind))).read_bytes() == CONTENT
    assert host.delays == delays


@pytest.mark.parametrize(
    ("status", "retries", "request_count"), [(503, 0, 1), (503, 2, 3), (403, 5, 1), (404, 5, 1)]
)
def test_retries_limits_the_request_count(host, status, retries, request_count):
    with pytest.raises(DownloadError, match=f"HTTP {status}"):
        d2l.gutils.download(host.url(f"status{status}x99"), retries=retries)
    assert len(host.requests_seen) == request_count


def test_mirror_is_tried_before_any_retry(host):
    mirrors.MIRRORS[SHA1] = [host.url("good")]
    d2l.gutils.download(host.url("status503x99"), sha1_hash=SHA1)
    assert (host.requests_seen, host.delays) == (["status503x99", "good"], [])


def test_editing_one_copy_changes_no_other(host, tmp_path):
    def download(name):
        return Path(d2l.gutils.download(host.url("good"), name, sha1_hash=SHA1))

    cached = tmp_path / "cache/downloads" / SHA1
    first, second = download("first"), download("second")
    os.link(cached, "linked")
    for path in (first, download("linked")):
        path.write_text("edited")
    assert [path.read_bytes() for path in (second, cached, download("third"))] == [CONTENT] * 3
    assert host.requests_seen == ["good"]


@pytest.fixture(params=["set.zip", "set.tar.gz"])
def write_archive(request):
    def write(files):
        path = Path(request.param)
        if path.suffix == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                for name, content in files.items():
                    archive.writestr(name, content)
            return path
        with tarfile.open(path, "w:gz") as archive:
            for name, content in files.items():
                (member := tarfile.TarInfo(name)).size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return path

    return write


def read_tree(directory):
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def test_extracting_again_keeps_edits_and_restores_deleted_files(write_archive, capsys):
    archive = write_archive(dict.fromkeys(["set/a", "set/b", "set/c", "set/d/e"], b"123"))
    archives.extract_missing(archive, Path("../data"))
    edits = {"set/a": b"1", "set/b": b"456", "set/c": b""}
    for name, content in edits.items():
        Path("../data", name).write_bytes(content)
    shutil.rmtree("../data/set/d")
    archives.extract_missing(archive, Path("../data"))
    assert read_tree("../data") == {**edits, "set/d/e": b"123"}
    assert "kept 2 existing file(s)" in capsys.readouterr().err


def test_interrupted_extraction_leaves_no_partial_file(write_archive, monkeypatch):
    def write_part(source, target, *_):
        target.write(source.read(1))
        raise KeyboardInterrupt

    archive = write_archive({"set/a": b"123"})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "copyfileobj", write_part)
        patch.setattr(tarfile, "copyfileobj", write_part)
        archives.extract_missing(archive, Path("../data"))
    assert read_tree("../data") == {}


def test_members_that_windows_cannot_name_are_skipped(write_archive):
    files = {"snli/Icon\r": b"", "__MACOSX/snli/._Icon\r": b"1", "snli/train.txt": b"2"}
    archives.extract_missing(write_archive(files), Path("../data"))
    assert read_tree("../data") == {"snli/train.txt": b"2"}


def test_unavailable_archive_is_rebuilt_from_member_mirrors(host):
    url, archive_sha1 = host.url("status403x99", "text.zip"), "0" * 40
    member = mirrors.Member("text/train.tokens", SHA1, host.url("portal"))
    mirrors.MEMBER_MIRRORS[archive_sha1] = [member]
    with pytest.raises(DownloadError, match=r"text\.zip.*HTTP 403"):
        d2l.gutils.download(url, sha1_hash=archive_sha1)
    mirrors.MEMBER_MIRRORS[archive_sha1] = [member._replace(url=host.url("good"))]
    directory = d2l_helpers.download_extract({"text": (url, archive_sha1)}, "text")
    assert read_tree(directory) == {"train.tokens": CONTENT}
    with zipfile.ZipFile(d2l.gutils.download(url, sha1_hash=archive_sha1)) as archive:
        assert archive.read("text/train.tokens") == CONTENT
