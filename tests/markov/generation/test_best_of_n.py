import random
from collections import Counter
from itertools import pairwise
from statistics import mean

import pytest

from markov import NgramModel, read_corpus, tokenize
from markov.datasets import load_sample

BRACKETS = ["()", "（）", "“”", "‘’", "《》", "【】", "「」", "[]"]


def get_pairs(tokens):
    return set(pairwise(["<s>", *tokens, "</s>"]))


def collect_pairs(sentences):
    return set().union(*map(get_pairs, sentences))


def is_balanced(text):
    """By striking out the innermost pairs, which is not how the library does it."""
    marks = "".join(x for x in text if x in "".join(BRACKETS) + '"')
    for _ in range(len(marks)):
        for pair in [*BRACKETS, '""']:
            marks = marks.replace(pair, "")
    return not marks


def assert_resembles(sentences, corpus, rare_fraction):
    """Compare mean lengths, common final tokens, and every ending that either side has often."""
    assert mean(map(len, sentences)) == pytest.approx(mean(map(len, corpus)), rel=0.25)
    for length in (1, 2, 3, 4):
        actual, expected = (Counter(tuple(x[-length:]) for x in y) for y in (sentences, corpus))
        for ending in actual | expected:
            fractions = actual[ending] / len(sentences), expected[ending] / len(corpus)
            assert fractions[0] == pytest.approx(fractions[1], abs=0.1)
            assert fractions[0] <= max(2 * fractions[1], rare_fraction), ending


@pytest.fixture(scope="module")
def titles():
    return [tokenize(line) for line in load_sample()]


@pytest.fixture(scope="module")
def lm(train, titles):
    return train(titles)


@pytest.mark.slow
@pytest.mark.parametrize("in_one_call", [True, False])
def test_headlines_are_whole_new_and_made_of_seen_pairs(headlines, train, in_one_call):
    lines = [line.split() for part in headlines for line in part]
    lm = train(lines)
    if in_one_call:
        found = lm.generate(n=2000, seed=0)
    else:
        found = [lm.generate(seed=seed)[0] for seed in range(2000)]
    texts = {"".join(h.tokens) for h in found}
    assert len(texts) >= (2000 if in_one_call else 1800)
    assert collect_pairs(h.tokens for h in found) <= collect_pairs(lines)
    assert not texts & set(map("".join, lines))
    assert all(map(is_balanced, texts))
    assert min(len(h.tokens) for h in found) >= 5
    assert_resembles([h.tokens for h in found], lines, 0.002 if in_one_call else 0.01)


@pytest.mark.slow
def test_a_model_of_other_headlines_finds_them_likelier_than_real_ones(headlines, shared, train):
    training = {"".join(line.split()) for part in headlines for line in part}
    others = set(map("".join, read_corpus(shared / "data/toutiao_raw.txt", "char"))) - training
    judge, lm = train(sorted(others), 4, tokenizer="char"), train(headlines[0])
    fluent, exact = ([h.text for h in write(n=500, seed=0)] for write in (lm.generate, lm.sample))
    assert judge.perplexity(fluent) < judge.perplexity(sorted(training)) < judge.perplexity(exact)


@pytest.mark.slow
@pytest.mark.needs_jit
@pytest.mark.parametrize(("tokenizer", "order"), [("jieba", 3), ("jieba", 5), ("char", 4)])
def test_a_small_corpus_is_not_copied(train, tokenizer, order):
    lines = [tokenize(line, tokenizer) for line in load_sample()]
    found = train(lines, order, tokenizer=tokenizer).generate(n=200, seed=0)
    assert len({h.text for h in found}) == 200
    assert not {"".join(h.tokens) for h in found} & set(map("".join, lines))
    assert collect_pairs(h.tokens for h in found) <= collect_pairs(lines)
    assert all(is_balanced(h.text) for h in found)


@pytest.mark.slow
def test_a_tuned_models_candidate_pairs_are_left_out(headlines, train):
    lines = [line.split() for line in headlines[0][:3000]]
    lm = train(lines, smoothing="tuned")
    assert lm.ngram_counts[1] > 1.5 * len(collect_pairs(lines))
    found = lm.generate(n=300, seed=0)
    assert collect_pairs(h.tokens for h in found) <= collect_pairs(lines)
    assert not {"".join(h.tokens) for h in found} & set(map("".join, lines))


@pytest.mark.needs_jit
def test_long_sentences_and_rare_marks_keep_their_share(train):
    rng, words = random.Random(0), [f"w{n}" for n in range(400)]
    questions = [[*rng.choices(words, k=5), "is", "it", "?"] for _ in range(120)]
    statements = [[*rng.choices(words, k=rng.randint(15, 30)), "."] for _ in range(280)]
    found = [h.tokens for h in train(questions + statements).generate(n=60, seed=0)]
    expected_length = mean(map(len, questions + statements))
    assert mean(map(len, found)) == pytest.approx(expected_length, rel=0.25)
    assert 0.1 < mean(tokens[-1] == "?" for tokens in found) < 0.45


@pytest.mark.parametrize("length", [6, 9, 14])
def test_sentences_of_an_exact_length_are_whole(lm, titles, length):
    endings = {tuple(title[-2:]) for title in titles}
    for h in lm.generate(n=10, seed=0, min_length=length, max_length=length):
        assert len(h.tokens) == length
        assert tuple(h.tokens[-2:]) in endings


def test_neighbours_end_differently(lm):
    endings = [h.tokens[-3:] for h in lm.generate(n=100, seed=0)]
    assert all(ending not in endings[max(0, i - 5) : i] for i, ending in enumerate(endings))


def test_new_tokens_that_spell_an_old_line_are_a_copy(train):
    lines = ["国产手机 很 好", "国产 手机 很 贵", "手机 很 好", "他 很 好", "他 很 贵 吗"]
    lm = train([line.split() for line in lines], 4, tokenizer="jieba")
    assert lm.tokenize("国产手机很好") == lines[0].split()
    assert "国产手机很好" not in {h.text for h in lm.generate(n=30, seed=0)}


@pytest.mark.slow
@pytest.mark.needs_jit
def test_every_kind_of_model_writes_whole_sentences(train, lm, titles, tmp_path):
    lm.save(tmp_path / "a.arpa")
    halves = [train(titles[:300]), train(titles[300:])]
    for model, has_all_pairs in [
        (NgramModel.load(tmp_path / "a.arpa"), True),
        (NgramModel.mix(halves), True),
        (train(titles, 2), True),
        (train(titles, prune=[0, 0, 1]), True),
        (train(titles, smoothing="witten-bell"), True),
        (train(titles, min_count=2), False),
        (lm.prune(size=sum(lm.ngram_counts) // 2), True),
        (train(titles, 1), False),
    ]:
        found = model.generate(n=40, seed=0, not_in=titles)
        assert len({h.text for h in found}) == 40
        assert not {"".join(h.tokens) for h in found} & set(map("".join, titles))
        assert not has_all_pairs or collect_pairs(h.tokens for h in found) <= collect_pairs(titles)
        for h in found:
            assert is_balanced(h.text)
            assert len(h.tokens) > 2
            assert h.log_prob == pytest.approx(model.log_prob(h.tokens))


@pytest.mark.parametrize("seed", range(30))
def test_any_table_and_prefix_give_sentences_with_their_true_scores(arbitrary_model, seed):
    rng = random.Random(seed)
    reference, lm = arbitrary_model(rng)
    prefix = rng.choices("abcdzA", k=rng.randint(0, 3))
    found = lm.generate(prefix, 4, seed=seed, max_length=8, exclude=["c"])
    assert len(found) == 4
    for h in found:
        assert h.tokens[: len(prefix)] == prefix
        assert set(h.tokens[len(prefix) :]) <= set("abd")
        assert h.log_prob == pytest.approx(reference.score_sentence(h.tokens), abs=1e-3)


def test_a_tiny_corpus_gives_what_is_new_and_else_what_it_has(train):
    crossing = train(["the cat sat down", "a dog sat up"])
    assert {h.text for h in crossing.generate(n=2, seed=0)} == {"the cat sat up", "a dog sat down"}
    assert {h.text for h in train(["just this"]).generate(n=1000, seed=0)} == {"just this"}
    assert train(["just this"]).generate("just this")[0].text == "just this"


@pytest.mark.parametrize(
    ("prefix", "following"),
    [(["大飞机"], "起飞"), (["PARIS"], "sleeps"), (["the", "paris"], "sleeps")],
)
def test_a_known_word_substitutes_for_an_unknown_last_one(train, prefix, following):
    lm = train(["飞机 起飞 了", "Paris sleeps now", *["猫 来 了"] * 9])
    for h in lm.generate(prefix, 3, seed=0):
        assert h.tokens[: len(prefix) + 1] == [*prefix, following]
        assert h.log_prob == pytest.approx(lm.log_prob(h.tokens))


def test_after_an_unknown_word_only_the_first_pair_is_new(lm, titles):
    for h in lm.generate("qqq", 30, seed=0):
        assert len(h.tokens) > 3
        assert get_pairs(h.tokens) - collect_pairs(titles) == {("<s>", "qqq"), ("qqq", h.tokens[1])}


def test_a_bracket_that_the_prefix_opens_is_closed(train):
    lm = train(["我 读 《 红楼 》 了", "他 读 红楼 了", "你 爱 红楼 吗", "他 读 《 西游 》 吗"])
    assert all(is_balanced(h.text) for h in lm.generate("他 读 《", 3, seed=0))


def test_constraints_and_sampling_options_keep_working(lm):
    rules = {"min_length": 7, "max_length": 12, "stop_words": ["，"], "exclude": ["的"]}
    for how in [{}, {"temperature": 0.5}, {"top_k": 3}, {"top_p": 0.6}]:
        for h in lm.generate("国产", 20, seed=0, no_repeat_ngram=1, **rules, **how):
            assert 8 <= len(h.tokens) == len(set(h.tokens)) <= 13
            assert "的" not in h.tokens
            assert "，" not in h.tokens[:-1]
    cold, hot = (lm.generate(n=100, seed=0, temperature=temperature) for temperature in (0.3, 3))
    assert len({h.tokens[0] for h in cold}) < len({h.tokens[0] for h in hot})


def test_smoothing_finds_a_way_where_the_seen_pairs_have_none(train):
    lm = train(["a b", "c d"])
    [found] = lm.generate("a", seed=0, exclude=["b"], min_length=3)
    assert len(found.tokens) >= 4
    assert "b" not in found.tokens
    with pytest.raises(ValueError, match="reduce min_length=9"):
        lm.generate(min_length=9, no_repeat_ngram=1)


def test_a_seed_repeats(lm):
    assert lm.generate(n=9, seed=1) == lm.generate(n=9, seed=1) != lm.generate(n=9, seed=2)
    assert lm.generate(n=9) != lm.generate(n=9)
    assert lm.generate(n=0) == []
