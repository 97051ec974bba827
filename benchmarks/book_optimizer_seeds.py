"""The variation over seeds of the optimization chapter, which fits the airfoil data linearly.

As in `book_seeds`, each optimizer is implemented again in NumPy, with the seed as the first axis.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.book_seeds import SEED_COUNT, Experiment, Samples, draw_normal, predict
from d2l_ext.reproduction.cell_metrics import compute_mean_loss

EXAMPLE_COUNT = 1500

# From the gradient, two state arrays to update in place and the step from 1: the update, per `lr`.
type Rule = Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]


def apply_momentum(g: np.ndarray, v: np.ndarray, _: np.ndarray, t: int, beta: float) -> np.ndarray:
    v[:] = beta * v + g
    return v


def apply_adagrad(g: np.ndarray, _: np.ndarray, s: np.ndarray, t: int) -> np.ndarray:
    s += g**2
    return np.divide(g, np.sqrt(s + 1e-6))


def apply_rmsprop(g: np.ndarray, _: np.ndarray, s: np.ndarray, t: int) -> np.ndarray:
    s += 0.1 * (g**2 - s)
    return np.divide(g, np.sqrt(s + 1e-6))


def apply_adadelta(g: np.ndarray, delta: np.ndarray, s: np.ndarray, t: int) -> np.ndarray:
    s += 0.1 * (g**2 - s)
    update: np.ndarray = np.sqrt((delta + 1e-5) / (s + 1e-5)) * g
    delta += 0.1 * (update**2 - delta)
    return update


def apply_adam(
    g: np.ndarray, v: np.ndarray, s: np.ndarray, t: int, is_yogi: bool = False
) -> np.ndarray:
    v += 0.1 * (g - v)
    s += 0.001 * (np.sign(g**2 - s) * g**2 if is_yogi else g**2 - s)
    return np.divide(v / (1 - 0.9**t), np.sqrt(s / (1 - 0.999**t)) + (1e-3 if is_yogi else 1e-6))


def run_airfoil(
    rng: np.random.Generator,
    path: Path,
    rule: Rule,
    lr: float,
    batch_size: int = 10,
    epoch_count: int = 2,
    *,
    is_first_edition: bool,
) -> Samples:
    table = np.loadtxt(path)
    table = ((table - table.mean(0)) / table.std(0))[:EXAMPLE_COUNT].astype(np.float32)
    X, y = np.c_[table[:, :-1], np.ones(EXAMPLE_COUNT, np.float32)], table[:, -1]
    w = draw_normal(rng, 0.01, X.shape[1])
    w[:, -1] = 0  # The bias.

    def compute_loss() -> Any:
        return (((w @ (X.T @ X) - 2 * y @ X) * w).sum(1) + y @ y) / (2 * EXAMPLE_COUNT)

    examples_per_point, curve = (100, [compute_loss()]) if is_first_edition else (200, [])
    first_state, second_state, step = np.zeros_like(w), np.zeros_like(w), 0
    for _ in range(epoch_count):
        orders = rng.permuted(np.tile(np.arange(EXAMPLE_COUNT), (SEED_COUNT, 1)), axis=1)
        for rows in np.split(orders, EXAMPLE_COUNT // batch_size, axis=1):
            batch, step = X.take(rows, axis=0), step + 1
            gradient = np.einsum("sb,sbi->si", predict(batch, w) - y[rows], batch) / batch_size
            w -= lr * rule(gradient, first_state, second_state, step)
            if step * batch_size % examples_per_point == 0:
                curve.append(compute_loss())
    return {"loss": curve[-1], "mean_loss": compute_mean_loss(curve)}


def list_experiments(path: Path, edition: str) -> dict[str, dict[int, Experiment]]:
    """Return the chapter's entries of `EXPERIMENTS[edition]`, given the data file's `path`."""

    def define(rule: Rule, lr: float, **options: Any) -> Experiment:
        options["is_first_edition"] = edition == "first"
        return partial(run_airfoil, path=path, rule=rule, lr=lr, **options)

    def define_sgd(lr: float, beta: float = 0, **options: Any) -> Experiment:
        return define(partial(apply_momentum, beta=beta), lr, **options)

    adagrad, rmsprop = define(apply_adagrad, 0.1), define(apply_rmsprop, 0.01)
    adadelta, adam = define(apply_adadelta, 1), define(apply_adam, 0.01)
    minibatch, stochastic = define_sgd(0.05), define_sgd(0.005, batch_size=1)
    light_momentum = define_sgd(0.02, 0.5)
    first_momentum, second_momentum = define_sgd(0.004, 0.9), define_sgd(0.005, 0.9)
    first = {
        "minibatch-sgd": {
            3: define_sgd(1, batch_size=EXAMPLE_COUNT, epoch_count=6),
            4: stochastic,
            5: minibatch,
            7: minibatch,
        },
        "momentum": {
            5: light_momentum,
            6: define_sgd(0.02, 0.9),
            7: first_momentum,
            8: first_momentum,
        },
        "adagrad": {3: adagrad, 4: adagrad},
        "rmsprop": {2: rmsprop, 3: rmsprop},
        "adadelta": {1: adadelta, 2: adadelta},
        "adam": {1: adam, 2: adam},
    }
    minibatch_experiments = [
        define_sgd(1, batch_size=EXAMPLE_COUNT, epoch_count=10),
        stochastic,
        define_sgd(0.4, batch_size=100),
        minibatch,
        minibatch,
    ]
    second = {
        "minibatch-sgd": dict(zip([8, 9, 10, 11, 14], minibatch_experiments, strict=True)),
        "momentum": {
            7: light_momentum,
            8: define_sgd(0.01, 0.9),
            9: second_momentum,
            10: second_momentum,
        },
        "adagrad": {4: adagrad, 5: adagrad},
        "rmsprop": {5: rmsprop, 6: rmsprop},
        "adadelta": {1: adadelta, 2: adadelta},
        "adam": {1: adam, 2: adam, 3: define(partial(apply_adam, is_yogi=True), 0.01)},
    }
    english = second | {
        "minibatch-sgd": dict(zip([9, 10, 11, 12, 15], minibatch_experiments, strict=True))
    }
    sections = {"first": first, "second": second, "english": english}[edition]
    return {f"chapter_optimization/{name}": cells for name, cells in sections.items()}
