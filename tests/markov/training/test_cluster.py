import contextlib
import gzip
import os
import random
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from markov import NgramModel, cli, read_corpus

dask = pytest.importorskip("dask", reason="needs the extra [dask]")
distributed = pytest.importorskip("distributed", reason="needs the extra [dask]")
pytestmark = pytest.mark.slow  # every worker is a process


@contextlib.contextmanager
def run_process(*arguments, **options):
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def start_worker(client, *arguments, **options):
    before = set(client.nthreads())
    with run_process(
        "worker", client.scheduler.address, "--nthreads", "1", "--no-nanny", *arguments, **options
    ) as process:
        client.wait_for_workers(len(before) + 1, timeout=60)
        yield process
    deadline = time.monotonic() + 60
    while set(client.nthreads()) != before:
        assert time.monotonic() < deadline, "the scheduler still lists the worker"
        time.sleep(0.05)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def client():
    port = find_free_port()
    with (
        run_process("scheduler", "--port", str(port)),
        distributed.Client(f"tcp://127.0.0.1:{port}", timeout=60) as client,
        start_worker(client),
    ):
        yield client


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    rng, directory = random.Random(0), tmp_path_factory.mktemp("corpus")
    words = [chr(0x4E00 + n) + chr(0x5E00 + n * 7 % 900) for n in range(900)]

    def text(lines, template="{}\r\n"):
        weights = [1 / rank for rank in range(1, 901)]
        return "".join(
            template.format("".join(rng.choices(words, weights, k=9))) for _ in range(lines)
        ).encode()

    (directory / "plain.txt").write_bytes(b"\xef\xbb\xbf" + text(2000))
    (directory / "records.txt").write_bytes(text(500, "1_!_2_!_c_!_{}_!_\r"))
    (directory / "packed.jsonl.gz").write_bytes(gzip.compress(text(6000, '{{"text": "{}"}}\n')))
    (directory / "labels.txt").write_bytes(text(500, "7 ||| {} ok\n"))
    (directory / "small.txt").write_bytes(text(2))
    (directory / "empty.txt").touch()
    return read_corpus(directory)


@pytest.fixture(scope="module")
def expected(corpus, serialize_model):
    return serialize_model(NgramModel.train(corpus, min_count=2))


@pytest.mark.parametrize("block_size", ["7kB", "50kB", "1GB"])
def test_the_model_is_the_same_whatever_the_blocks(
    client, corpus, expected, serialize_model, block_size
):
    with dask.config.set({"markov.block-size": block_size}):
        assert serialize_model(NgramModel.train(corpus, min_count=2, client=client)) == expected


DIES_AFTER_FIVE_TASKS = """
import os
from distributed import WorkerPlugin

class Dies(WorkerPlugin):
    finished = 0

    def transition(self, key, start, finish, **_):
        self.finished += (start, finish) == ("executing", "memory")
        if self.finished == 5:
            os._exit(9)

async def dask_setup(worker):
    await worker.plugin_add(plugin=Dies())
"""


def test_the_model_is_the_same_when_a_worker_dies_halfway(
    client, corpus, expected, serialize_model, tmp_path
):
    (tmp_path / "dies.py").write_text(DIES_AFTER_FIVE_TASKS)
    busy, released = distributed.Event(), distributed.Event()
    # The survivor waits meanwhile, so that the other worker is sure to get its tasks.
    waiting = client.submit(lambda a, b: (a.set(), b.wait(120))[1], busy, released)
    assert busy.wait(60)
    with dask.config.set({"markov.block-size": "2kB"}), ThreadPoolExecutor() as threads:
        with start_worker(client, "--preload", tmp_path / "dies.py") as killed_worker:
            training = threads.submit(NgramModel.train, corpus, min_count=2, client=client)
            assert killed_worker.wait(120) == 9
        released.set()
        assert waiting.result(60)
        assert serialize_model(training.result(120)) == expected


def test_the_command_uses_a_scheduler_or_starts_workers(client, corpus, expected, tmp_path):
    train = [
        sys.executable,
        "-m",
        "markov",
        "train",
        *corpus.paths,
        "--min-count",
        "2",
        "-o",
        tmp_path / "m.lm",
    ]
    for cluster in (["--scheduler", client.scheduler.address], ["--workers", "2"]):
        done = subprocess.run([*train, *cluster], capture_output=True, check=True, timeout=120)
        [notice] = (line for line in done.stderr.splitlines() if b"compiling" not in line)
        assert b"labels.txt: took column 2" in notice
        assert (tmp_path / "m.lm").read_bytes() == expected
        (tmp_path / "m.lm").unlink()


def test_a_bad_line_has_its_number_in_the_whole_file(client, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"a b c\n" * 60000 + b"\xff\n")
    with (
        dask.config.set({"markov.block-size": "100kB"}),
        pytest.raises(ValueError, match="line 60001"),
    ):
        NgramModel.train(read_corpus(tmp_path / "a.txt"), client=client)


@pytest.mark.skipif(
    not Path("/proc/self/cwd").exists(), reason="needs a path that differs by process"
)
def test_a_file_that_workers_cannot_see(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "only-here.txt").write_text("a b")
    with pytest.raises(ValueError, match=r"cannot see .*only-here"):
        NgramModel.train(read_corpus("/proc/self/cwd/only-here.txt"), client=client)


def test_a_worker_with_another_version(client, corpus, tmp_path):
    (tmp_path / "d2l_ext-9.9.dist-info").mkdir()
    (tmp_path / "d2l_ext-9.9.dist-info/METADATA").write_text("Name: d2l-ext\nVersion: 9.9\n")
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    with (
        start_worker(client, env=env, cwd=tmp_path),
        pytest.raises(ValueError, match=r"has version 9\.9"),
    ):
        NgramModel.train(corpus, client=client)


def test_an_unreachable_scheduler(corpus, tmp_path, capsys):
    arguments = ["train", str(corpus.paths[0]), "-o", str(tmp_path / "m.lm")]
    assert cli.run_command([*arguments, "--scheduler", f"tcp://127.0.0.1:{find_free_port()}"]) == 1
    assert "no Dask scheduler answers" in capsys.readouterr().err
