"""Classes, periods, absorption, hitting times and PageRank, against independent answers."""

import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from markov import SimpleMarkovModel
from markov.chain import SolverError
from markov.chain.solvers import rewards

weight = st.sampled_from([0, 0, 0, 0, 0, 1, 3, Fraction(1, 10**9), Fraction(1, 10**18)])
small_weights = st.lists(st.lists(weight, min_size=5, max_size=5), min_size=5, max_size=5)


def normalize_exactly(weights):
    """Return the row-stochastic matrix of fractions. A row of zeros becomes absorbing."""
    rows = [
        row if any(row) else [int(i == j) for j in range(len(row))] for i, row in enumerate(weights)
    ]
    return np.array([[Fraction(x) / sum(row) for x in row] for row in rows])


def solve_exactly(matrix, right_side):
    """Solve by Gauss-Jordan elimination, for a diagonally dominant matrix of fractions."""
    rows = np.column_stack([matrix, right_side])
    for k in range(len(rows)):
        pivot_row = rows[k] / rows[k, k]
        rows = rows - np.outer(rows[:, k], pivot_row)
        rows[k] = pivot_row
    return rows[:, -1]


def compute_discounted_total(Q, step_rewards):
    """Return the sum over t of (d Q)^t @ step_rewards exactly, for d = 1 - 1e-250."""
    return solve_exactly(np.eye(len(Q), dtype=int) - (1 - Fraction(1, 10**250)) * Q, step_rewards)


def build_random_chain(rng, size, period=1):
    """Return a sparse P whose steps lead from each residue modulo `period` to the next."""
    P = np.zeros((size, size))
    for state in range(size):
        candidates = np.arange((state + 1) % period, size, period)
        P[rng.choice(candidates, rng.integers(1, 3)), state] = 1
    P *= rng.uniform(0.1, 1, P.shape)
    return P / P.sum(axis=0)


def build_gamblers_ruin(goal, win_probability):
    up, down = np.full(goal, win_probability), np.full(goal, 1 - win_probability)
    up[0] = down[-1] = 0
    stay = np.isin(np.arange(goal + 1), [0, goal]) * 1.0
    return sparse.diags_array([up, stay, down], offsets=[-1, 0, 1])


def build_expander(size, class_count, exit_probability):
    """Return a random P with too much fill-in to eliminate; its first states are absorbing."""
    rng, source = np.random.default_rng(0), np.arange(class_count, size).repeat(10)
    target = rng.integers(class_count, size, (size - class_count, 10))
    target[:, 0] = rng.integers(0, class_count, len(target))
    values = np.tile([exit_probability, *[(1 - exit_probability) / 9] * 9], len(target))
    P = sparse.csc_array((values, (target.ravel(), source)), (size, size))
    return P + sparse.diags_array((np.arange(size) < class_count) * 1.0)


@given(small_weights, st.sets(st.integers(0, 4), min_size=1))
def test_hitting_times_equal_exact_fractions(build_chain, weights, targets):
    Q = normalize_exactly(weights)
    actual = build_chain(Q.T.astype(float)).compute_hitting_times(targets)
    Q[list(targets)] = Fraction(0)
    totals = compute_discounted_total(Q, [Fraction(state not in targets) for state in range(5)])
    expected = [np.inf if total > 10**120 else float(total) for total in totals]
    np.testing.assert_allclose(actual, expected, rtol=1e-12)


@given(small_weights)
def test_absorption_probabilities_equal_exact_fractions(build_chain, weights):
    Q = normalize_exactly(weights)
    model = build_chain(Q.T.astype(float))
    expected = [  # the long-run fraction of time in each class
        compute_discounted_total(Q, [Fraction(i in states, 10**250) for i in range(5)])
        for states in model.find_closed_classes()
    ]
    actual = model.compute_absorption_probabilities()
    np.testing.assert_allclose(actual, np.array(expected, float), rtol=1e-12, atol=1e-150)
    np.testing.assert_allclose(np.sum(expected, axis=0).astype(float), 1)


@given(small_weights, st.sampled_from([0, 0.5, 0.85, 0.999, 1 - 2**-40]))
def test_pagerank_equals_exact_fractions(build_chain, weights, damping):
    P, d = normalize_exactly(weights).T, Fraction(damping)
    expected = solve_exactly(np.eye(5, dtype=int) - d * P, [(1 - d) / 5] * 5).astype(float)
    actual = build_chain(P.astype(float)).compute_pagerank(damping)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)


@pytest.mark.slow  # importing QuantEcon compiles
@pytest.mark.parametrize("period", [1, 2, 3, 6])
def test_classes_and_periods_equal_quantecons(build_chain, period):
    quantecon, rng = pytest.importorskip("quantecon"), np.random.default_rng(period)
    for _ in range(25):
        P = build_random_chain(rng, 12, period)
        model, peer = build_chain(P), quantecon.MarkovChain(P.T)
        for actual, expected in [
            (model.find_communicating_classes(), peer.communication_classes),
            (model.find_closed_classes(), peer.recurrent_classes),
        ]:
            assert actual == sorted(states.tolist() for states in expected)
        assert model.compute_period() == peer.period


@pytest.mark.parametrize("period", [1, 2, 3])
def test_classes_and_pagerank_equal_networkxs(build_chain, period):
    networkx, rng = pytest.importorskip("networkx"), np.random.default_rng(period)
    for _ in range(10):
        P = build_random_chain(rng, 30, period)
        graph, model = networkx.DiGraph(P.T), build_chain(P)
        expected = networkx.attracting_components(graph)
        assert model.find_closed_classes() == sorted(map(sorted, expected))
        P[:, :3] = 0  # pages without links
        ranks = networkx.pagerank(networkx.DiGraph(P.T), 0.7, tol=1e-15, max_iter=1000)
        assert build_chain(P).compute_pagerank(0.7) == pytest.approx(list(ranks.values()), 1e-9)


def test_a_states_period_is_the_gcd_of_its_return_times(build_chain):
    rng = np.random.default_rng(0)
    for period in [1, 2, 3, 4] * 5:
        P = build_random_chain(rng, 8, period)
        returns = {n: np.linalg.matrix_power(P, n).diagonal() > 0 for n in range(1, 25)}
        expected = [math.gcd(*(n for n in returns if returns[n][state])) for state in range(8)]
        assert list(map(build_chain(P).compute_period, range(8))) == expected


def test_the_period_of_a_reducible_chain_is_the_lcm():
    model = SimpleMarkovModel.from_sequences([list("xaba"), list("xcdec")])
    assert (model.compute_period(), model.compute_period("c"), model.compute_period("x")) == (
        6,
        3,
        0,
    )


@pytest.mark.parametrize("goal", [5, 20_000])
def test_gamblers_ruin_equals_its_closed_form(build_chain, goal):
    capital, fair = np.arange(goal + 1), build_chain(build_gamblers_ruin(goal, 0.5))
    assert fair.find_closed_classes() == [[0], [goal]]
    np.testing.assert_allclose(fair.compute_absorption_probabilities()[1], capital / goal, 1e-10)
    durations = capital * (goal - capital)
    np.testing.assert_allclose(fair.compute_hitting_times([0, goal]), durations, 1e-10)
    assert fair.compute_hitting_times(goal).tolist() == [np.inf] * goal + [0]
    wins = build_chain(build_gamblers_ruin(goal, 0.4)).compute_absorption_probabilities()[1]
    expected = 1.5 ** (capital - goal) * (1 - 1.5**-capital) / (1 - 1.5**-goal)
    np.testing.assert_allclose(wins, expected, rtol=1e-9, atol=1e-280)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["iteration", "reversal", "elimination"])
@pytest.mark.parametrize("exit_probability", [0.1, 1e-15])
def test_each_solver_for_a_large_core_equals_dense_elimination(
    build_chain, monkeypatch, method, exit_probability
):
    class_count = 3 if method == "reversal" else 20
    model = build_chain(build_expander(400, class_count, exit_probability))
    expected = model.compute_absorption_probabilities(), model.compute_hitting_times(range(21))
    monkeypatch.setattr(rewards, "MAX_DIRECT_STATES", 100)
    if method == "iteration":
        monkeypatch.delattr(rewards, "_solve_dense")
        monkeypatch.delattr(rewards, "_solve_by_reversal")
    else:
        monkeypatch.setattr(rewards, "iterate_rewards", lambda *_: None)
    np.testing.assert_allclose(model.compute_absorption_probabilities(), expected[0], rtol=1e-11)
    np.testing.assert_allclose(model.compute_hitting_times(range(21)), expected[1], rtol=1e-11)


def test_a_large_chain_that_mixes_slowly_and_is_nearly_closed(build_chain):
    """Two random groups exit at different rates, and are weakly linked."""
    group, link = build_expander(2501, 1, 0)[1:, 1:], 2e-12 * sparse.eye_array(2500)
    exits = [np.ones((1, 1)), np.full((1, 2500), 4e-12), np.full((1, 2500), 1e-12)]
    P = sparse.block_array([exits, [None, group, link], [None, link, group]])
    # The groups' times x and y solve 6 x = 1e12 + 2 y and 3 y = 1e12 + 2 x
    times = build_chain(P).compute_hitting_times(0)
    np.testing.assert_allclose(times[1:], np.repeat([5e12 / 14, 8e12 / 14], 2500), rtol=1e-8)


def test_results_beyond_the_limits_raise(build_chain):
    with pytest.raises(SolverError, match="floating point"):  # about 1e400 steps
        build_chain([[1, 1, 0], [1e-200, 0, 0], [0, 1e-200, 1]]).compute_hitting_times(2)
    with pytest.raises(ValueError, match="20,000 closed classes"):
        build_chain(sparse.eye_array(20_000)).compute_absorption_probabilities()
    with pytest.raises(ValueError, match="targets is empty"):
        build_chain(np.eye(2)).compute_hitting_times([])
    with pytest.raises(ValueError, match="damping"):
        build_chain(np.eye(2)).compute_pagerank(85)


@pytest.mark.slow
@pytest.mark.parametrize("terminal", ["absorb", "restart", "uniform"])
def test_the_toutiao_chain_is_analyzed_without_a_dense_matrix(toutiao_sentences, terminal):
    model = SimpleMarkovModel.from_sequences(toutiao_sentences, terminal=terminal)
    tracemalloc.start()
    closed_classes, period = model.find_closed_classes(), model.compute_period()
    targets = ["？", *(states[0] for states in closed_classes)]
    times, ranks = model.compute_hitting_times(targets), model.compute_pagerank()
    absorption = model.compute_absorption_probabilities()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600e6  # the dense P has 4 GB, and the absorption probabilities 150 MB
    assert ["阆苑", "仙境"] in closed_classes and period == 2  # each follows only the other
    next_ranks = model.predict_prob_distribution(1, ranks).ravel()
    np.testing.assert_allclose(0.85 * next_ranks + 0.15 / len(ranks), ranks, rtol=1e-8)
    for state in np.flatnonzero(times)[::500]:  # each result satisfies its first-step equation
        column = model.P[:, state]
        assert times[state] == pytest.approx(1 + times @ column, rel=1e-9)
        np.testing.assert_allclose(absorption[:, state], absorption @ column, rtol=1e-9)
