"""Whole programs in new processes: interpreted, compiled, and with an empty cache."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import hashlib, pathlib, sys
from markov import NgramModel, kenlm
from markov.datasets import load_sample

lines = load_sample()
chinese = NgramModel.train(lines, order=3)
english = NgramModel.train([f'"Item {i % 7}," said no. {i % 13}.' for i in range(60)], order=4)
tuned = NgramModel.train(lines[:200], smoothing="tuned")
for model in (chinese, english, tuned, chinese.prune(1e-4), NgramModel.mix([chinese, tuned])):
    for name in ("model.lm", "model.arpa"):
        model.save(name, index=name == "model.lm")
        print(hashlib.sha256(pathlib.Path(name).read_bytes()).hexdigest())
        print(NgramModel.load(name).log_probs(lines[:20]).tolist())
    print(model.log_prob("我爱吃苹果"), kenlm.Model(model).score("国产 手机"))
    print(model.next_words("国产"), model.beam_search(), model.generate(n=2, seed=0))
    print(model.step(model.start_state(), ["国产", "said"]))
    for options in ({"temperature": 0.7}, {"top_k": 5}, {"top_p": 0.8}, {"no_repeat_ngram": 2}):
        print(model.sample(n=5, seed=0, **options))
"""
SMALL_PROGRAM = """
import sys
from markov import NgramModel
from markov.datasets import load_sample

model = NgramModel.train(load_sample()[:100], smoothing="witten-bell")
model.log_prob("我爱吃苹果"), model.next_words("国产"), model.generate(seed=0)
model.save("model.arpa"), NgramModel.load("model.arpa")
print("numba" in sys.modules)
"""
LARGE_PROGRAM = "from markov.spans import split_spans; print(len(split_spans(b'a ' * 300_000)))"
PRECOMPILED_PROGRAM = """
from markov import NgramModel, precompile_kernels, tokenize
from markov.datasets import load_sample

precompile_kernels(wait=True)
lines = [line.replace(" ", "") for line in load_sample()]
model = NgramModel.train(lines, order=4)
tokenize(lines[0]), model.perplexity(lines), model.generate(n=3), model.sample(n=3, top_p=0.9)
"""


def run_program(program, directory, **variables):
    defaults = {"MARKOV_COMPILE": "0", "NUMBA_DISABLE_JIT": "0", "PYTHONIOENCODING": "utf-8"}
    result = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", program],
        cwd=directory,
        env={**os.environ, **defaults, **variables},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    return result


def count_precompilation_processes(directory, core_count, **variables):
    program = f"""
import os, sys, markov
os.process_cpu_count = lambda: {core_count}
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and print("started"))
markov.precompile_kernels(), markov.precompile_kernels()
"""
    result = run_program(program, directory, NUMBA_CACHE_DIR=str(directory), **variables)
    return result.stdout.count("started")


def test_a_small_program_never_imports_numba(tmp_path):
    result = run_program(SMALL_PROGRAM, tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
    assert result.stdout == "False\n"


@pytest.mark.slow
def test_a_large_program_says_that_it_compiles_in_its_first_run(tmp_path):
    first, second = (
        run_program(LARGE_PROGRAM, tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)
    )
    assert first.stdout == second.stdout == "300001\n"
    assert (first.stderr.count("compiling"), second.stderr) == (1, "")


@pytest.mark.slow
def test_a_program_compiles_nothing_after_precompilation(tmp_path):
    variables = {"NUMBA_CACHE_DIR": str(tmp_path), "MARKOV_COMPILE": "1"}
    assert run_program(PRECOMPILED_PROGRAM, tmp_path, **variables).stderr == ""
    assert count_precompilation_processes(tmp_path, 8) == 0


@pytest.mark.parametrize(
    ("core_count", "disable_jit", "expected"), [(1, "0", 0), (3, "0", 2), (3, "1", 0)]
)
def test_precompilation_uses_idle_cores_and_ends_with_its_parent(
    tmp_path, core_count, disable_jit, expected
):
    count = count_precompilation_processes(tmp_path, core_count, NUMBA_DISABLE_JIT=disable_jit)
    assert count == expected
    # `run_program` reads until the children have closed their pipes too.
    assert not list(tmp_path.glob("*/generation.done"))


@pytest.mark.slow
def test_interpreted_and_compiled_kernels_give_identical_results(tmp_path):
    interpreted = run_program(PROGRAM, tmp_path, NUMBA_DISABLE_JIT="1")
    compiled = run_program(PROGRAM, tmp_path, MARKOV_COMPILE="1")
    assert interpreted.stdout.splitlines() == compiled.stdout.splitlines()
