import csv
import gzip
import io
import json
import math
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markov import cli, limits, read_corpus
from markov.files import decoding
from markov.filtering import pipeline, quantile, shard
from markov.filtering.options import FilterOptions

GOOD, ODD = ["我 爱 猫", "我 爱 狗\n我 爱 猫", "猫 爱 鱼"], ["鱼 鱼 我 书", "爱 爱\n书 笔"]
TEXTS = [GOOD[0], ODD[0], GOOD[1], ODD[1], GOOD[2]]


@pytest.fixture(scope="module")
def lm(train):
    return train(GOOD * 2)


@pytest.fixture
def run_filter(lm, tmp_path, monkeypatch, capsysbinary):
    """Runs the command on some bytes. Returns the status, the output and the messages."""
    monkeypatch.chdir(tmp_path)
    lm.save("pets.lm")

    def run_filter(name, content, options="--max-perplexity 4"):
        data = content.encode() if isinstance(content, str) else content
        if name == "-":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        elif data is not None:
            Path(name).write_bytes(data)
        status = cli.run_command(["filter", "pets.lm", name, *options.split()])
        out, err = capsysbinary.readouterr()
        return status, out, err.decode()

    return run_filter


def to_json(text):
    return json.dumps({"id": 1.10, "text": text}, ensure_ascii=len(text) > 6).replace(",", " ,")


def get_first_line(text):
    return text.split("\n")[0]


def quote_cell(text):
    return '"' + text + '"'


LAYOUTS = {
    "a.txt": ("", get_first_line, None),
    "a.jsonl": ("", to_json, None),
    "nested.jsonl": ("", lambda text: json.dumps({"meta": {"text": text}}), "meta.text"),
    "a.csv": ("Pets\n\nid,body\n", lambda text: f"7,{quote_cell(text)}", "body"),
    "a.tsv": ("id\ttext\n", lambda text: f"7\t{quote_cell(text)}", "text"),
    "toutiao.txt": ("", lambda text: f"1_!_2_!_pets_!_{get_first_line(text)}_!_", None),
}


@settings(max_examples=60)
@given(
    name=st.sampled_from(list(LAYOUTS)),
    texts=st.lists(st.sampled_from(TEXTS), min_size=1, max_size=12),
    ends=st.lists(st.sampled_from(["\n", "\r\n", "\r"]), min_size=13, max_size=13),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "gb18030", "utf-16", "utf-16-be"]),
    has_last_end=st.booleans(),
    by_fraction=st.booleans(),
    size=st.integers(200, 260),
)
def test_records_come_out_byte_for_byte_and_in_order(
    lm, scratch_directory, name, texts, ends, encoding, has_last_end, by_fraction, size
):
    above, encode, field = LAYOUTS[name]
    records = [
        (encode(text) + "\n").replace("\n", end) for text, end in zip(texts, ends, strict=False)
    ]
    records[-1] = records[-1] if has_last_end else records[-1].rstrip("\r\n")
    above, path, out = (
        above.replace("\n", ends[-1]),
        scratch_directory / name,
        scratch_directory / "kept",
    )
    path.write_bytes((above + "".join(records)).encode(encoding))
    good = [record for record, text in zip(records, texts, strict=True) if text in GOOD]
    rule = (None, len(good) / len(texts)) if by_fraction and good else (4, None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", size)
        source = read_corpus(path, encoding=encoding, field=field)
        stats = pipeline.filter_corpus(lm, source, str(out), FilterOptions(*rule))
    assert out.read_bytes() == (above + "".join(good)).encode(encoding)
    assert (stats.scored, stats.kept, stats.bad) == (len(texts), len(good), 0)


@given(
    st.lists(st.lists(st.sampled_from([1, 1.5, 1.5 + 2**-52, 7e300, math.nan]) | st.floats(1, 9))),
    st.floats(0.001, 1),
    st.sampled_from([0, 1.5, 3]),
)
def test_a_fraction_is_exactly_the_lowest_with_ties_to_the_first(files, fraction, minimum):
    values = [value for file in files for value in file]
    ranked = sorted((i for i, x in enumerate(values) if x >= minimum), key=values.__getitem__)
    spool, passed = quantile.ScoreSpool(io.BytesIO()), []
    for file in files:
        spool.add_file(
            quantile.ScoredBatch((), x) for x in np.array_split(np.array(file, float), 2)
        )
    for index, bounds in enumerate(spool.find_bounds(fraction, minimum)):
        passed += [x for _, mask in bounds.select_records(spool.iter_batches(index)) for x in mask]
    expected_count = int(fraction * sum(x == x for x in values) + 0.5)
    assert np.flatnonzero(passed).tolist() == sorted(ranked[:expected_count])


@pytest.mark.parametrize("rule", ["--max-perplexity 4", "--keep 0.6"])
def test_pipes_and_compressed_files(run_filter, rule):
    content, expected = ("".join(to_json(x) + "\n" for x in xs).encode() for xs in (TEXTS, GOOD))
    status, out, err = run_filter("-", content, rule)
    assert (status, out) == (0, expected)
    assert err.startswith("markov: kept 3 of 5 records, with perplexities up to ")
    assert run_filter("a.jsonl.gz", gzip.compress(content), f"{rule} -o b.jsonl.gz")[:2] == (0, b"")
    assert gzip.decompress(Path("b.jsonl.gz").read_bytes()) == expected
    assert run_filter("empty.jsonl", "", rule)[:2] == (0, b"")
    assert run_filter("empty.csv", "id,text\n", rule)[:2] == (0, b"id,text\n")


def test_annotations_add_one_field_and_change_no_other(run_filter, lm):
    def annotated(name, content, options=""):
        return run_filter(name, content, f"--keep 1 --annotate {options}")[1].decode()

    value = repr(lm.perplexities(GOOD[:1]).item())
    assert float(value) == pytest.approx(math.exp(-lm.log_prob(GOOD[0]) / 4))
    for name, before, after in [
        ("a.txt", "\ufeff@\r\n@", "\ufeff@\t#\r\n@\t#"),
        ("a.jsonl", '{"text":"@","n":1.10 } \r\n', '{"text":"@","n":1.10 , "perplexity": #} \r\n'),
        (
            "a.jsonl",
            '{"text": "@", "perplexity": 9}',
            '{"text": "@", "perplexity": 9, "perplexity_2": #}',
        ),
        ("a.jsonl", '"@"\n', '{"text": "@", "perplexity": #}\n'),
        (
            "a.csv",
            'id,text,note\n1,@\n2,"@","a,\nb"\n3,@,c,,\n',
            'id,text,note,perplexity\n1,@,,#\n2,"@","a,\nb",#\n3,@,c,#\n',
        ),
        ("a.tsv", 'id\ttext\tnote\n1\t@\t"a\n', 'id\ttext\tnote\tperplexity\n1\t@\t"a\t#\n'),
        ("a.txt", "1_!_2_!_c_!_@\n", "1_!_2_!_c_!_@_!__!_#\n"),
    ]:
        found = annotated(name, before.replace("@", GOOD[0]))
        assert found == after.replace("@", GOOD[0]).replace("#", value)


@pytest.mark.parametrize(
    ("name", "above", "good", "bad", "reason"),
    [
        ("a.jsonl", "", '{"body": "我 爱 猫"}', b'{"body": "cut', "not JSON"),
        ("a.jsonl", "", '{"body": "我 爱 猫"}', b'{"id": 1}', "no field"),
        ("a.jsonl", "", '{"text": "我 爱 猫"}', b'{"text": null}', "null"),
        ("a.jsonl", "", '{"text": "我 爱 猫"}', b"7", "expected text"),
        ("a.jsonl", "", '{"text": "我 爱 猫"}', b'{"text": "\\ud800"}', "surrogate"),
        ("a.jsonl", "", '{"text": "我 爱 猫"}', b'{"text": "\xff"}', "encoding"),
        ("a.jsonl", "", '{"text": "我 爱 猫"}', b'{"text": ' + b"[" * 2500, "not JSON"),
        ("a.txt", "", "我 爱 猫", b"a\0b", "NUL"),
        ("a.txt", "", "我 爱 猫", b"a " * 4000, "longer than"),
        ("a.csv", "id,text\n", "1,我 爱 猫", b"2,a,b", "3 columns"),
        ("a.csv", "id,text\n", "1,我 爱 猫", b'2,"never closed', "quotes"),
        ("a.csv", "id,text\n", "1,我 爱 猫", b"2,\xe6\x88", "encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isascii() else "",
)
def test_a_bad_record_is_reported_and_costs_no_other(
    run_filter, monkeypatch, name, above, good, bad, reason
):
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 3000)
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 2900)
    rows, start = (good + "\n").encode() * 6, 1 + above.count("\n")
    early = b"" if len(bad) > 2000 or b'"never' in bad else bad + b"\n"
    status, out, err = run_filter(name, above.encode() + early + rows + bad + b"\n\n" + rows)
    assert (status, out) == (1, above.encode() + rows * 2)
    reports = [line for line in err.splitlines() if ", line " in line]
    assert [report.split(": ")[1] for report in reports] == [
        f"{name}, line {number}" for number in ([start, start + 7] if early else [start + 6])
    ]
    assert all(reason in report for report in reports)
    assert f"also left out {len(reports)} bad and 1 empty" in err


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.txt", "a\n", "", "either --max-perplexity or --keep"),
        ("a.txt", "a\n", "--keep 1 --max-perplexity 9", "not both"),
        ("a.txt", "a\n", "--keep 30", "fraction such as 0.3"),
        ("a.txt", "a\n", "--max-perplexity nan", "above 0"),
        ("a.txt", "a\n", "--keep 1 -o a.txt", "also an input"),
        ("a.txt", "a\n", "--keep 1 -o b.parquet", "format that they came in"),
        ("a.json", '["a b", "c d"]', "--keep 1", "JSON array"),
        ("a.jsonl", '{"a": {"b": "c"}}\n' * 500, "--keep 1 --field a.c", "line 1: .*'a.b'"),
        (
            "a.tsv",
            "1\ta b\t2\n" + "1\ta b\n" * 200,
            "--keep 1 --field 2",
            "200 bad records, 1 good",
        ),
        ("a.txt", "我爱猫\n".encode("gbk") * 9, "--keep 1", "--encoding"),
        ("a.txt.gz", gzip.compress(b"a b\n" * 99)[:-9], "--max-perplexity 99", "not a whole .gz"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_invalid_options_give_one_error_and_no_output_file(
    run_filter, name, content, options, message
):
    status, _, err = run_filter(name, content, options if "-o" in options else f"{options} -o out")
    assert (status, err.count("\n"), Path("out").exists()) == (1, 1, False)
    assert re.search(message, err)


@pytest.mark.parametrize("options", ["--max-perplexity 4", "--keep 0.6 --field meta.body"])
def test_parquet_keeps_its_columns(run_filter, lm, options):
    parquet = pytest.importorskip("pyarrow.parquet", exc_type=ImportError)
    rows = [{"n": n, "meta": {"body": x, "tags": [n]}} for n, x in enumerate([None, *TEXTS * 9])]
    table = pytest.importorskip("pyarrow").Table.from_pylist(rows)
    parquet.write_table(table, "a.parquet", row_group_size=7)
    status, _, err = run_filter("a.parquet", None, f"{options} --annotate -o b.parquet")
    assert status == 1  # 1 record of 46 is bad
    assert "line 1: expected text" in err
    assert parquet.read_table("b.parquet").to_pylist() == [
        {**row, "perplexity": pytest.approx(lm.perplexity([row["meta"]["body"]]))}
        for row in rows
        if row["meta"]["body"] in GOOD
    ]
    cut = Path("a.parquet").read_bytes()[:-20]
    assert "not a whole Parquet file" in run_filter("cut.parquet", cut, "--keep 1 -o c.parquet")[2]


@pytest.mark.slow
@pytest.mark.parametrize("rule", [(4, None), (None, 0.5)])
def test_memory_does_not_grow_with_the_file(lm, compile_at_once, tmp_path, rule):
    peaks = []
    for copies in (1, 20_000, 80_000):
        with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(TEXTS * copies)])
        tracemalloc.start()
        source = read_corpus(tmp_path / "a.csv", field="text")
        with pytest.MonkeyPatch.context() as patch:
            # Threads would make the peak vary.
            patch.setattr(shard, "ordered_map", lambda function, items, _: map(function, items))
            pipeline.filter_corpus(lm, source, str(tmp_path / "b.csv"), FilterOptions(*rule))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 1_000_000
