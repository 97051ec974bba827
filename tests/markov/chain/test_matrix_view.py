"""`P` of a large chain must behave as the dense array does."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from markov import SimpleMarkovModel
from markov.chain import matrix_view
from markov.chain.transitions import Transitions

SIZE = 20
SPARSE_EXPRESSIONS = [
    "P.shape, P.ndim, P.size, len(P), np.shape(P)[0], np.size(P, 1), P.dtype == float",
    "np.sum(P == 0), np.sum(0 != P), np.sum(P > 0.2), np.count_nonzero(P), 0 in P, 7 in P",
    "np.sum(P), P.sum(0), np.sum(P, axis=1), (P == 0).sum(-1), P.sum(axis=0, keepdims=True)",
    "P.sum(keepdims=True), np.count_nonzero(P, axis=0)",
    "P[3, 4], P[-1, -1], P[2], P[:, 19], P[:, [0]], P[1:5, ::-7], P[..., 2], P[None, 0, :3]",
    "P[[1, 2], [0, 19]], P[np.ix_([0, 1], [19, 2])], P[0, np.arange(20) > 9], P[:0]",
    "np.where(P == 0, 0.05, P).sum(0), np.where(P > 0, 1, 0).sum(), np.where(P, P, -1)[3, 19]",
]
DENSE_EXPRESSIONS = [
    "P.T, P @ P, np.ones(20) @ P, P * 2, 1 - P, P / P.sum(axis=0), P.dot(np.ones(20)), P.max()",
    "P[:], P[P > 0], np.where(P > 0)[0], np.where(P == 0, np.inf, P), P == P.T, ~(P == 0)",
    "np.hstack([P, P]), np.array(P, np.float32), np.diag(P), list(P)[3], P.sum(dtype=int)",
    "np.sum(P, where=P > 0.1), P.sum((0, 1)), np.allclose(P, P), (P == 0).mean(), np.sum(a=P)",
    "copy.deepcopy(P), pickle.loads(pickle.dumps(P)), sparse.csr_array(P).toarray()",
    "pd.DataFrame(P).to_numpy(), np.linalg.matrix_power(P, 2), np.where(P == 0, P.T, P)",
]


@pytest.fixture(params=[{}, {"terminal": "restart"}, {"terminal": "absorb", "alpha": 0.1}], ids=str)
def model(request, monkeypatch):
    monkeypatch.setattr(matrix_view, "MAX_ARRAY_STATES", SIZE - 1)
    sequences = np.random.default_rng(0).integers(0, SIZE - 2, (8, 9))
    return SimpleMarkovModel(SIZE, **request.param).fit(sequences)


def evaluate_expression(expression, P):
    modules = {"np": np, "pd": pd, "sparse": sparse, "copy": copy, "pickle": pickle}
    return eval(expression, {"P": P, **modules})


@pytest.mark.parametrize("expression", SPARSE_EXPRESSIONS + DENSE_EXPRESSIONS)
def test_expressions_equal_those_on_the_dense_array(model, monkeypatch, expression):
    expected_values = evaluate_expression(expression, np.asarray(model.P))
    if expression in SPARSE_EXPRESSIONS:
        monkeypatch.delattr(Transitions, "to_dense")
    actual_values = evaluate_expression(expression, model.P)
    for actual, expected in zip(actual_values, expected_values, strict=True):
        np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), 1e-12, strict=True)
        assert np.isscalar(actual) == np.isscalar(expected)


def test_p_is_read_only_and_derived_matrices_are_writeable(model):
    for target in (model.P, model.P[0]):
        with pytest.raises(ValueError, match="read-only"):
            target[0] = 1
    with pytest.raises(IndexError):
        model.P[SIZE, 0]
    results = []
    for P in (model.P, np.asarray(model.P)):
        filled = np.where(P == 0, 0.01, P)
        filled[0][1] = 2
        filled[:, 3] *= 2
        filled /= filled.sum(axis=0)
        results.append(filled)
    np.testing.assert_allclose(*results)


@pytest.mark.parametrize(
    "expression",
    ["P", "np.where(P == 0, 0.05, P)", "np.where(P < 0.1, 0, P)", "np.where(P > 0.2, 0, P)"],
)
def test_an_assigned_view_equals_the_assigned_array(model, build_chain, expression):
    actual = build_chain(evaluate_expression(expression, model.P))
    expected = build_chain(evaluate_expression(expression, np.asarray(model.P)))
    np.testing.assert_array_equal(np.asarray(actual.P), np.asarray(expected.P))
    for start in (0, SIZE - 1):
        assert actual.trace_beam(start, 3, 4) == expected.trace_beam(start, 3, 4)
    with pytest.raises(ValueError, match="non-negative"):
        actual.P = np.where(model.P < 0.1, -1, model.P)


def test_a_small_chain_has_a_plain_array():
    assert type(SimpleMarkovModel(2000).fit([0, 1]).P) is np.ndarray
    assert np.sum(SimpleMarkovModel(100_000).P == 0) == 10**10


def test_the_source_notebooks_cells_need_no_dense_matrix(toutiao_sentences):
    smm = SimpleMarkovModel.from_sequences(toutiao_sentences)
    tracemalloc.start()
    assert np.sum(smm.P == 0) / (smm.P.shape[0] * smm.P.shape[1]) == 0.9620576756873548
    smm.P = np.where(smm.P == 0, 1.0 / smm.P.shape[0], smm.P)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    score = smm.predict_log_joint_prob(["我", "爱", "马云", "爸爸"])
    assert score == pytest.approx(-29.792768141732772, abs=1e-12)
