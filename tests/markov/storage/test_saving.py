import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from markov import NgramModel

PETS = ["我 爱 猫", "我 爱 狗"]
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("name", ["m.lm", "m.arpa.gz"])
def test_a_failed_save_leaves_the_previous_file(train, tmp_path, monkeypatch, name):
    (tmp_path / name).write_bytes(b"previous")

    def raise_disk_full(descriptor):
        assert (tmp_path / name).read_bytes() == b"previous"  # as a kill would find it
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=name):
        train(PETS).save(tmp_path / name)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [(name, b"previous")]


@pytest.mark.usefixtures("symbolic_links")
def test_saving_follows_a_link_and_keeps_permissions(train, tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    train(PETS).save(tmp_path / "link")
    assert NgramModel.load(tmp_path / "real").order == 3
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["x.PROBING", "x.klm.gz", "x.arpa.zip"])
def test_our_format_is_not_saved_under_anothers_name(train, tmp_path, name):
    with pytest.raises(ValueError, match="end the name in"):
        train(PETS).save(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="a process gets no notice of its end there")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_during_a_save_leaves_nothing(tmp_path, name):
    program = (
        "import os, signal, sys, markov;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL);"
        f"os.fsync = lambda _: signal.raise_signal(signal.{name});"
        "markov.NgramModel.load(sys.argv[1]).save('m.lm')"
    )
    command = [sys.executable, "-c", program, FIXTURES / "pets-v1.lm"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == -getattr(signal, name)
    assert not list(tmp_path.iterdir())
