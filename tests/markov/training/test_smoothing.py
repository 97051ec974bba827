import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from markov import NgramModel

SMOOTHERS = ["kneser-ney", "witten-bell", "additive"]
sentence = st.lists(st.sampled_from(["a", "b", "c", "猫", "<unk>"]), max_size=7)
corpora = st.lists(sentence, min_size=1, max_size=12).filter(any)
PETS = ["我 爱 猫", "我 爱 狗"]


def compute_reference_discounts(counts):
    n1, n2, n3, n4 = map(counts.count, (1, 2, 3, 4))
    if n1 and n2 and n3:
        y = n1 / (n1 + 2 * n2)
        discounts = 1 - 2 * y * n2 / n1, 2 - 3 * y * n3 / n2, 3 - 4 * y * n4 / n3
        if min(discounts) > 0:
            return discounts
    return 0.5, 1, 1.5


def compute_reference_probability(lm, sentences, prefix, word, prune=0):
    """Interpolated smoothing, straight from its definition."""
    grams = Counter(
        tuple(framed[i : i + n])
        for framed in (["<s>", *words, "</s>"] for words in sentences if words)
        for n in range(1, lm.order + 1)
        for i in range(len(framed) - n + 1)
    )
    words = {g[0] for g in grams} - {"<s>"} | {"<unk>"}
    predecessors = Counter(gram[1:] for gram in grams)

    def count(gram):
        if lm.smoothing != "kneser-ney" or len(gram) == lm.order or gram[0] == "<s>":
            return grams[gram]
        return predecessors[gram]

    known = [w if w in words else "<unk>" for w in [*prefix, word]]
    *history, word = ["<s>", *known][-lm.order :]
    p = 1 / len(words)
    for n in range(len(history) + 1):
        context = tuple(history[len(history) - n :])
        seen = {w: c for w in words if (c := count((*context, w)))}
        order_discounts = (0, 0, 0)
        if lm.smoothing == "kneser-ney":
            order_discounts = compute_reference_discounts(
                [count(g) for g in grams if len(g) == n + 1 and g != ("<s>",)]
            )
        kept = {
            w: c - order_discounts[min(c, 3) - 1]
            for w, c in seen.items()
            if not n or grams[*context, w] > prune
        }
        added = {"kneser-ney": 0, "witten-bell": len(seen), "additive": 1}[lm.smoothing]
        if total := sum(seen.values()) + added:
            p = kept.get(word, 0) / total + (1 - sum(kept.values()) / total) * p
    return p


@given(corpora, st.integers(1, 8), st.sampled_from(SMOOTHERS), sentence, st.integers(0, 1))
def test_every_smoother_is_its_definition_and_sums_to_one(
    train, text, order, smoothing, prefix, prune
):
    lm = train(text, order, smoothing=smoothing, prune=[0, prune][:order])
    for context in (prefix, text[0][:3], [*prefix, "unseen"]):
        following = lm.next_words(context, k=None)
        assert sum(p for _, p in following) == pytest.approx(1, abs=1e-6)
        for word, p in following:
            assert p == pytest.approx(
                compute_reference_probability(lm, text, context, word, prune), rel=1e-5
            )
    scores = lm.token_scores(prefix)
    expected = [
        compute_reference_probability(lm, text, prefix[:i], s.token, prune)
        for i, s in enumerate(scores)
    ]
    assert [s.log_prob for s in scores] == pytest.approx(np.log(expected), abs=1e-5)


def test_kneser_ney_by_hand(train):
    lm = train(PETS, 2)
    # Different words before 我 爱 猫 狗 </s>: 1 1 1 1 2. The discounts free 3 of 6, for 6 words.
    cat = (1 - 0.5) / 6 + 3 / 6 / 6
    assert dict(lm.next_words("爱"))["猫"] == pytest.approx((1 - 0.5) / 2 + 0.5 * cat)
    assert [(s.token, s.order, s.oov) for s in lm.token_scores("我 爱 鱼")] == [
        ("我", 2, False), ("爱", 2, False), ("鱼", 1, True), ("</s>", 1, False),
    ]  # fmt: skip
    assert lm.token_scores("我 爱 鱼")[2].log_prob == pytest.approx(math.log(0.5 * 3 / 6 / 6))


def test_estimated_discounts_by_hand(train):
    lm = train(list("abcdef" + "gh" * 2 + "ij" * 3 + "k" * 4), 2)
    # A one-word sentence has two bigrams, so 12, 4, 4 and 2 bigrams are seen 1, 2, 3 and 4 times.
    # Y = 12 / (12 + 2 * 4) = 0.6, and D = 1 - 2 Y 4/12, 2 - 3 Y 4/4 and 3 - 4 Y 2/4.
    assert lm.discounts[1] == pytest.approx((0.6, 0.2, 1.8))
    # 11 words follow one word each, and </s> follows 11. The fixed discounts free 7 of those 22.
    unigram = (1 - 0.5) / 22 + 7 / 22 / 13
    freed = 6 * 0.6 + 2 * 0.2 + 3 * 1.8  # of the 20 sentence starts
    first = dict(lm.next_words("", None))
    for word, kept in [("a", 1 - 0.6), ("g", 2 - 0.2), ("i", 3 - 1.8), ("k", 4 - 1.8)]:
        assert first[word] == pytest.approx(kept / 20 + freed / 20 * unigram)


@pytest.mark.parametrize(
    ("order", "perplexities"),
    [
        (2, (521.615327855912, 280.62671735421867)),
        (3, (368.7166022432721, 192.31661681862457)),
        (4, (350.0578318082787, 182.04304338793722)),
        (5, (348.79649174757833, 181.3974996093896)),
    ],
)
def test_kneser_ney_gives_the_figures_of_kenlm(headlines, order, perplexities):
    # The reference was split at all Unicode whitespace; the corpus has U+00A0.
    training, test = ([line.split() for line in lines] for lines in headlines)
    lm = NgramModel.train(training, order)
    result = lm.evaluate(test)
    assert lm.ngram_counts == (21072, 75393, 91786, 90256, 84410)[:order]
    assert (result.tokens, result.oov) == (14064, 1416)
    assert (result.perplexity, result.perplexity_without_oov) == pytest.approx(
        perplexities, rel=1e-6
    )
    if order == 3:
        assert [[float(f"{d:.6g}") for d in level] for level in lm.discounts] == [
            [0.676168, 1.12636, 1.50552],
            [0.872028, 1.22997, 1.52019],
            [0.864386, 1.2881, 1.66217],
        ]


@pytest.mark.parametrize(
    ("text", "order", "reason"),
    [
        (["我 爱 猫", "我 爱 狗", "猫 爱 鱼"], 3, "count of"),
        (["我 爱 猫"] * 100, 3, "no 3-gram has a count of 1"),
        (list("我爱猫"), 2, "count of"),
        (PETS, 8, "no sentence is long enough for a 6-gram"),
    ],
)
def test_corpora_that_stop_kenlm_train_with_one_warning(text, order, reason):
    with pytest.warns(UserWarning, match=reason) as caught:
        lm = NgramModel.train(text, order, tokenizer="space")
    assert len(caught) == 1
    assert lm.order == order
    assert sum(p for _, p in lm.next_words("我", None)) == pytest.approx(1)
