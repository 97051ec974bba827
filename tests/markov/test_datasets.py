import hashlib
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from markov import datasets
from markov.datasets import CorpusUnavailableError, load_headlines, load_sample, load_toutiao

LINES = ["我 爱 猫", " 空  格\u2028也 算 "]
CORPUS = "\r\n".join(LINES).encode()


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path == "/missing":
            return self.send_error(404)
        if self.path == "/silent":
            return self.server.closing.wait(60)
        body = b"<html>Please log in</html>" if self.path == "/portal" else CORPUS
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body[:5] if self.path == "/cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirrors(tmp_path, monkeypatch):
    """Call it with the mirrors' behaviours; it returns the list of requests that they get."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    server.requests, server.closing = [], threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("MARKOV_DATA", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(datasets, "_SHA256", hashlib.sha256(CORPUS).hexdigest())
    monkeypatch.setattr(datasets, "_TIMEOUT_SECONDS", 60)

    def serve(*kinds):
        urls = [f"http://127.0.0.1:{server.server_port}/{kind}" for kind in kinds]
        monkeypatch.setattr(datasets, "_MIRRORS", urls)
        monkeypatch.delenv("MARKOV_OFFLINE")
        return server.requests

    yield serve
    server.closing.set()
    server.shutdown()
    server.server_close()


def test_the_next_mirror_follows_any_failure_and_the_download_is_kept(mirrors, tmp_path, capsys):
    requests = mirrors("missing", "portal", "cut", "good")
    assert load_toutiao() == load_toutiao() == LINES
    assert requests == ["/missing", "/portal", "/cut", "/good"]
    assert [path.name for path in tmp_path.iterdir()] == ["toutiao_mini.txt"]
    assert "100%" in capsys.readouterr().err


def test_each_silent_mirror_times_out(mirrors, monkeypatch):
    mirrors("silent", "silent")
    monkeypatch.setattr(datasets, "_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(CorpusUnavailableError, match=r"Timeout; .*Timeout"):
        load_toutiao()


def test_a_failed_download_leaves_nothing_behind(mirrors, tmp_path):
    mirrors("portal", "cut", "missing")
    with pytest.raises(CorpusUnavailableError, match=r"wrong hash.*HTTPError.*MARKOV_DATA"):
        load_toutiao()
    assert not list(tmp_path.iterdir())


def test_offline_means_no_request(mirrors, monkeypatch):
    requests = mirrors("good")
    monkeypatch.setenv("MARKOV_OFFLINE", "1")
    with pytest.raises(CorpusUnavailableError, match="MARKOV_OFFLINE"):
        load_toutiao()
    assert not requests


@pytest.mark.parametrize(
    "saved", [CORPUS.replace(b"\r", b""), b"\xef\xbb\xbf" + CORPUS, CORPUS + b"\r\n\r\n"]
)
def test_a_copy_saved_by_an_editor_is_still_the_corpus(mirrors, tmp_path, saved):
    requests = mirrors("good")
    (tmp_path / "toutiao_mini.txt").write_bytes(saved)
    assert load_toutiao() == LINES
    assert not requests


@pytest.mark.parametrize(("found", "kept"), [(CORPUS[:5], set()), (b"my own", {b"my own"})])
def test_a_cut_off_copy_is_replaced_and_a_users_own_file_is_kept(mirrors, tmp_path, found, kept):
    mirrors("good")
    (tmp_path / "toutiao_mini.txt").write_bytes(found)
    assert load_toutiao() == LINES
    assert {path.read_bytes() for path in tmp_path.iterdir()} == {CORPUS} | kept


def test_the_real_corpus(shared, monkeypatch):
    monkeypatch.setenv("MARKOV_DATA", str(shared / "data"))
    lines, is_toutiao = load_headlines()
    assert is_toutiao
    assert len(lines) == 10_000
    assert sum(line.strip().split(" ").count("") for line in lines) == 1962


def test_without_the_corpus_one_line_announces_the_sample(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MARKOV_DATA", str(tmp_path))
    lines, is_toutiao = load_headlines()
    assert not is_toutiao
    assert [line.replace(" ", "") for line in lines] == load_sample()
    assert lines[0].startswith("国产 航母 ")
    [notice] = capsys.readouterr().out.splitlines()
    assert "model-written sample" in notice


def test_the_sample_is_varied():
    sample = load_sample()
    assert len(set(sample)) == len(sample) >= 600
    assert max(Counter(line[:5] for line in sample).values()) <= 4
