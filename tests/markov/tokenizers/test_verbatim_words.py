"""`space` splits where KenLM does, and a word of the model is always found as written."""

import json
import math
import pickle
import random
import struct
import sys
import unicodedata
import zlib

import pytest

from markov import NgramModel, read_corpus, tokenize
from markov.cli import run_command
from markov.spans import has_other_whitespace
from markov.tokenizers.normalization import OTHER_WHITESPACE, SEPARATORS

WHITESPACE = [chr(code) for code in range(sys.maxunicode + 1) if chr(code).isspace()]
# Whitespace within a word and as a word; and characters that NFC replaces, with their replacements.
WORDS = [
    *("a", "10\xa0000", "\x85", "\xa0", "\u3000", "x\u2028y", "\x1c", "\u2000", "\u2002"),
    *("\u0340", "\u0300", "cafe\u0301", "café", "\uf900", "\u212b"),
]


def generate_lines(words, seed, count=60):
    rng = random.Random(seed)
    return [" ".join(rng.choices(words, k=rng.randint(1, 5))) for _ in range(count)]


@pytest.fixture(scope="module")
def lm(train):
    return train(generate_lines(WORDS, 0))


def test_other_whitespace_is_what_python_splits_at_besides_the_separators():
    assert sorted(OTHER_WHITESPACE + SEPARATORS) == WHITESPACE
    found = [chr(c) for c in range(0x4000) if has_other_whitespace(f"猫{chr(c)}  ".encode())]
    assert "".join(found) == OTHER_WHITESPACE


def test_training_keeps_each_token_as_written(lm, train, serialize_model, tmp_path):
    lines = generate_lines(WORDS, 0)
    assert sorted(list(lm.vocabulary)[3:]) == sorted(WORDS)
    assert tokenize("\t".join(WORDS), "space") == WORDS
    (tmp_path / "a.txt").write_text("\n".join(lines), encoding="utf-8")
    token_lists = [line.split(" ") for line in lines]
    assert list(read_corpus(tmp_path / "a.txt", "space")) == token_lists
    for sentences in (token_lists, read_corpus(tmp_path / "a.txt")):
        assert serialize_model(train(sentences)) == serialize_model(lm)
    assert sorted(list(train(lines, vocabulary=WORDS[:-2]).vocabulary)[3:]) == sorted(WORDS[:-2])


@pytest.mark.parametrize("name", ["m.lm", "m.arpa"])
def test_every_query_finds_the_words_of_a_stored_model(lm, tmp_path, name):
    lm.save(tmp_path / name)
    loaded = NgramModel.load(tmp_path / name)
    assert list(loaded.vocabulary) == list(lm.vocabulary)
    assert [list(loaded.vocabulary)[i] for i in loaded.word_ids(WORDS)] == WORDS
    assert all(word in loaded for word in WORDS)
    for sentence in (WORDS, " ".join(WORDS)):
        assert loaded.tokenize(sentence) == WORDS
        assert [score.token for score in loaded.token_scores(sentence)] == [*WORDS, "</s>"]
        assert loaded.evaluate([sentence]).oov == 0
        assert loaded.greedy(sentence).tokens[: len(WORDS)] == WORDS
    samples = loaded.sample(n=50, seed=0, exclude=WORDS[1:-1])
    assert {token for sample in samples for token in sample.tokens} == {WORDS[0], WORDS[-1]}


def test_scores_are_kenlms(lm, tmp_path, capsys):
    kenlm = pytest.importorskip("kenlm")
    lm.save(path := tmp_path / "m.arpa")
    text = path.read_text(encoding="utf-8")
    (tmp_path / "foreign.arpa").write_text(text[text.index("\\data\\") :], encoding="utf-8")
    lines = generate_lines([*WORDS, "a\xa0a", "a\va", "a\fa", "a\x1fa", "\u2003"], 1)
    oracle = kenlm.Model(str(path))
    expected = pytest.approx([oracle.score(line) * math.log(10) for line in lines], abs=1e-4)
    (tmp_path / "a.txt").write_text("\n".join(lines), encoding="utf-8")
    for model_path in (path, tmp_path / "foreign.arpa"):
        loaded = NgramModel.load(model_path)
        assert list(map(loaded.log_prob, lines)) == expected
        assert loaded.log_probs(lines).tolist() == expected
        assert loaded.log_probs([line.split(" ") for line in lines]).tolist() == expected
        assert run_command(["score", str(model_path), str(tmp_path / "a.txt")]) == 0
        assert list(map(float, capsys.readouterr().out.split())) == expected


def test_a_word_may_contain_a_marker_a_form_feed_or_a_byte_order_mark(tmp_path):
    words = ["\ufeffa", "<unk>s", "a</s>", "b\fc", "b", "é"]
    unigrams = "".join(f"-1\t{word}\n" for word in ["<unk>", "<s>", "</s>", *words])
    content = f"\\data\\\nngram 1=9\n\\1-grams:\n{unigrams}\\end\\\n"
    (tmp_path / "m.arpa").write_text(content, encoding="utf-8")
    lm = NgramModel.load(tmp_path / "m.arpa")
    assert lm.tokenize(" ".join(words)) == words
    assert lm.tokenize("\ufeffb <s>b</s> b\fb e\u0301") == ["b", "b", "b", "b", "é"]


def remove_verbatim_field(content):
    """Return a model file as the releases before that field wrote it."""
    end = 16 + struct.unpack_from("<I", content, 12)[0]
    header = json.loads(content[16:end])
    del header["verbatim"]
    content = (
        content[:16]
        + json.dumps(header, separators=",:").encode().ljust(end - 16)
        + content[end:-4]
    )
    return content + struct.pack("<I", zlib.crc32(content))


@pytest.mark.parametrize("name", ["m.lm", "m.arpa"])
def test_a_model_of_an_earlier_release_keeps_its_scores(train, tmp_path, name):
    words = ["a", "café", "猫"]
    train(generate_lines(words, 0)).save(path := tmp_path / name)
    content = path.read_bytes()
    is_native = name == "m.lm"
    path.write_bytes(
        remove_verbatim_field(content) if is_native else content.replace(b"# verbatim: true\n", b"")
    )
    lm = NgramModel.load(path)
    lm.save(tmp_path / f"again-{name}")
    expected = pytest.approx([lm.log_prob(words)] * len(OTHER_WHITESPACE), abs=1e-5)
    lines = [unicodedata.normalize("NFD", space.join(["", *words])) for space in OTHER_WHITESPACE]
    for copy in (lm, pickle.loads(pickle.dumps(lm)), NgramModel.load(tmp_path / f"again-{name}")):
        assert copy.log_probs(lines).tolist() == expected
        assert list(map(copy.log_prob, lines)) == expected


@pytest.mark.parametrize("tokenizer", ["jieba", "words", "char"])
@pytest.mark.parametrize("repeats", [1, 20])
def test_other_tokenizers_split_at_all_whitespace(train, tokenizer, repeats):
    text = "".join(f"a{space}猫{space}" for space in OTHER_WHITESPACE) * repeats
    assert tokenize(text, tokenizer) == text.split()
    lm = train([text, ["a", "\u3000", "猫"]], tokenizer=tokenizer)
    assert list(lm.vocabulary)[3:] == ["a", "猫"]
    assert lm.tokenize(["a", "\u3000", "猫"]) == ["a", "猫"]
