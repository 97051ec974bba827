"""KenLM's trie format, as we write it."""

import math
import random
from pathlib import Path

import numpy as np
import pytest

from markov import NgramModel
from markov.cli import run_command
from markov.datasets import load_sample
from markov.storage.kenlm_binary.quantization import quantize_values

FIXTURES = Path(__file__).parents[1] / "fixtures/kenlm"
LINES = [" ".join("".join(title.split())) for title in load_sample()]


@pytest.fixture(scope="module")
def kenlm():
    return pytest.importorskip("kenlm", reason="the oracle: pip install kenlm")


def score_with_kenlm(kenlm, path, lines):
    return np.array(list(map(kenlm.Model(str(path)).score, lines))) * math.log(10)


def test_the_file_is_build_binarys_but_for_rounding(tmp_path):
    NgramModel.load(FIXTURES / "titles.arpa").save(tmp_path / "m.klm")
    actual, expected = (
        np.fromfile(x, np.uint8) for x in (tmp_path / "m.klm", FIXTURES / "titles.array")
    )
    assert len(actual) == len(expected)
    assert (actual == expected).mean() > 0.95


@pytest.mark.parametrize("seed", range(8))
def test_kenlm_gives_the_scores_of_an_arbitrary_model(
    kenlm, arbitrary_model, tmp_path, caplog, seed
):
    rng = random.Random(seed)
    _, lm = arbitrary_model(rng)
    lines = [" ".join(rng.choices("abcdz", k=rng.randrange(7))) for _ in range(30)]
    for bits in (None, 2, 7):
        lm.save(path := tmp_path / f"{bits}.klm", quantize=bits)
        expected = score_with_kenlm(kenlm, path, lines)
        assert NgramModel.load(path).log_probs(lines) == pytest.approx(expected, rel=1e-5)
        if bits != 2 and "above 1" not in caplog.text:  # 7 bits hold each of so few values
            assert lm.log_probs(lines) == pytest.approx(expected, rel=1e-5)


def test_eight_bits_change_perplexity_by_under_half_a_percent(kenlm, train, tmp_path):
    lm, heldout = train(LINES[:400], 4), LINES[400:]
    lm.save(tmp_path / "m.klm", quantize=8)
    result = lm.evaluate(heldout)
    log_prob = score_with_kenlm(kenlm, tmp_path / "m.klm", heldout).sum()
    assert 0 < abs(math.exp(-log_prob / result.tokens) / result.perplexity - 1) < 0.005


def test_an_outlier_does_not_coarsen_the_other_values():
    values = np.append(np.random.default_rng(0).uniform(-4, 0, 20_000), [-99, -1e7])
    centers, codes = quantize_values(values.astype(np.float32), np.ones(len(values)), 256)
    assert abs(centers[codes] - values).max() < 4 / 256


@pytest.mark.parametrize("center_count", [1, 2, 6, 7, 256])
def test_each_value_gets_the_nearest_center(center_count):
    values = np.random.default_rng(0).normal(size=center_count).astype(np.float32).repeat(2)
    centers, codes = quantize_values(values, np.ones(len(values)), center_count)
    assert centers[codes].tolist() == values.tolist()


def test_the_commands_write_it_and_say_what_it_cannot_hold(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("t.txt").write_text("a b c\nb c a\n")
    arguments = "train t.txt -o m.klm --quantize 8 --tokenizer char --order 7"
    assert run_command(arguments.split()) == 0
    messages = capsys.readouterr().err
    assert "will need --tokenizer char" in messages and "KENLM_MAX_ORDER" in messages
    assert run_command(["convert", "m.klm", "again.bin"]) == 0
    first, second = map(NgramModel.load, ["m.klm", "again.bin"])
    assert "8-bit" in first.structure and "bit" not in second.structure
    assert second.log_prob("a b c") == pytest.approx(first.log_prob("a b c"))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.lm", {"quantize": 8}, "end the name in .klm"),
        ("m.klm", {"quantize": 1}, "from 2 to 25"),
        ("m.klm", {"quantize": 26}, "from 2 to 25"),
        ("m.klm", {"index": True}, "with an index"),
        ("m.probing", {}, "only as an uncompressed trie"),
    ],
)
def test_invalid_options_write_nothing(train, tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        train(["a b"]).save(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
