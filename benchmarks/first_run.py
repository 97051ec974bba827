"""Programs and commands with empty caches, beside the same with every kernel already compiled."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Command, Row, run_command
from markov.datasets import load_sample, load_toutiao

ROOT = Path(__file__).parents[1]
MARKOV = sys.executable, "-m", "markov"


def measure_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for work, command in _list_commands(directory):
            cold = run_command(command, _create_environment(Path(tempfile.mkdtemp(dir=name)), "0"))
            run_command(command, _create_environment(directory, "1"))
            warm = run_command(command, _create_environment(directory, "0"))
            yield Row(work, cold[0], "with full caches", warm[0])


def _create_environment(cache_directory: Path, always_compile: str) -> dict[str, str]:
    """Return variables that relocate the kernels and, on Linux, jieba's dictionary."""
    directories = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME"], str(cache_directory))
    return {**directories, "MARKOV_COMPILE": always_compile, "MPLBACKEND": "agg"}


def _list_commands(directory: Path) -> Iterator[tuple[str, Command]]:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    example = readme[readme.index("from markov import") :].partition("```")[0]
    yield "The README's example", [sys.executable, "-c", example]
    text, model = directory / "text.txt", directory / "model.lm"
    for size, lines in [("600", load_sample()), ("10,000", load_toutiao())]:
        text.write_text("\n".join(line.replace(" ", "") for line in lines), encoding="utf-8")
        commands: list[Command] = [
            ["train", text, "-o", model],
            ["generate", model, "国产", "-n", "5"],
            ["filter", model, text, "--keep", "0.8", "-o", directory / "kept.txt"],
        ]
        for command in commands:
            yield f"`markov {command[0]}`, {size} headlines", [*MARKOV, *command]
        if size == "600":
            for command in _list_other_commands(text, model):
                words = (x.name if isinstance(x, Path) else x for x in command)
                yield f"`markov {' '.join(words)}`", [*MARKOV, *command]
    notebook = json.loads(next(ROOT.glob("notebooks/06-*")).read_bytes())
    cells = [cell["source"] for cell in notebook["cells"] if cell["cell_type"] == "code"]
    code = "\n".join("".join(line for line in cell if line[0] != "%") for cell in cells)
    yield "Notebook 6's code", [sys.executable, "-c", code]


def _list_other_commands(text: Path, model: Path) -> list[Command]:
    """Return the remaining commands. Some read the files that earlier ones write."""
    arpa, trie, counts, output = map(model.with_name, ("m.arpa", "m.klm", "m.counts", "out.lm"))
    return [
        ["score", model, text],
        ["perplexity", model, text],
        ["next", model, "国产"],
        ["info", model],
        ["generate", model, "国产", "--strategy", "beam"],
        ["generate", model, "国产", "--strategy", "sample", "--top-p", "0.9"],
        ["convert", model, arpa],
        ["convert", arpa, trie, "--quantize", "8"],
        ["convert", model, output, "--index"],
        ["score", trie, text, "--tokenizer", "jieba"],
        ["convert", trie, output],
        ["count", text, "-o", counts],
        ["prune", model, "-o", output, "--threshold", "1e-5"],
        ["mix", model, arpa, "-o", output, "--heldout", text],
        ["train", text, "-o", output, "--smoothing", "tuned"],
    ]
