"""An indexed model is mapped through a snapshot, which nothing done to its path affects."""

import gc
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from markov import NgramModel
from markov.errors import ChecksumError
from markov.storage import snapshots

PETS = ["我 爱 猫", "我 爱 狗", "a-rather-long-word 爱 猫"]
NUMBERS = [f"{n % 7} {n % 11} {n}" for n in range(2000)]
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


@pytest.fixture(autouse=True)
def snapshot_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("MARKOV_SNAPSHOTS", str(tmp_path / "snapshots"))
    return tmp_path / "snapshots"


@pytest.fixture
def path(train, tmp_path):
    train(NUMBERS).save(tmp_path / "m.lm", index=True)
    return tmp_path / "m.lm"


def get_mapped_inodes(directory, process_id="self"):
    lines = Path(f"/proc/{process_id}/maps").read_text().splitlines()
    return {int(line.split()[4]) for line in lines if str(directory) in line}


def overwrite_in_place(path):
    with path.open("r+b") as file:
        file.write(b"\xff" * path.stat().st_size)


@pytest.mark.parametrize(
    "modify",
    [
        overwrite_in_place,
        lambda path: os.truncate(path, 0),
        lambda path: shutil.copyfile(__file__, path),
        Path.unlink,
    ],
    ids=["overwrite", "truncate", "copy", "delete"],
)
def test_a_loaded_model_keeps_its_scores_without_a_thread(train, path, modify):
    threads = set(threading.enumerate())
    lm = NgramModel.load(path)
    assert set(threading.enumerate()) <= threads
    modify(path)
    assert lm.log_probs(NUMBERS).tolist() == train(NUMBERS).log_probs(NUMBERS).tolist()
    train(PETS).save(path, index=True)
    assert "猫" in NgramModel.load(path)


SERVER = """
import sys
from markov import NgramModel

lm = NgramModel.load(sys.argv[1])
for line in sys.stdin:
    print(lm.log_prob(line), flush=True)
"""


@pytest.mark.slow
@linux
def test_processes_share_one_snapshot_before_and_after_an_overwrite(path, tmp_path):
    lm, command = NgramModel.load(path), [sys.executable, "-c", SERVER, path]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        for _ in range(2):
            print("1 1 1", file=server.stdin, flush=True)
            assert float(server.stdout.readline()) == lm.log_prob("1 1 1")
            [snapshot] = (tmp_path / "snapshots").iterdir()
            assert get_mapped_inodes(tmp_path, server.pid) == {snapshot.stat().st_ino}
            assert get_mapped_inodes(tmp_path) == {snapshot.stat().st_ino}
            os.truncate(path, 0)
    assert server.returncode == 0


def test_equal_files_have_one_snapshot_and_plain_ones_none(train, path, snapshot_directory):
    train(PETS).save(path.with_name("plain.lm"))
    shutil.copyfile(path, path.with_name("copy.lm"))
    for name in ("m.lm", "copy.lm", "plain.lm"):
        NgramModel.load(path.with_name(name))
    assert [file.read_bytes() for file in snapshot_directory.iterdir()] == [path.read_bytes()]


@pytest.mark.slow
def test_only_two_unused_snapshots_are_kept(train, path, snapshot_directory):
    in_use = NgramModel.load(path)
    contents = [path.read_bytes()]
    (snapshot_directory / "abandoned.markov-partial").write_bytes(b"of a killed process")
    (snapshot_directory / "notes.txt").write_bytes(b"not ours")
    for count in range(1, 8):
        train(NUMBERS[:count]).save(path, index=True)
        contents.append(path.read_bytes())
        assert NgramModel.load(path).ngram_counts[0] == 3 + count
        gc.collect()
    found = sorted(file.read_bytes() for file in snapshot_directory.iterdir())
    assert found == sorted([b"not ours", contents[0], *contents[-3:]])
    assert "1999" in in_use


@pytest.mark.parametrize("is_settled", [False, True])
def test_a_damaged_file_is_rejected_although_its_snapshot_exists(
    path, snapshot_directory, monkeypatch, wait_until, is_settled
):
    if is_settled:
        monkeypatch.setattr(snapshots, "_TIMESTAMP_RESOLUTION_NS", 0)
    NgramModel.load(path)
    content, modified_ns = path.read_bytes(), path.stat().st_mtime_ns

    def write_damaged_file():
        path.write_bytes(content[:-99] + b"?" + content[-98:])
        return not is_settled or path.stat().st_mtime_ns > modified_ns

    wait_until(write_damaged_file)
    with pytest.raises(ChecksumError, match=r"m\.lm"):
        NgramModel.load(path)
    assert [file.read_bytes() for file in snapshot_directory.iterdir()] == [content]


@pytest.mark.parametrize("damage", [overwrite_in_place, lambda path: os.truncate(path, 0)])
def test_a_damaged_snapshot_is_replaced(path, snapshot_directory, monkeypatch, damage):
    monkeypatch.setattr(snapshots, "_TIMESTAMP_RESOLUTION_NS", 0)
    expected = NgramModel.load(path).log_prob("1 1")
    gc.collect()
    [snapshot] = snapshot_directory.iterdir()
    status = snapshot.stat()
    snapshot.chmod(0o600)
    damage(snapshot)
    os.utime(snapshot, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert NgramModel.load(path).log_prob("1 1") == expected
    assert snapshot.read_bytes() == path.read_bytes()


@posix
def test_without_a_private_directory_the_model_is_read(path, snapshot_directory, caplog):
    snapshot_directory.mkdir()
    snapshot_directory.chmod(0o777)
    lm = NgramModel.load(path)
    os.truncate(path, 0)
    assert "1999" in lm
    assert "private memory" in caplog.text
    assert not list(snapshot_directory.iterdir())


@posix
def test_an_account_without_a_home_uses_the_temporary_directory(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MARKOV_SNAPSHOTS")
    monkeypatch.setattr(snapshots.platformdirs, "user_cache_path", lambda name: path / name)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    NgramModel.load(path)
    assert len(list((tmp_path / f"markov-snapshots-{os.geteuid()}").iterdir())) == 1
