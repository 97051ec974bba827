import itertools
import math
import os
import random
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import chisquare

TEXT = ["我 爱 猫", "我 爱 狗", "猫 爱 鱼 。 狗 不 爱", "我 不 爱 鱼", "我 爱 猫 。"]


@pytest.fixture(scope="module")
def lm(train):
    return train(TEXT)


@pytest.mark.parametrize("seed", range(60))
def test_queries_follow_the_back_off_rule_whatever_the_weights(arbitrary_model, seed):
    rng = random.Random(seed)
    reference, lm = arbitrary_model(rng)
    for _ in range(10):
        prefix = rng.choices("abcdz", k=rng.randint(0, 5))
        assert lm.log_prob(prefix) == pytest.approx(reference.score_sentence(prefix), abs=1e-4)
        ranked = sorted(reference.words, key=lambda word: -reference.log_prob(word, prefix))
        expected = [
            (w, pytest.approx(math.exp(reference.log_prob(w, prefix)), rel=1e-5)) for w in ranked
        ]
        assert lm.next_words(prefix, None) == expected
        assert lm.next_words(prefix, 2) == expected[:2]


def test_without_bos_a_prefix_may_stand_anywhere(lm):
    for words in ([], ["爱"], ["我"], ["我", "爱"]):
        after_unknown = dict(lm.next_words(["鸟", *words], None))
        assert dict(lm.next_words(words, None, bos=False)) == pytest.approx(after_unknown)
    assert lm.next_words("我", bos=False) != lm.next_words("我")


def assert_draws_follow(lm, prefix, exclude, temperature=1, top_k=None, top_p=None):
    allowed = [(w, p) for w, p in lm.next_words(prefix, None) if w not in ("<unk>", *exclude)][
        :top_k
    ]
    weights = np.array([p for _, p in allowed]) ** (1 / temperature)
    weights /= weights.sum()
    weights = weights[weights.cumsum() - weights < (top_p or 2)]
    expected = 4000 * weights / weights.sum()
    how = {"temperature": temperature, "top_k": top_k, "top_p": top_p}
    drawn = lm.sample(prefix, 4000, seed=0, min_length=0, max_length=1, exclude=exclude, **how)
    seen = Counter([*h.tokens, "</s>"][len(prefix)] for h in drawn)
    observed = np.array([seen[word] for word, _ in allowed[: len(weights)]])
    assert observed.sum() == 4000
    rare = expected < 5
    if rare.any():  # the test needs them pooled with a common one
        rare[0] = True
        observed, expected = (np.append(x[~rare], x[rare].sum()) for x in (observed, expected))
    assert len(observed) == 1 or chisquare(observed, expected).pvalue > 1e-4


SAMPLING_OPTIONS = [
    {},
    {"temperature": 0.8},
    {"temperature": 3, "top_k": 3},
    {"temperature": 0.8, "top_p": 0.7},
    {"top_p": 0.02},
]


@pytest.mark.needs_jit
@pytest.mark.parametrize("how", SAMPLING_OPTIONS, ids=str)
def test_sampled_frequencies_match_next_words(lm, arbitrary_model, how):
    for prefix, exclude in itertools.product([[], ["我", "爱"], ["鸟"]], [[], ["猫", "我"]]):
        assert_draws_follow(lm, prefix, exclude, **how)
    for seed in range(12):
        rng = random.Random(seed)
        assert_draws_follow(
            arbitrary_model(rng)[1], rng.choices("abcd", k=2), ["b"] * (seed % 2), **how
        )


def test_single_unseeded_samples_are_independent_and_follow_their_options(train):
    lm = train(["a"] * 3 + ["b"], 2)
    options = {"max_length": 1}
    probabilities = dict(lm.next_words("", None))
    expected = probabilities["a"] / (probabilities["a"] + probabilities["b"])
    drawn = [lm.sample(**options)[0] for _ in range(3000)]
    assert sum(h.text == "a" for h in drawn) / 3000 == pytest.approx(expected, abs=0.05)
    assert len({id(h.tokens) for h in drawn}) == 3000
    assert {lm.sample(top_k=1, **options)[0].text for _ in range(50)} == {"a"}


def test_a_single_seeded_sample_is_the_first_of_a_batch_on_any_thread(train):
    lm = train(["a b c", "b , a", "c c a b"])
    options = [{}, {"top_k": 2}, {"temperature": 0.5}, {"prefix": "a"}, {"not_in": ["a b c"]}]
    cases = [{"seed": seed, **how} for seed in range(20) for how in options]
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(lambda case: lm.sample(**case), cases))
    assert singles == [lm.sample(n=2, **case)[:1] for case in cases]
    with pytest.raises(ValueError, match="seed must be a whole number"):
        lm.sample(seed=-1)


def test_another_process_does_not_repeat_buffered_samples(train, monkeypatch):
    lm = train([[f"w{n}" for n in range(1000)]], 1)
    lm.sample(), lm.sample()
    [generator] = lm._generation._generators.values()
    [buffered] = generator._buffer.sentences
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert lm.sample() != [buffered]


def test_sampling_is_exact_when_nearly_all_is_excluded(train):
    lm = train(["a b"] * 5000 + ["c d", "c e", "d"], 2)
    assert_draws_follow(lm, ["a"], ["b"], temperature=0.5)


@pytest.mark.slow
@pytest.mark.needs_jit
@pytest.mark.parametrize("how", [{}, {"top_p": 0.8}])
def test_a_long_list_of_excluded_words_leaves_the_others_their_proportions(train, how):
    words = [f"w{n}" for n in range(3000)]
    lm = train([[word, words[n % 7]] for n, word in enumerate(words)], 2)
    assert_draws_follow(lm, ["w1"], {*words[3:-20]}, **how)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("penalty", [0, 1])
def test_a_wide_beam_equals_exhaustive_search(arbitrary_model, seed, penalty):
    reference, lm = arbitrary_model(random.Random(seed))
    start = reference.log_prob("a", [])
    sentences = [["a", *rest] for n in (1, 2, 3) for rest in itertools.product("abd", repeat=n)]
    sentences = [
        s for s in sentences if len(set(itertools.pairwise(s))) == len(s) - 1 and "d" not in s[:-1]
    ]
    scores = sorted(
        ((reference.score_sentence(s) - start) / len(s) ** penalty for s in sentences), reverse=True
    )
    found = lm.beam_search(
        "a", 500, length_penalty=penalty, min_length=1, max_length=3,
        exclude=["c"], stop_words=["d"], no_repeat_ngram=2,
    )  # fmt: skip
    assert sorted(h.tokens for h in found) == sorted(sentences)
    assert [(h.log_prob - start) / len(h.tokens) ** penalty for h in found] == pytest.approx(
        scores, abs=1e-4
    )


def test_greedy_takes_the_best_word_each_time(lm):
    best = lm.greedy("我")
    assert best.text == "我爱猫"
    for i, word in enumerate([*best.tokens[1:], "</s>"], 1):
        assert lm.next_words(best.tokens[:i], 1)[0][0] == word


def test_constraints_hold_for_every_strategy(lm):
    prefix = ["鸟"] + ["我"] * 70
    rules = {"min_length": 3, "max_length": 6, "stop_words": ["。", "未知"], "exclude": ["狗"]}
    found = [
        lm.greedy(prefix, **rules),
        *lm.beam_search(prefix, **rules),
        *lm.sample(prefix, 300, seed=0, **rules),
    ]
    for h in found:
        new = h.tokens[71:]
        assert h.tokens[:71] == prefix
        assert 3 <= len(new) <= 6
        assert not {"狗", "<unk>", "<s>", "</s>"} & set(new)
        assert "。" not in new[:-1]
        assert h.log_prob == pytest.approx(lm.log_prob(h.tokens))
    for h in lm.sample(n=300, seed=0, no_repeat_ngram=1, top_p=0.9):
        assert len(set(h.tokens)) == len(h.tokens) > 0


def test_copies_of_a_corpus_are_left_out(lm):
    raw = [line.replace(" ", "") for line in TEXT]
    assert {h.text for h in lm.sample(n=200, seed=0)} & set(raw)
    found = [
        lm.greedy(not_in=raw),
        *lm.beam_search(not_in=TEXT),
        *lm.sample(n=200, seed=0, not_in=raw),
    ]
    assert len(found) > 201
    assert not {h.text for h in found} & set(raw)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lm: lm.sample(min_length=9, no_repeat_ngram=1), "reduce min_length=9"),
        (lambda lm: lm.greedy(exclude=list(lm.vocabulary)), "reduce min_length=1"),
        (lambda lm: lm.sample("我", top_k=1, not_in=TEXT), "absent from not_in"),
        (lambda lm: lm.sample(min_length=5, max_length=2), "max_length"),
        (lambda lm: lm.sample(temperature=0), "temperature"),
        (lambda lm: lm.sample(top_p=1.5), "top_p"),
        (lambda lm: lm.beam_search(width=0), "width"),
        (lambda lm: lm.greedy(stop_words="。！"), "list of words"),
        (lambda lm: lm.greedy(max_len=3), "no option is called 'max_len'"),
    ],
)
def test_unsatisfiable_constraints_raise(lm, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(lm)


def test_a_seed_repeats_and_touches_no_global_state(lm):
    before = random.getstate(), np.random.get_state()[1].tolist()
    assert lm.sample(n=20, seed=1) == lm.sample(n=20, seed=1) != lm.sample(n=20, seed=2)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ("我 爱 New York 的 iPhone X ！", "我爱New York的iPhone X！"),
        ("Hello , world ( again ) .", "Hello, world (again)."),
        ("“ 比分 3 : 2 ” — — 涨 5 %", "“比分3:2”——涨5%"),
        ("I don ' t like café au lait", "I don't like café au lait"),
    ],
)
def test_text_is_joined_with_natural_spacing(train, tokens, text):
    assert train([tokens] * 3).greedy().text == text


def test_a_raw_prefix_stays_as_typed(train):
    assert (
        train(["国产 iPhone X来了"] * 3, tokenizer="jieba").greedy("国产 iPhone").text
        == "国产 iPhone X来了"
    )
    assert train(["abc猫"] * 3, tokenizer="char").greedy("z a").text == "z abc猫"


@pytest.mark.slow
@pytest.mark.needs_jit
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_beam_width_times_vocabulary_size_may_exceed_32_bits(train):
    words = [f"w{i}" for i in range(47_000)]
    model = train([words], 1, smoothing="additive")
    assert len(model.beam_search(width=50_000, min_length=2, max_length=2)) == 50_000


def run_reference_beam(lm, width, steps):
    """Beam search as the textbook has it: extend every path by every word, and sort."""
    live, trace = [(0.0, ())], []
    for _ in range(steps):
        extended = [
            (round(cost - math.log(p), 9), (*path, word))
            for cost, path in live
            for word, p in lm.next_words(path, None)
            if word != "<unk>"
        ]
        trace.append(sorted(extended)[:width])
        live = [(cost, path) for cost, path in trace[-1] if path[-1] != "</s>"]
    return trace


@pytest.mark.parametrize("width", [1, 3, 7, 40])
def test_asking_for_few_successors_finds_the_same_beam(arbitrary_model, width):
    for seed in range(15):
        lm = arbitrary_model(random.Random(seed))[1]
        found = lm.trace_beam(width=width, min_length=0, max_length=4)
        for paths, expected in zip(found, run_reference_beam(lm, width, len(found)), strict=True):
            assert [-path.log_prob for path in paths] == pytest.approx([c for c, _ in expected])


def test_a_wide_beam_breaks_ties_by_the_words(train):
    words = [f"w{n:03}" for n in range(300)]
    found = train([words], 1).beam_search(width=700, min_length=2, max_length=2)
    assert [tuple(h.tokens) for h in found] == list(itertools.product(words, repeat=2))[:700]


@pytest.mark.needs_jit
@pytest.mark.slow
@pytest.mark.parametrize(("width", "max_length"), [(5, 3000), (10_000, 2)])
def test_a_beams_memory_is_linear_in_its_limits(train, compile_at_once, width, max_length):
    lm = train(["a " * 50] * 20 + [f"w{n}" for n in range(10_000)], 2)
    lm.beam_search("a", 2, max_length=2)
    tracemalloc.start()
    found = lm.beam_search("a", width, max_length=max_length)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(found), len(found[0].tokens)) == (width, 1 + max_length)
    assert peak < 20e6


@pytest.mark.parametrize(
    ("tokenizer", "order", "lines", "phrase"),
    [
        ("char", 3, ["你怎么看呢", "怎样看么"], "怎么"),
        ("char", 1, ["你怎么看呢", "怎样看么"], "怎么看"),
        ("space", 3, ["你 怎 么 看 呢", "怎 样 看 么"], "怎么"),
        ("jieba", 2, ["国产航母下水", "国产手机"], "国产航母"),
        ("space", 3, ["in New York now", "New ideas in York"], "New York"),
    ],
)
def test_a_word_of_several_tokens_is_excluded_or_stopped_at(train, tokenizer, order, lines, phrase):
    lm = train(lines * 3, order, tokenizer=tokenizer)

    def get_texts(**rules):
        found = lm.sample(n=2000, seed=0, max_length=8, **rules)
        return [h.text for h in found + lm.beam_search(width=50, max_length=8, **rules)]

    assert any(text.partition(phrase)[2] for text in get_texts())
    without, stopped = get_texts(exclude=[phrase]), get_texts(stop_words=[phrase])
    assert not any(phrase in text for text in without)
    assert set(phrase) <= set("".join(without))
    assert any(text.endswith(phrase) for text in stopped)
    assert not any(text.partition(phrase)[2] for text in stopped)
