"""`python -m benchmarks.conformance MXNET [PATTERN...]`: run MXNet's unit tests on both engines.

Real MXNet runs each test once, and its result is cached. The torch engine runs those that passed.
"""

import argparse
import os
import re
import subprocess
import sys
import tomllib
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.conformance.results import Result, ResultStore

TEST_MODULES = (
    "test_ndarray",
    "test_autograd",
    "test_higher_order_grad",
    "test_gluon",
    "test_gluon_rnn",
    "test_gluon_trainer",
    "test_gluon_data",
    "test_loss",
    "test_optimizer",
    "test_init",
    "test_metric",
    "test_operator",
    "test_numpy_op",
    "test_numpy_ndarray",
    "test_numpy_gluon",
)
KNOWN_FAILURES = Path(__file__).with_name("known_failures.toml")
ENGINE_TIMEOUT_FACTOR = 4  # So that a test just within MXNet's timeout is judged by its result.
_OUT_OF_SCOPE = re.compile(r"(sparse storage|distributed).* not supported", re.IGNORECASE)
_COLUMNS = "Tests", "Pass on real MXNet", "Of those, on the engine", "Out of scope", "Known", "New"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("make conformance", description=__doc__)
    add = parser.add_argument
    add("checkout", type=Path, help="a checkout of apache/mxnet at 1.9.1")
    add("patterns", nargs="*", help="globs of modules, tests or MODULE::TEST; default: all")
    add("--output", type=Path, default=Path("build/conformance"), help="for results and logs")
    add("--cache", type=Path, help="for real MXNet's results and logs; default: --output")
    add("--timeout", type=int, default=15, help="CPU seconds for a test on real MXNet")
    add("--engine", choices=("mxnet", "torch", "none"), help="run tests on this engine only")
    add("--failed", action="store_true", help="keep the engine's passes from the last run")
    add("--all", action="store_true", help="on the engine, also run what MXNet has not passed")
    arguments = parser.parse_intermixed_args()
    arguments.test_directory = arguments.checkout.resolve() / "tests/python/unittest"
    if not arguments.test_directory.is_dir():
        parser.error(f"{arguments.test_directory} does not exist: use make conformance MXNET=path")
    return arguments


def select_tests(test_directory: Path, patterns: Sequence[str]) -> list[str]:
    """Return the ids of the tests that match a pattern. Any module can be named in full."""
    named_modules = [pattern.partition("::")[0] for pattern in patterns]
    test_ids = []
    for module in dict.fromkeys([*TEST_MODULES, *named_modules]):
        if not (path := test_directory / f"{module}.py").is_file():
            continue
        for test in dict.fromkeys(re.findall(r"^def (test\w*)", path.read_text("utf-8"), re.M)):
            names = module, test, f"{module}::{test}"
            if any(fnmatchcase(name, pattern) for name in names for pattern in patterns or "*"):
                test_ids.append(names[-1])
    return test_ids


def run_tests(
    engine: str, test_directory: Path, store: ResultStore, timeout: int, test_ids: Sequence[str]
) -> None:
    if test_ids:
        print(f"Running {len(test_ids)} tests on {engine}; logs: {store.directory}", flush=True)
        worker = [sys.executable, "-m", "benchmarks.conformance.worker", str(test_directory)]
        subprocess.run(
            [*worker, str(store.directory), str(timeout), *test_ids],
            env=os.environ | {"D2L_EXT_ENGINE": engine, "OMP_NUM_THREADS": "1"},
            check=True,
        )


def has_passed(result: Result | None) -> bool:
    return result is not None and result.status == "passed"


def print_report(test_ids: Sequence[str], reference: ResultStore, engine: ResultStore) -> int:
    """Print each engine failure and a table by module. Return the count of new failures."""
    groups = tomllib.loads(KNOWN_FAILURES.read_text("utf-8"))["failure"]
    reasons = {test_id: group["reason"] for group in groups for test_id in group["tests"]}
    counts: dict[str, Counter[str]] = {}
    for test_id in test_ids:
        row = counts.setdefault(test_id.partition("::")[0], Counter())
        row["Tests"] += 1
        result = engine.load(test_id)
        if not has_passed(reference.load(test_id)):
            continue
        row["Pass on real MXNet"] += 1
        if result is None:
            continue
        if has_passed(result):
            row["Of those, on the engine"] += 1
            if test_id in reasons:
                print(f"Fixed         {test_id}: remove it from {KNOWN_FAILURES.name}")
            continue
        category = "Known" if test_id in reasons else "New"
        category = "Out of scope" if _OUT_OF_SCOPE.search(result.error) else category
        row[category] += 1
        print(f"{category:13} {test_id}: {reasons.get(test_id, result.error)[:200]}")
    total = counts["Total"] = sum(counts.values(), Counter())
    print(f"\n| File | {' | '.join(_COLUMNS)} |\n{'|---' * (len(_COLUMNS) + 1)}|")
    for module, row in counts.items():
        print(f"| {module} | {' | '.join(str(row[column]) for column in _COLUMNS)} |")
    fraction = total["Of those, on the engine"] / max(total["Pass on real MXNet"], 1)
    print(f"\nThe engine passes {fraction:.1%} of the tests that pass on real MXNet.")
    return total["New"]


def main() -> int:
    arguments = parse_arguments()
    directory, timeout = arguments.test_directory, arguments.timeout
    if not (test_ids := select_tests(directory, arguments.patterns)):
        sys.exit(f"no test matches {arguments.patterns}")
    reference = ResultStore((arguments.cache or arguments.output).resolve() / "mxnet")
    engine = ResultStore(arguments.output.resolve() / "torch")
    if arguments.engine in (None, "mxnet"):
        uncached = [test_id for test_id in test_ids if reference.load(test_id) is None]
        run_tests("mxnet", directory, reference, timeout, uncached)
    if arguments.engine in (None, "torch"):
        pending = [
            test_id
            for test_id in test_ids
            if (arguments.all or has_passed(reference.load(test_id)))
            and not (arguments.failed and has_passed(engine.load(test_id)))
        ]
        run_tests("torch", directory, engine, ENGINE_TIMEOUT_FACTOR * timeout, pending)
        for test_id in pending:
            if not has_passed(reference.load(test_id)):
                print(f"{'Not counted':13} {test_id}: {engine.load(test_id)}")
    return 1 if print_report(test_ids, reference, engine) else 0


if __name__ == "__main__":
    sys.exit(main())
