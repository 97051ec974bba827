"""A new process's first answer from a large model, and its private memory, beside KenLM's."""

import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import kenlm_peer as kenlm
from benchmarks import peers
from benchmarks.harness import Command, Timing, run_command
from benchmarks.kenlm_peer import get_scratch_path

REPEATS = 5

# Private memory is what Linux calls anonymous: all that another process could not share.
_SERVER = """
import json, re, sys, time
def now():
    private = re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1]
    return time.perf_counter(), int(private) * 1024 / 1e6
start = now()
{imports}
imported = now()
score = kenlm.Model(sys.argv[1]).score
score("the first answer")
answered = now()
total = sum(map(score, open(sys.argv[2], encoding="utf-8")))
print(json.dumps([start, imported, answered, now(), total]))
"""


def generate_notes() -> Iterator[str]:
    model = kenlm.train_model("large", 5)
    plain, indexed, arpa, binary, trie, huge = (
        get_scratch_path(f"served.{x}") for x in ("lm", "index.lm", "arpa", "bin", "trie", "huge")
    )
    model.save(plain)
    model.save(indexed, index=True)
    model.save(arpa)
    run_command(kenlm.make_build_binary_command(arpa, binary))
    run_command(kenlm.make_build_binary_command(arpa, trie, "trie"))
    run_command(kenlm.make_build_binary_command(arpa, huge, "-p", "16"))  # mostly free entries
    arpa.unlink()
    yield f"{sum(model.ngram_counts):,} n-grams\n"
    times = "Import | Then the first answer | Then the held-out text"
    yield f"| File | Size | {times} | Private, imported | Private, in use |"
    yield "|---" * 7 + "|"
    totals = []
    for name, imports, path in [
        ("Ours", "from markov import kenlm", plain),
        ("Ours, with the index", "from markov import kenlm", indexed),
        ("KenLM's probing tables, by KenLM", "import kenlm", binary),
        ("KenLM's probing tables", "from markov import kenlm", binary),
        ("KenLM's trie, by KenLM", "import kenlm", trie),
        ("KenLM's trie", "from markov import kenlm", trie),
        ("Sparse probing tables, by KenLM", "import kenlm", huge),
        ("Sparse probing tables", "from markov import kenlm", huge),
    ]:
        cells, total = _measure_server(imports, path)
        totals.append(total)
        yield f"| {name} | {' | '.join(cells)} |"
    with tempfile.TemporaryDirectory(dir=kenlm.SCRATCH) as empty:
        cells, _ = _measure_server("from markov import kenlm", huge, empty)
    yield f"| The same, with no snapshot yet | {' | '.join(cells)} |"
    huge.unlink()
    assert max(totals) - min(totals) < 1e-6 * abs(totals[0])


def _measure_server(imports: str, path: Path, snapshots: str = "") -> tuple[list[str], float]:
    """A row's cells, and the held-out text's total score.

    snapshots: an empty directory for them, in which only the first run is measured
    """
    command: Command = [
        sys.executable,
        "-c",
        _SERVER.format(imports=imports),
        path,
        peers.get_corpus_paths("large")[1],
    ]
    env = {"PYTHONPATH": str(Path(kenlm.import_kenlm().__file__).parent)}
    if snapshots:
        runs = [json.loads(run_command(command, env | {"MARKOV_SNAPSHOTS": snapshots})[1])]
    else:
        runs = [json.loads(run_command(command, env)[1]) for _ in range(2 + REPEATS)][2:]
    seconds = [statistics.median(r[i + 1][0] - r[i][0] for r in runs) for i in range(3)]
    sizes = [path.stat().st_size / 1e6, *(max(r[i][1] for r in runs) for i in (1, 3))]
    size, *private = (f"{megabytes:,.0f} MB" for megabytes in sizes)
    return [size, *(str(Timing(each)) for each in seconds), *private], runs[0][-1]
