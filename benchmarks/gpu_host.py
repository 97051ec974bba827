"""Every check that needs a real GPU, and a bundle that takes them to a host without a network.

    python -m benchmarks.gpu_host bundle [BOOK]    write build/gpu-bundle.tar.xz
    python -m benchmarks.gpu_host test [STAGE...]  run the checks, in a checkout or in the bundle

The host needs Python 3.12 with PyTorch, torchvision, NumPy, SciPy, pandas and matplotlib. BOOK is a
checkout of the first edition, of which the bundle then runs a few sections. Without a card,
`D2L_EXT_SIMULATE_GPUS=2` tries the checks on the CPU.
"""

import itertools
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
STAGING = ROOT / "build/gpu"
ENGINE_TESTS = ROOT / "tests/d2l_ext/engine"
DIFFERENTIAL_SCRIPTS = ["run_operators.py", "run_programs.py", "run_random_programs.py"]
MAX_MEGABYTES = 55

SOURCES = ["Makefile", "pyproject.toml", "benchmarks", "d2l_ext", "data", "notebooks"]
SOURCES += ["markov/fonts", "tests/conftest.py", "tests/d2l_ext"]
REQUIREMENTS = """graphviz hypothesis ipykernel ipywidgets jinja2 latex2mathml markdown-it-py
    nbclient nbconvert platformdirs pooch psutil pytest requests rich tqdm typer"""
# Large, and needed only for debugging, completion or a browser.
UNUSED_DIRECTORIES = [
    "bin",
    "debugpy*",
    "jedi*",
    "parso*",
    "share",
    "*widgetsnbextension*",
    "tzdata*",
]
SECTIONS = [
    "chapter_deep-learning-computation/use-gpu.md",
    "chapter_convolutional-neural-networks/lenet.md",
    "chapter_convolutional-neural-networks/batch-norm.md",
    "chapter_recurrent-neural-networks/gru.md",
    "chapter_computational-performance/multiple-gpus-gluon.md",
]


def write_bundle(book: str | None = None) -> int:
    shutil.rmtree(STAGING, ignore_errors=True)
    _stage_packages()
    _save_mxnet_results()
    for name in [*SECTIONS, "data/jaychou_lyrics.txt.zip"] if book else []:
        (STAGING / "book" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(book or "", name), STAGING / "book" / name)
    path = ROOT / "build/gpu-bundle.tar.xz"
    with tarfile.open(path, "w:xz") as archive:
        for name in [*SOURCES, "build/gpu"]:
            archive.add(ROOT / name, f"gpu-bundle/{name}", filter=_skip_bytecode)
    megabytes = path.stat().st_size / 1e6
    print(f"{path}: {megabytes:.1f} MB. Unpack it on the host, and run `make gpu-test` there.")
    return megabytes > MAX_MEGABYTES


def _skip_bytecode(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if "__pycache__" in member.name else member


def _stage_packages() -> None:
    target = STAGING / "site-packages"
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--target", str(target)]
    install += ["--python-version", "3.12", "--python-platform", "x86_64-manylinux_2_28"]
    subprocess.run([*install, *REQUIREMENTS.split()], check=True)
    subprocess.run([*install, "--no-deps", "d2lzh==1.0.0"], check=True)
    for pattern in UNUSED_DIRECTORIES:
        for directory in target.glob(pattern):
            shutil.rmtree(directory)
    program = """if True:
        from d2l_ext.book import second_edition
        from d2l_ext.environment import wheel_installer, wheels
        for wheel in wheels.MXNET_PYTHON, second_edition.EDITION.package:
            wheel_installer.install_wheel(wheel)"""
    environment = os.environ | {"D2L_EXT_CACHE": str(STAGING / "cache")}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    shutil.rmtree(next(STAGING.glob("cache/packages/*/mxnet/include")))


def _save_mxnet_results() -> None:
    """Run each script of the differential tests on real MXNet."""
    (directory := STAGING / "mxnet-results").mkdir()
    environment = os.environ | {"D2L_EXT_ENGINE": "mxnet", "D2L_EXT_FETCH": "1"}
    for script in (ENGINE_TESTS / name for name in DIFFERENTIAL_SCRIPTS):
        command = [sys.executable, str(script), f"{script.stem}.pickle", "cpu"]
        subprocess.run(command, cwd=directory, env=environment, check=True, capture_output=True)
    _compact_samples(directory / "run_operators.pickle")


def _compact_samples(path: Path) -> None:
    """Shrink the random operators' large samples, of which the tests compare only the moments."""
    outcomes = pickle.loads(path.read_bytes())
    for outcome in itertools.chain.from_iterable(outcomes.values()):
        if isinstance(outcome, dict) and any(a.size >= 10_000 for a in outcome.get("results", ())):
            results = outcome["results"]
            outcome.clear()  # The copies of its inputs are as large.
            outcome["results"] = [np.sort(a.round(3), axis=None).reshape(a.shape) for a in results]
    path.write_bytes(pickle.dumps(outcomes))


def run_checks(*stage_names: str) -> int:
    environment = os.environ | {"D2L_EXT_ENGINE": "torch", "PYTHONPATH": str(ROOT)}
    environment.setdefault("D2L_EXT_FASHION_MNIST", "bundled")  # GPU hosts are often offline.
    if STAGING.exists() and not (ROOT / ".venv").exists():  # An unpacked bundle.
        environment["PYTHONPATH"] += f"{os.pathsep}{STAGING / 'site-packages'}"
        environment["D2L_EXT_CACHE"] = str(STAGING / "cache")
        environment["SAVED_MXNET_RESULTS"] = str(STAGING / "mxnet-results")
    reproduce = ["-m", "d2l_ext", "reproduce", "-o", str(ROOT / "build/gpu-report")]
    stages = {
        "device": ["-c", "import d2l_ext; print(d2l_ext.select_device('gpu'))"],
        "tests": ["-m", "pytest", "-q", "-k", "gpu", str(ENGINE_TESTS)],
        "course": [*reproduce, "1", "2", "3"],
        "sections": [*reproduce, str(STAGING / "book"), "--simulate-gpus", "2"],
        "benchmark": ["-m", "benchmarks", "gpu"],
    }
    if not (STAGING / "book").exists():
        print("No sections are run: `make gpu-bundle BOOK=path` stages them.")
        del stages["sections"]
    outcomes = {}
    for name in stage_names or stages:
        start = time.perf_counter()
        status = subprocess.run(
            [sys.executable, *stages[name]], cwd=ROOT, env=environment
        ).returncode
        outcomes[name] = status
        print(
            f"== {name}: {'FAILED' if status else 'ok'}, {time.perf_counter() - start:.0f} s",
            flush=True,
        )
        if status and name == "device":
            break
    return any(outcomes.values())


if __name__ == "__main__":
    sys.exit({"bundle": write_bundle, "test": run_checks}[sys.argv[1]](*sys.argv[2:]))  # type: ignore[operator]
