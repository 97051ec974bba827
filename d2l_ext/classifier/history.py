"""The per-epoch metrics that training returns."""

from typing import NamedTuple


class Epoch(NamedTuple):
    """One epoch's metrics. `loss` and `train_acc` are running means over its batches."""

    epoch: int
    loss: float
    train_acc: float
    test_acc: float
    seconds: float

    def __str__(self) -> str:
        """Format the metrics as the book's log line."""
        return (
            f"epoch {self.epoch}, loss {self.loss:.4f}, "
            f"train acc {self.train_acc:.3f}, test acc {self.test_acc:.3f}"
        )


class History(list[Epoch]):
    """The epochs of a run, in order."""

    def __repr__(self) -> str:
        # One line, because the book's cells end with the call that returns it.
        return f"<History to {self[-1]}>" if self else "<History, empty>"
