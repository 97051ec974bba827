"""Random programs give the same arrays and gradients on both engines, or raise on both."""

import runpy
from pathlib import Path

import numpy as np

SCRIPT = "run_random_programs.py"
generate_program = runpy.run_path(str(Path(__file__).with_name(SCRIPT)))["generate_program"]


def test_engines_agree_after_every_statement(on_engine, device):
    expected_runs, actual_runs = (
        on_engine("mxnet", SCRIPT, "cpu"),
        on_engine("torch", SCRIPT, device),
    )
    for seed, runs in enumerate(zip(expected_runs, actual_runs, strict=True)):
        dtype, _, statements = generate_program(seed)
        for index, (expected, actual) in enumerate(zip(*runs, strict=True)):
            program = f"seed {seed}, {dtype}: {statements[: index + 1]}"
            if isinstance(expected, str) or isinstance(actual, str):
                assert actual == expected, program
                continue
            assert actual.keys() == expected.keys(), program
            for name, array in expected.items():
                np.testing.assert_array_equal(
                    actual[name], array, f"{name}, {program}", strict=True
                )
    error_count = sum(isinstance(states[-1], str) for states in expected_runs)
    assert 0.05 < error_count / len(expected_runs) < 0.35  # Both outcomes are exercised.
