"""A KenLM file is mapped through a snapshot; a large one answers while that is being made."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from markov import NgramModel, kenlm
from markov.datasets import load_sample
from markov.errors import FormatError
from markov.storage import mapped_file

FIXTURES = Path(__file__).parents[1] / "fixtures/kenlm"
LINE = " ".join("".join(load_sample()[0].split()))
posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows always waits for the copy")


@pytest.fixture(params=["titles.probing", "titles.array"])
def path(request, tmp_path, monkeypatch):
    monkeypatch.setenv("MARKOV_SNAPSHOTS", str(tmp_path / "snapshots"))
    return Path(shutil.copyfile(FIXTURES / request.param, tmp_path / "m.klm"))


@pytest.fixture(scope="module")
def expected():
    return pytest.approx(NgramModel.load(FIXTURES / "titles.arpa", "space").log_prob(LINE))


@pytest.fixture
def start_copy(monkeypatch):
    """Treat every file as large. Its copy waits until the returned function is called."""
    event, map_snapshot = threading.Event(), mapped_file.map_snapshot

    def map_later(*arguments, **options):
        assert event.wait(60)
        return map_snapshot(*arguments, **options)

    monkeypatch.setattr(mapped_file, "_MAX_FOREGROUND_BYTES", 0)
    monkeypatch.setattr(mapped_file, "_EXISTING_SNAPSHOT_TIMEOUT", 0)
    monkeypatch.setattr(mapped_file, "map_snapshot", map_later)
    yield event.set
    event.set()


def test_a_loaded_model_survives_changes_to_its_file(path, expected):
    lm, _ = NgramModel.load(path), NgramModel.load(path)
    [snapshot] = path.with_name("snapshots").iterdir()
    if sys.platform == "linux":
        assert Path("/proc/self/maps").read_text().count(str(snapshot)) == 2
    path.write_bytes(bytes(path.stat().st_size))
    os.truncate(path, 0)
    assert lm.log_prob(LINE) == expected


@posix
def test_a_file_changed_in_place_gets_a_new_snapshot(path, expected):
    lm, content = NgramModel.load(path), path.read_bytes()
    path.write_bytes(
        content.replace(b"<s>\0", b"<t>\0").replace(LINE[0].encode() + b"\0", b"new\0")
    )
    assert "new" in NgramModel.load(path).vocabulary
    assert "new" not in lm.vocabulary and lm.log_prob(LINE) == expected


@posix
def test_a_large_file_answers_before_and_after_its_copy(path, expected, start_copy):
    lm = NgramModel.load(path)
    model = kenlm.Model(lm)
    before = list(model.full_scores(LINE)), model.score(LINE), lm.step(0, LINE[0])
    assert lm.log_prob(LINE) == lm.log_probs([LINE])[0] == expected
    assert not path.with_name("snapshots").exists()
    path.unlink()
    start_copy()
    assert lm.log_prob(LINE + " " * 3000) == expected  # a long input waits for the copy
    assert (list(model.full_scores(LINE)), model.score(LINE), lm.step(0, LINE[0])) == before


@posix
def test_truncation_during_the_copy_is_an_error(path, start_copy):
    lm = NgramModel.load(path)
    os.truncate(path, 100)
    threading.Timer(0.05, start_copy).start()
    for _ in range(2):
        with pytest.raises(FormatError, match="changed while it was being loaded"):
            lm.log_prob(LINE)


FORK = """
import os, sys, time
from markov import NgramModel
from markov.storage import mapped_file

parent, map_snapshot = os.getpid(), mapped_file.map_snapshot

def map_in_child_only(*arguments, **options):
    time.sleep(99 * (os.getpid() == parent))
    return map_snapshot(*arguments, **options)

mapped_file._MAX_FOREGROUND_BYTES = 0
mapped_file.map_snapshot = map_in_child_only
lm = NgramModel.load(sys.argv[1])
if os.fork():
    os.wait()
else:
    print(lm.log_prob(sys.argv[2] + " " * 3000))
"""


@posix
@pytest.mark.slow
def test_a_child_forked_during_the_copy_makes_its_own(path, expected):
    output = subprocess.check_output([sys.executable, "-c", FORK, path, LINE], timeout=90)
    assert float(output) == expected
