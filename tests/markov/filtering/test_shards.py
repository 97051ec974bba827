"""Several input files, `--min-perplexity`, and Dask."""

import gzip
import json
import random
from pathlib import Path

import pytest

from markov.cli import run_command

SENTENCES = ["a b c", "a b d", "b c a", "d d a c"]
NAMES = ["corpus/0.jsonl", "corpus/1.jsonl.gz", "corpus/nested/0.jsonl"]


def read_lines(path):
    content = Path(path).read_bytes()
    return (gzip.decompress(content) if str(path).endswith(".gz") else content).splitlines()


def run_filter(arguments):
    return run_command(["filter", "m.lm", *arguments.split()])


@pytest.fixture(autouse=True)
def perplexities(train, tmp_path, monkeypatch):
    """Write three shards, each less fluent than the last. Map their records to perplexities."""
    monkeypatch.chdir(tmp_path)
    lm, rng, found = train(SENTENCES), random.Random(0), {}
    lm.save("m.lm")
    Path("corpus/nested").mkdir(parents=True)
    for noise_count, name in enumerate(NAMES):
        texts = [
            " ".join([rng.choice(SENTENCES), *rng.choices("abcz", k=noise_count)])
            for _ in range(20)
        ]
        lines = [json.dumps({"id": f"{name} {i}", "text": x}).encode() for i, x in enumerate(texts)]
        found |= zip(lines, map(lm.perplexity, ([x] for x in texts)), strict=True)
        content = b"\n".join(lines)  # with no newline at the end
        Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return found


def select_expected(perplexities, count, minimum=0):
    ranked = sorted((x for x in perplexities if perplexities[x] >= minimum), key=perplexities.get)
    return [line for line in perplexities if line in ranked[:count]]


@pytest.mark.parametrize(("inputs", "output"), [("corpus", "out"), (" ".join(NAMES), "out/")])
def test_one_threshold_covers_all_files(perplexities, capsys, inputs, output):
    assert run_filter(f"{inputs} --keep 0.5 -o {output}") == 0
    kept = [read_lines(name.replace("corpus", "out")) for name in NAMES]
    assert [line for lines in kept for line in lines] == select_expected(perplexities, 30)
    assert len(kept[0]) > 10 > len(kept[2])
    assert "kept 30 of 60 records" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "count"),
    [("", 60), ("--keep 0.25", 15), ("--keep 1", 60), ("--max-perplexity 4", None)],
)
def test_records_below_the_minimum_are_dropped(perplexities, options, count):
    count = count or sum(2.5 <= x <= 4 for x in perplexities.values())
    assert min(perplexities.values()) < 2.5 and count
    assert run_filter(f"corpus --min-perplexity 2.5 {options} -o all.jsonl") == 0
    assert read_lines("all.jsonl") == select_expected(perplexities, count, 2.5)


def test_concatenated_tables_have_one_header(capfdbinary):
    Path("empty.csv").write_bytes(b"")
    Path("a.csv").write_bytes(b"\xef\xbb\xbfid,text\n1,a b c\n2,z z z")
    Path("b.csv").write_bytes(b"\xef\xbb\xbfid,text\n3,a b d\n")
    assert run_filter("empty.csv a.csv b.csv --keep 1") == 0
    assert capfdbinary.readouterr().out == b"id,text\n1,a b c\n2,z z z\n3,a b d\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("corpus -o corpus/out/", "within the input"),
        ("corpus/0.jsonl -o corpus/", "also an input"),
        ("corpus corpus/0.jsonl -o out/", "twice"),
        ("corpus - -o out/", "only input"),
        ("corpus plain.txt -o all.jsonl", "formats or headers differ"),
        ("corpus --min-perplexity -1", "--min-perplexity must be"),
        ("corpus --normalize lower", "must be one of ccnet"),
        ("corpus --normalize ccnet", "needs a SentencePiece"),
    ],
)
def test_invalid_arguments_change_no_file(capsys, arguments, message):
    Path("plain.txt").write_text("a b c\n")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert run_filter(f"{arguments} --keep 0.5") == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


@pytest.mark.slow
def test_a_cluster_gives_the_same_files_and_messages(capsys):
    distributed = pytest.importorskip("distributed")
    from markov.training.cluster import create_local_cluster

    with Path(NAMES[2]).open("a") as file:
        file.write("\n{broken\n")
    with create_local_cluster(2) as cluster, distributed.Client(cluster):
        for options in ("--keep 0.4 --min-perplexity 2.5", "--max-perplexity 4 --annotate"):
            results = []
            for name, where in [
                ("local", ""),
                ("dask", f"--scheduler {cluster.scheduler_address}"),
            ]:
                for output in (f"{name}/", f"{name}/all.jsonl"):
                    assert run_filter(f"corpus {options} --max-errors 1 -o {output} {where}") == 0
                files = {x.relative_to(name): x.read_bytes() for x in Path(name).rglob("*.jsonl*")}
                results.append((files, capsys.readouterr().err.replace(f"{Path.cwd()}/", "")))
            assert results[0] == results[1]
            assert len(files) == 4 and "nested/0.jsonl, line 21" in results[1][1]
