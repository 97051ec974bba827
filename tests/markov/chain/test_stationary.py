from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from markov import SimpleMarkovModel
from markov.chain import SolverError
from markov.chain.solvers import elimination


def compute_stationary(P, pi=None):
    model = SimpleMarkovModel(np.shape(P)[0])
    model.P = P
    if pi is not None:
        model.pi = pi
    return model.stationary_distribution().ravel()


def build_random_walk(source, target, weights, size):
    """Return P for a walk on a weighted graph, and its distribution: the normalized degrees."""
    graph = sparse.coo_array((weights, (source, target)), (size, size))
    graph = (graph + graph.T).tocoo()
    degree = graph.sum(axis=0)
    P = sparse.coo_array((graph.data / degree[graph.col], (graph.row, graph.col)), (size, size))
    return P, degree / degree.sum()


def build_birth_death_chain(up, down):
    """Return P for a birth-death chain, and its distribution from detailed balance."""
    stay = 1 - np.append(up, 0) - np.append(0, down)
    logs = np.append(0, np.log(up / down).cumsum())
    weights = np.exp(logs - logs.max())
    return sparse.diags_array([up, stay, down], offsets=[-1, 0, 1]), weights / weights.sum()


def build_linked_groups(group_count, group_size, link_weight):
    rng, size = np.random.default_rng(0), group_count * group_size
    source = np.arange(size).repeat(5)
    target = source // group_size * group_size + rng.integers(0, group_size, len(source))
    weights = rng.uniform(0.1, 1, len(source)) * (1 + source // group_size)
    firsts = np.arange(group_count - 1) * group_size
    source, target = np.append(source, firsts), np.append(target, firsts + group_size)
    return build_random_walk(
        source, target, np.append(weights, [link_weight] * (group_count - 1)), size
    )


@pytest.mark.parametrize("e", [0.1, 1e-6, 1e-12, 1e-14, 1e-200])
def test_tiny_transition_probabilities(e):
    assert compute_stationary([[1 - e, 2 * e], [e, 1 - 2 * e]], [1, 0]) == pytest.approx(
        [2 / 3, 1 / 3], 1e-12
    )


@pytest.mark.parametrize(
    "slopes",
    [
        [(12, 0.01), (15, 300)],  # two wells
        [(400, 0.1), (401, 10)],  # the probabilities between the wells underflow
        [(3000, 2), (3000, 0.5)],  # too many states for dense elimination
        [(20_000, 1)],
    ],
    ids=str,
)
def test_birth_death_chains(slopes):
    ratio = np.concatenate([np.full(length, ratio) for length, ratio in slopes])
    P, expected = build_birth_death_chain(0.4 * ratio / (1 + ratio), 0.4 / (1 + ratio))
    np.testing.assert_allclose(compute_stationary(P), expected, rtol=1e-9, atol=1e-280)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("group_count", "group_size", "link_weight"),
    [(2, 5000, 1e-14), (2, 5000, 1), (30, 200, 1e-8), (400, 12, 1e-9)],
)
def test_weakly_linked_groups(group_count, group_size, link_weight):
    P, expected = build_linked_groups(group_count, group_size, link_weight)
    np.testing.assert_allclose(compute_stationary(P), expected, rtol=1e-8)


def compute_exact_limit(P, start):
    """Solve x = d * start + (1 - d) * P x exactly, for a d far below every rate."""
    size, d = len(P), Fraction(1, 10**400)
    rows = [
        [(i == j) - (1 - d) * P[i][j] for j in range(size)] + [d * start[i]] for i in range(size)
    ]
    for k in range(size):
        rows[k] = [x / rows[k][k] for x in rows[k]]
        for i in set(range(size)) - {k}:
            rows[i] = [x - rows[i][k] * y for x, y in zip(rows[i], rows[k], strict=True)]
    return [float(row[-1] / sum(start)) for row in rows]


entry = st.sampled_from([0, 0, 0, 0, 1, 3, Fraction(1, 10**9), Fraction(1, 10**18)])
column = st.lists(entry, min_size=5, max_size=5)


@given(st.lists(column, min_size=5, max_size=5), column.filter(any))
def test_any_small_chain_against_exact_arithmetic(columns, start):
    for i, weights in enumerate(columns):
        weights[i] += not any(weights)
    P = [[Fraction(weights[i]) / sum(weights) for weights in columns] for i in range(5)]
    actual = compute_stationary(np.array(P, float), np.array(start, float))
    np.testing.assert_allclose(actual, compute_exact_limit(P, start), rtol=1e-9, atol=1e-250)


def test_a_long_gamblers_ruin_depends_on_its_start():
    up, down = np.full(10_000, 0.5), np.full(10_000, 0.5)
    up[0] = down[-1] = 0
    P = sparse.diags_array(
        [up, 1 - np.append(up, 0) - np.append(0, down), down], offsets=[-1, 0, 1]
    )
    actual = compute_stationary(P, np.arange(10_001) == 3000)
    assert (actual[0], actual[1:-1].max(), actual[-1]) == pytest.approx((0.7, 0, 0.3), rel=1e-9)


def test_a_large_smoothed_chain_has_a_fixed_point():
    rng = np.random.default_rng(0)
    model = SimpleMarkovModel(20_000, alpha=1e-6).fit(rng.zipf(1.3, (5000, 12)) % 20_000)
    actual = model.stationary_distribution()
    np.testing.assert_allclose(model.predict_prob_distribution(1, actual), actual, rtol=1e-9)


def test_underflow_and_nonconvergence_raise(monkeypatch):
    e = 1e-200  # from state 0 to state 1, or back, takes two such steps
    with pytest.raises(SolverError, match="floating point"):
        compute_stationary([[1, 0, 1, 0], [0, 1, 0, 1], [e, 0, 0, e], [0, e, e, 0]])
    monkeypatch.setattr(elimination, "eliminate_sparse", lambda rates, *_: (rates, []))
    with pytest.raises(SolverError, match="mix too slowly"):
        compute_stationary(build_linked_groups(700, 8, 1e-14)[0])


@pytest.mark.parametrize("matrix_type", [list, np.array, np.float32, sparse.csr_array])
@pytest.mark.parametrize(
    "row_stochastic",
    [
        [[0.9, 0.1], [0.5, 0.5]],
        [[0.33, 0.33, 0.33], [0.5, 0.5, 0], [1, 0, 0]],
        [[0, 0.5, 0.5], [0, 0, 1], [0, 0, 0]],
    ],
)
def test_a_row_stochastic_matrix_is_rejected(matrix_type, row_stochastic):
    model, start = SimpleMarkovModel(len(row_stochastic)), np.eye(len(row_stochastic))[0]
    with pytest.raises(ValueError, match="transpose"):
        model.P = matrix_type(row_stochastic)
    with pytest.raises(ValueError, match="transpose"):
        model.predict_prob_distribution(1, start, matrix_type(row_stochastic))
    model.P = matrix_type(np.transpose(row_stochastic))
    np.testing.assert_allclose(model.P.T, row_stochastic, rtol=1e-6)


def test_filled_and_doubly_stochastic_matrices_are_accepted():
    model = SimpleMarkovModel(3).fit([0, 1, 2, 0, 1, 1])
    model.P = filled = np.where(model.P == 0, 1 / 3, model.P)
    np.testing.assert_array_equal(model.P, filled)
    assert compute_stationary([[0.1, 0.2, 0.7], [0.7, 0.1, 0.2], [0.2, 0.7, 0.1]]) == pytest.approx(
        [1 / 3] * 3
    )
