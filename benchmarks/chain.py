"""The Markov notebook's steps against dense NumPy, and random walks against QuantEcon."""

__lazy_modules__ = ["scipy"]  # so that it does not count in the subprocesses' memory

import json
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from benchmarks import peers
from benchmarks.harness import (
    Row,
    Timing,
    run_command,
    summarize_timings,
    time_call,
    time_interleaved,
)
from markov import SimpleMarkovModel, Vocabulary
from markov.datasets import load_toutiao

Answers = tuple[float, list[int]]


def run_sparse(text: list[list[int]], size: int, sentence: list[int], start: int) -> Answers:
    model = SimpleMarkovModel(size).fit(text).fill_unseen(1 / size)
    path = model.generate_status(set_start_status=start, search_type="beam")
    return model.predict_log_joint_prob(sentence), path


def run_dense(text: list[list[int]], size: int, sentence: list[int], start: int) -> Answers:
    pi = np.bincount([states[0] for states in text], minlength=size) / len(text)
    current, next_states = np.array([pair for states in text for pair in pairwise(states)]).T
    P = np.zeros((size, size))
    np.add.at(P, (next_states, current), 1)
    P = P / P.sum(axis=0).clip(1)
    P = np.where(P == 0, 1 / size, P)
    beam = [(0.0, [start])]
    for _ in range(10):
        beam = sorted(
            (cost - np.log(P[state, path[-1]]), [*path, state])
            for cost, path in beam
            for state in np.argsort(-P[:, path[-1]], kind="stable")[:5].tolist()
        )[:5]
    return np.log(pi[sentence[0]] * P[sentence[1:], sentence[:-1]].prod()), beam[0][1]


def measure_rows() -> Iterator[Row]:
    timings, answers = [], []
    for implementation in ("sparse", "dense"):
        runs = [
            run_command([sys.executable, "-m", "benchmarks.chain", implementation])
            for _ in range(3)
        ]
        timings.append(
            summarize_timings([Timing(json.loads(out)[0], t.megabytes) for t, out in runs])
        )
        answers.append(json.loads(runs[0][1])[1])
    assert abs(answers[0][0] - answers[1][0]) < 1e-9 and answers[0][1] == answers[1][1]
    yield Row("Fit, fill, score and beam on Toutiao", timings[0], "Dense NumPy", timings[1], 200)
    yield _time_stationary()
    for states, successors in [(3, 3), (10, 10), (100, 100), (20_000, 10)]:
        yield from _time_walks(states, successors)


def _time_walks(states: int, successors: int) -> Iterator[Row]:
    """Time sampling. QuantEcon's loop is compiled by Numba, which the chain may not import."""
    sys.path.append(str(peers.install_package("quantecon")))
    import quantecon

    rng, source = np.random.default_rng(0), np.arange(states).repeat(successors)
    target = np.concatenate([rng.choice(states, successors, replace=False) for _ in range(states)])
    weights = rng.dirichlet(np.ones(successors), states).ravel()
    by_row = sparse.csr_matrix((weights, (source, target)), (states, states))
    model = SimpleMarkovModel(states)
    model.P = by_row.T
    peer_chain = quantecon.MarkovChain(by_row.toarray() if states == successors else by_row)
    for steps in (1000, 100_000):
        timing, peer_timing = time_interleaved(
            partial(model.generate_status, steps, None, 0, "sample"),
            partial(peer_chain.simulate, steps, 0),
        )
        work = f"A step of a walk of {steps:,}, among {states:,} states"
        yield Row(work, timing.per(steps), "QuantEcon", peer_timing.per(steps), 1 / 6)


def _time_stationary(group_size: int = 5000) -> Row:
    """Time a walk on two weakly linked random graphs, whose distribution is their degrees."""
    source = np.arange(2 * group_size).repeat(5)
    target = source // group_size * group_size + np.random.default_rng(0).integers(
        0, group_size, len(source)
    )
    weights = np.append(1.0 + source // group_size, 1e-12)
    graph = sparse.csr_array(
        (weights, (np.append(source, 0), np.append(target, group_size))), (2 * group_size,) * 2
    )
    graph = graph + graph.T
    model, degree = SimpleMarkovModel(2 * group_size), graph.sum(axis=0)
    model.P = graph / degree
    np.testing.assert_allclose(model.stationary_distribution()[:, 0], degree / degree.sum(), 1e-9)
    work = f"`stationary_distribution`, two weakly linked groups of {group_size:,} states"
    return Row(work, time_call(model.stationary_distribution))


if __name__ == "__main__":
    lines = [line.strip().split(" ") for line in load_toutiao()]
    words = Vocabulary(lines)
    encoded, query = list(map(words.encode, lines)), words.encode(["我", "爱", "马云", "爸爸"])
    start_time = time.perf_counter()
    result = (run_sparse if sys.argv[1] == "sparse" else run_dense)(
        encoded, len(words), query, words["国产"]
    )
    print(json.dumps([time.perf_counter() - start_time, result]))
