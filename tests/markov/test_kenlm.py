import copy
import importlib.util
import json
import math
import pickle
import random
import subprocess
import sys
from pathlib import Path

import pytest

from markov import kenlm as ours
from markov import tokenize
from markov.datasets import load_sample

ARPA = """\\data\\
ngram 1=6
ngram 2=2

\\1-grams:
-1\t<unk>\t0
-99\t<s>\t-0.5
-0.75\t</s>\t0
-0.5\t猫\t0
-0.25\tcafe\u0301\t0
-2\t狗\t0

\\2-grams:
-0.125\t<s> 猫
-0.0625\t猫 狗

\\end\\
"""


@pytest.fixture(scope="module")
def kenlm():
    return pytest.importorskip("kenlm", reason="the oracle: pip install kenlm")


@pytest.fixture
def pets(tmp_path):
    (tmp_path / "pets.arpa").write_text(ARPA, encoding="utf-8")
    return ours.Model(tmp_path / "pets.arpa", ours.Config())


def score_stepwise(module, model, words, bos=True):
    """Each word's full score, and the state after it."""
    state, steps = module.State(), []
    (model.BeginSentenceWrite if bos else model.NullContextWrite)(state)
    for word in words:
        full = model.BaseFullScore(state, word, following := module.State())
        assert model.BaseScore(state, word, again := module.State()) == full.log_prob
        assert again == following
        steps.append((full.log_prob, full.ngram_length, full.oov, state := following))
    return steps


def assert_same_scores(kenlm, path, lines):
    models = [(module, module.Model(str(path))) for module in (ours, kenlm)]
    results, merges = [], []
    for module, model in models:
        numbers, states = [model.order], []
        for line in lines:
            numbers += [math.log(model.perplexity(line)), *(word in model for word in line.split())]
            for bos, eos in [(True, True), (True, False), (False, True), (False, False)]:
                numbers.append(model.score(line, bos=bos, eos=eos))
                numbers += [x for score in model.full_scores(line, bos, eos) for x in score]
            for *score, state in score_stepwise(module, model, line.split(" "), bos=len(line) % 2):
                numbers += score
                states.append(state)
        first_seen = {}
        results.append(list(map(float, numbers)))
        merges.append([first_seen.setdefault(state, i) for i, state in enumerate(states)])
    assert results[0] == pytest.approx(results[1], rel=1e-5, abs=1e-5)
    assert merges[0] == merges[1]
    assert models[0][1].path == models[1][1].path


@pytest.mark.needs_jit
@pytest.mark.parametrize("order", [2, 3, 5])
def test_scores_and_states_are_kenlms(kenlm, train, tmp_path, order):
    lines = [" ".join(tokenize(line)) for line in load_sample()[:530]]
    odd = ["", " ", "国产\u3000手机 </s> <unk>\v的\f了\t的", " ".join(lines[:20])]
    lm = train(lines[:500], order)
    for model in (lm, lm.prune(1e-4)):
        model.save(tmp_path / "m.arpa")
        assert_same_scores(kenlm, tmp_path / "m.arpa", lines[480:] + odd)


@pytest.mark.parametrize("name", ["kenlm_test.arpa", "kenlm_test_nounk.arpa"])
def test_so_they_are_on_kenlms_own_test_models(kenlm, shared, name):
    rng = random.Random(0)
    phrases = ["looking on a little more loin", "also would consider higher", "to look good", "z"]
    runs = [p.split()[i:j] for p in phrases for j in range(7) for i in range(j)]
    lines = [" ".join(w for run in rng.choices(runs, k=3) for w in run) for _ in range(100)]
    assert_same_scores(kenlm, shared / "data/arpa" / name, lines)


def test_by_hand(pets):
    assert list(pets.full_scores("猫 狗 鱼")) == [
        (pytest.approx(-0.125), 2, False),
        (pytest.approx(-0.0625), 2, False),
        (pytest.approx(-1), 1, True),
        (pytest.approx(-0.75), 1, False),
    ]
    assert pets.score("猫 狗".encode(), bos=False, eos=False) == pytest.approx(-0.5625)
    assert pets.perplexity("猫") == pytest.approx(10 ** (0.875 / 2))
    cat, dog, fish = (step[-1] for step in score_stepwise(ours, pets, ["猫", "狗", "鱼"]))
    # 猫 has no back-off weight, yet a bigram extends it. Nothing depends on the other two.
    assert cat != dog == fish == ours.State()
    assert len({cat, dog, fish, copy.copy(cat), copy.deepcopy(cat)}) == 2
    assert sorted([cat, dog]) == [dog, cat]
    assert pets.BaseScore(cat, "狗", cat) == pytest.approx(-0.0625)
    assert cat == dog


def test_a_word_is_found_as_the_file_spelt_it(pets):
    for word in ("cafe\u0301", "café"):
        assert word in pets
        assert pets.score(word, False, False) == pytest.approx(-0.25)
        assert pets.BaseScore(ours.State(), word, ours.State()) == pytest.approx(-0.25)
    assert b"\xff" not in pets


def test_any_model_of_ours_will_do_and_pickles(train, tmp_path):
    lm = train(["我爱猫", "我爱狗"], tokenizer="char")
    lm.save(tmp_path / "m.lm")
    for source in (lm, tmp_path / "m.lm", bytes(tmp_path / "m.lm")):
        model = pickle.loads(pickle.dumps(ours.LanguageModel(source)))
        assert model.score("我 爱 猫") * math.log(10) == pytest.approx(lm.log_prob("我爱猫"))
    assert repr(model) == "<Model from m.lm>"


def test_user_errors_raise_what_kenlms_callers_catch(pets, train, tmp_path):
    (tmp_path / "m.bin").write_bytes(b"mmap lm http://kheafield.com/code format version 5\n\0\0")
    with pytest.raises(OSError, match=r"KenLM header.*truncated"):
        ours.Model(tmp_path / "m.bin")
    with pytest.raises(OSError, match="missing"):
        ours.Model(tmp_path / "missing.arpa")
    with pytest.raises(TypeError):
        pets.score(["猫"])
    other = ours.Model(train([[str(n) for n in range(50)]]))
    foreign = score_stepwise(ours, other, ["0", "1"])[-1][-1]
    with pytest.raises(ValueError, match="not one of this model's"):
        pets.BaseScore(foreign, "猫", ours.State())


DECODE = """
import json, sys
import numpy as np
if sys.argv[1] == "ours":
    from markov import kenlm
    kenlm.install()
import pyctcdecode

labels = ["", " ", *"abcdefghijklmnopqrstuvwxyz"]
rng, spoken = np.random.default_rng(0), []
for line in sys.argv[2:]:
    frames = [label for letter in line for label in (labels.index(letter), 0)]
    spoken.append(7 * np.eye(len(labels))[frames] + rng.normal(0, 1.7, (len(frames), len(labels))))
decoder = pyctcdecode.build_ctcdecoder(labels, "m.arpa")
beams = [decoder.decode_beams(logits, beam_width=20) for logits in spoken]
print(json.dumps({
    "module": pyctcdecode.language_model.kenlm.__name__,
    "texts": [[beam[0] for beam in own] for own in beams],
    "scores": [beam[-1] for own in beams for beam in own],
    "unaided": [pyctcdecode.build_ctcdecoder(labels).decode(logits, 20) for logits in spoken],
}))
"""


@pytest.mark.slow
def test_pyctcdecode_gives_the_same_transcripts(kenlm, train, tmp_path):
    if not importlib.util.find_spec("pyctcdecode"):
        pytest.skip("needs pip install pyctcdecode, which takes NumPy 1")
    rng = random.Random(0)
    parts = ["the cat,a dog,the cart,my bat", "sat on,ate,saw,sat by", "the mat,a rat,the hat,it"]
    lines = [" ".join(rng.choice(part.split(",")) for part in parts) for _ in range(60)]
    train(lines[:40]).save(tmp_path / "m.arpa")

    def decode(which):
        command = [sys.executable, "-c", DECODE, which, *lines[40:]]
        return json.loads(subprocess.check_output(command, cwd=tmp_path, timeout=300))

    actual, expected = decode("ours"), decode("theirs")
    assert (actual["module"], expected["module"]) == ("markov.kenlm", "kenlm")
    assert actual["texts"] == expected["texts"]
    assert actual["scores"] == pytest.approx(expected["scores"], abs=1e-4)
    assert [texts[0] for texts in actual["texts"]] != actual["unaided"]  # the model had a say


def test_pickles_of_the_last_release_still_open():
    fixture = Path(__file__).parent / "fixtures/kenlm-v2.pickle"
    objects = pickle.loads(fixture.read_bytes())

    assert objects["config"] == ours.Config(show_progress=False)
    assert objects["full_score"] == (pytest.approx(-0.2340832), 2, False)
    for model in objects["model"], objects["language_model"]:
        assert model.score("我 爱 猫") == pytest.approx(-1.1494077)
        # The pickled state is the one after "<s> 我".
        assert model.BaseScore(objects["state"], "爱", ours.State()) == pytest.approx(-0.2340832)
