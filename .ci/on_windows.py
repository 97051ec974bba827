"""Run the installed commands on Windows's Python, in an empty directory. `.ci/wine` calls this."""

import re
import subprocess
import sys
import time
from pathlib import Path

import requests

from d2l_ext.runner.watchdog import Watchdog
from markov.datasets import load_sample

SCRIPTS = Path(sys.executable).parent
SECTION = """\
```{.python .input}
import d2lzh as d2l
from mxnet import gluon, nd
print('第一节', sum(1 for _ in gluon.data.DataLoader(list(range(9)), 1)), d2l.try_all_gpus())
```
"""
UNGUARDED = """\
from mxnet import gluon
assert len(list(gluon.data.DataLoader(list(range(4)), 2, num_workers=2))) == 2
"""


def run(program, *arguments):
    command = [SCRIPTS / program, *arguments]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=1500)
    output = result.stdout + result.stderr
    assert result.returncode == 0 and "Warning" not in output, ascii(output)
    print("ok:", ascii([program, *arguments]), flush=True)
    return output


def check_lab():
    command = [SCRIPTS / "d2l-ext", "lab", "my book", "--no-browser", "--port", "0"]
    command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    with Path("lab.log").open("wb") as log, Watchdog(timeout=None) as watchdog:
        server = subprocess.Popen(command, stdout=log, stderr=log)
        watchdog.attach(server.pid)
        deadline, pattern = time.monotonic() + 300, rb"(http://127.0.0.1:\d+)/lab\?token=(\w+)\s"
        while not (found := re.search(pattern, Path("lab.log").read_bytes())):
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.5)
        time.sleep(2)  # It prints its address just before it listens.
        address, token = (part.decode() for part in found.groups())
        listing = requests.get(f"{address}/api/contents", {"token": token}, timeout=120).json()
        assert "第一节.md" in [file["name"] for file in listing["content"]]
        print("ok: the lab")


assert "我 爱" in run("d2l-ext", "reproduce")
assert "1.7.0 computes" in run("d2l-ext", "doctor")

Path("my book").mkdir()
Path("my book/第一节.md").write_text(SECTION, encoding="utf-8")
Path("my book/unguarded.py").write_text(UNGUARDED)
output = run("d2l-ext", "run", "my book", "-v", "--max-batches", "2", "--simulate-gpus", "2")
assert "第一节 2 [cpu(1), cpu(2)]" in output
check_lab()

for name, lines in [("新闻.txt", load_sample()[:300]), ("标题.txt", load_sample()[300:])]:
    Path(name).write_text("\n".join(lines), encoding="utf-8")
run("markov", "train", "*.txt", "-o", "模型.lm")
assert run("markov", "generate", "模型.lm", "国产").startswith("国产")
