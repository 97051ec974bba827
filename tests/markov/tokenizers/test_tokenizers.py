import os
import subprocess
import sys
import unicodedata
import warnings

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from markov import tokenize

WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))


@pytest.fixture(scope="module")
def jieba_tokens(scratch_directory):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import jieba
    segmenter = jieba.Tokenizer()
    segmenter.tmp_dir = scratch_directory
    return lambda text: [w for w in segmenter.cut(unicodedata.normalize("NFC", text)) if w.strip()]


@pytest.mark.slow
def test_jieba_tokens_on_real_headlines(shared, jieba_tokens):
    for line in (shared / "data/toutiao_raw.txt").read_text(encoding="utf-8").split("\n")[::3]:
        assert tokenize(line) == jieba_tokens(line)


PIECES = [
    *"中国人民大学生活的了T恤AC1.5%+#&_- ，。\u3000😀é鿕鿖㐀",
    "c++",
    "AT&T",
    "研究生",
    "小明",
    "3.14",
]


@settings(max_examples=500)
@given(
    st.lists(
        st.sampled_from(PIECES) | st.characters(min_codepoint=0x4E00, max_codepoint=0x9FFF),
        max_size=30,
    )
)
def test_jieba_tokens_on_any_text(jieba_tokens, pieces):
    assert tokenize("".join(pieces)) == jieba_tokens("".join(pieces))


@settings(max_examples=300)
@given(
    st.text(
        st.sampled_from(WHITESPACE + "ab\0\x1b¡、“\u200b猫") | st.characters(codec="utf-8"),
        max_size=60,
    )
)
def test_the_byte_scanner_splits_as_lmplz_does(train, text):
    assume(not any(marker in text for marker in ("<s>", "</s>", "<unk>")))  # They are not words.
    text = text.replace("\n", "\v").replace("\r", "\f")  # which would end the sentence
    words = [word for word in f"x {text}".replace("\t", " ").split(" ") if word]
    lm = train(["x " + text], 2)
    assert list(lm.vocabulary)[3:] == sorted(set(words))
    assert [(s.token, s.oov) for s in lm.token_scores("x " + text)[:-1]] == [
        (w, False) for w in words
    ]
    assert lm.log_prob("x " + text) == lm.log_probs([words])[0]


def test_the_other_tokenizers():
    assert tokenize("我爱 吃<unk>苹果", "rjieba") == ["我", "爱", "吃", "<unk>", "苹果"]
    assert tokenize("e\u0301猫<s> <x", "char") == ["é", "猫", "<s>", "<", "x"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the cache on Linux")
def test_jieba_is_quiet_and_repairs_its_cache(tmp_path):
    def run():
        program = "import markov; print(len(markov.tokenize('我爱吃苹果')))"
        env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", program], env=env, capture_output=True, timeout=120
        )
        return done.stdout, done.stderr

    assert run() == (b"4\n", b"")
    [cache] = (tmp_path / "markov").iterdir()
    whole = cache.stat().st_size
    os.truncate(cache, 1000)
    assert run() == (b"4\n", b"")
    assert cache.stat().st_size == whole


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("café in Zürich, U.S.!", "café in Zürich , U.S. !"),
        ('"Don\'t," l’été... (well-known) a--b', '" Don\'t , " l’été ... ( well-known ) a -- b'),
        ("$1,000.50 at 3:30,ok: 5%.", "$ 1,000.50 at 3:30 , ok : 5 % ."),
        ("Привет, 한국어 हिन्दी 北京x", "Привет , 한국어 हिन्दी 北 京 x"),
        ("hi👍🏽👩\u200d💻!", "hi 👍🏽 👩\u200d💻 !"),
    ],
)
def test_words_by_hand(text, tokens):
    assert tokenize(text, "words") == tokens.split()


@given(st.text(st.sampled_from("a1.,' \n\u200d") | st.characters(codec="utf-8"), max_size=30))
def test_words_keep_every_character_and_never_span_a_space(text):
    text = unicodedata.normalize("NFC", "x " + text)
    assert "".join(tokenize(text, "words")) == "".join(text.split())


@pytest.mark.parametrize(
    ("text", "tokenizer"),
    [
        (["plain English"], "words"),
        (["我爱 New York"], "jieba"),
        (["plain English"] * 5000 + ["国产航母今天下水"] * 50, "jieba"),
        (["plain English"] * 5000 + ["北京"], "words"),
        (["Слово 北京 значит Пекин"], "words"),
        ([["我", "爱"], "猫和狗"], "jieba"),
    ],
)
def test_the_text_chooses_the_tokenizer_when_none_is_named(train, caplog, text, tokenizer):
    lm = train(iter(text), tokenizer=None)
    assert (lm.tokenizer, lm.evaluate(text).oov) == (tokenizer, 0)
    assert ["tokenizer is words" in said for said in caplog.messages] == [True] * (
        tokenizer == "words"
    )


def test_characters_are_the_same_in_a_long_text():
    text = "我爱 a\u00e9𠮷\t。" * 500
    assert tokenize(text, "char") == [x for x in text if not x.isspace()]
