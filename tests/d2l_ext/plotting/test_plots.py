from pathlib import Path

import numpy as np
import pytest

import d2l_ext as d2l

nd, plt = d2l.nd, d2l.plt


def read_saved_paths(capsys):
    return [Path(line.split(" to ", 1)[1]) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(("rows", "columns", "count"), [(1, 1, 1), (1, 2, 2), (2, 1, 2), (2, 2, 3)])
def test_show_images_in_any_grid(rows, columns, count):
    axes = d2l.show_images(nd.zeros((count, 4, 4, 3)), rows, columns)
    assert axes.shape == (rows, columns)
    assert sum(len(ax.images) for ax in axes.flat) == count


@pytest.mark.filterwarnings("error")
def test_one_fashion_image_with_a_chinese_title():
    d2l.show_fashion_mnist(nd.zeros((1, 1, 28, 28)), ["短靴"])
    assert [ax.get_title() for ax in plt.gcf().axes] == ["短靴"]


@pytest.mark.parametrize("kind", [list, np.array, nd.array])
def test_semilogy_on_any_sequence_without_a_legend(kind):
    d2l.semilogy(range(2), kind([1, 2]), "x", "y", kind([0, 1]), kind([3, 4]))
    assert [line.get_ydata().tolist() for line in plt.gca().lines] == [[1, 2], [3, 4]]


def test_headless_figures_are_saved_once_under_unique_names(capsys):
    d2l.show_trace_2d(lambda x1, x2: x1**2 + x2**2, [(0, 0), (-1, -1)])
    plt.show()
    for _ in range(2):
        plt.plot([1, 2])
        plt.show()
    paths = read_saved_paths(capsys)
    assert sorted(paths) == sorted(Path("figures").resolve().iterdir())
    assert len(paths) == 3


def test_later_drawing_on_returned_axes_is_saved(capsys):
    axes = d2l.show_images(nd.zeros((1, 8, 8, 3)), 1, 1)
    d2l.show_bboxes(axes[0, 0], nd.array([[1, 1, 5, 5]]), colors="r")
    plt.show()
    (path,) = read_saved_paths(capsys)
    assert (plt.imread(path) == [1, 0, 0, 1]).all(axis=2).any()


def get_captions(ax):
    return [text.get_text() for text in ax.texts]


def test_only_mistakes_are_marked():
    X, y = next(iter(d2l.load_data_fashion_mnist(3)[1]))
    ax = d2l.plot_predictions(X, y, nd.eye(10)[[9, 0, 1]])
    assert get_captions(ax) == ["ankle boot", "✗ t-shirt\n(is pullover)", "trouser"]
    assert len(ax.patches) == 1


@pytest.mark.parametrize("num_classes", [3, 10])
def test_other_datasets_get_numeric_class_names(num_classes):
    X, y = nd.random.uniform(shape=(3, 784)), nd.arange(3)
    assert get_captions(d2l.plot_predictions(X, y, nd.eye(3, num_classes))) == ["0", "1", "2"]
    assert get_captions(d2l.plot_predictions(X, y, y, classes=np.array([*"abc"]))) == [*"abc"]
    assert get_captions(d2l.plot_weights(nd.ones((4, num_classes))))[:3] == ["0", "1", "2"]
    assert d2l.plot_confusion(np.eye(num_classes)).get_xticklabels()[0].get_text() == "0"


@pytest.mark.parametrize("label", [-1, 10, 2.5, np.nan])
def test_invalid_label_is_rejected(label):
    with pytest.raises(ValueError, match="0 to 9"):
        d2l.get_fashion_mnist_labels([0, label])


def test_confusion_has_true_classes_in_rows():
    ax = d2l.plot_confusion([[5, 2], [0, 7]], ["a", "$b^$"])
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "5", (1, 0): "2", (1, 1): "7"}


def test_weights_are_one_image_for_each_column():
    ax = d2l.plot_weights(nd.arange(8).reshape((4, 2)))
    assert [image.get_array().tolist() for image in ax.images] == [
        [[0, 2], [4, 6]],
        [[1, 3], [5, 7]],
    ]


def test_history_curves():
    axes = d2l.plot_history([d2l.Epoch(1, 0.9, 0.5, 0.4, 1), d2l.Epoch(2, 0.7, 0.6, 0.3, 1)])
    curves = [list(line.get_ydata()) for ax in axes for line in ax.lines]
    assert curves == [[0.9, 0.7], [0.5, 0.6], [0.4, 0.3]]
