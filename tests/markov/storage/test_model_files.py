import gzip
import math
import pickle
import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markov import NgramModel, read_corpus, save_counts, tokenize
from markov.datasets import load_sample

PETS = ["我 爱 猫", "我 爱 狗"]
FIXTURES = Path(__file__).parents[1] / "fixtures"
ARPA = """\\data\\
ngram 1=5
ngram 2=2

\\1-grams:
-1\t<unk>
-99\t<s>\t-0.5
-0.75\t</s>
-0.5\t猫\t0.25
-2.5e-1\tcafé

\\2-grams:
-0.125\t<s> 猫
-inf\tcafé 猫

\\end\\
"""
words = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=12)
corpora = st.lists(words.map("\\ {}".format), min_size=1, max_size=6)
edits = st.lists(
    st.tuples(st.integers(0, 10**6), st.integers(0, 3), st.binary(max_size=3)),
    min_size=1,
    max_size=3,
)


def load_text(directory, text, **options):
    (directory / "model.arpa").write_bytes(text.encode())
    return NgramModel.load(directory / "model.arpa", **options)


def apply_edits(data, changes):
    for index, length, replacement in changes:
        index %= len(data)
        data = data[:index] + replacement + data[index + length :]
    return data


def append_checksum(content):
    return content + struct.pack("<I", zlib.crc32(content))


def run_queries(lm):
    assert np.isfinite(lm.log_probs(["我 爱 猫", "café 猫 鱼"])).all()
    assert len(lm.next_words("我", None)) <= lm.ngram_counts[0]
    assert len(lm.sample("我", 5, seed=0, top_p=0.9)) == 5


@pytest.mark.slow
@given(corpora, st.integers(1, 4), st.sampled_from(["space", "char"]))
def test_round_trips(train, serialize_model, scratch_directory, text, order, tokenizer):
    lm = train(text, order, tokenizer=tokenizer)
    for name in ("m.lm", "m.lm.gz", "m.arpa", "M.ARPA.GZ", "m.lm.zst", "m.arpa.zst"):
        lm.save(scratch_directory / name)
        again = NgramModel.load(scratch_directory / name)
        assert (again.tokenizer, again.ngram_counts) == (tokenizer, lm.ngram_counts)
        assert list(again.vocabulary) == list(lm.vocabulary)
        assert again.log_probs([*text, "? \\"]) == pytest.approx(
            lm.log_probs([*text, "? \\"]), abs=1e-5
        )
    assert serialize_model(NgramModel.load(scratch_directory / "m.lm")) == serialize_model(lm)


@pytest.mark.parametrize("seed", range(20))
def test_arbitrary_arpa_survives_both_formats(arbitrary_model, tmp_path, seed):
    rng = random.Random(seed)
    reference, lm = arbitrary_model(rng)
    text = [rng.choices("abcdz", k=5) for _ in range(50)]
    for name in ("m.lm", "m.arpa"):
        lm.save(tmp_path / name)
        assert NgramModel.load(tmp_path / name).log_probs(text) == pytest.approx(
            list(map(reference.score_sentence, text)), abs=1e-4
        )


def test_version_1_files_still_open(train, serialize_model):
    lm = NgramModel.load(FIXTURES / "pets-v1.lm")
    assert (lm.order, lm.tokenizer, lm.ngram_counts) == (2, "space", (7, 6))
    assert lm.log_prob("我 爱 猫") == pytest.approx(math.log(7 / 12 * 7 / 12 * 1 / 3 * 5 / 8))
    assert serialize_model(
        train(read_corpus(FIXTURES / "pets-v1.counts", "space"), 2)
    ) == serialize_model(train(PETS, 2))


def test_the_first_releases_pickles_still_open(serialize_model):
    assert serialize_model(
        pickle.loads((FIXTURES / "pets-v1.pickle").read_bytes())
    ) == serialize_model(NgramModel.load(FIXTURES / "pets-v1.lm"))
    chain = pickle.loads((FIXTURES / "chain-v1.pickle").read_bytes())  # fitted to 0 1 2 1
    assert chain.P.tolist() == [[0, 0, 0], [1, 0, 1], [0, 1, 0]]
    assert chain.generate_status(3, set_start_status=0) == [0, 1, 2, 1]


def test_a_model_pickles_as_its_files_bytes(train, serialize_model):
    lm = train(PETS, 2)
    assert serialize_model(lm) in pickle.dumps(lm)
    assert b"numpy" not in pickle.dumps(lm)
    assert serialize_model(
        pickle.loads((FIXTURES / "pets-v1-bytes.pickle").read_bytes())
    ) == serialize_model(NgramModel.load(FIXTURES / "pets-v1.lm"))
    with pytest.raises(ValueError, match="pickled model is cut off or altered"):
        pickle.loads(pickle.dumps(lm).replace("猫".encode(), "鱼".encode()))


@pytest.fixture(scope="module")
def model_bytes(train, serialize_model):
    return serialize_model(train(PETS))


@pytest.fixture(scope="module")
def counts_bytes(scratch_directory):
    save_counts(PETS, scratch_directory / "pets.counts", tokenizer="space")
    return (scratch_directory / "pets.counts").read_bytes()


@settings(max_examples=300)
@given(edits)
def test_an_altered_model_is_rejected_even_with_a_new_checksum(
    model_bytes, scratch_directory, changes
):
    whole, path = model_bytes, scratch_directory / "altered.lm"
    if (altered := apply_edits(whole, changes)) != whole:
        path.write_bytes(altered)
        with pytest.raises(ValueError, match=r"altered\.lm"):
            NgramModel.load(path)
    same_length = [(index, len(new), new) for index, _, new in changes]
    path.write_bytes(append_checksum(apply_edits(whole[:-4], same_length)))
    try:
        lm = NgramModel.load(path)
    except ValueError as error:
        assert "altered.lm" in str(error)
    else:
        run_queries(lm)


@given(edits)
def test_altered_counts_are_rejected_or_usable(train, counts_bytes, scratch_directory, changes):
    path = scratch_directory / "altered.counts"
    path.write_bytes(
        append_checksum(
            apply_edits(counts_bytes[:-4], [(8 + p % 300, len(b), b) for p, _, b in changes])
        )
    )
    try:
        lm = train(read_corpus(path, "space"))
    except ValueError as error:
        assert "altered.counts" in str(error) or "no words" in str(error)
    else:
        run_queries(lm)


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(st.integers(0, 200), st.integers(0, 4), st.text("019-.e \t\n\\猫x", max_size=3)),
        max_size=3,
    )
)
def test_a_mutated_arpa_file_loads_or_is_rejected(scratch_directory, changes):
    try:
        lm = load_text(scratch_directory, apply_edits(ARPA, changes), tokenizer="space")
    except ValueError as error:
        assert "model.arpa" in str(error)
    else:
        run_queries(lm)


def test_cut_off_newer_and_foreign_files(model_bytes, tmp_path):
    whole = model_bytes
    cases = [(whole[:n], "cut off" if n >= 8 else "not a model") for n in range(len(whole))]
    cases += [
        (append_checksum(whole[:8] + b"\3" + whole[9:-4]), "version 3.*upgrade"),
        (b"\x80\4pickle", "is a pickle"),
        (b"\xff", "must be a model"),
        (b"iARPA\n\n" + ARPA.encode(), "compile-lm --text=yes"),
    ]
    for index, (content, message) in enumerate(cases):
        # A new name each time, as ext4 flushes a file that is truncated and rewritten.
        (path := tmp_path / f"{index}.lm").write_bytes(content)
        with pytest.raises(ValueError, match=message):
            NgramModel.load(path)
    with pytest.raises(ValueError, match="holds counts"):
        NgramModel.load(FIXTURES / "pets-v1.counts")


def test_other_tools_files_give_the_reference_scores(shared):
    for name, sentence, log10 in [
        ("kenlm_test.arpa", "looking on a little more loin", -1.567985),
        ("kenlm_test.arpa", "also would consider higher looking", -17.609459),
        ("kenlm_test.arpa", "looking on zzz little", -27.274892),
        ("kenlm_test_nounk.arpa", "looking on a little more loin", -1.567985),
        ("srilm_104.lm.gz", "go forward ten meters", -1.50515),
        ("srilm_104.lm.gz", "two go backward", -3.370451),
        ("kaldi_missing_backoffs.arpa", "a b", -1.89388),
        ("kaldi_missing_backoffs.arpa", "b a", -18.824795),
        ("irstlm_phone_bg.arpa.gz", "sil jh ey sil", -4.562617),
        ("irstlm_phone_bg.arpa.gz", "ch g uw", -10.154105),
    ]:
        lm = NgramModel.load(shared / "data/arpa" / name)
        assert lm.log_prob(sentence) / math.log(10) == pytest.approx(log10, abs=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        ARPA,
        "\ufeff" + ARPA.replace("\n", "\r\n"),
        ARPA.replace("\t", "  ").replace("\n", " \n ").strip(),
        ARPA.replace("<unk>", "<UNK>").replace("s>", "S>").replace("é", "e\u0301"),
        "It starts at \\data\\, like so:\n\\data\\\nngram 1=9\nand then:\n" + ARPA + "Notes.\n",
    ],
)
def test_arpa_by_hand(tmp_path, text):
    scores = load_text(tmp_path, text).log_probs(["猫 café", "鱼", "café 猫"]) / math.log(10)
    expected = [-0.125 + 0.25 - 0.25 - 0.75, -0.5 - 1 - 0.75, -0.5 - 0.25 - 99 + 0.25 - 0.75]
    assert scores == pytest.approx(expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2=2", "2=3", "line 12: the header says 3 2-grams, but this section has only 2"),
        ("1=5", "1=4", "line 5: the header says 4"),
        ("1=5", "1=6", "line 5: the header says 6"),
        ("2=2", "2=1900000000", "line 12: .* only 2"),
        ("2=2", "2=99000000000", "line 1: .* the limit"),
        ("\\end\\\n", "", r"line 15: the file stops without \\end"),
        ("\\2-grams", "\\3-grams", r"line 12: .* \\2-grams: should come"),
        ("<s> 猫", "<s> 狗", "line 13: the word '狗'"),
        ("<s> 猫", "猫", "line 13: expected a log probability, 2 word"),
        ("-0.125", "nan", "line 13: .* number"),
        ("-0.125", "0.125", "line 13: .* above 0"),
        ("<s> 猫", "café 猫", "'café 猫' occurs twice"),
        ("</s>", "x", "no </s>"),
    ],
)
def test_arpa_errors_are_named(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        load_text(tmp_path, ARPA.replace(old, new))


def test_a_second_end_and_a_form_feed_are_read_as_kenlm_reads_them(tmp_path):
    text = ARPA.replace("1=5", "1=7").replace("-0.5\t猫", "-3\t</s>\t-1\n-2\t\f猫\n-0.5\t猫")
    lm = load_text(tmp_path, text)
    lm.save(tmp_path / "m.lm")
    assert "\f猫" in NgramModel.load(tmp_path / "m.lm").vocabulary
    assert lm.log_prob("猫") / math.log(10) == pytest.approx(-0.125 + 0.25 - 0.75)


@pytest.mark.parametrize("order", [1, 3])
def test_arpa_lines_have_the_shape_of_lmplz(train, tmp_path, order):
    train(PETS, order).prune(size=7).save(tmp_path / "m.arpa")
    train(PETS, order).save(tmp_path / "whole.arpa")
    for name in ("m.arpa", "whole.arpa"):
        *lower, top = (tmp_path / name).read_text(encoding="utf-8").split("-grams:")[1:]
        assert {line.count("\t") for line in "".join(lower).split("\n") if "\t" in line} == {2}
        assert all(line.count("\t") <= 1 for line in top.split("\n"))


@pytest.mark.slow
@pytest.mark.needs_jit
def test_line_numbers_hold_across_blocks(train, tmp_path):
    train([f"w{n} w{n % 7} w{n % 11}" for n in range(30000)]).save(tmp_path / "m.arpa.gz")
    lines = gzip.decompress((tmp_path / "m.arpa.gz").read_bytes()).decode().split("\n")
    lines[-50] = "oops"
    with pytest.raises(ValueError, match=f"line {len(lines) - 49}:"):
        load_text(tmp_path, "\n".join(lines))


def test_unsegmented_chinese_for_a_foreign_model_names_the_option(tmp_path):
    lm = load_text(tmp_path, ARPA)
    lm.save(tmp_path / "converted.lm")
    for ask in (
        lm.log_prob,
        lm.next_words,
        lm.greedy,
        lambda s: lm.perplexity([s]),
        NgramModel.load(tmp_path / "converted.lm").log_prob,
    ):
        with pytest.raises(ValueError, match="--tokenizer"):
            ask("我爱猫")
    with pytest.raises(ValueError, match="'我爱吃苹果' looks like"):
        lm.log_probs(["猫 猫"] * 500 + ["我爱吃苹果"])
    assert lm.evaluate(["我 爱 大熊猫", "大熊猫"]).oov == 4
    assert lm.evaluate(["猫 猫", "中华人民共和国"]).oov == 1
    assert load_text(tmp_path, ARPA, tokenizer="char").log_prob("我爱猫") == lm.log_prob("我 爱 猫")


@pytest.mark.needs_jit
@pytest.mark.parametrize("order", [1, 3, 5])
def test_kenlm_reads_our_arpa_and_agrees(train, tmp_path, order):
    kenlm = pytest.importorskip("kenlm", reason="the oracle: pip install kenlm")
    lines = [" ".join(tokenize(line)) for line in load_sample()]
    lm, other, text = train(lines[:500], order), train(lines[500:550], 2), lines[450:]
    for model in (lm, NgramModel.mix([lm, other]), lm.prune(1e-5)):
        model.save(tmp_path / "m.arpa")
        reference_model = kenlm.Model(str(tmp_path / "m.arpa"))
        expected = [
            sum(score for score, _, _ in reference_model.full_scores(line)) for line in text
        ]
        assert model.log_probs(text) / math.log(10) == pytest.approx(expected, abs=1e-4)
