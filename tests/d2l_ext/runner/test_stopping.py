"""Timeouts and signals: the work so far is kept, and no process stays behind."""

import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

WAIT = """\
import os, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(500)"])
print("so far", flush=True)
os.mkdir(f"pids {os.getpid()} {child.pid}")
"""
on_unix = pytest.mark.skipif(sys.platform == "win32", reason="sends Unix signals")


def have_all_exited(directory):
    for pid in (pid for mark in directory.glob("pids *") for pid in mark.name.split()[1:]):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
                return False
    return True


@pytest.mark.slow
@on_unix
@pytest.mark.parametrize(
    ("suffix", "name"),
    [("ipynb", "SIGINT"), ("ipynb", "SIGTERM"), ("py", "SIGTERM"), ("py", "SIGHUP")],
)
def test_signal_stops_the_whole_run(
    tmp_path, write_notebook, read_notebook_output, wait_until, suffix, name
):
    for stem in "ab":
        if suffix == "py":
            # One write: the interrupted child's traceback could land between print's two.
            saving = "try: os.mkdir('ready'); time.sleep(500)\nfinally: os.write(1, b'saved\\n')"
            (tmp_path / f"{stem}.py").write_text(WAIT + saving)
        else:
            write_notebook(tmp_path / f"{stem}.ipynb", WAIT, "os.mkdir('ready'); time.sleep(500)")

    def reset_signals():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.Signals[name], signal.SIG_DFL)

    with subprocess.Popen(
        [sys.executable, "-m", "d2l_ext", "run", ".", "-o", "out"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=reset_signals,
    ) as process:
        try:
            wait_until((tmp_path / "ready").exists)
        finally:
            process.send_signal(signal.Signals[name])
        out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (128 + signal.Signals[name], "")
    assert err.endswith("interrupted\n")
    [kept] = (tmp_path / "out").glob("?.*")
    assert (
        "saved\n" in kept.read_text() if suffix == "py" else "so far" in read_notebook_output(kept)
    )
    wait_until(lambda: have_all_exited(tmp_path))


@pytest.mark.slow
def test_timeout_fails_one_file_and_continues(tmp_path, d2l_ext, write_notebook, wait_until):
    ignore_sigint = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"
    write_notebook(tmp_path / "a.ipynb", WAIT + "time.sleep(500)")
    (tmp_path / "b.py").write_text(ignore_sigint + WAIT + "time.sleep(500)")
    result = d2l_ext("run", ".", "--timeout", 1.5, cwd=tmp_path)
    assert [line.rpartition(": ")[2] for line in result.stdout.splitlines()] == [
        "timed out after 1.5 s"
    ] * 2
    assert result.returncode == 1
    wait_until(lambda: have_all_exited(tmp_path))


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "inf"])
def test_invalid_timeout_is_rejected(tmp_path, d2l_ext, seconds):
    result = d2l_ext("run", ".", "--timeout", seconds, cwd=tmp_path)
    assert (result.returncode, "--timeout" in result.stderr) == (2, True)


def test_background_child_does_not_block_the_run(tmp_path, d2l_ext, wait_until):
    (tmp_path / "a.py").write_text(WAIT)
    assert d2l_ext("run", "a.py", cwd=tmp_path).stdout.startswith("passed")
    wait_until(lambda: have_all_exited(tmp_path))
