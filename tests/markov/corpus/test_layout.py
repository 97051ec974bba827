import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from markov import limits, read_corpus
from markov.datasets import load_sample
from markov.files import decoding

CHINESE = load_sample()[:30]
ENGLISH = [
    f"{who} {did} the {what}."
    for who in ("The cook", "A stranger", "Nobody")
    for did in ("found", "painted", "sold")
    for what in ("old boat", "letter", "clock")
]
LABELS = ["news_entertainment", "Science and Technology", "体育", "国际时政新闻"]


@pytest.fixture
def read(tmp_path):
    def read(lines, name="a.txt", **options):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return [" ".join(tokens) for tokens in read_corpus(tmp_path / name, "space", **options)]

    return read


def format_rows(template, texts):
    return [
        template.format(text=text, n=n, label=LABELS[n % 4], word=["sports", "财经"][n % 2])
        for n, text in enumerate(texts)
    ]


@pytest.mark.parametrize("texts", [CHINESE, ENGLISH], ids=["Chinese", "English"])
@pytest.mark.parametrize(
    ("above", "template"),
    [
        ([], "{label}\t{text}"),
        ([], "{text}\t{n}"),
        ([], "{text}\t{word}"),
        ([], "2018-05-{n:02} 12:00:00\thttps://example.org/{n}\t{text}"),
        ([], "2018年5月{n}日,{text}"),
        ([], "{word},{text}"),
        ([], "{n}, {text}"),
        ([], "{n};{word};{text}"),
        ([], "{word}|{text}"),
        ([], "{label} ||| {text}"),
        ([], "L{n} +++$+++ u{n} +++$+++ {text}"),
        ([], "1{n}_!_{label}_!_{text}_!_甲,乙"),
        ([], "__label__{word} {text}"),
        ([], "utt{n:04} {text}"),
        (["category,headline"], "{label},{text}"),
        (["category,headline,"], "{label},{text},"),
        (["类别\t标题"], "{label}\t{text}"),
        (["no\treview text"], "{n}\t{text}"),
        ([",0,1"], "{n},{word},{text}"),
        (["新闻数据", ""], "{n}\t{text}"),
        (["An export", "id\tbody"], "{n}\t{text}"),
        ([], '{{"id": {n}, "topic": "{label}", "headline": "{text}"}}'),
        ([], '[{n}, "{text}"]'),
    ],
)
def test_the_plain_text_column_is_taken_with_one_notice(read, caplog, texts, above, template):
    assert read(above + format_rows(template, texts)) == texts
    [notice] = caplog.messages
    assert "as the text" in notice


@pytest.mark.parametrize(
    "lines",
    [
        CHINESE,
        ENGLISH,
        format_rows("Well, {text}", ENGLISH),
        format_rows('"Yes," said the man; {text}', ENGLISH),
        [text.replace("，", ",") for text in load_sample() if "，" in text],
        ["Sales hit 1,000", "Rents top 2,500"],
        ["1,000 people came", "2,500 people left"],
        ["2018 was a good year"],
        ["你好,今天天气怎么样"],
        format_rows("\t{text}", ENGLISH),
        [text.replace(" ", "\t") for text in ENGLISH[:2] + ENGLISH[-2:]],
        ["[1] A note", "[[A link]] and more", *ENGLISH],
        [*ENGLISH, "A tab\tin one line", *ENGLISH],
    ],
    ids=lambda lines: lines[0][:20],
)
def test_prose_stays_prose(read, caplog, lines):
    assert read(lines) == [" ".join(line.split()) for line in lines]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (
            format_rows("{text}\t{text}吗", CHINESE),
            {},
            "cannot infer the text column .* --field .* 1, 2",
        ),
        (
            ["q,a", *format_rows("{text},{text}吗", CHINESE)],
            {"name": "a.csv"},
            "--field .* 'q', 'a'",
        ),
        (["茶叶\t928", "豆花\t867", "米酒\t80x", "汤圆\t745"], {}, "--field"),
        ([*format_rows("{n},{text}", CHINESE), "30,有,逗号"], {}, "line 31: 3 columns"),
        (["甲,乙", "丙", "丁,戊"], {"name": "a.csv", "field": 1}, "line 2: 1 column"),
        (
            ["2,1", *format_rows("{text},{text}吗", CHINESE)],
            {"name": "a.csv", "field": "1"},
            "both a column's name",
        ),
        (CHINESE * 9 + format_rows('{{"text": "{text}"}}', CHINESE), {}, "line 271: .* records"),
        (CHINESE * 500 + format_rows("{label}\t{text}", CHINESE), {}, "line 15001: .* records"),
        (CHINESE[:9] + format_rows("{n}\t{text}", CHINESE), {}, "line 10: 2 columns"),
        (
            CHINESE[:1] + format_rows('{{"id":{n},"text":"{text}"}}', CHINESE),
            {},
            "line 1: not JSON",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ambiguous_layouts_raise_with_the_cause(read, lines, options, message):
    with pytest.raises(ValueError, match=message):
        read(lines, **options)
    assert len(read(lines, format="text")) == len(lines)


def test_a_number_is_a_position_or_a_name_whichever_holds_text(read):
    lines = [",0,1", *format_rows("{n},{word},{text}", CHINESE)]
    assert read(lines, field="1") == read(lines, field=3) == read(lines[1:], field=3) == CHINESE


def test_a_directory_of_like_tables_gets_one_notice(tmp_path, caplog):
    for name in "abc":
        (tmp_path / name).write_text(
            "\n".join(format_rows("{n}\t{text}", CHINESE)), encoding="utf-8"
        )
    assert len(list(read_corpus(tmp_path, "space"))) == 90
    assert len(caplog.messages) == 1


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (["床前明月光，疑是地上霜。", "举头望明月，低头思故乡。"], None),
        (["It rained.", "We left."], None),
        (["中华人民共和国", "成立", "了"], ["中华人民共和国 成立 了"]),
        (["It", "rained", "."], ["It rained ."]),
    ],
)
def test_a_list_is_sentences_if_its_items_are_phrases(read, value, expected):
    assert read([json.dumps([{"lines": value}])], field="lines") == (expected or value)
    assert read([json.dumps(value)] * 2, "a.jsonl") == (expected or value) * 2


words = st.text('ab猫"\\[]{},', min_size=1, max_size=6)


@given(st.lists(words, max_size=8), st.sampled_from([None, 1]), st.integers(16, 30))
def test_an_array_is_read_in_pieces_whatever_its_lines(scratch_directory, texts, indent, size):
    content = json.dumps([{"text": text} for text in texts * 9], indent=indent, ensure_ascii=False)
    (scratch_directory / "a.json").write_text(content, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", size)
        patch.setattr(limits, "LINE_CHARACTERS", 60)
        assert list(read_corpus(scratch_directory / "a.json", "space")) == [
            [text] for text in texts * 9
        ]


@given(st.lists(st.text('a猫",;\t\n ', max_size=8), max_size=6), st.sampled_from(",;"))
def test_any_cells_that_a_spreadsheet_quotes(scratch_directory, texts, separator):
    csv.writer(file := io.StringIO(), delimiter=separator).writerows(
        [("id", "body"), *enumerate(texts)]
    )
    (scratch_directory / "a.csv").write_bytes(file.getvalue().encode())
    found = list(read_corpus(scratch_directory / "a.csv", "space", field="body"))
    assert found == [line.split() for line in "\n".join(texts).split("\n") if line.split()]
