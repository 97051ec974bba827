"""`kenlm.install()` in worker processes, and other people's programs on a binary model."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest

from markov.datasets import load_sample

TITLES = ["".join(title.split()) for title in load_sample()]
PROLOGUE = """
import json, sys
if __name__ == "__main__" and sys.argv[1] == "markov":
    import markov.kenlm
    markov.kenlm.install()
"""


def run_program(source, module, directory):
    """Run a script with the `module` "markov" or "kenlm", and return the JSON that it prints."""
    (directory / "program.py").write_text(PROLOGUE + source, encoding="utf-8")
    caches = dict.fromkeys(["HF_HOME", "PYCORRECTOR_DATA_DIR"], str(directory / "cache"))
    result = subprocess.run(
        [sys.executable, "program.py", module],
        cwd=directory,
        env={**os.environ, **caches, "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return json.loads(result.stdout.splitlines()[-1])


def require_packages(*names):
    for name in names:
        if not importlib.util.find_spec(name):
            pytest.skip(f"needs pip install {name}")


WORKERS = """
import multiprocessing, subprocess

def describe_kenlm():
    import importlib.metadata, kenlm
    return [kenlm.Model.__module__, importlib.metadata.version("kenlm")]

if __name__ == "__main__":
    found = [describe_kenlm()]
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            found.append(pool.apply(describe_kenlm))
    child = "import json, program; print(json.dumps(program.describe_kenlm()))"
    found.append(json.loads(subprocess.check_output([sys.executable, "-c", child])))
    print(json.dumps(found))
"""


@pytest.mark.slow
def test_every_kind_of_child_process_gets_our_module(tmp_path):
    found = run_program(WORKERS, "markov", tmp_path)
    assert len(found) >= 3
    assert found == [["markov.kenlm", "0.3.0+markov"]] * len(found)


DATATROVE = """
import shutil
from pathlib import Path
from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.io import cached_assets_path, strip_protocol
from datatrove.pipeline.filters import LambdaFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.stats import CCNetPerplexityStats
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.perplexity import MODEL_REPO, KenlmModel, hf_hub_url

def is_fluent(document, model=KenlmModel("local", "zh")):
    document.metadata["perplexity"] = model.get_perplexity(document.text)
    document.metadata["module"] = type(model.model).__module__
    return document.metadata["perplexity"] < 30

if __name__ == "__main__":
    import program

    for name in ("zh.arpa.bin", "zh.sp.model"):  # into its cache, as if they had been downloaded
        key = strip_protocol(hf_hub_url(MODEL_REPO, f"local/{name}")).replace("/", "_")
        shutil.copyfile(name, path := cached_assets_path("datatrove") / key)
        Path(f"{path}.completed").touch()
    output = Path(sys.argv[1] + "-output")
    steps = [
        JsonlReader("shards"),
        CCNetPerplexityStats(f"{output}/stats", "local", "zh", groups_to_compute=["summary"]),
        LambdaFilter(program.is_fluent),  # dill 0.4.1 pickles no code on Python 3.15
        JsonlWriter(f"{output}/kept", compression=None),
    ]
    LocalPipelineExecutor(steps, tasks=2, workers=2, logging_dir=f"{output}/logs").run()
    lines = [x for path in sorted(output.glob("kept/*")) for x in path.read_bytes().splitlines()]
    stats = [json.loads(x.read_bytes()) for x in sorted(output.glob("stats/**/*.json"))]
    means = [each["summary"]["mean"] for each in stats]
    print(json.dumps([[json.loads(line)["metadata"] for line in lines], means]))
"""


@pytest.mark.slow
def test_datatrove_filters_alike_in_its_workers(train, tmp_path):
    require_packages("kenlm", "datatrove", "aiohttp", "fasteners", "orjson", "regex", "tldextract")
    sentencepiece = pytest.importorskip("sentencepiece")
    options = {"model_prefix": tmp_path / "zh.sp", "model_type": "char", "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(TITLES[:20]), **options)
    train(TITLES[:20], tokenizer=tmp_path / "zh.sp.model").save(tmp_path / "zh.arpa.bin")
    (tmp_path / "shards").mkdir()
    for index in (0, 1):
        records = [json.dumps({"text": title}) for title in TITLES[index:40:2]]
        (tmp_path / f"shards/{index}.jsonl").write_text("\n".join(records))

    (kept, means), (expected, expected_means) = (
        run_program(DATATROVE, module, tmp_path) for module in ("markov", "kenlm")
    )
    assert 10 < len(kept) <= 20 and len(means) == 2
    assert {x["module"] for x in kept} == {"markov.kenlm"} != {x["module"] for x in expected}
    assert [x["perplexity"] for x in kept] == [x["perplexity"] for x in expected]
    assert means == pytest.approx(expected_means, rel=1e-4)


PYCORRECTOR = """
import pycorrector

corrector = pycorrector.Corrector(language_model_path="chars.klm")
sentences = ["少先队员在公共汽车上主动为老人让坐", "我们每个人都有责任保护身边的环竟"]
results = corrector.correct_batch(sentences, threshold=0.5)  # of perplexity; ours are small
print(json.dumps([type(corrector.lm).__module__, [result["target"] for result in results]]))
"""


@pytest.mark.slow
def test_pycorrector_makes_the_same_corrections(train, tmp_path):
    require_packages("kenlm", "pycorrector")
    correct = ["少先队员在公共汽车上主动为老人让座", "我们每个人都有责任保护身边的环境"]
    train([*TITLES, *correct * 5], tokenizer="char").save(tmp_path / "chars.klm", quantize=8)
    assert run_program(PYCORRECTOR, "markov", tmp_path) == ["markov.kenlm", correct]
    assert run_program(PYCORRECTOR, "kenlm", tmp_path) == ["kenlm", correct]
