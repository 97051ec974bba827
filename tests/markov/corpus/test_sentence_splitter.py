import json
import random
import textwrap

import pytest

from markov import NgramModel, cli, limits, read_corpus
from markov.corpus import sentence_splitter
from markov.files.decoding import TextChunk
from markov.tokenizers.brackets import are_balanced

# Model-written. A bar stands wherever a sentence ends.
ENGLISH = [
    "It rained. |Did it stop? |No! |We waited... and waited.",
    "Mr. Hale met Dr. J. R. Moss on St. Anne's Road at 3.30 p.m. on Jan. 5. |He paid $4.50.",
    "She left the U.S. in May, e.g. by ship. |He stayed in the U.S. |Then he wrote.",
    '"Who is there?" asked Tom. |"Only me. Open up!" |The door opened.',
    "\"Stop!\" Mary cried. |He didn't. |The boys' dog did.",
    "'I can't. Not now,' she said. |“Why not?” |Nobody knew (or cared. Much) about it.",
    "See example.com or fig. 2 for more. |I said no. |They left.",
    "1. Boil the water. |2. Add the tea.",
    "it was late. |we went home.",
]
CHINESE = [
    "下雨了。|你带伞了吗？|没有！！|那就等等……等雨停吧。",
    "他说：“走吧。天黑了。”|我们就走了。",
    "“你去哪儿？”她问。|他喊着“加油！”跑了过去。",
    "我读过《你好吗？》这本书（很短。很好看）。|它卖3.5元。",
    "真的吗?|真的!|我用iPhone拍的.|你看。",
    "「来了。」|门开了。",
]


def read_sentences(path, text, **options):
    path.write_bytes(text.encode())
    return "\n".join(read_corpus(path, split_sentences=True, **options).iter_texts()).split("\n")


def cut(marked):
    return [sentence.strip() for paragraph in marked for sentence in paragraph.split("|")]


@pytest.mark.parametrize("marked", ENGLISH + CHINESE)
def test_a_paragraph_is_split_where_its_sentences_end(marked):
    assert sentence_splitter.split_paragraph(marked.replace("|", "")) == cut([marked])


@pytest.mark.parametrize("width", [30, 41, 72, 1000])
@pytest.mark.parametrize(("indent", "gap"), [("", "\n\n"), ("    ", "\n")])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n"])
def test_hard_wrapping_changes_no_sentence(tmp_path, width, indent, gap, line_end):
    english, chinese = ["CHAPTER ONE", *ENGLISH[:-1]], ["第一章 雨", *CHINESE[:4]]
    paragraphs = [textwrap.fill(x.replace("|", ""), width, initial_indent=indent) for x in english]
    for text in ("\u3000" * (len(indent) // 2) + x.replace("|", "") for x in chinese):
        step = width // 2
        paragraphs.append("\n".join(text[pos : pos + step] for pos in range(0, len(text), step)))
    novel = "\ufeff" + gap.join(paragraphs).replace("\n", line_end)
    assert read_sentences(tmp_path / "novel.txt", novel) == cut(english + chinese)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "第一章\n那天的雨下得很大，我们都没有出门。",
            ["第一章", "那天的雨下得很大，我们都没有出门。"],
        ),
        ("我 爱 猫 。 猫\n爱 鱼 。", ["我 爱 猫 。", "猫 爱 鱼 。"]),
        ("A well-\nknown exam\xad\nple.", ["A well-known example."]),
    ],
)
def test_a_line_break_is_read_by_its_surroundings(tmp_path, text, expected):
    assert read_sentences(tmp_path / "a.txt", text) == expected


def test_no_sentence_runs_on_into_the_next_record(tmp_path):
    records = "\n".join(json.dumps({"text": x}) for x in ["One. And two", "and three. Four"])
    assert read_sentences(tmp_path / "a.jsonl", records) == [
        "One.",
        "And two",
        "and three.",
        "Four",
    ]


def test_blocks_change_nothing_and_no_character_is_lost():
    rng = random.Random(0)
    pieces = ["He", "ran", "Mr", "猫", "来了", *"..!。？\"'“”()", " ", " ", "\n", "\n\n", "\n  "]
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=60))
        whole, by_line = (
            [
                x
                for found in sentence_splitter.iter_sentences(
                    [TextChunk(b, 1) for b in blocks], "a"
                )
                for x in found
            ]
            for blocks in ([text], text.split("\n"))
        )
        assert whole == by_line
        assert all(whole)
        assert "".join("".join(whole).split()) == "".join(text.split())


def test_a_paragraph_may_be_endless_but_a_sentence_may_not(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 100_000)
    text = textwrap.fill("The cat sat on the mat. " * 10_000)
    assert read_sentences(tmp_path / "a.txt", text) == ["The cat sat on the mat."] * 10_000
    with pytest.raises(ValueError, match="a sentence near line"):
        read_sentences(tmp_path / "a.txt", text.replace(".", ""))


@pytest.mark.filterwarnings("ignore:the text is too small")
def test_the_command_trains_on_the_sentences(tmp_path, serialize_model):
    novel, model = tmp_path / "novel.txt", tmp_path / "novel.lm"
    novel.write_text(textwrap.fill(" ".join(cut(ENGLISH[:4])), 40), encoding="utf-8")
    assert cli.run_command(["train", str(novel), "--split-sentences", "-o", str(model)]) == 0
    assert serialize_model(NgramModel.load(model)) == serialize_model(
        NgramModel.train(cut(ENGLISH[:4]))
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("他说“《猫》（上）”", True),
        ('"I don\'t," he said (twice).', True),
        ("the boys' dog said 'yes'", True),
        ("„Ja“, «oui»", True),
        ("国产”?高速", False),
        ("（“猫）”", False),
        ('He said "no', False),
    ],
)
def test_brackets_and_quotes_are_paired(text, expected):
    assert are_balanced(text) == expected
