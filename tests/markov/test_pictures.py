import math
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib import font_manager
from matplotlib import pyplot as plt

from markov import NgramModel, SimpleMarkovModel, pictures
from markov.datasets import load_sample
from markov.pictures import plot_beam, plot_transitions, surprise_html
from markov.playground import Playground

HOSTILE = "<img/src=x>&amp;$x$"


@pytest.fixture
def chain():
    """From 0: to 1 (3/5) and on to 3 or 4, or to 2 (2/5) and surely to 3, which is best."""
    yield SimpleMarkovModel(5).fit([[0, 1, 3], [0, 1, 4], [0, 1, 0], [0, 2, 3], [0, 2, 3]])
    plt.close("all")


def test_the_heat_map_has_next_states_in_rows(chain):
    axes = plot_transitions(chain, list("abcde"), states=[2, 0, 3])
    np.testing.assert_allclose(
        axes.images[0].get_array(), [[0, 0.4, 0.2], [0, 0, 0.2], [1, 0, 0.2]]
    )
    assert [label.get_text() for label in axes.get_yticklabels()] == ["c", "a", "d"]


def test_a_large_chain_needs_a_choice_of_states():
    with pytest.raises(ValueError, match="states="):
        plot_transitions(SimpleMarkovModel(20_000).fit([0, 1]))


def test_the_tree_marks_the_best_path(chain):
    axes = plot_beam(chain.trace_beam(0, beam_num=2, step_times=2), list("abcde"))
    nodes = {text.get_position(): text.get_text() for text in axes.texts}
    assert nodes == {
        (0, 0): "a",
        (1, 0): "b\n-0.5",
        (1, 1): "c\n-0.9",
        (2, 0): "d\n-0.9",
        (2, 1): "a\n-1.6",
    }
    winner = axes.texts[0].get_color()
    assert [text.get_text()[0] for text in axes.texts if text.get_color() == winner] == list("acd")


def test_chinese_is_drawn_on_a_machine_with_no_chinese_font(chain, monkeypatch, tmp_path):
    only_matplotlibs = [f for f in font_manager.fontManager.ttflist if "mpl-data" in f.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", only_matplotlibs)
    pictures._get_text_properties.cache_clear()
    labels = ["国产", "臺灣", "？！《》", r"$\broken{$", ""]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")  # Matplotlib warns of each empty box.
        plot_transitions(chain, labels, path=tmp_path / "new/heat.png")
        plot_beam(chain.trace_beam(0), labels, path=tmp_path / "new/tree.png")
    assert len(list(tmp_path.glob("new/*.png"))) == 2
    glyphs = font_manager.get_font(only_matplotlibs[-1].fname).get_charmap()
    assert set(map(ord, "".join(load_sample()))) <= set(glyphs)


def test_surprise_is_shown_in_bits_and_words_stay_text():
    scores = [
        SimpleNamespace(token=HOSTILE, log_prob=math.log(1 / 8), order=2, oov=False),
        SimpleNamespace(token="</s>", log_prob=-math.inf, order=0, oov=True),
    ]
    page = BeautifulSoup(surprise_html(scores), "html.parser")
    assert list(page.strings)[:4] == [HOSTILE, "3.0", "</s>", "inf"]
    assert not page.find("img")


def test_the_playground_follows_the_prefix_and_keeps_words_as_text():
    lm = NgramModel.train(
        ["a cat", f"the {HOSTILE}"], 2, tokenizer="space", smoothing="witten-bell"
    )
    playground = Playground(lm, "a")

    def get_text():
        return list(BeautifulSoup(playground.view.value, "html.parser").strings)

    assert get_text()[1] == "cat"
    playground.prefix.value = "the"
    assert get_text()[1] == HOSTILE
    assert f"the {HOSTILE}" in get_text()
    playground.prefix.value = HOSTILE
    assert "<img" not in playground._repr_mimebundle_()["text/html"]


def test_the_playground_leads_with_fluent_continuations(train):
    playground = Playground(train(["the cat sat down", "a dog sat up"]), "the")
    get_text = list(BeautifulSoup(playground.view.value, "html.parser").strings)
    assert get_text[get_text.index("fluent 通顺的续写") + 1] == "the cat sat up"


def test_the_playground_marks_the_words_that_the_model_lacks(train):
    playground = Playground(train(["a cat"]), "a cat")
    assert "<mark" not in playground.view.value
    playground.prefix.value = f"a {HOSTILE} cat dog"
    page = BeautifulSoup(playground.view.value, "html.parser")
    assert [mark.text for mark in page.find_all("mark")] == [HOSTILE, "dog"]
