import numpy as np
import pytest
from matplotlib import pyplot as plt
from matplotlib.patches import Circle, FancyArrowPatch

from markov import SimpleMarkovModel
from markov.pictures import plot_transitions

VISITS = [["home", "home", "购物车", r"$\buy{$"], ["home", "quit"], ["home", "quit"]]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def read_edges(axes):
    """Return {(source, target): text}, from the circles nearest to each arrow's two ends."""
    centres = np.array([patch.center for patch in axes.patches if isinstance(patch, Circle)])
    arrows = [patch for patch in axes.patches if isinstance(patch, FancyArrowPatch)]
    texts = [text.get_text() for text in axes.texts]

    def find_name(point):
        return texts[np.linalg.norm(centres - point, axis=1).argmin()]

    ends = [arrow.get_path().vertices[[0, -2]] for arrow in arrows]  # the tail, and the head
    return {
        (find_name(tail), find_name(head)): text
        for (tail, head), text in zip(ends, texts[len(centres) :], strict=True)
    }


def test_the_graph_has_an_arrow_for_each_transition(tmp_path):
    model = SimpleMarkovModel.from_sequences(VISITS)
    expected = {
        ("home", "home"): "0.25",
        ("home", "购物车"): "0.25",
        ("home", "quit"): "0.5",
        ("购物车", r"$\buy{$"): "1",
    }
    assert read_edges(plot_transitions(model, kind="graph", path=tmp_path / "a.png")) == expected
    assert (tmp_path / "a.png").exists()
    model.terminal = "restart"
    axes = plot_transitions(model, list("abcd"), states=["quit", "home"], kind="graph")
    assert read_edges(axes) == {("a", "a"): "0.25", ("a", "d"): "0.5", ("d", "a"): "1"}


def test_a_probability_near_one_is_not_rounded_to_one(build_chain):
    axes = plot_transitions(build_chain([[1 - 1e-9, 0], [1e-9, 1]]), kind="graph")
    assert read_edges(axes) == {("0", "0"): "0.999999999", ("0", "1"): "1e-09", ("1", "1"): "1"}


def test_the_heat_map_uses_the_chains_labels():
    axes = plot_transitions(SimpleMarkovModel.from_sequences([[6, 1, 1]]), states=[1, 6])
    assert [label.get_text() for label in axes.get_yticklabels()] == ["1", "6"]
    assert axes.images[0].get_array().tolist() == [[1, 1], [0, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"kind": "graph"}, "states="), ({"kind": "tree"}, "'tree'"), ({"states": [-1]}, "-1 is not")],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        plot_transitions(SimpleMarkovModel(21).fit([0, 1]), **options)
