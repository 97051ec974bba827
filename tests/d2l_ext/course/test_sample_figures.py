"""Where the Markov chapter's expected figures on the sample come from: a dense, plain model."""

from itertools import pairwise

import jieba
import numpy as np
import pytest

from d2l_ext.course.chapters import select_chapters
from markov.datasets import load_sample


def compute_dense_metrics():
    text = [[word for word in jieba.cut(line) if word.strip()] for line in load_sample()]
    words = list(dict.fromkeys(word for line in text for word in line))
    index, V = {word: i for i, word in enumerate(words)}, len(words)
    pi, counts = np.zeros(V), np.zeros((V, V))
    for line in text:
        pi[index[line[0]]] += 1 / len(text)
        for current, following in pairwise(line):
            counts[index[following], index[current]] += 1
    with np.errstate(invalid="ignore"):
        P = counts / counts.sum(axis=0)
    log_P = np.log(np.where(P > 0, P, 1 / V))

    def score(sentence):
        states = [index[word] for word in sentence.split()]
        return np.log(pi[states[0]]) + sum(log_P[j, i] for i, j in pairwise(states))

    def search(width, stops):
        live, ended = [(0.0, [index["国产"]])], []
        for _ in range(10):
            longer = [(c - log_P[j, path[-1]], [*path, j]) for c, path in live for j in range(V)]
            best = sorted(longer)[:width]
            ended += [(cost, path) for cost, path in best if words[path[-1]] in stops]
            live = [(cost, path) for cost, path in best if words[path[-1]] not in stops]
        return " ".join(words[state] for state in min(live + ended)[1])

    return {
        "V": V,
        "observed": int((counts > 0).sum()),
        "dead_ends": int((counts.sum(axis=0) == 0).sum()),
        "zero_fraction": float((P == 0).mean()),
        "scores[0]": float(score("我 爱 吃 苹果")),
        "scores[1]": float(score("我 苹果 吃 爱")),
        "beam": search(5, "?!"),
        "short_beam": search(5, "？！"),
        "greedy": search(1, "?!"),
    }


def test_expected_metrics_match_dense_model():
    [chapter] = select_chapters(["markov"])
    expected = {metric.expression: metric.expected for metric in chapter.metrics if metric.optional}
    dense = compute_dense_metrics().items()
    assert expected == {k: pytest.approx(v, 1e-12) if type(v) is float else v for k, v in dense}
