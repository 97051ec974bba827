"""What both sides of the engine's benchmarks train on, and how they time it."""

import itertools
import json
import random
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class ImageWorkload(NamedTuple):
    batch_size: int
    image_size: int | None  # None keeps Fashion-MNIST's own 28 pixels.
    learning_rate: float


# The first edition's settings.
IMAGE_WORKLOADS = {
    "LeNet": ImageWorkload(256, None, 0.9),
    "AlexNet": ImageWorkload(128, 224, 0.01),
    "ResNet-18": ImageWorkload(256, 96, 0.05),
}
VOCABULARY_SIZE, HIDDEN_SIZE, RNN_BATCH_SIZE, RNN_STEP_COUNT = 1027, 256, 32, 35
CORPUS = random.Random(0).choices(range(VOCABULARY_SIZE), k=10_000)  # The size of its lyrics.
_GATE_SHAPES = (VOCABULARY_SIZE, HIDDEN_SIZE), (HIDDEN_SIZE, HIDDEN_SIZE), (HIDDEN_SIZE,)
GRU_SHAPES = [*_GATE_SHAPES * 3, (HIDDEN_SIZE, VOCABULARY_SIZE), (VOCABULARY_SIZE,)]

WARM_UP_COUNT = 5


def make_gru(dot: Callable[..., Any], sigmoid: Callable[..., Any], tanh: Callable[..., Any]) -> Any:
    """Return a GRU from scratch, with the book's signature and operator calls, in any library."""

    def run_gru(inputs: Any, state: Any, params: Any) -> Any:
        update, reset, candidate, (W_out, b_out) = itertools.batched(params, 3)
        (H,), outputs = state, []
        for X in inputs:
            Z, R = (sigmoid(dot(X, W_x) + dot(H, W_h) + b) for W_x, W_h, b in (update, reset))
            W_x, W_h, b = candidate
            H = Z * H + (1 - Z) * tanh(dot(X, W_x) + dot(R * H, W_h) + b)
            outputs.append(dot(H, W_out) + b_out)
        return outputs, (H,)

    return run_gru


def time_steps(run_step: Callable[[], float], count: int) -> tuple[float, float]:
    """Return the median seconds of `count` steps after a warm-up, and the first step's loss."""
    warm_up_count = min(WARM_UP_COUNT, count // 2)
    times, losses = [], []
    for _ in range(warm_up_count + count):
        start = time.perf_counter()
        losses.append(run_step())
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm_up_count:]), losses[0]


def run_job(jobs: Mapping[str, Callable[..., tuple[float, float]]]) -> None:
    """Run the job that the command line names: `JOB DEVICE NETWORK COUNT`."""
    job, device, network, count = sys.argv[1:]
    seconds, answer = jobs[job](device, network, int(count))
    print(json.dumps({"seconds": seconds, "answer": answer}))
