import math
import random

import numpy as np
import pytest

PETS = ["我 爱 猫", "我 爱 狗", "猫 爱 鱼"]


@pytest.mark.parametrize("seed", range(30))
def test_steps_follow_the_back_off_rule(arbitrary_model, seed):
    rng = random.Random(seed)
    reference, lm = arbitrary_model(rng)
    text = [[*rng.choices("abcdz", k=6), "</s>"] for _ in range(60)]
    states = lm.start_state()
    for pos, words in enumerate(zip(*text, strict=True)):
        log_probs, states = lm.step(states, words)
        expected = [reference.log_prob(line[pos], line[:pos]) for line in text]
        assert log_probs == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("order", [1, 2, 5, 8])
def test_steps_add_up_to_every_kind_of_score(train, order):
    rng = random.Random(order)
    text = [rng.choices("abc", [9, 2, 1], k=12) for _ in range(200)]
    lm = train(text[:100], order, prune=[0, 0, 1][:order])
    for bos, eos in [(True, True), (True, False), (False, True), (False, False)]:
        states, steps = lm.start_state(bos), []
        for words in [*zip(*text, strict=True), *["</s>"] * eos]:
            log_probs, states = lm.step(states, words)
            steps.append(log_probs)
        totals, options = sum(steps), {"bos": bos, "eos": eos}
        assert lm.log_probs(text, **options) == pytest.approx(totals)
        assert np.concatenate([*lm.stream_log_probs(text, **options)]) == pytest.approx(totals)
        assert [lm.log_prob(words, **options) for words in text] == pytest.approx(totals)
        tokens = lm.token_scores(text[0], **options)
        assert [token.log_prob for token in tokens] == pytest.approx([step[0] for step in steps])
        assert lm.evaluate(text, **options).tokens == 200 * len(steps)
        assert lm.perplexity(text, **options) == pytest.approx(math.exp(-np.mean(steps)))
        long = text[0] * 200
        assert lm.log_prob(long, **options) == pytest.approx(lm.log_probs([long], **options)[0])


def test_a_fragment_by_hand(train):
    lm = train(["我 爱 猫", "我 爱 狗"], 2)
    # Of six bigrams, one ends in 我; half the unigrams' mass is spread over six words.
    assert lm.log_prob("我 爱", bos=False, eos=False) == pytest.approx(math.log(1 / 6 * 7 / 12))
    assert lm.log_prob("", eos=False) == 0
    assert math.isnan(lm.evaluate(["鱼"], eos=False).perplexity_without_oov)


def test_states_and_words_broadcast_and_merge(train):
    lm = train(PETS, 2)
    _, states = lm.step(lm.start_state(), ["我", "猫", "龙", "虎"])
    assert len(set(states)) == 3  # unknown words are alike
    words = list(lm.vocabulary)
    log_probs, following = lm.step(states[:, None], words)
    assert np.exp(log_probs).sum(axis=1) == pytest.approx(np.ones(4))
    assert (following == following[0]).all()  # a bigram model remembers one word
    for same in (np.arange(len(words)), np.array(words), np.array(words, object), tuple(words)):
        assert (lm.step(states[:, None], same)[0] == log_probs).all()
    assert lm.step([], [])[0].shape == (0,)


def test_words_are_looked_up_whole(train):
    lm = train([*PETS, "café"])
    words = ["猫", "cafe\u0301", "</s>", "<unk>", "", "我 爱", "我\n爱", "猫\n", "龙"]
    assert [word in lm for word in words] == [True] * 3 + [False] * 6
    assert lm.word_ids(words).tolist() == lm.vocabulary.encode(["猫", "café", "</s>"]) + [0] * 6
    assert lm.word_ids([""]).tolist() == [0]
    assert None not in lm


def test_bad_states_and_ids_are_rejected(train):
    lm = train(PETS)
    for word in (-1, 8, 2**40):
        with pytest.raises(ValueError, match=f"no word has id {word}"):
            lm.step(0, [3, word])
    for state in (-1, 2**50, 8, 3 << 3 | 2):
        with pytest.raises(ValueError, match="not one of this model's"):
            lm.step([0, state], "猫")
    with pytest.raises(TypeError, match="states must have an integer dtype"):
        lm.step([0.5], ["猫"])
    with pytest.raises(TypeError, match="not the string"):
        lm.word_ids("猫狗")
    for state in range(400):  # whatever it is given, a step stays within the index
        try:
            assert np.isfinite(lm.step(state, np.arange(8))[0]).all()
        except ValueError as error:
            assert "not one of this model's" in str(error)
