"""`python -m benchmarks.book_faults FAULT PATH... [OPTION...]`: reproduce with a planted fault.

Shows which cells of the first edition detect a fault in training. It is planted in each kernel,
so the sections stay unedited. The paths and options go to `d2l-ext reproduce`. The last lines
give the number of training cells that missed, and list those that did not.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from benchmarks.book import write_startup_file
from d2l_ext.reproduction.report import EditionReport
from d2l_ext.reproduction.verdicts import SectionResult

# The other checked cells count examples, or descend a formula without `backward`.
TRAINING_METRICS = {"loss", "test_acc", "train_rmse", "perplexity", "w_norm"}


def zero_alternate_elements(variables: list[Any]) -> Callable[[], None]:
    """Set every second element of each gradient to zero."""
    for variable in variables:
        variable.grad.reshape(-1)[::2] = 0
    return lambda: None


def shorten_next_update(variables: list[Any]) -> Callable[[], None]:
    """Undo two thirds of the coming update: a third of the learning rate, for any optimizer."""
    previous_values = [variable.copy() for variable in variables]

    def shorten() -> None:
        for variable, previous in zip(variables, previous_values, strict=True):
            variable[:] = previous + (variable - previous) / 3

    return shorten


# Each is called after a `backward`, and what it returns before the next `record`.
FAULTS = {"zeros": zero_alternate_elements, "third": shorten_next_update}


def plant_fault(name: str) -> None:
    """Apply the fault `name` to the parameters that each `backward` reaches."""
    from mxnet import autograd, nd

    variables: list[Any] = []
    attach_grad, mark_variables = nd.NDArray.attach_grad, autograd.mark_variables
    backward, record = nd.NDArray.backward, autograd.record
    pending_steps: list[Callable[[], None]] = []

    def attach_and_record(self: Any, *args: Any, **kwargs: Any) -> None:
        attach_grad(self, *args, **kwargs)
        variables.append(self)

    def mark_and_record(arrays: list[Any], *args: Any) -> None:
        mark_variables(arrays, *args)
        variables.extend(arrays)

    def backward_with_fault(self: Any, *args: Any, **kwargs: Any) -> None:
        backward(self, *args, **kwargs)
        pending_steps.append(FAULTS[name]([v for v in variables if v._fresh_grad]))

    def record_after_fault(*args: Any, **kwargs: Any) -> Any:
        while pending_steps:
            pending_steps.pop()()
        return record(*args, **kwargs)

    nd.NDArray.attach_grad, nd.NDArray.backward = attach_and_record, backward_with_fault
    autograd.mark_variables, autograd.record = mark_and_record, record_after_fault


def print_detection_rate(results: Iterable[SectionResult]) -> None:
    training_cells, missed_cells = set(), set()
    for result in results:
        for comparison in result.comparisons:
            cell = f"{result.name}, cell {comparison.cell_number}"
            if comparison.metric in TRAINING_METRICS:
                training_cells.add(cell)
            if comparison.actual is not None and not comparison.is_in_range:
                missed_cells.add(cell)
    print(f"{len(training_cells & missed_cells)} of {len(training_cells)} training cells miss.")
    for cell in sorted(training_cells - missed_cells):
        print(f"Undetected: {cell}")


def main(fault: str, *arguments: str) -> int:
    if fault not in FAULTS:
        sys.exit(f"FAULT must be one of {', '.join(FAULTS)}; got {fault!r}")
    with tempfile.TemporaryDirectory() as directory:
        write_startup_file(Path(directory), "book_faults", f"plant_fault({fault!r})")
        command = [sys.executable, "-m", "d2l_ext", "reproduce", "-o", directory, *arguments]
        status = subprocess.run(command, env=os.environ | {"IPYTHONDIR": directory}).returncode
        print_detection_rate(EditionReport(Path(directory), "first").results.values())
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:] or [""]))
