"""Reduced versions of the second edition's sections, with the batch limit and simulated GPUs."""

import numpy as np
import pytest
from PIL import Image

from d2l_ext.environment import wheels

pytestmark = pytest.mark.skipif(not wheels.get_mxnet_wheel(), reason="needs real MXNet")

CELLS = {
    "imports": """
from d2l import mxnet as d2l
from mxnet import gluon, np, npx
npx.set_np()
train_iter, test_iter = d2l.load_data_fashion_mnist(8)
net, loss = gluon.nn.Dense(10), gluon.loss.SoftmaxCrossEntropyLoss()
net.initialize()
trainer = gluon.Trainer(net.collect_params(), "sgd")
print(type(train_iter).__name__, type(next(iter(train_iter))[0]).__name__)
""",
    "another framework": "#@tab pytorch, paddle\nimport no_such_framework",
    "the package's train_ch3": """#@tab all
d2l.train_ch3(net, train_iter, test_iter, loss, 1, trainer)
""",
    "a cell's train_ch3": """
def train_ch3(loss):
    print("trained")
    assert loss < 0.5
train_ch3(2)
""",
    "five points": """
d2l.train_ch6(net, train_iter, test_iter, 1, 0.1, d2l.try_gpu())
trainer = gluon.Trainer(net.collect_params(), "sgd")
d2l.train_ch13(net, train_iter, test_iter, loss, trainer, 1, [d2l.try_gpu()])
""",
    "no points": """
rows = d2l.load_array((np.ones((50, 2)), np.ones(50)), 5)
d2l.train_concise_ch11("sgd", {}, rows)
d2l.plot(*([part] for part in d2l.train_ch11(lambda *_: None, None, None, rows, 2)))
""",
    "plots": """
x, y = np.meshgrid(np.arange(3), np.arange(3))
d2l.plt.figure().add_subplot(projection="3d").plot_wireframe(x, y, x * y, rstride=1)
d2l.plt.figure().add_subplot(projection="3d").plot_surface(x, y, x * y)
d2l.plt.figure()
d2l.plt.bar(x[0], x[0])
d2l.show_trace_2d(lambda a, b: a**2 + b**2, [(0, 0), (1, 1)])
""",
    "pandas": """#@tab mxnet,pytorch
import pandas as pd
table = pd.DataFrame({"rooms": [1, None, 3], "alley": ["Pave", None, None]})
print("filled", np.array(pd.get_dummies(table.fillna(table.mean()), dummy_na=True).values)[1])
""",
}


@pytest.mark.slow
def test_markdown_section_runs_with_batch_limit(d2l_ext, read_notebook_output, tmp_path):
    fences = (f"```{{.python .input}}\n{code.strip()}\n```\n" for code in CELLS.values())
    (tmp_path / "section.md").write_text("\n".join(fences))
    options = "--max-batches", 2, "--simulate-gpus", 2, "-o", "out"
    result = d2l_ext("run", "section.md", *options, cwd=tmp_path)
    assert result.stdout.startswith("passed"), result.stdout
    assert result.stdout.endswith("cut short\n")
    shown = read_notebook_output(tmp_path / "out/section.ipynb")
    for part in (
        "ImageBatches ndarray",
        "trained",
        "on [cpu(1)]",
        "loss: nan",
        "filled [2. 0. 1.]",
    ):
        assert part in shown


def test_package_without_batch_limit(python):
    python("""
        import d2l_ext, numpy, pytest
        from d2l import mxnet as d2l
        from mxnet import autograd, np, npx
        assert d2l.train_ch3.__code__.co_filename.endswith("mxnet.py")  # With its asserts.
        with pytest.raises(AttributeError, match="D2L_EXT_EDITION=english"):
            d2l.Module
        npx.set_np()
        X, y = np.arange(12).reshape(3, 4), np.array([3, 0, 1], dtype="int32")
        X.attach_grad()
        for rows in range(3), range(2, -1, -1), [0, 1, 2], [2, 2, 0]:
            with autograd.record():
                picked = X[rows, y]
            picked.backward()
            expected = numpy.zeros((3, 4))
            expected[rows, y.asnumpy()] = 1
            assert picked.tolist() == X.asnumpy()[rows, y.asnumpy()].tolist()
            assert X.grad.tolist() == expected.tolist()
        with pytest.raises(IndexError):
            X[range(3), y + 9].asnumpy()
    """)


ANIMATOR_SCRIPT = """
from d2l import mxnet as d2l
from mxnet import np, npx
npx.set_np()
animator = d2l.Animator(legend=["loss", "accuracy"], fmts=["r-", "b-"], xlim=[1, 3], ylim=[0, 1])
for epoch in range(1, 4):
    animator.add(epoch, [np.array(1 / epoch), None if epoch < 3 else 0.5])
    if epoch == 1:
        d2l.plot([1, 2], [3, 4])
"""


@pytest.mark.slow
def test_script_saves_last_animator_frame_and_prints_its_values(d2l_ext, tmp_path):
    (tmp_path / "curves.py").write_text(ANIMATOR_SCRIPT)
    assert d2l_ext("run", "curves.py", "-o", "out", cwd=tmp_path).returncode == 0
    log = (tmp_path / "out/curves.log").read_text()
    assert log.endswith("animation-1.png ends at loss 0.3333, accuracy 0.5\n")
    assert "\x1b" not in log
    animation, plot = sorted((tmp_path / "out/curves-figures").iterdir())
    assert (animation.name, plot.name) == ("animation-1.png", "plot-1.png")
    # The first frame has one point and no line, so only a later one has red on the left.
    pixels = np.asarray(Image.open(animation).convert("RGB"))
    assert (pixels[:, : pixels.shape[1] // 3] == [255, 0, 0]).all(axis=2).any()
