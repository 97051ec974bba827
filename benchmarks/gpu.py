"""The torch engine on a GPU, beside the book's PyTorch edition and eager PyTorch."""

from collections.abc import Iterator

from benchmarks.engine import ask_torch, get_engine_environment, run_job
from benchmarks.harness import Row
from d2l_ext import settings

# The book's own numbers of epochs, over which the warm-up of each side is spread.
EPOCH_COUNTS = {"LeNet": 5, "AlexNet": 5, "ResNet-18": 5, "GRU": 160}


def measure_rows() -> Iterator[Row]:
    if ask_torch("torch.cuda.is_available()"):
        epoch_counts, step_counts = EPOCH_COUNTS, {"LeNet": 200, "ResNet-18": 50}
    elif settings.get_simulated_gpu_count():  # Only shows that the suite runs.
        epoch_counts, step_counts = {"LeNet": 1, "GRU": 1}, {"LeNet": 10}
    else:
        return
    for job, counts, work, peer_name, target in [
        ("epochs", epoch_counts, "an epoch", "The PyTorch edition", 2),
        ("steps", step_counts, "a step", "Eager PyTorch", 1),
    ]:
        for name, count in counts.items():
            engine, peer = (
                run_job(script, get_engine_environment(), job, "gpu", name, count)
                for script in ("engine_jobs", "torch_jobs")
            )
            yield Row(f"{name}, {work}", engine.timing, peer_name, peer.timing, target)
