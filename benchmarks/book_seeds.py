"""The variation over seeds of the book's sections on synthetic data, for `book_ranges`.

These sections draw their data or their whole result from MXNet's default seed, so the authors'
builds show none of that variation. Each experiment is implemented again here in NumPy, sharing no
training code with `d2l_ext`. The first axis of every array is the seed.
"""

import functools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import factorial

from d2l_ext.reproduction.cell_metrics import compute_mean_loss

SEED_COUNT = 2000

type Samples = dict[str, np.ndarray]  # Each metric's value for every seed.
type Parameters = tuple[np.ndarray, np.ndarray]  # A linear model's weights and bias.
type Experiment = Callable[[np.random.Generator], Samples]


def draw_normal(rng: np.random.Generator, scale: float, *shape: int) -> np.ndarray:
    return scale * rng.standard_normal((SEED_COUNT, *shape), np.float32)


def draw_default_weights(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.uniform(-0.07, 0.07, (SEED_COUNT, count)).astype(np.float32)  # Gluon's default.


def predict(X: np.ndarray, w: np.ndarray) -> Any:
    return np.einsum("sbi,si->sb", X, w)


def train_linear(
    rng: np.random.Generator,
    X: np.ndarray,
    y: np.ndarray,
    w: np.ndarray,
    *,
    lr: float,
    epoch_count: int,
    batch_size: int = 10,
    decay: float = 0,
    has_bias: bool = True,
    history: list[Parameters] | None = None,
) -> Parameters:
    """Return the weights and the bias after minibatch SGD on half the squared error.

    Their values after each epoch are appended to `history`, if there is one.
    """
    b = np.zeros((SEED_COUNT, 1), np.float32)
    for _ in range(epoch_count):
        for rows in rng.permutation(y.shape[1]).reshape(-1, batch_size):
            batch = X.take(rows, axis=1)
            error = (predict(batch, w) + b - y[:, rows]) / batch_size
            w = (1 - lr * decay) * w - lr * np.einsum("sb,sbi->si", error, batch)
            b -= has_bias * lr * error.sum(1, keepdims=True)
        if history is not None:
            history.append((w, b.copy()))
    return w, b


def compute_loss(X: np.ndarray, y: np.ndarray, w: np.ndarray, b: np.ndarray) -> Any:
    return ((predict(X, w) + b - y) ** 2).mean(1) / 2


def name_elements(name: str, vectors: np.ndarray) -> Samples:
    return {f"{name}[{index}]": values for index, values in enumerate(vectors.T)}


def run_linear_regression(rng: np.random.Generator) -> Samples:
    X = draw_normal(rng, 1, 1000, 2)
    y = X @ np.array([2, -3.4], np.float32) + 4.2 + draw_normal(rng, 0.01, 1000)
    w, b = train_linear(rng, X, y, draw_normal(rng, 0.01, 2), lr=0.03, epoch_count=3)
    return {"loss": compute_loss(X, y, w, b)}


def run_first_polynomial(rng: np.random.Generator, degree: int, train_count: int) -> Samples:
    X = draw_normal(rng, 1, 200, 1) ** np.array([1, 2, 3], np.float32)
    y = X @ np.array([1.2, -3.4, 5.6], np.float32) + 5 + draw_normal(rng, 0.1, 200)
    train = X[:, :train_count, :degree].copy(), y[:, :train_count]
    w = draw_default_weights(rng, degree)
    w, b = train_linear(rng, *train, w, lr=0.01, epoch_count=100, batch_size=min(10, train_count))
    return {
        "loss": compute_loss(*train, w, b),
        "test_loss": compute_loss(X[:, 100:, :degree], y[:, 100:], w, b),
        **name_elements("weight", w),
        **name_elements("bias", b),
    }


def run_second_polynomial(rng: np.random.Generator, term_count: int, epoch_count: int) -> Samples:
    X = (draw_normal(rng, 1, 100, 1) ** np.arange(20) / factorial(np.arange(20))).astype(np.float32)
    X[abs(X) < 1e-15] = 0  # Subnormal products are slow.
    y = X[..., :4] @ np.array([5, 1.2, -3.4, 5.6], np.float32) + draw_normal(rng, 0.1, 100)
    X, w = X[..., :term_count].copy(), draw_default_weights(rng, term_count)
    w, _ = train_linear(rng, X, y, w, lr=0.01, epoch_count=epoch_count, has_bias=False)
    return name_elements("weight", w)


def run_weight_decay(
    rng: np.random.Generator, decay: float, batch_size: int, epochs_per_point: int
) -> Samples:
    def draw_examples(count: int) -> tuple[np.ndarray, np.ndarray]:
        X = draw_normal(rng, 1, count, 200)
        return X, 0.01 * X.sum(2) + 0.05 + draw_normal(rng, 0.01, count)

    X, y = draw_examples(20)
    w = draw_normal(rng, 1, 200)
    history: list[Parameters] = []
    w, _ = train_linear(
        rng, X, y, w, lr=0.003, epoch_count=100, batch_size=batch_size, decay=decay, history=history
    )
    plotted = history[epochs_per_point - 1 :: epochs_per_point]
    test_set = draw_examples(100)
    return {
        "w_norm": np.linalg.norm(w, axis=1),
        "mean_loss": compute_mean_loss([compute_loss(X, y, *point) for point in plotted]),
        "mean_test_loss": compute_mean_loss([compute_loss(*test_set, *point) for point in plotted]),
    }


def run_edge_kernel(rng: np.random.Generator) -> Samples:
    row = np.array([1, 1, 0, 0, 0, 0, 1, 1], np.float32)
    windows = np.tile(np.stack([row[:-1], row[1:]], axis=1), (6, 1))
    kernel = draw_default_weights(rng, 2)
    for _ in range(10):
        error = (kernel - [1, -1]) @ windows.T
        kernel = kernel - 0.03 * 2 * error @ windows
    return {"loss": (error**2).sum(1)}


def run_noisy_descent(
    rng: np.random.Generator, step_count: int, schedule: Callable[[int], float]
) -> Samples:
    x = np.tile([-5.0, -2.0], (SEED_COUNT, 1))
    for step in range(2, step_count + 2):
        x -= 0.1 * schedule(step) * (x * [2, 4] + draw_normal(rng, 1, 2))
    return {"x1": x[:, 0], "x2": x[:, 1]}


def run_autoregression(rng: np.random.Generator) -> Samples:
    """Train a 4-10-1 perceptron with Adam to predict a noisy sine."""
    series = np.sin(0.01 * np.arange(1, 605, dtype=np.float32)) + draw_normal(rng, 0.2, 604)
    X, y = np.stack([series[:, i : i + 600] for i in range(4)], axis=2), series[:, 4:, None]
    W1, W2 = (
        rng.uniform(-1, 1, (SEED_COUNT, *shape)) * np.sqrt(6 / sum(shape))  # Xavier.
        for shape in [(4, 10), (10, 1)]
    )
    b1, b2 = np.zeros((SEED_COUNT, 1, 10)), np.zeros((SEED_COUNT, 1, 1))
    parameters = [W1, b1, W2, b2]
    moments = [np.zeros((2, *parameter.shape)) for parameter in parameters]
    batches = [b for _ in range(5) for b in np.split(rng.permutation(600), range(16, 600, 16))]
    for step, rows in enumerate(batches, 1):
        hidden = np.maximum(X[:, rows] @ W1 + b1, 0)
        error = (hidden @ W2 + b2 - y[:, rows]) / 16
        hidden_error = error * W2.mT * (hidden > 0)
        gradients = [
            X[:, rows].mT @ hidden_error,
            hidden_error.sum(1, keepdims=True),
            hidden.mT @ error,
            error.sum(1, keepdims=True),
        ]
        rate = 0.01 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        for parameter, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            parameter -= rate * mean / (np.sqrt(square) + 1e-8)
    return {"loss": ((np.maximum(X @ W1 + b1, 0) @ W2 + b2 - y) ** 2).mean((1, 2)) / 2}


def train_with_board(
    rng: np.random.Generator,
    X: np.ndarray,
    y: np.ndarray,
    *,
    train_count: int,
    lr: float,
    epoch_count: int,
    batch_size: int,
    decay: float = 0,
    reports_penalty: bool = False,
) -> Samples:
    """Return the last points that the English edition's `Trainer` plots for a linear model.

    The training loss is the mean over half an epoch's batches, each before its update.
    """

    def split_rows(rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, range(batch_size, len(rows), batch_size))

    def compute_error(rows: np.ndarray) -> Any:
        return predict(X[:, rows], w) + b - y[:, rows]

    def compute_reported_loss(error: np.ndarray) -> Any:
        return (error**2).mean(1) / 2 + reports_penalty * decay * (w**2).sum(1) / 2

    w, b = draw_normal(rng, 0.01, X.shape[2]), np.zeros((SEED_COUNT, 1), np.float32)
    for _ in range(epoch_count):
        losses = []
        for rows in split_rows(rng.permutation(train_count)):
            error = compute_error(rows)
            losses.append(compute_reported_loss(error))
            w = (1 - lr * decay) * w - lr * np.einsum("sb,sbi->si", error, X[:, rows]) / len(rows)
            b = b - lr * error.mean(1, keepdims=True)
    valid_batches = split_rows(np.arange(train_count, y.shape[1]))
    return {
        "loss": np.mean(losses[len(losses) // 2 :], 0),
        "valid_loss": np.mean([compute_reported_loss(compute_error(r)) for r in valid_batches], 0),
        "w_norm": (w**2).sum(1) / 2,
    }


def run_english_regression(rng: np.random.Generator) -> Samples:
    X = draw_normal(rng, 1, 2000, 2)
    y = X @ np.array([2, -3.4], np.float32) + 4.2 + draw_normal(rng, 0.01, 2000)
    return train_with_board(rng, X, y, train_count=1000, lr=0.03, epoch_count=3, batch_size=32)


def run_english_weight_decay(rng: np.random.Generator, **options: Any) -> Samples:
    X = draw_normal(rng, 1, 120, 200)
    y = 0.01 * X.sum(2) + 0.05 + draw_normal(rng, 0.01, 120)
    options |= {"train_count": 20, "lr": 0.01, "epoch_count": 10, "batch_size": 5}
    return train_with_board(rng, X, y, **options)


def run_english_autoregression(rng: np.random.Generator) -> Samples:
    series = np.sin(0.01 * np.arange(1, 1001, dtype=np.float32)) + draw_normal(rng, 0.2, 1000)
    X, y = np.stack([series[:, i : i + 996] for i in range(4)], axis=2), series[:, 4:]
    return train_with_board(rng, X, y, train_count=600, lr=0.01, epoch_count=5, batch_size=16)


def list_weight_decay_cells(indices: list[int], **options: Any) -> dict[int, Experiment]:
    """Map the section's four cells to their experiments: from scratch, then in Gluon."""
    experiments = [partial(run_weight_decay, decay=d, **options) for d in (0, 3)]
    return dict(zip(indices, experiments * 2, strict=True))


NOISY_DESCENT_CELLS: dict[int, Experiment] = {
    3: partial(run_noisy_descent, step_count=50, schedule=lambda t: 1),
    4: partial(run_noisy_descent, step_count=1000, schedule=lambda t: np.exp(-0.1 * t)),
    5: partial(run_noisy_descent, step_count=50, schedule=lambda t: (1 + 0.1 * t) ** -0.5),
}
# For each edition and section, the experiment of each code cell by its index.
EXPERIMENTS: dict[str, dict[str, dict[int, Experiment]]] = {
    "first": {
        "chapter_deep-learning-basics/linear-regression-scratch": {11: run_linear_regression},
        "chapter_deep-learning-basics/linear-regression-gluon": {8: run_linear_regression},
        "chapter_deep-learning-basics/underfit-overfit": {
            5: partial(run_first_polynomial, degree=3, train_count=100),
            6: partial(run_first_polynomial, degree=1, train_count=100),
            7: partial(run_first_polynomial, degree=3, train_count=2),
        },
        "chapter_deep-learning-basics/weight-decay": list_weight_decay_cells(
            [4, 5, 7, 8], batch_size=1, epochs_per_point=1
        ),
        "chapter_convolutional-neural-networks/conv-layer": {6: run_edge_kernel},
    },
    "second": {
        "chapter_linear-networks/linear-regression-scratch": {12: run_linear_regression},
        "chapter_linear-networks/linear-regression-concise": {9: run_linear_regression},
        "chapter_multilayer-perceptrons/underfit-overfit": {
            5: partial(run_second_polynomial, term_count=4, epoch_count=400),
            6: partial(run_second_polynomial, term_count=2, epoch_count=400),
            7: partial(run_second_polynomial, term_count=20, epoch_count=1500),
        },
        "chapter_multilayer-perceptrons/weight-decay": list_weight_decay_cells(
            [5, 6, 8, 9], batch_size=5, epochs_per_point=5
        ),
        "chapter_convolutional-neural-networks/conv-layer": {8: run_edge_kernel},
        "chapter_optimization/sgd": NOISY_DESCENT_CELLS,
        "chapter_recurrent-neural-networks/sequence": {5: run_autoregression},
    },
    "english": {
        "chapter_linear-regression/linear-regression-scratch": {8: run_english_regression},
        "chapter_linear-regression/linear-regression-concise": {5: run_english_regression},
        "chapter_linear-regression/weight-decay": {
            5: run_english_weight_decay,
            6: partial(run_english_weight_decay, decay=3, reports_penalty=True),
            8: partial(run_english_weight_decay, decay=3),
        },
        "chapter_convolutional-neural-networks/conv-layer": {8: run_edge_kernel},
        "chapter_optimization/sgd": NOISY_DESCENT_CELLS,
        "chapter_recurrent-neural-networks/sequence": {4: run_english_autoregression},
    },
}


@functools.cache
def run_experiment(experiment: Experiment) -> Samples:
    with np.errstate(over="ignore", invalid="ignore"):  # A few seeds diverge, as they would there.
        return experiment(np.random.default_rng(0))
