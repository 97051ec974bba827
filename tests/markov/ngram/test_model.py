import pickle
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from markov import NgramModel, limits, read_corpus, save_counts

sentence = st.lists(st.sampled_from(["a", "b", "c", "猫", "<unk>"]), max_size=7)
corpora = st.lists(sentence, min_size=1, max_size=12).filter(any)
PETS = ["我 爱 猫", "我 爱 狗"]


@given(corpora, st.integers(1, 4), st.integers(1, 4), st.integers(1, 4))
def test_vocabulary_cuts_equal_replacing_the_words(
    train, serialize_model, text, order, min_count, max_vocab
):
    frequency = Counter(word for words in text for word in words if word != "<unk>")
    ranked = sorted(frequency, key=lambda word: (-frequency[word], word))
    kept = [word for word in ranked if frequency[word] >= min_count][:max_vocab]
    replaced = [[word if word in kept else "<unk>" for word in words] for words in text]
    expected = serialize_model(train(replaced, order))
    assert serialize_model(train(text, order, min_count=min_count, max_vocab=max_vocab)) == expected
    assert serialize_model(train(text, order, vocabulary=kept)) == expected


def test_a_given_vocabulary_may_hold_unseen_words(train):
    following = dict(train(PETS, vocabulary=["鱼", "我"]).next_words("我", None))
    assert following.keys() == {"鱼", "我", "<unk>", "</s>"}
    assert sum(following.values()) == pytest.approx(1)


@pytest.mark.parametrize("tokenizer", ["jieba", "words", "rjieba", "space", "char"])
def test_markers_are_recognised_before_segmenting(train, serialize_model, tokenizer):
    lm = train(["<s> 猫 <unk> 狗 </s>", "<s> </s>"], tokenizer=tokenizer)
    assert serialize_model(lm) == serialize_model(train(["<s>猫<unk>狗</s>"], tokenizer=tokenizer))
    assert lm.log_prob("<s>猫</s>") == lm.log_prob("猫")
    assert serialize_model(lm) == serialize_model(
        train([["猫", "<unk>", " ", "狗"]], tokenizer=tokenizer)
    )
    assert [s.oov for s in lm.token_scores("<s> 猫 <unk>")] == [False, True, False]


def test_a_model_of_token_lists_names_no_tokenizer(train, tmp_path):
    text = [["New-York", "isn't", "far."], list("我爱吃苹果")]
    save_counts(text, tmp_path / "a.counts")
    train(read_corpus(tmp_path / "a.counts"), tokenizer=None).save(tmp_path / "m.lm")
    for lm in (train(text, tokenizer=None), NgramModel.load(tmp_path / "m.lm")):
        assert lm.perplexity(map(" ".join, text)) == lm.perplexity(text)
        with pytest.raises(ValueError, match="names no tokenizer"):
            lm.log_prob("我爱吃苹果")
    (tmp_path / "more.txt").write_text("more text")
    with pytest.raises(ValueError, match="counted from token lists"):
        train(read_corpus(tmp_path), tokenizer=None)
    assert train(read_corpus(tmp_path), tokenizer="char").tokenizer == "char"


def test_a_series_is_sentences_and_a_record_is_none(train, serialize_model):
    lm, series = train(PETS), pd.Series(PETS, index=[7, 3])
    assert (
        serialize_model(train(series))
        == serialize_model(train(series.str.split()))
        == serialize_model(lm)
    )
    assert lm.log_probs(series).tolist() == lm.log_probs(PETS).tolist()
    for ask in (lm.log_prob, lm.log_probs, lm.perplexity, lm.greedy, lambda x: lm.sample(not_in=x)):
        with pytest.raises(TypeError, match="read as its keys"):
            ask({"text": PETS[0]})


def test_a_model_is_immutable_and_picklable(train):
    lm = train(PETS)
    with pytest.raises(AttributeError):
        lm.order = 5

    def ask(model):
        return model.log_prob("我 爱 鱼"), model.sample(n=3, seed=0), model.next_words("我")

    fresh = pickle.loads(pickle.dumps(lm))
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(ask, [fresh] * 32, timeout=120)) == [ask(lm)] * 32
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        assert process.submit(lm.log_prob, "我 爱 鱼").result(120) == lm.log_prob("我 爱 鱼")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("我 爱 猫", {}, "put one sentence in a list"),
        ([], {}, "no words"),
        (["", " ", "<s>"], {}, "no words"),
        ([[1, 2]], {}, "list of strings"),
        ([None], {}, "list of strings"),
        ([["New York"]], {}, "holds whitespace"),
        ({"text": PETS}, {}, r"not a dict.*record\["),
        ([{"text": "我 爱 猫"}], {}, r"not a dict.*record\["),
        (pd.DataFrame({"text": PETS}), {}, r"not a DataFrame.*frame\["),
        (pd.DataFrame({"text": PETS}).itertuples(index=False), {}, "not a row"),
        (PETS, {"vocabulary": ["New York"]}, "holds whitespace"),
        (PETS, {"vocabulary": pd.DataFrame({"word": ["猫"]})}, "not a DataFrame"),
        ([["a"]] * 99 + ["b c"], {"tokenizer": None}, "name the tokenizer"),
        (PETS, {"order": 9}, "from 1 to 8"),
        (PETS, {"tokenizer": "Jieba2"}, "one of jieba"),
        (PETS, {"smoothing": "laplace"}, "one of kneser-ney"),
        (PETS, {"alpha": 0.1}, "additive"),
        (PETS, {"prune": [0, 2, 1]}, "never decrease"),
    ],
)
def test_user_errors_are_explained(train, text, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train(text, **options)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("WORDS", "3 different words"),
        ("NGRAMS", "3 different n-grams"),
        ("LINE_CHARACTERS", "longer than 3"),
    ],
)
def test_limits_are_enforced(train, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(ValueError, match=message):
        train(PETS)
