"""`python -m benchmarks.softmax_bands [CALIBRATION VALIDATION]`: each softmax figure's range.

Trains the chapter's model from many seeds in plain NumPy, on the revision of Fashion-MNIST that
`d2l_ext` selects; it shares no other code with it. CALIBRATION seeds set the bands, and VALIDATION
further seeds show how often a correct run leaves them. The default is 2,000 of each.
"""

import gzip
import json
import sys
from pathlib import Path

import numpy as np

from d2l_ext.datasets.fashion_mnist_revisions import describe_revision, select_revision

NUM_EPOCHS, BATCH_SIZE, LR = 5, 256, 0.1
BLOCK_SIZE = 32  # OpenBLAS multiplies matrices of this many rows without packing them first.
METRICS = ["untrained_acc"] + [
    f"history[{epoch}].{name}"
    for epoch in range(NUM_EPOCHS)
    for name in ("loss", "train_acc", "test_acc")
]

# A run must pass 16 figures at once, so the 0.5% and 99.5% quantiles alone would fail one run in
# seven. Each is moved this many times as far from the median, which keeps a long tail long.
STRETCH = 1.7

Split = tuple[np.ndarray, np.ndarray]


def read_split(directory: Path, split: str) -> Split:
    def read_values(name: str, header: int) -> np.ndarray:
        content = gzip.decompress((directory / f"{split}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return read_values("images-idx3", 16).reshape(-1, 784), read_values("labels-idx1", 8)


def train(seed: int, training: Split, test: Split) -> list[list[float]]:
    """Return the loss, the training accuracy and the test accuracy of each epoch."""
    (X, y), (X_test, y_test) = training, test
    random = np.random.default_rng(seed)
    W, b = random.normal(0, 0.01, (784, 10)).astype(np.float32, "F"), np.zeros(10, np.float32)
    history = []
    for _ in range(NUM_EPOCHS):
        loss, correct = 0.0, 0
        for rows in np.split(random.permutation(len(y)), range(BATCH_SIZE, len(y), BATCH_SIZE)):
            blocks = X[rows].astype(np.float32).reshape(-1, BLOCK_SIZE, 784)
            true = (np.arange(len(rows)), y[rows])
            p = np.exp((blocks @ W).reshape(-1, 10) / 255 + b)
            p /= p.sum(axis=1, keepdims=True)
            loss -= float(np.log(p[true]).sum())
            correct += int((p.argmax(axis=1) == y[rows]).sum())
            p[true] -= 1  # Now the gradient of the loss with respect to the logits.
            gradient = (p.reshape(-1, BLOCK_SIZE, 10).mT @ blocks).sum(axis=0).T
            W -= LR / BATCH_SIZE / 255 * gradient
            b -= LR / BATCH_SIZE * p.sum(axis=0)
        test_acc = ((X_test @ W / 255 + b).argmax(axis=1) == y_test).mean()
        history.append([loss / len(y), correct / len(y), float(test_acc)])
    return history


def compute_untrained_accuracy(seed: int, test: Split) -> float:
    W = np.random.default_rng(seed).normal(0, 0.01, (784, 10)).astype(np.float32)
    return float(((test[0] @ W).argmax(axis=1) == test[1]).mean())


def print_bands(runs: np.ndarray, calibration_count: int) -> None:
    """Print the bands of `runs`, which has a row per seed and a column for each of `METRICS`."""
    calibration, validation = np.split(runs, [calibration_count])
    quantiles = np.quantile(calibration, [0.005, 0.5, 0.995], axis=0)
    low, median, high = (quantiles[1] + STRETCH * (quantiles - quantiles[1])).clip(0).round(4)
    for name, expected, *band in zip(METRICS, median, low, high, strict=True):
        print(name, json.dumps({"expected": expected, "band": band}))
    outside = ((validation < low) | (validation > high)).any(axis=1).sum()
    print(f"{outside} of {len(validation)} further seeds leave a band")


def main(calibration_count: str = "2000", validation_count: str = "2000") -> None:
    revision, directory = select_revision()
    print(describe_revision(revision))
    training, (images, labels) = read_split(directory, "train"), read_split(directory, "t10k")
    test = images.astype(np.float32), labels
    runs = [
        [compute_untrained_accuracy(seed, test), *np.ravel(train(seed, training, test))]
        for seed in range(int(calibration_count) + int(validation_count))
    ]
    print_bands(np.array(runs), int(calibration_count))


if __name__ == "__main__":
    main(*sys.argv[1:])
