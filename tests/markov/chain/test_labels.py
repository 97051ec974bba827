import numpy as np
import pandas as pd
import pytest

from markov import SimpleMarkovModel

DAYS = [["sun", "sun", "rain", "fog"], ["rain", "sun", "rain", "fog", "fog"]]


@pytest.mark.parametrize("sequence_type", [list, tuple, iter, np.array, pd.Series])
def test_labels_are_indexed_in_order_of_first_appearance(sequence_type):
    model = SimpleMarkovModel.from_sequences(map(sequence_type, DAYS))
    assert repr(model.states) == "['sun', 'rain', 'fog']"
    np.testing.assert_allclose(3 * model.P, [[1, 1, 0], [2, 0, 0], [0, 2, 3]])
    assert model.pi.ravel().tolist() == [0.5, 0.5, 0]


def test_every_method_takes_and_returns_labels():
    model = SimpleMarkovModel.from_sequences(DAYS)
    assert model.find_communicating_classes() == [["sun", "rain"], ["fog"]]
    assert model.predict_next_step_status("sun") == "rain"
    assert model.predict_log_joint_prob(["sun", "rain"]) == pytest.approx(np.log(1 / 3))
    assert model.generate_status(9, "fog", "sun") == ["sun", "rain", "fog"]
    assert model.generate_status(2, None, "fog", "sample") == ["fog"] * 3
    assert model.trace_beam("sun", 1, 1)[0][0].states == ("sun", "rain")
    for targets in ("fog", ["fog"], {"fog"}, [2]):
        assert model.compute_hitting_times(targets) == pytest.approx([3.75, 2.25, 0])
    assert model.fit(["fog", "sun", "fog"]).predict_next_step_status("fog") == "sun"
    with pytest.raises(ValueError, match="targets: 'snow' is not a state"):
        model.compute_hitting_times(["snow"])


def test_numeric_labels_are_never_read_as_indexes():
    model = SimpleMarkovModel.from_sequences([[2, 1, 6, 6]])
    assert model.compute_hitting_times([1]).tolist() == [1, 0, np.inf]
    with pytest.raises(ValueError, match="0 is not a state"):
        model.compute_hitting_times([0])


def test_tuples_can_be_labels():
    model = SimpleMarkovModel.from_sequences([[(0, 0), (0, 1), (1, 1)]], terminal="absorb")
    assert model.compute_hitting_times((1, 1)).tolist() == [2, 1, 0]
    assert model.compute_hitting_times([(0, 1), (1, 1)]).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("sequences", "error_type", "message"),
    [
        (["sun", "rain"], TypeError, "wrap a single sequence"),
        ([["sun", ["rain"]]], TypeError, "hashable"),
        ([["sun", np.nan]], ValueError, "missing value nan"),
        ([["sun", pd.NA]], ValueError, "missing value <NA>"),
        ([[]], ValueError, "nothing to fit"),
        (pd.DataFrame(DAYS[0]), TypeError, "keys"),
    ],
)
def test_invalid_sequences_are_rejected(sequences, error_type, message):
    with pytest.raises(error_type, match=message):
        SimpleMarkovModel.from_sequences(sequences)


@pytest.mark.parametrize("labels", [["a"], ["a", "a"], ["a", "b", "b"]])
def test_assigned_labels_must_match_the_states(labels):
    with pytest.raises(ValueError, match="2 distinct labels"):
        SimpleMarkovModel(2).states = labels
