"""Reduced versions of the English edition's sections, and its patched helpers."""

from types import SimpleNamespace

import pytest
from IPython import display
from IPython.core.inputtransformer2 import TransformerManager
from matplotlib import pyplot as plt

from d2l_ext.book import tabs
from d2l_ext.plotting import animation, progress_board

CELLS = [
    "!pip install ..  # installing d2l\n!pip install -U mxnet-cu112==1.9.1\n",
    "%load_ext d2lbook.tab\ntab.interact_select(['mxnet', 'pytorch'])",
    "%matplotlib inline",
    "%%tab pytorch, jax\nimport no_such_framework",
    """%%tab mxnet, pytorch
from d2l import mxnet as d2l
from mxnet import np, npx
npx.set_np()
if tab.selected('mxnet', 'jax') and not tab.selected(['pytorch']):
    data, model = d2l.FashionMNIST(8, resize=(14, 14)), d2l.SoftmaxRegression(10, 0.1)
d2l.Trainer(max_epochs=2, num_gpus=1).fit(model, data)
print({name: len(curve) for name, curve in model.board.data.items()})
""",
    """%%tab all
from mxnet.gluon.data import DataLoader
for size in (28, 28), (20, 30):
    data = d2l.FashionMNIST(8, size)
    batch, expected = next(iter(data.val_dataloader())), next(iter(DataLoader(data.val, 8)))
    for actual, reference in zip(batch, expected):
        assert actual.dtype == reference.dtype and actual.tolist() == reference.tolist()
print(type(data.val_dataloader()).__name__)
data.val, data.num_workers = data.val.take(16), 0
print(type(data.val_dataloader()).__name__)
d2l.plt.stem([0, 1], [1, 2], use_line_collection=True)
print(np.arange(6).reshape(2, 3)[[0, 1], np.array([2, 0], dtype='int32')])
d2l.plt.figure()
d2l.show_trace_2d(lambda a, b: a * b, [(-5, -2), (np.array([-4]), np.array([-1]))])
print(d2l.plt.gca().lines[0].get_xydata().tolist())
""",
]


@pytest.mark.slow
def test_section_runs_with_batch_limit(d2l_ext, write_notebook, read_notebook_output, tmp_path):
    write_notebook(tmp_path / "section.ipynb", *CELLS)
    options = "--max-batches", 2, "--simulate-gpus", 2, "-o", "out"
    result = d2l_ext("run", "section.ipynb", *options, cwd=tmp_path, PIP_NO_INDEX="1")
    assert result.stdout.startswith("passed"), result.stdout
    assert "skipped the book's `pip install`" in result.stderr
    assert "English edition's d2l 1.0.3, from the document's contents" in result.stderr
    shown = read_notebook_output(tmp_path / "out/section.ipynb")
    assert "{'train_loss': 2, 'val_loss': 2, 'val_acc': 2}\n<Figure" in shown
    assert "ImageBatches\nDataLoader\n[2. 3.]" in shown
    assert "[[-5.0, -2.0], [-4.0, -1.0]]" in shown


def test_tab_magic_in_a_shell():
    manager = TransformerManager()
    tabs.patch_shell(SimpleNamespace(input_transformers_cleanup=manager.cleanup_transforms))
    assert manager.transform_cell("\n%%tab jax,mxnet\nx = 1") == "x = 1\n"
    assert not manager.transform_cell("%%tab jax\nx = 1").strip()


def test_progress_board_keeps_one_line_per_curve_and_limits_frames(monkeypatch):
    frames = []
    monkeypatch.setattr(display, "display", frames.append)
    monkeypatch.setattr(animation, "_FRAME_INTERVAL_SECONDS", 1000)
    board = SimpleNamespace(xlabel="x", ylabel=None, xlim=[0, 9], ylim=None, fig=None, axes=None)
    vars(board).update(xscale="linear", yscale="log", figsize=(2, 2), display=True)
    vars(board).update(ls=["-", ":"], colors=["C0", "C1"])
    for x in range(1, 6):
        progress_board.draw(board, x, 10 * x, "a", every_n=2)
        progress_board.draw(board, x, 1, "b", every_n=5)
    [axes] = board.fig.axes
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[1.5, 15], [3.5, 35]], [[3, 1]]]
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["a", "b"]
    assert frames == [board.fig]

    plt.close(board.fig)  # As Jupyter does at the end of a cell.
    progress_board.draw(board, 7, 70, "a", every_n=2)
    assert frames[1].axes[0].lines[0].get_ydata().tolist() == [15, 35, 60]
