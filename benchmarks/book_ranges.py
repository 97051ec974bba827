"""`python -m benchmarks.book_ranges RESULTS FIRST SECOND ENGLISH NOTEBOOKS`: write the catalogs.

RESULTS holds a file `<name>-edition.json` for each edition: for each section, a list of cells with
`cell` (the index among its code cells), timings, and `runs` (the final metrics of each of the
authors' builds). The next three are checkouts of the editions, and NOTEBOOKS is one of
d2l-ai/d2l-en-sagemaker. docs/book-results.md describes the method.
"""

import difflib
import json
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from benchmarks import book_optimizer_seeds
from benchmarks.book_seeds import EXPERIMENTS, SEED_COUNT, Experiment, Samples, run_experiment
from d2l_ext.book.edition_selection import EDITIONS
from d2l_ext.reproduction.cell_metrics import MEAN_LOSSES
from d2l_ext.reproduction.sections import (
    ExpectedCell,
    Range,
    get_catalog_path,
    get_content_cells,
    hash_code,
)
from d2l_ext.runner.documents import find_documents, read_notebook

type Run = dict[str, float]
type Modes = list[dict[str, Range]]
type Results = dict[str, list[dict[str, Any]]]  # One edition's cells, by section.

# An edition has about 200 random metrics, so normally distributed ones fail 2% of correct runs.
MISS_PROBABILITY = 1e-4
# With fewer, a prior variance makes up the difference.
MIN_DEGREES_OF_FREEDOM = 9
# For models whose seeds are not measured. It is the relative deviation of LeNet's final loss over
# the initializations in `IMAGE_SEEDS`, the authors' (0.676) and the torch engine's (0.657).
DEFAULT_SEED_DEVIATION = 0.03
# Where seeds are measured: the 0.5% and 99.5% quantiles, this many times as far from the median.
SEED_STRETCH = 2
# Test metrics sometimes worsen in the last epoch, so that end is this much further.
TEST_TAIL_STRETCH = 2
# A loss that reached this many times its median in some build diverges at times, and is unchecked.
DIVERGENCE_RATIO = 10
# A seed has diverged if it ends above this loss, which no untrained model of `book_seeds` has.
DIVERGED_LOSS = 1e4
DETERMINISTIC_TOLERANCE = 1e-4
CHANCE_ACCURACY = 0.11
# Correct runs take almost any value: BLEU of single sentences, and an untrained model's accuracy.
UNCHECKED_METRICS = ("bleu", "untrained_test_acc")
# Its network learns nothing, so every build prints the same figures, which depend on the devices.
UNCHECKED_SECTIONS = ("chapter_recommender-systems/neumf",)
SIGNED_METRICS = ("x", "weight", "bias")
HELD_OUT_ACCURACIES = ("test_acc", "valid_acc")
IMAGE_SEEDS = json.loads(Path(__file__).with_name("book_image_seeds.json").read_bytes())


@dataclass(frozen=True)
class Evidence:
    """What is known about a cell besides its own builds."""

    model: str | None  # Its key in `IMAGE_SEEDS`, if it has one.
    typical_variances: Mapping[str, float]  # By metric.
    other_editions: Sequence[Sequence[Run]]  # The runs of the same cell in each.

    def get_prior_variance(self, name: str) -> float:
        """Return the variance to assume for the metric `name` where builds are few."""
        # Only the English edition reports `valid_*` for the test set.
        names = {"valid_acc": ["test_acc"], "valid_loss": ["loss", "test_acc"]}.get(name, [name])
        variances = [
            compute_variance(other, [run[other] for run in runs if not has_collapsed(run)])
            for runs in self.other_editions
            for other in names
            if other in runs[0] and len(runs) > MIN_DEGREES_OF_FREEDOM
        ]
        return max([self.typical_variances.get(name, 0), *variances])

    def get_seed_variance(self, name: str) -> float:
        """Return the variance to add for other initial weights, as the builds share theirs."""
        if name.startswith(SIGNED_METRICS):
            return 0
        if not self.model:
            return DEFAULT_SEED_DEVIATION**2
        return compute_variance(name, IMAGE_SEEDS[self.model][name.replace("valid_", "test_")])


def flatten_run(run: dict[str, Any]) -> Run:
    metrics: Run = {}
    for name, value in run.items():
        if name not in UNCHECKED_METRICS:
            is_vector = isinstance(value, list)
            metrics |= (
                {f"{name}[{i}]": v for i, v in enumerate(value)} if is_vector else {name: value}
            )
    return metrics


def get_resolution(values: Sequence[float]) -> float:
    """Return the unit of the last decimal digit that the book printed; 0 for counts."""
    if all(isinstance(value, int) for value in values):
        return 0
    return 10.0 ** min(int(Decimal(repr(value)).as_tuple().exponent) for value in values)


def transform(name: str, values: Sequence[float]) -> np.ndarray:
    """Return `values` on a scale where they are about normal: for losses and error rates, log."""
    sample = 1 - np.array(values) if name.endswith("_acc") else np.array(values)
    return sample if name.startswith(SIGNED_METRICS) else np.log(sample)


def compute_variance(name: str, values: Sequence[float]) -> float:
    return float(transform(name, values).var(ddof=1)) if len(values) > 1 else 0


def predict_range(name: str, values: Sequence[float], evidence: Evidence) -> Range:
    """Return Student's prediction interval for a further value of the metric `name`."""
    is_signed, is_accuracy = name.startswith(SIGNED_METRICS), name.endswith("_acc")
    degrees_of_freedom = max(len(values) - 1, MIN_DEGREES_OF_FREEDOM)
    own_weight = (len(values) - 1) / degrees_of_freedom
    variance = own_weight * compute_variance(name, values)
    variance += (1 - own_weight) * evidence.get_prior_variance(name)
    variance = (variance + evidence.get_seed_variance(name)) * (1 + 1 / len(values))
    quantile = stats.t.isf(MISS_PROBABILITY / 2, degrees_of_freedom)
    sides = np.array([-1, TEST_TAIL_STRETCH if name.startswith(("test_", "valid_")) else 1])
    ends = transform(name, values).mean() + sides * quantile * math.sqrt(variance)
    ends = ends if is_signed else np.exp(ends)
    ends = (1 - ends).clip(0) if is_accuracy else ends
    margin = get_resolution(values) / 2
    low, high = min(*ends, *values) - margin, max(*ends, *values) + margin
    if name in HELD_OUT_ACCURACIES and min(values) > CHANCE_ACCURACY:  # A collapse is its own mode.
        low = max(low, CHANCE_ACCURACY)
    return format_range(low if is_signed else max(low, 0), float(np.median(values)), high)


def get_deterministic_range(value: float) -> Range:
    if isinstance(value, int):
        return value, value, value
    # Printing drops trailing zeros, so 0.0 does not mean a resolution of 0.1.
    margin = min(get_resolution([value]), 1e-3 if value else 1e-6)
    margin += DETERMINISTIC_TOLERANCE * abs(value)
    return format_range(value - margin, value, value + margin)


def format_range(low: float, median: float | None, high: float) -> Range:
    """Round to six significant digits, outwards."""
    return (
        float(Context(6, ROUND_FLOOR).create_decimal(str(low))),
        None if median is None else float(f"{median:.6g}"),
        float(Context(6, ROUND_CEILING).create_decimal(str(high))),
    )


def has_collapsed(run: Run) -> bool:
    return run.get("test_acc", 1) <= CHANCE_ACCURACY


def derive_modes(runs: Sequence[Run], evidence: Evidence) -> Modes:
    """Derive the usual mode, and a second if any edition's runs collapsed to chance accuracy."""
    usual = [run for run in runs if not has_collapsed(run)]
    modes = [
        {name: predict_range(name, [run[name] for run in usual], evidence) for name in runs[0]}
    ]
    if collapsed := [r for r in chain(runs, *evidence.other_editions) if has_collapsed(r)]:
        chance_range = [2 * 0.1 - CHANCE_ACCURACY, 0.1, CHANCE_ACCURACY]
        # A run can collapse at any epoch, so its training metrics can be like any other run's.
        modes.append(
            {
                name: format_range(*chance_range)
                if name in HELD_OUT_ACCURACIES
                else predict_range(name, [r[name] for r in usual + collapsed], evidence)
                for name in runs[0]
                if name in HELD_OUT_ACCURACIES or all(name in run for run in collapsed)
            }
        )
    return modes


def derive_from_builds(runs: list[Run], evidence: Evidence) -> tuple[Modes, float]:
    """Return the modes of `runs`, and the fraction of them that miss those of all the others."""
    if all(run == runs[0] for run in runs):
        return [{name: get_deterministic_range(value) for name, value in runs[0].items()}], 0
    losses = [run["loss"] for run in runs if "loss" in run and not has_collapsed(run)]
    if losses and not 0 < max(losses) <= DIVERGENCE_RATIO * np.median(losses):
        runs = [{name: value for name, value in run.items() if name != "loss"} for run in runs]
    held_out_indices = range(len(runs)) if len(runs) > 2 else []
    misses = [
        not is_in_range(derive_modes(runs[:i] + runs[i + 1 :], evidence), runs[i])
        for i in held_out_indices
    ]
    return derive_modes(runs, evidence), sum(misses) / len(runs)


def derive_from_seeds(runs: list[Run], samples: Samples) -> tuple[Modes, float]:
    """Return the modes of half the seeds in `samples`, and the fraction of the rest that miss."""
    losses = samples.get("loss", np.zeros(SEED_COUNT))
    calibration_diverged, validation_diverged = np.split(~(losses < DIVERGED_LOSS), 2)
    mode, passes = {}, np.ones_like(validation_diverged)
    for name in [*runs[0], *(name for name in MEAN_LOSSES if name in samples)]:
        calibration, validation = np.split(samples[name].astype(float), 2)
        values = [run[name] for run in runs if name in run]
        low, _, high = mode[name] = derive_range(name, calibration[~calibration_diverged], values)
        passes &= (low <= validation) & (validation <= high)
    if not calibration_diverged.any():
        return [mode], 1 - passes.mean()
    divergence: dict[str, Range] = {"loss": (DIVERGED_LOSS, None, math.inf)}
    return [mode, divergence], 1 - (passes | validation_diverged).mean()


def derive_range(name: str, sample: np.ndarray, book_values: Sequence[float]) -> Range:
    """Return the range of the metric `name` over seeds, which must contain `book_values`."""
    is_signed = name.startswith(SIGNED_METRICS)
    low, median, high = np.quantile(sample if is_signed else np.log(sample), [0.005, 0.5, 0.995])
    ends = median + SEED_STRETCH * (np.array([low, high]) - median)
    margin = get_resolution(book_values) / 2
    low, high = (ends if is_signed else np.exp(ends)) + np.array([-margin, margin])
    if not all(low <= value <= high for value in book_values):
        raise ValueError(f"the book's {name} of {book_values} is outside {low} to {high}")
    book_median = float(np.median(book_values)) if book_values else None
    return format_range(low if is_signed else max(low, 0), book_median, high)


def is_in_range(modes: Modes, run: Run) -> bool:
    mode = ExpectedCell(0, modes).select_mode(run)
    return all(low <= run[name] <= high for name, (low, _, high) in mode.items())


def get_book_seconds(cell: dict[str, Any]) -> float:
    return float(
        cell.get("cell_seconds") or cell.get("epochs", 0) * cell.get("seconds_per_epoch", 0)
    )


def find_typical_variances(results: Results) -> dict[str, float]:
    variances: dict[str, list[float]] = {}
    for cell in (cell for cells in results.values() for cell in cells):
        runs = [flatten_run(run) for run in cell["runs"] if not has_collapsed(run)]
        for name in runs[0] if len(runs) > 2 else ():
            values = [run[name] for run in runs]
            if len(set(values)) > 1 and not name.startswith(SIGNED_METRICS):
                variances.setdefault(name, []).append(compute_variance(name, values))
    return {name: float(np.median(values)) for name, values in variances.items()}


def find_runs(editions: Sequence[Results], stem: str, ordinal: int) -> list[list[Run]]:
    """Return each edition's runs of the `ordinal`-th cell with results in the section `stem`."""
    return [
        [flatten_run(run) for run in cells[ordinal]["runs"]]
        for results in editions
        for name, cells in results.items()
        if name.endswith(f"/{stem}") and ordinal < len(cells)
    ]


def get_image_model(stem: str) -> str | None:
    """Return the key in `IMAGE_SEEDS` of the model in the section `stem`, if it has many seeds."""
    model = stem.partition("-")[0].replace("dropout", "mlp")
    return model if model in ("softmax", "mlp") else None


def validate_cell_index(cell: dict[str, Any], sources: list[str], published: list[str]) -> None:
    """Raise unless the index of `cell` is that of the same cell in the Markdown's `sources`."""
    index = cell["cell"]
    if published:
        ratios = [difflib.SequenceMatcher(None, published[index], s).ratio() for s in sources]
        is_valid = (
            ratios[index] == max(ratios) or published[index].splitlines()[0] in sources[index]
        )
    else:
        is_valid = cell["call"] == "print" or cell["call"] in sources[index]
    if not is_valid:
        raise ValueError(f"the results of cell {index} are not those of:\n{sources[index]}")


def write_catalog(
    edition: str,
    all_results: Mapping[str, Results],
    experiments: Mapping[str, Mapping[int, Experiment]],
    book: Path,
    notebook_directory: Path | None,
) -> None:
    results, lines, miss_rates = dict(all_results[edition]), [], []
    other_editions = [other for name, other in all_results.items() if name != edition]
    typical_variances = find_typical_variances(results)
    for path in find_documents([book]):
        name, notebooks = f"{path.parent.name}/{path.stem}", [read_notebook(path)]
        if notebook_directory:
            notebooks.append(read_notebook(notebook_directory / f"{name}.ipynb"))
        sources = [[c.source for c in get_content_cells(n).values()] for n in notebooks]
        book_cells, cells = results.pop(name, []), []
        for ordinal, cell in enumerate(book_cells):
            index, runs = cell["cell"], [flatten_run(run) for run in cell["runs"]]
            validate_cell_index(cell, sources[0], sources[1] if notebook_directory else [])
            if not runs[0] or name in UNCHECKED_SECTIONS:
                continue
            if experiment := experiments.get(name, {}).get(index):
                modes, rate = derive_from_seeds(runs, run_experiment(experiment))
            else:
                other_runs = find_runs(other_editions, path.stem, ordinal)
                evidence = Evidence(get_image_model(path.stem), typical_variances, other_runs)
                modes, rate = derive_from_builds(runs, evidence)
            cells.append({"index": index, "modes": modes})
            miss_rates.append(rate)
            if rate:
                print(f"  {name}, cell {index + 1}: {rate:.1%} of held-out runs miss")
        entry = {
            "code_hashes": list(dict.fromkeys(map(hash_code, notebooks))),
            "book_seconds": round(sum(map(get_book_seconds, book_cells)), 1),
            "cells": cells,
        }
        lines.append(f"{json.dumps(name)}: {json.dumps(entry)}")
    if results:
        raise ValueError(f"{book} lacks the sections {', '.join(results)}")
    get_catalog_path(edition).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    print(
        f"{edition} edition: {len(lines)} sections, {len(miss_rates)} cells; a held-out run of all "
        f"of them misses with probability {1 - np.prod(1 - np.array(miss_rates)):.3f}"
    )


def main(results_directory: Path, *directories: Path) -> None:
    *books, notebook_directory = directories
    all_results = {
        name: json.loads((results_directory / f"{name}-edition.json").read_bytes())
        for name in EDITIONS
    }
    airfoil_path = books[0] / "data/airfoil_self_noise.dat"
    for name, book in zip(EDITIONS, books, strict=True):
        experiments = EXPERIMENTS[name] | book_optimizer_seeds.list_experiments(airfoil_path, name)
        published = notebook_directory if name == "english" else None
        write_catalog(name, all_results, experiments, book, published)


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
