import itertools
import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from markov import NgramModel


def corpora(words):
    return st.lists(
        st.lists(st.sampled_from(words), min_size=1, max_size=6), min_size=1, max_size=10
    )


def assert_sums_to_one(lm, words):
    for n in range(4):
        for prefix in itertools.product(words, repeat=n):
            assert sum(p for _, p in lm.next_words(prefix, None)) == pytest.approx(1, abs=2e-6)


@given(corpora("abc"), st.integers(1, 4), st.floats(0, 1))
def test_pruning_reaches_its_size_and_sums_to_one(train, text, order, fraction):
    lm = train(text, order)
    size = lm.ngram_counts[0] + int(fraction * sum(lm.ngram_counts[1:]))
    small = lm.prune(size=size)
    assert sum(small.ngram_counts) == size
    assert_sums_to_one(small, "abz")
    assert lm.prune(0).log_probs(text) == pytest.approx(lm.log_probs(text), abs=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_any_arpa_model_prunes_and_mixes_to_a_distribution(arbitrary_model, seed):
    rng = random.Random(seed)
    one, other = arbitrary_model(rng)[1], arbitrary_model(rng)[1]
    assert_sums_to_one(one.prune(1e-4), "abcd")
    assert_sums_to_one(NgramModel.mix([one, other]), "abcd")


def test_pruning_drops_the_bigrams_of_least_relative_entropy(train):
    rng = random.Random(0)
    text = [rng.choices("abcdef", [9, 5, 3, 2, 1, 1], k=4) for _ in range(12)]
    lm = train(text, 2)
    unigram = dict(lm.next_words(["unseen"], None))
    bigrams = {pair for words in text for pair in itertools.pairwise(["<s>", *words, "</s>"])}

    def compute_entropy_without(first, second):
        before = dict(lm.next_words([first], None))
        backing_off = [w for w in before if (first, w) not in bigrams or w == second]
        weight = sum(map(before.get, backing_off)) / sum(map(unigram.get, backing_off))
        change = sum(before[w] * math.log(before[w] / (weight * unigram[w])) for w in backing_off)
        return unigram[first.replace("<s>", "</s>")] * change

    def has_ngram(model, first, second):
        return model.token_scores([first, second])[first != "<s>"].order == 2

    for threshold in (1e-3, 3e-3, 1e-2):
        expected = {
            pair for pair in bigrams if math.expm1(compute_entropy_without(*pair)) >= threshold
        }
        assert {pair for pair in bigrams if has_ngram(lm.prune(threshold), *pair)} == expected
        assert 0 < len(expected) < len(bigrams)


def test_pruned_unigrams_leave_the_vocabulary(train):
    lm = train(["a b a", "a b c"], 2, prune=[1])
    assert list(lm.vocabulary)[3:] == ["a", "b"]
    assert lm.ngram_counts == (5, 2)
    assert_sums_to_one(lm, "abc")


@given(
    corpora("abc"),
    corpora(["b", "c", "d", "<unk>"]),
    st.integers(1, 4),
    st.integers(1, 4),
    st.floats(0.01, 0.99),
)
def test_a_mixture_is_exact_on_seen_ngrams_and_sums_to_one(train, one, other, n, m, weight):
    parts = [train(one, n), train(other, m)]
    mixture = NgramModel.mix(parts, [weight, 1 - weight])
    assert set(mixture.vocabulary) == {*parts[0].vocabulary, *parts[1].vocabulary}
    assert_sums_to_one(mixture, "adz")
    words = (one if n >= m else other)[0]
    for i, score in enumerate(mixture.token_scores(words)):
        p, q = (dict(part.next_words(words[:i], None)).get(score.token, 0) for part in parts)
        assert math.exp(score.log_prob) == pytest.approx(weight * p + (1 - weight) * q, rel=1e-4)


def test_fitted_weights_beat_every_other_on_a_grid(train):
    rng = random.Random(0)

    def text(weights, n):
        return [rng.choices("abcd", weights, k=6) for _ in range(n)]

    parts = [train(text([8, 4, 1, 1], 200), 1), train(text([1, 1, 4, 8], 200), 1)]
    heldout = text([8, 4, 1, 1], 70) + text([1, 1, 4, 8], 30)
    fitted = NgramModel.mix(parts, heldout=heldout)
    assert fitted.weights == pytest.approx((0.7, 0.3), abs=0.05)
    grid = [NgramModel.mix(parts, [w, 1 - w]).perplexity(heldout) for w in np.linspace(0, 1, 21)]
    assert fitted.perplexity(heldout) <= min(grid) + 1e-6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lm, _: lm.prune(), "either"),
        (lambda lm, _: lm.prune(size=2), "1-gram"),
        (lambda lm, _: NgramModel.mix([lm, lm], [1]), "2 weights"),
        (lambda lm, _: NgramModel.mix([lm, lm], [1, -1]), "-1"),
        (lambda lm, _: NgramModel.mix([lm, lm], [1, 1], ["a"]), "not both"),
        (lambda lm, _: NgramModel.mix([lm, lm], heldout=[""]), "no sentences"),
        (
            lambda lm, train: NgramModel.mix([lm, train(["a"], tokenizer="char")]),
            "different tokenizers",
        ),
    ],
)
def test_user_errors_are_explained(train, call, message):
    with pytest.raises(ValueError, match=message):
        call(train(["a b"]), train)
