"""The processes that `benchmarks.softmax` times. Each imports only what its own side needs."""

import gzip
import inspect
import io
import json
import multiprocessing
import os
import re
import sys
import time
import zlib
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

DATA = Path(__file__).parents[1] / "data" / "fashion-mnist"
SEED, NUM_EPOCHS, BATCH_SIZE, LR = 1, 5, 256, 0.1

Report = tuple[float, Any]  # Seconds, and an answer to compare with the other side's.


def _import_d2lzh(side: str) -> Any:
    """Import patched d2lzh, or stock d2lzh with only the import shims and the bundled data."""
    from d2l_ext.compat import import_hooks
    from d2l_ext.compat.versions import version_shims
    from d2l_ext.environment import wheels

    if side == "stock":
        if wheel := wheels.get_mxnet_wheel():
            sys.path.append(str(wheel.directory))
        if sys.platform == "linux":  # Its workers cannot import MXNet without the shims.
            multiprocessing.set_start_method("fork")
        sys.meta_path[:] = [f for f in sys.meta_path if type(f).__module__ != import_hooks.__name__]
        with version_shims.provide_removed_numpy_names(), version_shims.provide_distutils_version():
            from mxnet.gluon.data.vision import datasets
        from IPython import display

        version_shims.restore_set_matplotlib_formats(display)
        datasets.download = lambda url, **_: DATA / url.rpartition("/")[2]
    import d2lzh

    np.random.seed(SEED)
    d2lzh.mx.random.seed(SEED)
    return d2lzh


def cells(side: str, notebook: str) -> Report:
    _import_d2lzh(side).plt.switch_backend("agg")
    # Stock d2lzh leaves its last figure undrawn outside a notebook, so do not save it here.
    if side == "patched":
        vars(sys.modules["d2l_ext.plotting.book"])["finish_figure"] = lambda *_: None
    namespace: dict[str, Any] = {}
    for cell in json.loads(Path(notebook).read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            start = time.perf_counter()
            with redirect_stdout(io.StringIO()) as output:
                exec("".join(line for line in cell["source"] if line[0] != "%"), namespace)
            if "epoch" in output.getvalue():
                figures = [float(number) for number in re.findall(r"\d\.\d+", output.getvalue())]
                report = time.perf_counter() - start, figures
    return report


def _import_d2l(side: str, edition_name: str) -> tuple[Any, Any]:
    """Return `mxnet` and that edition's `d2l.mxnet`, which renders frames as in a notebook."""
    from d2l_ext.book.edition_selection import EDITIONS
    from d2l_ext.environment import wheel_installer

    wheel_installer.install_wheel(package := EDITIONS[edition_name].package)
    os.environ["D2L_EXT_EDITION"] = edition_name
    if side == "stock":
        sys.path.insert(0, str(package.directory))
    mx = _import_d2lzh(side).mx
    from d2l import mxnet as d2l

    d2l.plt.switch_backend("agg")
    d2l.display.display = inspect.unwrap(d2l.display.display)
    mx.npx.set_np()
    return mx, d2l


def _render_last_frame(d2l: Any, start: float) -> Report:
    """Display the figure, as Jupyter does when a cell ends; report its three final curves."""
    d2l.display.display(d2l.plt.gcf())
    seconds = time.perf_counter() - start
    return seconds, [float(y) for line in d2l.plt.gca().lines[-3:] for y in line.get_ydata()]


def second_edition(side: str) -> Report:
    """The model of that edition's section 3.6, trained by its package's `train_ch3`."""
    mx, d2l = _import_d2l(side, "second")
    W, b = mx.np.random.normal(0, 0.01, (784, 10)), mx.np.zeros(10)
    W.attach_grad()
    b.attach_grad()

    def net(X: Any) -> Any:
        scores = mx.np.exp(mx.np.dot(X.reshape(-1, 784), W) + b)
        return scores / scores.sum(1, keepdims=True)

    def loss(y_hat: Any, y: Any) -> Any:
        return -mx.np.log(y_hat[range(len(y)), y])

    iterators, start = d2l.load_data_fashion_mnist(BATCH_SIZE), time.perf_counter()
    d2l.train_ch3(net, *iterators, loss, 10, lambda size: d2l.sgd([W, b], LR, size))
    return _render_last_frame(d2l, start)


def english_edition(side: str) -> Report:
    """The model of that edition's section 4.4, trained for three of its ten epochs."""
    mx, d2l = _import_d2l(side, "english")

    class Model(d2l.Classifier):  # type: ignore[name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.W, self.b, self.lr = mx.np.random.normal(0, 0.01, (784, 10)), mx.np.zeros(10), LR
            self.W.attach_grad()
            self.b.attach_grad()

        def forward(self, X: Any) -> Any:
            scores = mx.np.exp(mx.np.dot(X.reshape(-1, 784), self.W) + self.b)
            return scores / scores.sum(1, keepdims=True)

        def loss(self, y_hat: Any, y: Any) -> Any:
            return -mx.np.log(y_hat[list(range(len(y_hat))), y]).mean()

    start = time.perf_counter()
    d2l.Trainer(max_epochs=3).fit(Model(), d2l.FashionMNIST(BATCH_SIZE))
    return _render_last_frame(d2l, start)


def iterate(side: str, resize: str) -> Report:
    train_iter, _ = _import_d2lzh(side).load_data_fashion_mnist(BATCH_SIZE, int(resize) or None)
    start = time.perf_counter()
    for X, y in train_iter:
        X.wait_to_read()
        y.wait_to_read()
    return time.perf_counter() - start, [zlib.crc32(array.asnumpy()) for array in (X, y)]


def _model() -> Any:
    import d2l_ext as d2l

    d2l.seed(SEED)
    return d2l.SoftmaxRegression(784, 10)


def prepare(start_file: str) -> Report:
    """Save our initial weights for PyTorch to start from."""
    np.savez(start_file, W=_model().W.asnumpy())
    return 0, None


def fit() -> Report:
    import d2l_ext as d2l

    net, iterators = _model(), d2l.load_data_fashion_mnist(BATCH_SIZE)
    start = time.perf_counter()
    history = net.fit(*iterators, NUM_EPOCHS, LR, verbose=False)
    return time.perf_counter() - start, [epoch[1:4] for epoch in history]


def torch(start_file: str, threads: str) -> Report:
    """Eager PyTorch on preloaded float tensors, with no module, optimizer or loader to pay for."""
    import torch

    def read(name: str, header: int) -> Any:
        content = gzip.decompress((DATA / f"{name}-ubyte.gz").read_bytes())
        return torch.from_numpy(np.frombuffer(content, np.uint8, offset=header).copy())

    torch.set_num_threads(int(threads))
    X, X_test = (read(f"{s}-images-idx3", 16).reshape(-1, 784) / 255 for s in ("train", "t10k"))
    y, y_test = (read(f"{s}-labels-idx1", 8).long() for s in ("train", "t10k"))
    W: Any = torch.from_numpy(np.load(start_file)["W"]).requires_grad_()
    b: Any = torch.zeros(10, requires_grad=True)
    np.random.seed(SEED)
    history, start = [], time.perf_counter()
    for _ in range(NUM_EPOCHS):
        loss_sum, correct = 0.0, 0
        for rows in torch.from_numpy(np.random.permutation(len(y))).split(BATCH_SIZE):
            logits, labels = torch.addmm(b, X.index_select(0, rows), W), y[rows]
            loss = torch.nn.functional.cross_entropy(logits, labels, reduction="sum")
            loss.backward()
            with torch.no_grad():
                for param in (W, b):
                    param.sub_(param.grad, alpha=LR / BATCH_SIZE)
                    param.grad = None
                loss_sum += loss.item()
                correct += (logits.argmax(1) == labels).sum().item()
        with torch.no_grad():
            test_acc = (torch.addmm(b, X_test, W).argmax(1) == y_test).float().mean().item()
        history.append([loss_sum / len(y), correct / len(y), test_acc])
    return time.perf_counter() - start, history


if __name__ == "__main__":
    seconds, answer = globals()[sys.argv[1]](*sys.argv[2:])
    print()  # IPython's `clear_output` leaves its line open.
    print(json.dumps({"seconds": seconds, "answer": answer}))
