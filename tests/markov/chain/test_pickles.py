import pickle
from pathlib import Path

import numpy as np

from markov import SimpleMarkovModel

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_sampled_chain_of_format_2_opens_and_repeats_its_samples():
    """The fixture was fitted to [[0, 1, 2, 1, 0, 3], [1, 1, 0, 2]], then sampled and solved."""
    data = (FIXTURES / "chain-v2-sampled.pickle").read_bytes()
    assert b"markov.chain.intervals" in data
    model = pickle.loads(data)
    expected = [[0, 1 / 3, 1 / 3, 1 / 3], [0.5, 0.25, 0.25, 0], [0, 1, 0, 0], [0.25] * 4]
    np.testing.assert_array_equal(model.P.T, expected)
    assert model.pi.ravel().tolist() == [0.5, 0.5, 0, 0]
    assert model.predict_log_joint_prob([1, 2, 1]) == np.log(0.5) + np.log(0.25)
    assert [model.generate_status(12, None, 0, "sample", seed=seed) for seed in range(3)] == [
        [0, 2, 1, 0, 1, 2, 1, 1, 1, 1, 2, 1, 0],
        [0, 2, 1, 0, 3],
        [0, 1, 0, 3],
    ]


def test_an_old_pickle_accepts_a_terminal_policy():
    model = pickle.loads((FIXTURES / "chain-v2-sampled.pickle").read_bytes())
    assert (model.terminal, model.states) == (None, [0, 1, 2, 3])
    model.terminal = "absorb"
    assert model.stationary_distribution().ravel().tolist() == [0, 0, 0, 1]


def test_a_pickle_keeps_labels_and_restarts_and_omits_caches():
    model = SimpleMarkovModel.from_sequences([["a", "b"], ["c", "a"]], terminal="restart")
    data = pickle.dumps(model)
    path = model.generate_status(200, search_type="sample", seed=0)
    model.compute_pagerank()
    assert pickle.dumps(model) == data
    assert pickle.loads(data).generate_status(200, search_type="sample", seed=0) == path
    model.fill_unseen(0.1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).P, model.P)
