"""Runs the cases that look inside the engine, which need a process of their own."""

from pathlib import Path


def test_core_and_replay_on_two_simulated_gpus(python):
    directory = Path(__file__).parent
    cases = [directory / "core_cases.py", directory / "replay_cases.py"]
    options = [
        "-q",
        "-p",
        "no:cacheprovider",
        "-o",
        f"pythonpath={directory.parents[2].as_posix()!r}",
    ]
    python(
        arguments=["-m", "pytest", *options, *cases],
        D2L_EXT_ENGINE="torch",
        D2L_EXT_SIMULATE_GPUS="2",
    )
