"""Matrices and initial distributions that do not sum to 1."""

import numpy as np
import pytest
from scipy import sparse

from markov import SimpleMarkovModel
from markov.chain import NotStochasticError

DISTRIBUTION_METHODS = [
    ("predict_prob_distribution", 1, [1, 0]),
    ("predict_prob_distribution", 1000, [1, 0]),
    ("predict_next_step_prob_distribution", 0),
    ("stationary_distribution",),
    ("find_communicating_classes",),
    ("find_closed_classes",),
    ("compute_period",),
    ("compute_absorption_probabilities",),
    ("compute_hitting_times", [0]),
    ("compute_pagerank",),
]


@pytest.mark.parametrize("call", DISTRIBUTION_METHODS, ids=str)
@pytest.mark.parametrize("matrix_type", [list, sparse.csr_array])
@pytest.mark.parametrize(("entry", "total"), [(0.8, "1.3"), (0.05, "0.55"), (0.499, "0.999")])
def test_a_mistyped_column_is_named(build_chain, call, matrix_type, entry, total):
    model = build_chain(matrix_type([[0.9, 0.5], [0.1, entry]]))
    with pytest.raises(NotStochasticError, match=f"column 1 of P sums to {total}, expected 1"):
        getattr(model, call[0])(*call[1:])


def test_the_error_names_a_labelled_column(build_chain):
    model = build_chain([[0.9, 0.5], [0.1, 0.8]])
    model.states = ["sun", "rain"]
    with pytest.raises(NotStochasticError, match=r"column 1 of P \(state 'rain'\)"):
        model.stationary_distribution()


def test_a_filled_matrix_scores_and_generates_but_does_not_forecast():
    model = SimpleMarkovModel(3).fit([[0, 1, 2], [0, 1, 1]])
    model.P = np.where(model.P == 0, 1 / 3, model.P)
    assert model.predict_log_joint_prob([0, 2, 1]) == pytest.approx(np.log(1 / 9))
    assert model.predict_next_step_status(0) == 1
    assert model.generate_status(2, search_type="beam") == [0, 1, 1]
    with pytest.raises(NotStochasticError, match=r"column 0 of P sums to 1\.666667"):
        model.predict_prob_distribution(1)


@pytest.mark.parametrize("steps", [3, 50])
def test_set_prob_trans_matrix_may_leak_but_not_exceed_one(steps):
    leaky = np.array([[0, 0.5, 0], [0.5, 0, 0], [0.5, 0.25, 0]])
    model, start = SimpleMarkovModel(3), np.array([[0.5], [0.25], [0]])
    actual = model.predict_prob_distribution(steps, start, leaky)
    np.testing.assert_allclose(actual, np.linalg.matrix_power(leaky, steps) @ start)
    with pytest.raises(NotStochasticError, match="column 0 of set_prob_trans_matrix sums to 3,"):
        model.predict_prob_distribution(steps, start, 3 * leaky)


def test_a_mistyped_initial_distribution_is_named(build_chain):
    model = build_chain([[0.9, 0.5], [0.1, 0.5]])
    model.pi = [0.5, 0.6]
    with pytest.raises(NotStochasticError, match=r"pi sums to 1\.1,"):
        model.predict_prob_distribution(1)
    with pytest.raises(NotStochasticError, match=r"set_init_prob sums to 0\.9,"):
        model.predict_prob_distribution(1, [0.5, 0.4])


@pytest.mark.parametrize(("size", "steps"), [(3, 10**15), (150, 1000)])
def test_float32_rounding_does_not_accumulate(build_chain, size, steps):
    model = build_chain(np.full((size, size), 1 / size, np.float32))
    forecast = model.predict_prob_distribution(steps, np.eye(size)[0])
    np.testing.assert_allclose(forecast, 1 / size, rtol=1e-12)
