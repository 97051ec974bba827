import io
import json
import pickle
import random
import shutil
import sys
import warnings
from pathlib import Path
from unicodedata import normalize

import pytest

from markov import NgramModel, kenlm, read_corpus, save_counts, tokenize
from markov.cli import run_command
from markov.datasets import load_sample

pytestmark = pytest.mark.filterwarnings("ignore:the text is too small")
FIXTURES = Path(__file__).parents[1] / "fixtures"
WORDS = "云计算 5\n李小福 2 nr\n创新办 3 i\n八一双鹿 nz\n台中\nC++11\n杭研 0\n"
TEXT = ["李小福是创新办主任也是云计算方面的专家", "他来到了网易杭研大厦", "八一双鹿在台中写C++11"]
TOKENS = [
    "李小福 是 创新办 主任 也 是 云计算 方面 的 专家",
    "他 来到 了 网易 杭 研 大厦",
    "八一双鹿 在 台中 写 C++11",
]


@pytest.fixture(scope="module")
def pristine(scratch_directory):
    with warnings.catch_warnings(action="ignore"):
        import jieba
    segmenter = jieba.Tokenizer()
    segmenter.tmp_dir = scratch_directory
    segmenter.initialize()
    return jieba, segmenter


@pytest.fixture
def jieba(pristine, monkeypatch):
    """The module, whose dictionary a test may change."""
    module, segmenter = pristine
    for name, value in {**vars(segmenter), "FREQ": dict(segmenter.FREQ)}.items():
        monkeypatch.setattr(module.dt, name, value)
    monkeypatch.setattr(module.finalseg, "Force_Split_Words", set())
    return module


@pytest.fixture
def words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text.txt").write_text("\n".join(TEXT), encoding="utf-8")
    Path("words.txt").write_text(WORDS, encoding="utf-8")
    return Path("words.txt")


def tokenize_lines(lm):
    return [" ".join(lm.tokenize(line)) for line in TEXT]


@pytest.mark.slow
def test_tokens_equal_jiebas_after_load_userdict(jieba, tmp_path):
    rng, lines = random.Random(0), load_sample()
    entries = []
    for line in rng.choices(lines, k=2000):
        start = rng.randrange(len(line))
        word = rng.choice([line[start : start + rng.randint(1, 5)], rng.choice(jieba.lcut(line))])
        frequency = rng.choice(["", "", " 0", " 1", " 30", " 99999"])
        entries.append(word.strip() and word.strip() + frequency + rng.choice(["", " n"]))
    (tmp_path / "words.txt").write_text("\n".join(entries), encoding="utf-8")
    stock = [tokenize(line) for line in lines]
    lm = NgramModel.train(lines, user_dict=tmp_path / "words.txt")
    assert stock == [tokenize(line) for line in lines]  # jieba itself is as it was
    jieba.load_userdict(io.StringIO("\n".join(entries)))
    expected = [[word for word in jieba.cut(line) if word.strip()] for line in lines]
    assert list(map(lm.tokenize, lines)) == expected != stock
    assert NgramModel.train(lines).tokenizer == lm.tokenizer


@pytest.mark.slow
def test_words_given_to_jieba_are_included_and_then_fixed(jieba, words):
    stock = NgramModel.train(TEXT)
    jieba.add_word("云计算")
    jieba.del_word("杭研")
    jieba.suggest_freq(("来", "到"), tune=True)
    expected = list(map(jieba.lcut, TEXT))
    assert list(map(tokenize, TEXT)) == list(read_corpus("text.txt", "jieba")) == expected
    sources = [TEXT, read_corpus("text.txt"), read_corpus("text.txt", "jieba")]
    models = [*map(NgramModel.train, sources), NgramModel.train(TEXT, tokenizer="jieba")]
    jieba.add_word("网易杭研大厦")
    for lm in models:
        assert list(map(lm.tokenize, TEXT)) == expected
        assert lm.evaluate(read_corpus("text.txt", "jieba")).oov == 0
    assert (stock.tokenizer, stock.evaluate(TEXT).oov, "云计算" in stock) == ("jieba", 0, False)


@pytest.mark.slow
def test_another_main_dictionary_is_included_too(jieba, words):
    words.write_text("李小 5 n\n福是 9\n", encoding="utf-8")
    jieba.set_dictionary(str(words))
    assert list(map(tokenize, TEXT)) == list(map(jieba.lcut, TEXT))


def test_the_dictionary_is_stored_with_models_and_counts(words, capsys):
    assert (
        run_command(["train", "text.txt", "--user-dict", "words.txt", "-o", "m.lm", "--json"]) == 0
    )
    assert json.loads(capsys.readouterr().out)["tokenizer"].startswith("jieba+")
    assert run_command(["count", "text.txt", "--user-dict", "words.txt", "-o", "m.counts"]) == 0
    assert run_command(["train", "text.txt", "--user-dict", "words.txt", "-o", "words.txt"]) == 1
    words.unlink()
    lm = NgramModel.load("m.lm")
    more = NgramModel.train(read_corpus(["m.counts", "text.txt"]))
    for model in (lm, more, pickle.loads(pickle.dumps(lm)), NgramModel.mix([lm, more]).prune(1e-9)):
        assert tokenize_lines(model) == TOKENS
    assert run_command(["perplexity", "m.lm", "text.txt"]) == 0
    with pytest.raises(ValueError, match="different tokenizers"):
        NgramModel.mix([lm, NgramModel.train(TEXT)])
    save_counts(TEXT, "stock.counts")
    with pytest.raises(
        ValueError, match=r"stock\.counts was counted with jieba tokens, not jieba\+"
    ):
        NgramModel.train(read_corpus(["m.counts", "stock.counts"]))


def test_an_arpa_export_says_what_it_needs(words, caplog):
    lm = NgramModel.train(TEXT, user_dict=words)
    lm.save("m.arpa")
    assert "needs the user dictionary" in caplog.text
    assert "needs the user dictionary" in Path("m.arpa").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="--user-dict"):
        NgramModel.load("m.arpa")
    assert run_command(["convert", "m.arpa", "m.lm", "--user-dict", "words.txt"]) == 0
    assert NgramModel.load("m.lm").tokenizer == lm.tokenizer
    assert "云计算" in kenlm.Model("m.arpa")
    assert "gives others" not in caplog.text
    NgramModel.load("m.arpa", "jieba")
    assert "jieba gives others" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + WORDS.replace("\n", "\r\n\r\n"),
        WORDS.replace("\n", "\r").strip(),
        WORDS.replace(" ", "\t").replace("\n", "\t\n"),
        WORDS.replace(" ", "\u3000 ").replace("nr", "NR"),
    ],
)
def test_a_dictionary_as_people_save_it(words, text):
    clean = NgramModel.train(TEXT, user_dict=words).tokenizer
    words.write_bytes(text.encode())
    assert NgramModel.train(TEXT, user_dict=words).tokenizer == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n云计算,5,n".encode(), "line 2: .* with spaces between"),
        ("云计算 0.5".encode(), "line 1: .* a whole number"),
        ("云".encode() * 2000, "line 1 is too long"),
        (WORDS.encode("gbk"), "line 1 .* UTF-8"),
    ],
)
def test_a_malformed_dictionary_is_rejected_with_its_line(words, content, message):
    words.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        tokenize("云", user_dict=words)


def test_a_dictionary_that_cannot_work_logs_a_warning(words, caplog):
    with pytest.raises(ValueError, match="for the jieba tokenizer, not for char"):
        NgramModel.train(TEXT, tokenizer="char", user_dict=words)
    with pytest.raises(ValueError, match="one of jieba"):
        tokenize("云", "jeiba")
    words.write_text("台中\nNew York 10\n", encoding="utf-8")
    tokenize("云", user_dict=words)
    assert "'New York' in line 2" in caplog.text


@pytest.fixture(scope="module")
def sentencepiece():
    return pytest.importorskip("sentencepiece", reason="an extra: pip install sentencepiece")


@pytest.fixture(scope="module")
def pieces(sentencepiece, scratch_directory):
    """A model's file, and the text that it was trained on."""
    text = [*load_sample()[:200], *["the cat sat on the mat", "a dog ate the cat's hat"] * 20]
    with (scratch_directory / "pieces.model").open("wb") as file:
        options = {"vocab_size": 1500, "byte_fallback": True, "character_coverage": 0.98}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(text),
            model_writer=file,
            model_type="bpe",
            minloglevel=2,
            **options,
        )
    return scratch_directory / "pieces.model", text


def test_pieces_are_sentencepieces_and_are_stored_with_the_model(sentencepiece, pieces, words):
    shutil.copy(pieces[0], "own.model")
    assert (
        run_command(["train", "text.txt", "--tokenizer", "own.model", "-o", "m.lm", "--index"]) == 0
    )
    Path("own.model").unlink()
    lm, lines = NgramModel.load("m.lm"), [*TEXT, *pieces[1], "", " Ｘ\ty  😀 "]
    expected = sentencepiece.SentencePieceProcessor(str(pieces[0])).encode(lines, out_type=str)
    assert list(map(lm.tokenize, lines)) == expected
    assert lm.log_probs(lines).tolist() == lm.log_probs(expected).tolist()
    lm.save("m.arpa")
    with pytest.raises(ValueError, match="needs the SentencePiece model"):
        NgramModel.load("m.arpa")
    assert NgramModel.load("m.arpa", pieces[0]).tokenizer == lm.tokenizer
    words.with_name("empty.model").touch()
    for wrong in (words, "empty.model"):
        with pytest.raises(ValueError, match="not a SentencePiece model"):
            tokenize("云", wrong)


def test_generated_pieces_become_text(pieces):
    lm = NgramModel.train(pieces[1], 5, tokenizer=pieces[0])
    assert lm.greedy("a dog").text == "a dog ate the cat's hat"
    assert lm.greedy("a dog", stop_words=["cat"]).text == "a dog ate the cat"
    assert "ate" not in lm.greedy("a dog", exclude=["ate"]).text.split()
    title = next(line for line in pieces[1] if "，" in line)
    prefix = lm.tokenize(title)[:-1]
    assert lm.greedy(prefix).text == normalize("NFKC", title)
    assert all("▁" not in h.text for h in lm.generate(n=5, seed=0) + lm.sample(n=5, seed=0))


def test_without_the_library_only_raw_text_is_rejected(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    lm = NgramModel.load(FIXTURES / "pieces-v2.lm")
    assert lm.evaluate([["▁the", "▁cat"]]).oov == 0
    with pytest.raises(ModuleNotFoundError, match="pip install sentencepiece"):
        lm.log_prob("the cat")


def test_version_2_files_still_open(sentencepiece):
    counted = NgramModel.train(read_corpus(FIXTURES / "words-v2.counts"), 2)
    expected = NgramModel.train([line.split() for line in TOKENS], 2).log_probs(TOKENS).tolist()
    pickled = pickle.loads((FIXTURES / "words-v2.pickle").read_bytes())
    for lm in (NgramModel.load(FIXTURES / "words-v2-indexed.lm"), counted, pickled):
        assert lm.log_probs(TEXT) == pytest.approx(expected)
    assert NgramModel.load(FIXTURES / "pieces-v2.lm").tokenize("the cat") == ["▁the", "▁cat"]
