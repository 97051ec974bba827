"""Train on the torch engine from source, on the Python and PyTorch that many GPU hosts have."""

import ast
import sys
from pathlib import Path

import d2l_ext as d2l

assert sys.version_info[:2] == (3, 12), sys.version
for directory in ("d2l_ext", "benchmarks", "tests/d2l_ext"):
    for path in Path(directory).rglob("*.py"):
        ast.parse(path.read_bytes(), path)

d2l.seed(1)
ctx = d2l.select_device()
train_iter, test_iter = d2l.load_data_fashion_mnist(256, ctx=ctx)
[epoch] = d2l.SoftmaxRegression(784, 10, ctx).fit(train_iter, test_iter, num_epochs=1)
assert epoch.test_acc > 0.75, epoch

from mxnet import gluon  # noqa: E402 (after d2l_ext, which makes it importable)

net = gluon.nn.HybridSequential()
net.add(gluon.nn.Conv2D(4, 5, strides=3), gluon.nn.BatchNorm(), gluon.nn.Dense(10))
net.initialize(ctx=ctx)
net.hybridize()
trainer = gluon.Trainer(net.collect_params(), "adam")
[epoch] = d2l.train_ch5(net, train_iter, test_iter, 256, trainer, ctx, 1)
assert epoch.test_acc > 0.7, epoch
assert sys.modules["torch"].__version__.startswith("2.11.")
