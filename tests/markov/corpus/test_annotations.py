"""Corpora with ids, tags, headers or turns around their text, and prose that only looks so."""

import gzip
import json
from pathlib import Path

import pytest

from markov import NgramModel, read_corpus
from markov.cli import run_command
from markov.datasets import load_sample
from markov.errors import FormatError, TokenizerError
from markov.files import decoding

pytestmark = pytest.mark.filterwarnings("ignore:the text is too small")

CLAUSES = [
    "ships left port",
    "was a wet one",
    "votes were cast",
    "came by bus",
    "is too few",
    "ran off",
]
SENTENCES = [clause.capitalize() for clause in CLAUSES]
SEGMENTED = [
    "销量 下降 了 ２５％ 。",
    "１９９８年 柳树沟 通 了 电 。",
    "小白鸽 艺术团 明天 出发 。",
]


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_lines(lines, name="a.txt"):
    Path(name).write_bytes("".join(f"{line}\n" for line in lines).encode())
    return name


def read_lines(name, **options):
    return [" ".join(tokens) for tokens in read_corpus(name, "space", **options)]


def prepend_words(words, texts, separator=" "):
    return [separator.join(pair) for pair in zip(words.split(), texts, strict=True)]


@pytest.mark.parametrize("texts", [CLAUSES, SENTENCES, SEGMENTED * 2])
@pytest.mark.parametrize(
    "numbers",
    [
        "1815 250 14 60 3 1999",
        "2001 2002 2003 2004 2005 2006",
        "1999 1999 1999 2000 2000 2000",
        "1,000 3.5 40% $20 10:30 1,000,000",
        "1st 2nd 3rd 1990s 21st 3D",
        "B52 MP3 COVID-19 A4 H2O U2",
        "2008年 1949年 3月 1978年 5日 2020年",
    ],
)
def test_prose_keeps_its_leading_numbers(caplog, numbers, texts):
    for separator in (" ", ", "):
        lines = prepend_words(numbers, [f"{x} {n}" for n, x in enumerate(texts)], separator)
        assert read_lines(write_lines(lines)) == lines
    assert not caplog.messages


def test_consecutive_numbers_are_text_if_the_sentence_continues():
    for texts in (CLAUSES, [f"个 人 来 了 {n} 次 会场" for n in range(6)]):
        lines = prepend_words("1 2 3 4 5 6", texts)
        assert read_lines(write_lines(lines)) == lines


@pytest.mark.parametrize(
    ("ids", "texts"),
    [
        ("1 2 3 4 5 6", SENTENCES),
        ("0 1 1 0 1 0", SENTENCES),
        ("001 004 009 010 017 020", CLAUSES),
        ("utt1 utt2 utt5 utt8 utt9 utt12", CLAUSES),
        ("a_x a_y b_x b_y c_x c_y", CLAUSES),
        (" ".join(f"1272-128104-{n:04}" for n in range(6)), CLAUSES),
        (" ".join(f"2018-05-1{n}" for n in range(6)), SENTENCES),
    ],
)
def test_leading_ids_are_left_out(ids, texts):
    assert read_lines(write_lines(prepend_words(ids, texts))) == texts


def test_a_field_leaves_out_ids_that_look_like_numbers_of_the_text():
    assert read_lines(write_lines(prepend_words("8 250 14 60 3 71", CLAUSES)), field=2) == CLAUSES


def test_segmented_chinese_keeps_its_tokens(train, caplog):
    for sentences in (SEGMENTED, read_corpus(write_lines(SEGMENTED))):
        lm = NgramModel.train(sentences)
        assert set(list(lm.vocabulary)[3:]) == set(" ".join(SEGMENTED).split())
        assert lm.tokenizer == "space"
        assert lm.log_prob(SEGMENTED[1]) == train(SEGMENTED).log_prob(SEGMENTED[1])
        with pytest.raises(TokenizerError, match="--tokenizer jieba"):
            lm.log_prob("销量下降了")
    assert "already segmented" in caplog.text


@pytest.mark.slow
def test_the_chapters_corpus_is_recognised_as_segmented(headlines):
    assert NgramModel.train(headlines[0]).ngram_counts == (21073, 75397, 91789)  # lmplz's


@pytest.mark.parametrize(
    "lines",
    [
        ["你先回去吧 我还有点事", "好的 那明天见", "等一下 你的伞忘了拿"],
        ["人之初 性本善", "性相近 习相远"],
        ["我用 Python 写 HTTP 服务", "他在 GitHub 上"],
        ["你好", "再见", "谢谢"],
        [line.replace(" ", "\u3000") for line in SEGMENTED],
        SEGMENTED * 800 + load_sample() * 2,
    ],
    ids=["subtitles", "verse", "mixed", "one word", "wide spaces", "raw text follows"],
)
def test_other_chinese_with_spaces_goes_to_jieba(lines):
    assert NgramModel.train(lines).tokenizer == "jieba"


@pytest.mark.parametrize(
    "template",
    [
        "<s> {} </s> (spk{n}-utt00{n})",
        "<s> {} </s>({n}) ",
        "<s> {} </s>\xa0(utt{n})",
        "<s> {} </s> utt{n}",
        "{} (an40{n}-fcaw_b)",
        "{} (utt{n} -2741)",
    ],
)
def test_utterance_ids_are_left_out(train, serialize_model, caplog, template):
    name = write_lines(template.format(text, n=n) for n, text in enumerate(CLAUSES))
    assert serialize_model(train(read_corpus(name))) == serialize_model(train(CLAUSES))
    assert "--format text" in caplog.text
    assert "0" in read_lines(name, format="text")[0]


@pytest.mark.parametrize("template", ["{} (199{n})", "{} (p.1{n})", "{} (laughs)", "{} f(x_{n})"])
def test_other_parentheses_stay(template):
    lines = [template.format(text, n=n) for n, text in enumerate(CLAUSES)]
    assert read_lines(write_lines(lines)) == lines


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("他/r  买/v  了/u  书/n  。/w", "他 买 了 书 。"),
        (
            "19980101-01-001-001/m  [中央/n  电台/n]nt  [/w  地{de5}/ui  //w  [北京/ns  站/n]/ns",
            "中央 电台 [ 地 / 北京 站",
        ),
        (
            "``/`` His/PRP$ 1/2/CD and/or/CC is/VBZ n't/RB ,/, (/-LRB- ./.",
            "`` His 1/2 and/or is n't , ( .",
        ),
        ("\tThe/at Fulton/np-tl jury/nn wasn't/bedz* ./.", "The Fulton jury wasn't ."),
        ("It_PRP is_VBZ max_length_NN ._.", "It is max_length ."),
        ("他_r 买_v 书_n 。_w", "他 买 书 。"),
        ("17\t他/r 买/v 了/u 书/n", "他 买 了 书"),
    ],
)
def test_tagged_text_needs_its_format(line, expected):
    name = write_lines([line] * 6)
    with pytest.raises(FormatError, match=r"--format tagged .* --format text"):
        read_lines(name)
    assert list(read_corpus(name, format="tagged")) == [expected.split()] * 6
    assert read_lines(name, format="text") == [" ".join(line.split())] * 6


@pytest.mark.parametrize(
    "line",
    [
        "he/she may and/or must go",
        "usr/bin",
        "get_name set_name max_length",
        "http://a.org/x http://b.org/y",
    ],
)
def test_slashes_and_underscores_alone_are_no_tags(line):
    assert read_lines(write_lines([line] * 4)) == [line] * 4


def test_untagged_text_is_rejected_as_tagged():
    with pytest.raises(FormatError, match="most have no tag"):
        read_lines(write_lines(["tea and/or coffee"]), format="tagged")


def format_warc_record(body, kind="conversion"):
    header = f"WARC/1.0\r\nWARC-Type: {kind}\r\nContent-Length: {len(body.encode())}\r\n"
    return f"{header}\r\n{body}\r\n\r\n".encode()


WARCINFO = format_warc_record("software: a crawler\r\n", "warcinfo")
DOCUMENTS = [
    "a b\nb a\n",
    "猫 x y",
    "",
    "a record is\n\nWARC/1.0\nWARC-Type: conversion\n\nand then its body\n",
    "a b\r\na b\r\n" * 9,
]
WARC_RECORDS = list(map(format_warc_record, DOCUMENTS))


@pytest.mark.parametrize("block_bytes", [90, 101, 1 << 18])
@pytest.mark.parametrize("newline", [None, b"\n", b"\r\n"])
def test_a_wet_record_is_a_document(train, monkeypatch, block_bytes, newline):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block_bytes)
    records = [WARCINFO, *WARC_RECORDS] * 2
    if newline:
        records = [record.replace(b"\r\n", b"\n").replace(b"\n", newline) for record in records]
    Path("a.wet.gz").write_bytes(b"".join(map(gzip.compress, records)))
    lm = train(DOCUMENTS[:1])
    assert read_lines("a.wet.gz") == list(filter(None, "\n".join(DOCUMENTS * 2).splitlines()))
    assert lm.perplexities(read_corpus("a.wet.gz", format="wet")) == pytest.approx(
        lm.perplexities(DOCUMENTS * 2), nan_ok=True
    )


def test_filter_copies_whole_wet_records(train):
    train(DOCUMENTS[:1]).save("m.lm")
    Path("a.wet").write_bytes(b"".join([WARCINFO, *WARC_RECORDS, WARCINFO, *WARC_RECORDS]))
    command = ["filter", "m.lm", "a.wet", "--keep", "0.5", "-o", "kept.wet"]
    assert run_command(command) == 0
    expected = WARCINFO + (WARC_RECORDS[0] + WARC_RECORDS[-1]) * 2
    assert Path("kept.wet").read_bytes() == expected
    assert run_command([*command, "--annotate"]) == 0
    lines = Path("kept.wet").read_bytes().split(b"\r\n")
    assert b"\r\n".join(x for x in lines if not x.startswith(b"perplexity: ")) == expected
    assert len(lines) == expected.count(b"\r\n") + 5
    assert len(read_lines("kept.wet")) == 40


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (WARC_RECORDS[0] + WARC_RECORDS[-1][:-40], "line 9: .* truncated"),
        (WARC_RECORDS[0].replace(b": 8", b": 30") + WARC_RECORDS[1], "line 1: .* the next record"),
        (format_warc_record("HTTP/1.1 200 OK", "response"), "raw HTTP"),
        (b"plain text", "expected a WET file"),
    ],
    ids=["truncated", "wrong length", "raw WARC", "text"],
)
def test_a_malformed_wet_file_is_rejected(content, message):
    Path("a.wet").write_bytes(content)
    with pytest.raises(FormatError, match=message):
        read_lines("a.wet", format="wet")


TURNS = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "How can I help?"}]
PARTS = [{"type": "image"}, {"type": "text", "text": "How can I help?"}]


@pytest.mark.parametrize(
    ("record", "field"),
    [
        ({"id": 7, "messages": TURNS}, "messages.content"),
        (
            {"data": {"chats": [{"turns": TURNS[:1]}, {"turns": TURNS[1:]}]}},
            "data.chats.turns.content",
        ),
        (
            {"messages": [TURNS[0], {"content": None}, {"tool": 1}, {"content": PARTS}]},
            "messages.content.text",
        ),
        (TURNS, "content"),
    ],
)
def test_the_error_offers_the_field_that_reads_every_turn(record, field):
    name = write_lines([json.dumps(record)] * 2, "a.jsonl")
    with pytest.raises(FormatError, match=f"--field {field} "):
        read_lines(name)
    for spelling in (field, field.removesuffix(".text")):
        assert read_lines(name, field=spelling) == ["hi", "How can I help?"] * 2


@pytest.mark.parametrize("field", ["messages", "messages.body"])
def test_a_wrong_field_of_a_chat_is_rejected(field):
    with pytest.raises(FormatError, match=r"line 1: .*--field messages\.content "):
        read_lines(write_lines([json.dumps({"messages": TURNS})], "a.jsonl"), field=field)


def test_a_chat_is_one_document_in_json_and_parquet(train):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    records = [{"messages": TURNS}, {"messages": []}, {"messages": TURNS[:1]}]
    parquet.write_table(arrow.Table.from_pylist(records), "a.parquet")
    lm = train(["hi", "How can I help?"])
    expected = lm.perplexities(["hi\nHow can I help?", "", "hi"])
    for name in (write_lines(map(json.dumps, records), "a.jsonl"), "a.parquet"):
        found = lm.perplexities(read_corpus(name, field="messages.content"))
        assert found == pytest.approx(expected, nan_ok=True)
