import pytest
from hypothesis import given
from hypothesis import strategies as st

from markov import NgramModel, read_corpus, save_counts
from markov.tokenizers.brackets import are_balanced
from markov.tokenizers.detokenizer import join_tokens

FRENCH = "« Où est l'hôtel ? » demanda-t-elle ; il coûte 1 200,50 € !"


@pytest.mark.parametrize(
    "sentence",
    [
        "We found a café in Zürich.",
        'She said, "I can\'t leave the U.S. today" and left (quietly) at 3:30 p.m.',
        "“It’s a well-known fact”—they say—that 5% of $1,000.50 isn’t much...",
        "He called it 'fine' - but was it?",
        "In 2020, 5 people wrote to ann@example.com & got no reply!",
        "She settled _near_ her, and was _not at all_, I think, sorry.",
        "我的foo_bar坏了。",
        FRENCH,
        "Où est la gare?",
        "Москва — столица России, и он сказал: «Привет, мир!»",
        "¿Dónde está el baño?",
        "Er sagte: „Guten Morgen“, und ging.",
        "나는 오늘 학교에 갔다.",
        "मैं आज घर जा रहा हूँ।",
        "我在New York用iPhone 15拍了3.5小时的视频！",
        "我在 New York 用 iPhone 拍照，效果很好。",
        '他说"don\'t worry, be happy"就去了U.S.的Zürich街喝café。',
        "I love 北京 and its food.",
    ],
)
def test_a_model_of_one_sentence_writes_exactly_that(train, tmp_path, sentence):
    lm = train([sentence], tokenizer=None)
    assert lm.greedy().text == lm.greedy(lm.tokenize(sentence)[:2]).text == sentence
    for name in ("m.lm", "m.arpa"):
        lm.save(tmp_path / name)
        assert NgramModel.load(tmp_path / name).greedy().text == sentence
    assert NgramModel.mix([lm.prune(0), lm]).greedy().text == sentence


def test_the_more_frequent_spacing_rule_wins_however_the_text_is_counted(
    train, serialize_model, tmp_path
):
    spaced, unspaced = ["Tu viens ?"] * 3, ["Il pleut?"] * 2
    lm = train(spaced + unspaced, tokenizer="words")
    assert lm.greedy("Il").text == "Il pleut ?"
    assert train(spaced + unspaced * 2, tokenizer="words").greedy("Tu").text == "Tu viens?"
    save_counts(spaced, tmp_path / "a.counts")
    (tmp_path / "b.txt").write_text("\n".join(unspaced))
    assert serialize_model(train(read_corpus(tmp_path), tokenizer=None)) == serialize_model(lm)


def test_markdown_emphasis_keeps_its_spaces(train):
    sentence = "It is **very** odd that *one* calls `print` so."
    assert train([sentence], 5, tokenizer="words").greedy().text == sentence


def test_a_stored_rule_for_an_underscore_also_covers_an_opening_one():
    assert join_tokens("foo _ bar", ("_a", "a_")) == "foo_bar"
    assert join_tokens("3 * 4 _ 5") == "3 * 4 _ 5"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("_a b_, __c__", True), ("a_b and a ___ c", True), ("a _b c", False), ("a b_ c", False)],
)
def test_underscores_for_italics_come_in_pairs(text, expected):
    assert are_balanced(text) == expected


def test_the_spaces_of_segmented_chinese_are_no_spacing_rule(train):
    assert (
        train(["我 用 iPhone 拍 了 3 张 ！"], tokenizer="jieba").greedy().text
        == "我用iPhone拍了3张！"
    )


@given(st.text("ab1é猫 .,'\"-?«\u0301\u200d😀", max_size=12), st.sampled_from(["words", "jieba"]))
def test_joining_changes_nothing_but_spaces(train, text, tokenizer):
    for found in train(["x " + text], tokenizer=tokenizer).sample(n=5, seed=0):
        assert found.text.replace(" ", "") == "".join(found.tokens)
