"""The epoch loop that all trainers share. Each passes it a function that trains on one batch."""

import math
import time
from collections.abc import Callable, Iterator
from numbers import Integral, Real
from typing import NamedTuple

from mxnet.ndarray import NDArray

from d2l_ext.classifier.history import Epoch, History
from d2l_ext.classifier.label_validation import LabelValidator
from d2l_ext.classifier.metrics import Batches, read_sum
from d2l_ext.datasets.accelerator import group_results
from d2l_ext.datasets.validation import require_nonempty


class Step(NamedTuple):
    """The model's results on one batch, before the parameter update."""

    loss: NDArray  # Sums to the batch's total loss.
    correct: NDArray  # Sums to the number of correct predictions.
    num_losses: int  # The denominator of the mean loss.
    num_labels: int  # The denominator of the accuracy.
    num_outputs: int  # The number of classes that the model scores.


def run_epochs(
    train_step: Callable[[NDArray, NDArray], Step],
    train_iter: Batches,
    evaluate: Callable[[], float],
    num_epochs: int,
    log: Callable[[Epoch], object] = print,
) -> History:
    """Train for `num_epochs`; after each, get the test accuracy from `evaluate` and call `log`."""
    validate_epoch_count(num_epochs)
    label_validator = LabelValidator(train_iter)

    def run_steps() -> Iterator[Step]:
        for X, y in require_nonempty(train_iter, "training"):
            step = train_step(X, y)
            label_validator.update(y, step.num_outputs)
            yield step

    history = History()
    for epoch in range(1, num_epochs + 1):
        start = time.perf_counter()
        loss, correct, num_losses, num_labels = 0.0, 0.0, 0, 0
        for steps in group_results(run_steps()):
            loss += read_sum(*(step.loss for step in steps))
            correct += read_sum(*(step.correct for step in steps))
            num_losses += sum(step.num_losses for step in steps)
            num_labels += sum(step.num_labels for step in steps)
            if not math.isfinite(loss):
                label_validator.validate()
                raise FloatingPointError(
                    f"the loss became {loss} in epoch {epoch}. Lower the learning rate, train on "
                    "logits with softmax_cross_entropy, and check that the inputs are finite."
                )
        label_validator.validate()
        test_acc = evaluate()
        seconds = time.perf_counter() - start
        history.append(Epoch(epoch, loss / num_losses, correct / num_labels, test_acc, seconds))
        log(history[-1])
    return history


def validate_epoch_count(num_epochs: int) -> None:
    if not isinstance(num_epochs, Integral) or num_epochs < 0:
        raise ValueError(f"num_epochs must be a non-negative integer; got {num_epochs!r}")


def validate_learning_rate(lr: float | NDArray) -> None:
    if isinstance(lr, Real) and not 0 <= float(lr) < math.inf:
        raise ValueError(f"lr must be finite and non-negative; got {lr}")
