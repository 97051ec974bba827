"""States that have no observed successor."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markov import SimpleMarkovModel
from markov.chain import NotFittedError, NotStochasticError, TerminalStateError

VISITS = [["home", "cart", "buy"]] * 3 + [["home", "quit"]] * 7
POLICY_NAMES = r'terminal="absorb" \| "restart" \| "uniform"'


@pytest.mark.parametrize(
    "call",
    [
        ("stationary_distribution",),
        ("predict_prob_distribution", 2),
        ("predict_prob_distribution", 10**30),
        ("predict_next_step_prob_distribution", "quit"),
        ("predict_next_step_status", "quit"),
        ("find_communicating_classes",),
        ("find_closed_classes",),
        ("compute_period",),
        ("compute_absorption_probabilities",),
        ("compute_hitting_times", ["buy"]),
    ],
    ids=str,
)
def test_a_result_that_depends_on_a_terminal_state_raises(call):
    model = SimpleMarkovModel.from_sequences(VISITS)
    with pytest.raises(TerminalStateError, match=f"'quit'.*{POLICY_NAMES}"):
        getattr(model, call[0])(*call[1:])


def test_results_that_do_not_depend_on_a_terminal_state_need_no_policy():
    model = SimpleMarkovModel.from_sequences(VISITS)
    assert model.predict_prob_distribution(1).ravel() == pytest.approx([0, 0.3, 0, 0.7])
    assert model.compute_hitting_times(["buy", "quit"]) == pytest.approx([1.3, 1, 0, 0])
    assert model.generate_status() == ["home", "quit"]
    unreachable = SimpleMarkovModel(3).fit([0, 1, 0])
    assert unreachable.stationary_distribution().ravel().tolist() == [0.5, 0.5, 0]
    assert unreachable.predict_prob_distribution(999, [1, 0, 0]).ravel().tolist() == [0, 1, 0]


def test_each_policy_gives_its_own_long_run():
    model = SimpleMarkovModel.from_sequences(VISITS)
    for model.terminal, weights in [
        ("absorb", [0, 0, 3, 7]),
        ("restart", [10, 3, 3, 7]),
        ("uniform", [10, 13, 23, 17]),
    ]:
        expected = np.divide(weights, sum(weights))
        assert model.stationary_distribution().ravel() == pytest.approx(expected)
        assert model.predict_prob_distribution(5000).ravel() == pytest.approx(expected)


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.integers(0, 4), min_size=1, max_size=4), min_size=1, max_size=4),
    st.sampled_from(["absorb", "restart", "uniform"]),
    st.sampled_from([0, 0.5]),
)
def test_a_policy_equals_assigning_its_dense_matrix(build_chain, sequences, policy, alpha):
    model = SimpleMarkovModel(5, alpha=alpha, terminal=policy).fit(sequences)
    P = SimpleMarkovModel(5, alpha=alpha).fit(sequences).P.copy()
    for state in set(range(5)) - {state for states in sequences for state in states[:-1]}:
        P[:, state] = {"absorb": np.eye(5)[state], "restart": model.pi[:, 0], "uniform": 0.2}[
            policy
        ]
    np.testing.assert_allclose(model.P, P)
    dense = build_chain(P)
    dense.pi = model.pi
    for name, *arguments in [
        ("predict_prob_distribution", 4),
        ("predict_next_step_prob_distribution", 4),
        ("predict_log_joint_prob", [sequences[0][0], 4, sequences[-1][0]]),
        ("stationary_distribution",),
        ("compute_absorption_probabilities",),
        ("compute_hitting_times", [0]),
        ("compute_pagerank",),
        ("compute_pagerank", 0.9999),
        ("compute_period",),
        ("compute_period", 0),
    ]:
        actual, expected = (getattr(chain, name)(*arguments) for chain in (model, dense))
        np.testing.assert_allclose(actual, expected, atol=1e-12, err_msg=name)
    assert model.find_communicating_classes() == dense.find_communicating_classes()
    assert model.find_closed_classes() == dense.find_closed_classes()
    actual, expected = (chain.trace_beam(4, 3, 3)[-1] for chain in (model, dense))
    assert [path.log_prob for path in actual] == pytest.approx([path.log_prob for path in expected])
    np.testing.assert_allclose(model.fill_unseen(0.3).P, np.where(P == 0, 0.3, P))


@pytest.mark.parametrize("size", [4, 300])  # sampled from buffers, and from guide tables
def test_a_walk_restarts_from_the_current_pi(size):
    model = SimpleMarkovModel(size, terminal="restart").fit([[0, 2], [1, 2]])
    assert model.P[:2, 2].tolist() == [0.5, 0.5]
    model.pi = np.pad([0.2, 0.8], (0, size - 2))
    path = model.generate_status(10_000, search_type="sample", seed=0)
    restarts = [state for previous, state in pairwise(path) if previous == 2]
    assert (len(restarts), np.mean(restarts)) == (5000, pytest.approx(0.8, abs=0.03))


def test_a_zero_column_of_an_assigned_matrix_is_a_terminal_state(build_chain):
    model = build_chain([[0.5, 0], [0.5, 0]])
    with pytest.raises(NotStochasticError, match=f"column 1 of P sums to 0,.*{POLICY_NAMES}"):
        model.predict_prob_distribution(5, [1, 0])
    model.terminal = "absorb"
    assert model.compute_hitting_times(1).tolist() == [2, 0]
    model.terminal = "restart"
    with pytest.raises(NotFittedError, match="requires pi"):
        model.stationary_distribution()
    with pytest.raises(ValueError, match=r"terminal must be one of .*'absorbing'"):
        model.terminal = "absorbing"
