"""`markov filter --normalize ccnet` on shards, with and without Dask, beside a loop over KenLM."""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import kenlm_peer as kenlm
from benchmarks import peers
from benchmarks.harness import Command, Row, run_command, time_commands
from benchmarks.kenlm_peer import MARKOV, get_scratch_path
from markov import NgramModel
from markov.filtering.ccnet import normalize_document

_SHARD_COUNT, _LINES_PER_DOCUMENT, _COPIES = 4, 40, 5

# The steps of cc_net.mine, unrounded. pip cannot install cc_net, so the normaliser is ours.
_LOOP = """
import json, sys
from pathlib import Path
sys.path.append(sys.argv[1])
import kenlm, sentencepiece
from markov.filtering.ccnet import normalize_document as normalize

model, pieces = kenlm.Model(sys.argv[2]), sentencepiece.SentencePieceProcessor(sys.argv[3])
for path in sorted(Path(sys.argv[4]).iterdir()):
    for record in path.open(encoding="utf-8"):
        line = " ".join(pieces.encode_as_pieces(normalize(json.loads(record)["text"])))
        print(10 ** (-model.score(line) / (len(line.split()) + 1)))
"""


def measure_rows() -> Iterator[Row]:
    model, pieces = _build_model()
    shards, output = _write_shards(), get_scratch_path("ccnet-output")
    loop: Command = [sys.executable, "-c", _LOOP, peers.install_kenlm()]
    peer, printed = run_command([*loop, model, pieces, shards])
    command: Command = [*MARKOV, "filter", model, shards, "-o", f"{output}/"]
    command = [*command, "--tokenizer", pieces, "--normalize", "ccnet"]

    run_command([*command, "--keep", "1", "--annotate"])
    records = [x for path in sorted(output.iterdir()) for x in path.read_bytes().splitlines()]
    perplexities = [json.loads(record)["perplexity"] for record in records]
    np.testing.assert_allclose(perplexities, np.array(printed.split(), float), rtol=1e-5)

    megabytes = sum(path.stat().st_size for path in shards.iterdir()) / 1e6
    command = [*command, "--keep", "0.3", "--min-perplexity", f"{np.quantile(perplexities, 0.1)}"]
    work = f"{_SHARD_COUNT} shards, {megabytes:.0f} MB"
    yield Row(work, time_commands(command), "SentencePiece and KenLM", peer, 2)
    on_cluster = time_commands([*command, "--workers", "2"])
    yield Row("The same with `--workers 2`", on_cluster, "SentencePiece and KenLM", peer)


def _read_documents(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8").split("\n")[:-1]
    starts = range(0, len(lines), _LINES_PER_DOCUMENT)
    return ["\n".join(lines[start : start + _LINES_PER_DOCUMENT]) for start in starts]


def _build_model() -> tuple[Path, Path]:
    """Return a probing 5-gram model of the pieces of normalised text, and their model."""
    import sentencepiece

    documents = _read_documents(peers.get_corpus_paths("large")[0])[::4]
    lines, prefix = list(map(normalize_document, documents)), get_scratch_path("en.sp")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_prefix=prefix, vocab_size=16_000, minloglevel=2
    )
    pieces, arpa, binary = map(get_scratch_path, ("en.sp.model", "en.arpa", "en.arpa.bin"))
    NgramModel.train(lines, 5, tokenizer=pieces).save(arpa)
    run_command(kenlm.make_build_binary_command(arpa, binary))
    return binary, pieces


def _write_shards() -> Path:
    directory = get_scratch_path("ccnet-shards")
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    documents = _read_documents(peers.get_corpus_paths("large")[1]) * _COPIES
    for index in range(_SHARD_COUNT):
        records = (json.dumps({"text": text}) + "\n" for text in documents[index::_SHARD_COUNT])
        (directory / f"{index}.jsonl").write_text("".join(records), encoding="utf-8")
    return directory
