"""Files that KenLM's build_binary wrote; fixtures/kenlm/build.py has the commands."""

import gzip
import json
import math
import pickle
import random
import struct
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from markov import NgramModel
from markov import kenlm as ours
from markov.cli import run_command
from markov.datasets import load_sample
from markov.errors import FormatError, InvalidStateError, LimitError, MarkovError

FIXTURES = Path(__file__).parents[1] / "fixtures/kenlm"
EXACT = ["titles.probing", "titles.rest", "titles.wordless", "titles.trie", "titles.array"]
OTHERS = ["titles.quantized", "titles.quantized-array", "irregular.probing", "irregular.trie"]
INCONSISTENT = ["titles.one-bit", "blanks.quantized"]
TITLES = ["".join(title.split()) for title in load_sample()[:14]]
LINES = [" ".join(x) for x in [*TITLES[:2], TITLES[13], TITLES[2][5:] + TITLES[0][3:9], ""]]


@pytest.fixture(scope="module")
def kenlm():
    return pytest.importorskip("kenlm", reason="the oracle: pip install kenlm")


def trace_model(module, path):
    """Return every number that the model gives for LINES, and which of its states are equal."""
    model, numbers, states = module.Model(str(path)), [], []
    for index, line in enumerate([*LINES, "<s> </s> <unk>\va-word-of-over-16-bytes"]):
        bos, eos = index % 2 == 0, index % 3 != 1
        numbers += [model.score(line, bos, eos), line[:1] in model]
        (model.BeginSentenceWrite if bos else model.NullContextWrite)(state := module.State())
        for word in [*line.split(), "</s>"]:
            states.append(state)
            score = model.BaseFullScore(state, word, state := module.State())
            numbers += [score.log_prob, score.ngram_length, score.oov]
    return [model.order, *map(float, numbers)], [states.index(state) for state in states]


@pytest.mark.parametrize("name", EXACT + OTHERS + INCONSISTENT)
def test_scores_and_states_are_kenlms(kenlm, name):
    numbers, states = trace_model(ours, FIXTURES / name)
    expected_numbers, expected_states = trace_model(kenlm, FIXTURES / name)
    assert numbers == pytest.approx(expected_numbers, rel=1e-5)
    assert states == expected_states

    lm, oracle = NgramModel.load(FIXTURES / name), kenlm.Model(str(FIXTURES / name))
    for bos in (True, False):
        expected = [oracle.score(line, bos, not bos) * math.log(10) for line in LINES]
        assert lm.log_probs(LINES, bos, not bos) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["titles.probing", "titles.array"])
def test_every_scoring_method_agrees_with_the_arpa_file(name):
    lm, arpa = NgramModel.load(FIXTURES / name, "char"), NgramModel.load(FIXTURES / "titles.arpa")
    text = "".join(TITLES[:12] * 2)  # longer than a block of tokens
    assert (lm.order, lm.ngram_counts) == (arpa.order, arpa.ngram_counts)
    assert lm.log_prob(text) == pytest.approx(arpa.log_prob(text))
    assert ours.Model(lm).score(" ".join(text)) * math.log(10) == pytest.approx(arpa.log_prob(text))
    assert lm.evaluate(TITLES[11:]) == pytest.approx(arpa.evaluate(TITLES[11:]))
    documents = ["\n".join(TITLES[11:]), ""]
    assert lm.perplexities(documents) == pytest.approx(arpa.perplexities(documents), nan_ok=True)
    for pair in zip(lm.token_scores(TITLES[13]), arpa.token_scores(TITLES[13]), strict=True):
        assert pair[0] == pytest.approx(pair[1])
    assert lm.vocabulary.idx2word[:3] == ("<unk>", "<s>", "</s>")
    assert sorted(lm.vocabulary) == sorted(arpa.vocabulary)
    assert lm.word_ids(list(lm.vocabulary)).tolist() == list(range(len(lm.vocabulary)))
    copy = pickle.loads(pickle.dumps(lm))
    assert (copy.tokenizer, copy.log_prob(TITLES[0])) == ("char", lm.log_prob(TITLES[0]))


@pytest.mark.parametrize("name", ["order10.probing", "order10.array"])
def test_order_10_with_states_too_long_to_hold_their_words(name):
    rows = [line.split("\t") for line in (FIXTURES / "order10.arpa").read_text("utf-8").split("\n")]
    entries = {tuple(x[1].split()): (float(x[0]), float([*x, 0][2])) for x in rows if len(x) > 1}

    def compute_expected(ngram):
        if ngram in entries:
            return entries[ngram][0]
        return entries.get(ngram[:-1], (0, 0))[1] + compute_expected(ngram[1:])

    lm, words = NgramModel.load(FIXTURES / name), ("<s>", *TITLES[0][:14], *TITLES[1], "</s>")
    state, actual = lm.start_state(), []
    for word in words[1:]:
        log_prob, state = lm.step(state, word)
        actual.append(log_prob / math.log(10))
    expected = [compute_expected(words[: i + 1][-10:]) for i in range(1, len(words))]
    assert actual == pytest.approx(expected)
    assert lm.log_prob(words[1:-1]) == pytest.approx(sum(expected) * math.log(10))
    assert max(score.order for score in lm.token_scores(words[1:-1])) == 10

    rng, rejected_count = random.Random(0), 0
    for _ in range(100):
        try:
            lm.step(rng.getrandbits(rng.randint(1, 63)) * rng.choice([1, 1, -1]), 3)
        except InvalidStateError:
            rejected_count += 1
    assert rejected_count > 80
    with pytest.raises(ValueError, match="no word has id"):
        lm.step(state, lm.ngram_counts[0])


@pytest.mark.parametrize("name", ["titles.array", "titles.quantized-array", "irregular.trie"])
def test_a_trie_converts_to_a_full_model(tmp_path, name):
    lm = NgramModel.load(FIXTURES / name)
    lm.save(tmp_path / "m.lm", index=True)
    full = NgramModel.load(tmp_path / "m.lm")
    assert full.log_probs(LINES) == pytest.approx(lm.log_probs(LINES))
    assert lm.greedy(LINES[0][:3]).tokens == full.greedy(LINES[0][:3]).tokens
    mixtures = [NgramModel.mix([part, full], heldout=LINES[:1]) for part in (lm, full)]
    assert mixtures[0].log_prob(LINES[2]) == pytest.approx(mixtures[1].log_prob(LINES[2]))


def test_an_ngram_that_kenlm_can_miss_converts_only_if_that_changes_no_score(tmp_path):
    lm = NgramModel.load(FIXTURES / "blanks.trie")
    lm.save(tmp_path / "m.lm")
    full, lines = NgramModel.load(tmp_path / "m.lm"), list(product("abcd", repeat=4))
    assert [model.token_scores("c b d")[2].order for model in (lm, full)] == [2, 3]
    assert full.log_probs(lines) == pytest.approx(lm.log_probs(lines))
    for name in INCONSISTENT:
        with pytest.raises(FormatError, match=f"{name} can score text, but no full model"):
            NgramModel.load(FIXTURES / name).save(tmp_path / "m.lm")


@pytest.mark.parametrize(
    ("name", "list_ngrams", "error", "message"),
    [
        ("titles.probing", NgramModel.next_words, FormatError, "only hashes of its n-grams"),
        ("titles.probing", lambda lm: lm.prune(1e-7), FormatError, "only hashes of its n-grams"),
        ("titles.wordless", lambda lm: lm.vocabulary, FormatError, "build_binary -v"),
        ("order10.array", NgramModel.sample, LimitError, "only up to order 8"),
    ],
)
def test_what_cannot_be_listed_says_why(name, list_ngrams, error, message):
    with pytest.raises(error, match=message):
        list_ngrams(NgramModel.load(FIXTURES / name))


def test_the_commands_take_a_binary(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("t.txt").write_text("\n".join(TITLES[11:13]), encoding="utf-8")
    Path("m.bin.gz").write_bytes(gzip.compress((FIXTURES / "titles.probing").read_bytes()))

    def run(command, model, *arguments):
        assert run_command([command, str(model), *arguments, "--tokenizer", "char"]) == 0
        return capsys.readouterr().out

    models = FIXTURES / "titles.arpa", FIXTURES / "titles.trie", "m.bin.gz"
    scores = [list(map(float, run("score", model, "t.txt").split())) for model in models]
    results = [json.loads(run("perplexity", model, "t.txt", "--json")) for model in models]
    for index in (1, 2):
        assert scores[index] == pytest.approx(scores[0])
        assert results[index] == pytest.approx(results[0])
        assert run("filter", models[index], "t.txt", "--keep", "0.5") == TITLES[11] + "\n"
    info = json.loads(run("info", FIXTURES / "titles.quantized", "--json"))
    assert info["structure"] == "KenLM trie, 8-bit probabilities, 5-bit back-off weights"
    assert run_command(["score", "m.bin.gz", "t.txt"]) == 1
    assert "unsegmented Chinese" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("offset", "replacement", "message"),
    [
        (34, b"incomplete\n", "did not finish"),
        (49, b"4", "expected format version 5"),
        (88, b"\x63", "invalid order"),
        (92, struct.pack("<f", math.nan), "invalid probing multiplier"),
        (96, b"\x06", "invalid model type"),
        (120, b"\x01", "truncated or damaged"),
    ],
)
def test_a_damaged_header_is_named(tmp_path, offset, replacement, message):
    content = bytearray((FIXTURES / "titles.trie").read_bytes())
    content[offset : offset + len(replacement)] = replacement
    (tmp_path / "m.klm").write_bytes(content)
    with pytest.raises(FormatError, match=rf"m\.klm: .*{message}"):
        NgramModel.load(tmp_path / "m.klm")


def damage_content(content, rng):
    kind = rng.randrange(5)
    if kind == 0:
        return content[: rng.randrange(len(content))]
    damaged, start = bytearray(content), rng.randrange(len(content))
    if kind == 1:
        damaged[rng.randrange(80, 200)] ^= 1 << rng.randrange(8)
    elif kind == 2:
        for _ in range(100):
            damaged[rng.randrange(200, len(content))] = rng.randrange(256)
    else:
        size = min(rng.choice([8, 500, 4000]), len(content) - start)
        filler = rng.randbytes(size) if kind == 3 else bytes([rng.choice([0, 127, 255])]) * size
        damaged[start : start + size] = filler
    return bytes(damaged)


@pytest.mark.parametrize("seeds", [range(1, 4), pytest.param(range(4, 60), marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", [*EXACT, *OTHERS, "order10.probing", "order10.array"])
def test_a_damaged_file_gives_an_error_or_a_score(tmp_path, name, seeds):
    content = (FIXTURES / name).read_bytes()
    for seed in seeds:
        path = tmp_path / f"{seed}.klm"
        path.write_bytes(damage_content(content, random.Random(f"{name} {seed}")))
        with suppress(MarkovError):
            lm = NgramModel.load(path, "space")
            assert lm.log_probs(LINES[:2]).shape == (2,)
            with suppress(InvalidStateError):
                states = np.array([lm.start_state(), lm.start_state(bos=False)])
                for word in TITLES[0][:12]:
                    states = lm.step(states, word)[1]
            lm.save(tmp_path / "converted.lm")
            assert NgramModel.load(tmp_path / "converted.lm").order == lm.order
