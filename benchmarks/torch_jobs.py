"""The script that times the same networks in eager PyTorch.

Epochs run on the trainers and loaders of the book's PyTorch edition (`d2l.torch`), as readers run
them, but with its plotting switched off.
"""

import gzip
import sys
import tempfile
import time
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import nn

from benchmarks import engine_workloads as workloads
from benchmarks.engine_workloads import HIDDEN_SIZE, IMAGE_WORKLOADS, VOCABULARY_SIZE
from d2l_ext import resources
from d2l_ext.book import second_edition
from d2l_ext.environment import wheel_installer


def make_lenet() -> list[nn.Module]:
    layers = [nn.Conv2d(1, 6, 5), nn.Sigmoid(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(6, 16, 5), nn.Sigmoid(), nn.MaxPool2d(2), nn.Flatten()]
    return [
        *layers,
        nn.Linear(256, 120),
        nn.Sigmoid(),
        nn.Linear(120, 84),
        nn.Sigmoid(),
        nn.Linear(84, 10),
    ]


def make_alexnet() -> list[nn.Module]:
    layers = [nn.Conv2d(1, 96, 11, 4), nn.ReLU(), nn.MaxPool2d(3, 2)]
    layers += [nn.Conv2d(96, 256, 5, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)]
    for inputs, outputs in (256, 384), (384, 384), (384, 256):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU()]
    layers += [nn.MaxPool2d(3, 2), nn.Flatten()]
    for inputs in 6400, 4096:
        layers += [nn.Linear(inputs, 4096), nn.ReLU(), nn.Dropout(0.5)]
    return [*layers, nn.Linear(4096, 10)]


def make_normalized_convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        first = make_normalized_convolution(inputs, outputs, 3, stride)
        second = make_normalized_convolution(outputs, outputs, 3, 1)
        self.path = nn.Sequential(first, nn.ReLU(), second)
        self.skip = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, X: Any) -> Any:
        return (self.path(X) + self.skip(X)).relu()


def make_resnet() -> list[nn.Module]:
    widths = 64, 64, 64, 128, 128, 256, 256, 512, 512
    stem = make_normalized_convolution(1, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 10)
    return [*stem, *map(Residual, widths, widths[1:]), *head]


NETWORKS = {"LeNet": make_lenet, "AlexNet": make_alexnet, "ResNet-18": make_resnet}


def get_device(name: str) -> torch.device:
    return torch.device("cuda" if name == "gpu" and torch.cuda.is_available() else "cpu")


def time_steps(device_name: str, name: str, count: int) -> tuple[float, float]:
    device, (batch_size, size, learning_rate) = get_device(device_name), IMAGE_WORKLOADS[name]
    net = nn.Sequential(*NETWORKS[name]()).to(device)
    optimizer = torch.optim.SGD(net.parameters(), learning_rate)
    X = torch.rand(batch_size, 1, size or 28, size or 28, device=device)
    y = torch.randint(10, (batch_size,), device=device)
    torch.backends.cudnn.benchmark = True

    def run_step() -> float:
        optimizer.zero_grad()
        (loss := nn.functional.cross_entropy(net(X), y)).backward()
        optimizer.step()
        return loss.item()

    return workloads.time_steps(run_step, count)


def train_gru(d2l: Any, device: torch.device, epoch_count: int) -> None:
    def make_parameters(*_: object) -> list[torch.Tensor]:
        shapes = workloads.GRU_SHAPES
        return [(torch.randn(shape, device=device) / 100).requires_grad_() for shape in shapes]

    def run_gru(*arguments: Any) -> Any:
        outputs, state = workloads.make_gru(torch.mm, torch.sigmoid, torch.tanh)(*arguments)
        return torch.cat(outputs), state

    def make_state(batch_size: int, size: int, device: torch.device) -> Any:
        return (torch.zeros(batch_size, size, device=device),)

    def update(batch_size: int) -> None:
        d2l.sgd(net.params, 1, batch_size)

    net = d2l.RNNModelScratch(
        VOCABULARY_SIZE, HIDDEN_SIZE, device, make_parameters, make_state, run_gru
    )
    sizes = workloads.RNN_BATCH_SIZE, workloads.RNN_STEP_COUNT
    for _ in range(epoch_count):
        batches = d2l.seq_data_iter_sequential(workloads.CORPUS, *sizes)
        d2l.train_epoch_ch8(net, batches, nn.CrossEntropyLoss(), update, device, False)


def time_epochs(device_name: str, name: str, count: int) -> tuple[float, float]:
    wheel_installer.install_wheel(second_edition.EDITION.package)
    sys.path.insert(0, str(second_edition.EDITION.package.directory))
    d2l, device = import_module("d2l.torch"), get_device(device_name)
    torch.ones(1, device=device).item()  # Starts the device.
    if name == "GRU":
        start = time.perf_counter()
        train_gru(d2l, device, count)
        return (time.perf_counter() - start) / count, 0
    batch_size, size, learning_rate = IMAGE_WORKLOADS[name]
    with tempfile.TemporaryDirectory() as book:
        (raw := Path(book, "data/FashionMNIST/raw")).mkdir(parents=True)
        for path in (resources.DATA / "fashion-mnist").glob("*.gz"):
            (raw / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        with chdir(raw.parents[1]):  # It reads ../data.
            iterators = d2l.load_data_fashion_mnist(batch_size, size)
    net = nn.Sequential(*NETWORKS[name]())
    with mock.patch.object(d2l, "Animator") as animator:
        start = time.perf_counter()
        d2l.train_ch6(net, *iterators, count, learning_rate, device)
        return (time.perf_counter() - start) / count, animator().add.call_args.args[1][2]


if __name__ == "__main__":
    workloads.run_job({"steps": time_steps, "epochs": time_epochs})
