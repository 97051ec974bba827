"""`python -m benchmarks.book_image_seeds`: the variation over seeds of three image classifiers.

They are the first edition's, implemented again in plain PyTorch. Their final metrics for each seed
go to `book_image_seeds.json`, from which `book_ranges` takes its deviations.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from d2l_ext.datasets.fashion_mnist import read_split

EPOCH_COUNT, BATCH_SIZE = 5, 256


class Experiment(NamedTuple):
    make_layers: Callable[[], list[nn.Module]]
    initialize: Callable[[Tensor], object]
    lr: float
    seed_count: int


def make_lenet_layers() -> list[nn.Module]:
    return [
        *(nn.Conv2d(1, 6, 5), nn.Sigmoid(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.Sigmoid(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(256, 120), nn.Sigmoid(), nn.Linear(120, 84), nn.Sigmoid(), nn.Linear(84, 10)),
    ]


def initialize_normal(weight: Tensor) -> None:
    nn.init.normal_(weight, std=0.01)


EXPERIMENTS = {
    "softmax": Experiment(lambda: [nn.Flatten(), nn.Linear(784, 10)], initialize_normal, 0.1, 12),
    "mlp": Experiment(
        lambda: [nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10)],
        initialize_normal,
        0.5,
        12,
    ),
    "lenet": Experiment(make_lenet_layers, nn.init.xavier_uniform_, 0.9, 4),
}


def load_split(train: bool) -> tuple[Tensor, Tensor]:
    images, labels = read_split(train)
    return torch.tensor(images)[:, None] / 255, torch.tensor(labels).long()


def run_seed(
    experiment: Experiment, seed: int, splits: list[tuple[Tensor, Tensor]]
) -> dict[str, float]:
    (X, y), (X_test, y_test) = splits
    torch.manual_seed(seed)
    net = nn.Sequential(*experiment.make_layers())
    for parameter in net.parameters():
        (experiment.initialize if parameter.ndim > 1 else nn.init.zeros_)(parameter)
    net = net.to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(net.parameters(), experiment.lr)
    for _ in range(EPOCH_COUNT):
        loss_sum = correct_count = 0.0
        for rows in torch.randperm(len(y)).split(BATCH_SIZE):
            logits = net(X.index_select(0, rows))
            loss = nn.functional.cross_entropy(logits, y[rows], reduction="sum")
            optimizer.zero_grad()
            (loss / BATCH_SIZE).backward()
            optimizer.step()
            loss_sum += loss.item()
            correct_count += (logits.argmax(1) == y[rows]).sum().item()
    with torch.no_grad():
        logits = torch.cat([net(batch) for batch in X_test.split(BATCH_SIZE)])
    metrics = {
        "loss": loss_sum / len(y),
        "train_acc": correct_count / len(y),
        "test_loss": nn.functional.cross_entropy(logits, y_test).item(),
        "test_acc": (logits.argmax(1) == y_test).float().mean().item(),
    }
    return {name: round(value, 4) for name, value in metrics.items()}


def main() -> None:
    splits, lines = [load_split(train=True), load_split(train=False)], []
    for name, experiment in EXPERIMENTS.items():
        runs = [run_seed(experiment, seed, splits) for seed in range(experiment.seed_count)]
        samples = {metric: [run[metric] for run in runs] for metric in runs[0]}
        lines.append(f"{json.dumps(name)}: {json.dumps(samples)}")
        print(lines[-1], flush=True)
    Path(__file__).with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
