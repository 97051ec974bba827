import itertools
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from markov import SimpleMarkovModel, Vocabulary

WEATHER = [int(day) for day in "212100000001122111000010111111"]
WEATHER_P = [[3 / 4, 3 / 13, 0], [1 / 4, 8 / 13, 3 / 4], [0, 2 / 13, 1 / 4]]
corpora = st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=6), min_size=1, max_size=6)


def test_weather_by_hand():
    model = SimpleMarkovModel(3).fit(WEATHER)
    assert model.pi == pytest.approx(np.array([[12], [13], [4]]) / 29)
    np.testing.assert_allclose(model.P, WEATHER_P)
    after_three = model.predict_prob_distribution(3)
    assert after_three == pytest.approx(np.array([[0.42664762], [0.4747628], [0.09858957]]))
    assert model.predict_log_joint_prob([2, 1, 0]) == pytest.approx(np.log(4 / 29 * 0.75 * 3 / 13))
    assert model.predict_log_joint_prob([0, 2]) == -np.inf
    assert model.predict_next_step_status(2) == 1


def test_toutiao_figures_without_a_dense_matrix(toutiao_sentences):
    words = Vocabulary(toutiao_sentences)
    tracemalloc.start()
    model = SimpleMarkovModel(len(words)).fit(map(words.encode, toutiao_sentences))
    assert model.sparsity == pytest.approx(0.9998473370064279, abs=1e-12)
    model.fill_unseen(1 / len(words))
    for sentence, score in [
        ("我 爱 马云 爸爸", -29.792768141732772),
        ("马云 爸爸 爱 我", -36.43292810682986),
    ]:
        states = words.encode(sentence.split())
        assert model.predict_log_joint_prob(states) == pytest.approx(score, abs=1e-9)
    for search_type, stops, sentence in [
        ("beam", "?!", "国产 航母 战斗群 浮出 水面 ， 你 怎么 对 下联 ？"),
        ("beam", "？！", "国产 航母 ？"),
        ("greedy", "?!", "国产 航母 ？ 为什么 会 成为 世界 强国 ？ 为什么 会"),
    ]:
        states = model.generate_status(10, words.encode([*stops]), words["国产"], search_type)
        assert " ".join(words.decode(states)) == sentence
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@given(corpora, st.sampled_from([0, 0.5]))
def test_fit_equals_dense_counting(sequences, alpha):
    counts, first = np.full((4, 4), float(alpha)), np.full((4, 1), float(alpha))
    for states in sequences:
        first[states[0]] += 1
        for current, following in itertools.pairwise(states):
            counts[following, current] += 1
    counts[:, counts.sum(axis=0) == 0] = 1
    P = counts / counts.sum(axis=0)
    model = SimpleMarkovModel(4, alpha=alpha, terminal="uniform")
    model.fit([[3, 3]]).fit([(), *map(tuple, sequences)])
    np.testing.assert_allclose(model.P, P)
    np.testing.assert_allclose(model.pi, first / first.sum())
    np.testing.assert_allclose(model.predict_prob_distribution(2), P @ P @ model.pi, atol=1e-15)
    stationary = model.stationary_distribution()
    np.testing.assert_allclose(P @ stationary, stationary, atol=1e-12)
    np.testing.assert_allclose(model.fill_unseen(0.4).P, np.where(P == 0, 0.4, P))


@given(corpora, st.sampled_from([0.01, 0.7]), st.sets(st.integers(0, 3)), st.integers(0, 3))
def test_a_wide_beam_finds_the_most_probable_path(sequences, fill, stops, start):
    model = SimpleMarkovModel(4).fit(sequences).fill_unseen(fill)
    P = model.P

    def compute_probability(path):
        return np.prod([P[b, a] for a, b in itertools.pairwise(path)])

    def truncate_at_stop(steps):
        return steps[: next((i + 1 for i, state in enumerate(steps) if state in stops), None)]

    best = max(
        compute_probability([start, *truncate_at_stop(s)])
        for s in itertools.product(range(4), repeat=3)
    )
    actual = model.generate_status(3, stops, start, "beam", beam_num=64)
    assert compute_probability(actual) == pytest.approx(best)
    assert actual[1:] == truncate_at_stop(actual[1:])


def test_greedy_advances_and_ties_go_to_the_lower_state():
    model = SimpleMarkovModel(4).fit([[0, 2, 3], [0, 1, 3]])
    for search_type in ("greedy", "beam"):
        path = model.generate_status(search_type=search_type)
        assert path == [0, 1, 3]
        assert {type(state) for state in path} == {int}
    assert model.generate_status(0) == [0]
    assert model.generate_status(stop_status=1) == [0, 1]


@pytest.mark.parametrize("search_type", ["greedy", "beam", "sample"])
def test_a_dead_end_ends_generation_until_the_matrix_is_changed(build_chain, search_type):
    def get_path_length(model):
        return len(model.generate_status(4, set_start_status=1, search_type=search_type))

    model = SimpleMarkovModel(2).fit([[0, 1]])
    assert get_path_length(model) == 1
    assert get_path_length(build_chain(model.P)) == 5
    assert get_path_length(model.fill_unseen(0.1)) == 5
    assert get_path_length(SimpleMarkovModel(2, alpha=1).fit([[0, 1]])) == 5


def test_sampling_follows_the_matrix_and_the_seed():
    model = SimpleMarkovModel(3).fit(WEATHER)
    path = model.generate_status(6000, search_type="sample", seed=1)
    np.testing.assert_allclose(SimpleMarkovModel(3).fit(path).P, WEATHER_P, atol=0.05)
    assert model.generate_status(50, search_type="sample", seed=1) == path[:51]


@pytest.mark.parametrize(("size", "steps"), [(6, 100), (6, 60_000), (300, 60_000)])
@pytest.mark.parametrize("fill", [None, 0.001, 0.9])
def test_sampled_transition_counts_match_the_columns(build_chain, size, steps, fill):
    """Short walks use guide tables, and long ones in a small chain use buffers."""
    rng = np.random.default_rng(size)
    P = np.zeros((size, size))
    for state in range(size):
        P[rng.choice(size, 3, replace=False), state] = rng.random(3) + 0.1
    model = build_chain(P)
    model = model.fill_unseen(fill) if fill else model
    counts = np.zeros((size, size))
    for seed in range(60_000 // steps):
        path = model.generate_status(steps, None, 0, "sample", seed=seed)
        assert len(path) == steps + 1
        assert (
            model.generate_status(steps // 2, None, 0, "sample", seed=seed) == path[: -steps // 2]
        )
        np.add.at(counts, (path[1:], path[:-1]), 1)
    expected = model.P / model.P.sum(axis=0) * counts.sum(axis=0)
    assert not counts[expected == 0].any()
    cells = [counts[P > 0], counts.sum(axis=1, where=P == 0)]  # the rare ones are pooled by row
    means = [expected[P > 0], expected.sum(axis=1, where=P == 0)]
    for observed, mean in zip(cells, means, strict=True):
        assert (abs(observed - mean) <= 5 * np.sqrt(mean) + 2).all()


@pytest.mark.parametrize("stops", [None, [2]])
def test_a_long_walk_ends_at_its_first_stop_or_dead_end(build_chain, stops):
    model = build_chain([[0.5, 0.5, 0], [0.5, 0.4999, 0], [0, 0.0001, bool(stops)]])
    walks = [model.generate_status(10**9, stops, 0, "sample", seed=seed) for seed in range(20)]
    assert all(path.index(2) == len(path) - 1 and path[-2] == 1 for path in walks)
    assert 8000 < np.mean(list(map(len, walks))) < 40_000


def test_a_long_forecast_equals_the_stationary_distribution(build_chain):
    model = SimpleMarkovModel(3).fit(WEATHER)
    np.testing.assert_allclose(
        model.predict_prob_distribution(10**9), model.stationary_distribution(), 1e-6
    )
    cycle = build_chain(np.roll(np.eye(7), 1, axis=0))
    assert cycle.predict_prob_distribution(7 * 10**12 + 3, np.eye(7)[0]).argmax() == 3


@pytest.mark.parametrize(
    "matrix_type", [np.array, np.asfortranarray, sparse.csr_array, sparse.coo_matrix]
)
def test_an_assigned_matrix_is_not_normalized(matrix_type):
    P = np.array([[0.2, 0, 3], [0.2, 0, 0], [0.9, 0, 1]])
    model = SimpleMarkovModel(3)
    model.P = matrix_type(P)
    np.testing.assert_array_equal(model.P, P)
    assert model.generate_status(set_start_status=1) == [1]
    with pytest.raises(ValueError, match="read-only"):
        model.P[0, 0] = 1


def test_pairs_of_states_beyond_32_bits():
    model = SimpleMarkovModel(200_000).fit([[65_537, 1, 131_073], [1, 65_537], [1, 131_073]])
    assert model.transitions.nnz == 3
    assert model.predict_log_joint_prob([1, 131_073]) == pytest.approx(np.log(2 / 3 * 2 / 3))


def test_rows_of_an_array_are_sequences():
    model = SimpleMarkovModel(3).fit(np.array([[0, 1], [2, 1]]))
    assert model.pi.ravel().tolist() == [0.5, 0, 0.5]
    assert model.transitions.toarray().tolist() == [[0, 0, 0], [1, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    ("P", "expected"),
    [([[0, 1], [1, 0]], [0.5, 0.5]), ([[1 - 1e-6, 3e-6], [1e-6, 1 - 3e-6]], [0.75, 0.25])],
)
def test_stationary_distribution_of_periodic_and_slow_chains(build_chain, P, expected):
    model = build_chain(P)
    model.pi = [1, 0]
    assert model.stationary_distribution().ravel() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.fit([0, -1]), "-1 is not a state"),
        (lambda m: m.fit([[0, 3]]), "3 is not a state"),
        (lambda m: m.fit([[0, 1.5]]), "1.5 is not a state"),
        (lambda m: m.fit([[0, "猫"]]), "'猫' is not a state"),
        (lambda m: m.fit([[0], 1]), "single value 1"),
        (lambda m: m.fit([[], []]), "nothing to fit"),
        (lambda m: m.predict_next_step_status(-1), "-1 is not a state"),
        (lambda m: m.generate_status(search_type="baem"), "'baem'"),
        (lambda m: m.generate_status(stop_status=[7]), "7 is not a state"),
        (lambda m: m.generate_status(search_type="beam", beam_num=0), "beam_num"),
        (lambda m: setattr(m, "P", np.full((3, 3), np.nan)), "nan"),
        (lambda m: setattr(m, "pi", [1, 0]), "shape"),
        (lambda m: m.fill_unseen(0.1).stationary_distribution(), "sums to 1.1"),
        (lambda m: SimpleMarkovModel(3).generate_status(), "call fit"),
    ],
)
def test_invalid_arguments_are_named_in_the_error(call, message):
    with pytest.raises(ValueError, match=message):
        call(SimpleMarkovModel(3).fit(WEATHER))


def test_vocabulary_numbers_words_as_they_appear():
    words = Vocabulary([["b", "", "a"], ["a", "c"]])
    assert words.encode(["a", "", "c"]) == [2, 1, 3]
    assert words.decode([3, 0]) == ["c", "b"]
    with pytest.raises(KeyError, match="'z' is not in"):
        words.encode(["z"])
    with pytest.raises(ValueError, match="-1"):
        words.decode([-1])
    with pytest.raises(TypeError, match="split"):
        Vocabulary(["a b"])


def test_fitting_and_generation_import_neither_numba_nor_scipy():
    program = (
        "import sys, markov; markov.SimpleMarkovModel(2).fit([0, 1, 0]).generate_status();"
        "print({'numba', 'scipy', 'mxnet', 'd2l_ext'} & set(sys.modules))"
    )
    imported = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=120)
    has_lazy_imports = hasattr(sys, "set_lazy_imports")
    assert imported.strip() == ("set()" if has_lazy_imports else "{'scipy'}")


def test_a_trace_shows_a_dead_end_again_as_ended():
    trace = SimpleMarkovModel(3).fit([[0, 1], [0, 2, 1]]).trace_beam(0)
    assert [[(path.states, path.ended) for path in step] for step in trace] == [
        [((0, 1), False), ((0, 2), False)],
        [((0, 2, 1), False), ((0, 1), True)],
        [((0, 2, 1), True)],
    ]


def test_tables_and_records_are_not_read_as_their_keys():
    frame = pd.DataFrame([[2, 2, 2], [2, 1, 1]])
    for mapping in (frame, {0: [2, 2], 1: [2, 1]}, [{0: 2, 1: 2}]):
        for read in (SimpleMarkovModel(3).fit, Vocabulary):
            with pytest.raises(TypeError, match="read as its keys"):
                read(mapping)
    assert SimpleMarkovModel(3).fit(frame[1]).P[1, 2] == 1
