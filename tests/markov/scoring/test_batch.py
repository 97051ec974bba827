import math
import random

import pytest


@pytest.mark.needs_jit
def test_every_way_of_scoring_agrees(train):
    rng = random.Random(1)
    text = [rng.choices("abcdef", k=rng.choice([0, 3, 40, 3000])) for _ in range(300)]
    lm = train(text[:100], 5)
    one_by_one = [sum(s.log_prob for s in lm.token_scores(words)) for words in text]
    lines = [" ".join(words) for words in text]
    assert list(map(lm.log_prob, lines)) == pytest.approx(one_by_one)
    assert lm.log_probs(text, threads=2) == pytest.approx(one_by_one)
    assert lm.log_probs(line.replace(" ", "\t", 1) + "\r\n" for line in lines) == pytest.approx(
        one_by_one
    )
    assert lm.log_probs([lines[0], text[1]]) == pytest.approx(one_by_one[:2])
    assert lm.log_probs([]).shape == (0,)
    long = next(words for words in text if len(words) == 3000)
    scores = lm.token_scores(long)
    for i in range(4, 3000, 7):  # across the blocks in which tokens are scored
        assert scores[i].log_prob == pytest.approx(lm.token_scores(long[i - 4 : i + 1])[4].log_prob)
    tokens = sum(len(words) + 1 for words in text if words)
    total = sum(score for score, words in zip(one_by_one, text, strict=True) if words)
    assert lm.perplexity(lines) == pytest.approx(math.exp(-total / tokens))
