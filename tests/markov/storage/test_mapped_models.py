import gzip
import json
import pickle
import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

from markov import NgramModel, kenlm
from markov.cli import run_command

PETS = ["我 爱 猫", "我 爱 狗", "a-rather-long-word 爱 猫"]


@pytest.mark.parametrize("seed", range(8))
def test_a_mapped_model_is_the_same_model(arbitrary_model, serialize_model, tmp_path, seed):
    rng = random.Random(seed)
    reference, lm = arbitrary_model(rng)
    lm.save(tmp_path / "m.lm", index=True)
    mapped = NgramModel.load(tmp_path / "m.lm")
    text = [rng.choices("abcdz", k=5) for _ in range(30)]
    assert mapped.log_probs(text) == pytest.approx(
        list(map(reference.score_sentence, text)), abs=1e-4
    )
    assert kenlm.Model(tmp_path / "m.lm").score("a b z") == kenlm.Model(lm).score("a b z")
    assert mapped.next_words("a") == lm.next_words("a")
    assert (
        serialize_model(mapped)
        == serialize_model(pickle.loads(pickle.dumps(mapped)))
        == serialize_model(lm)
    )
    assert serialize_model(NgramModel.mix([mapped, mapped])) == serialize_model(
        NgramModel.mix([lm, lm])
    )
    mapped.save(tmp_path / "again.lm", index=True)
    assert (tmp_path / "again.lm").read_bytes() == (tmp_path / "m.lm").read_bytes()


def test_the_commands_write_an_index(train, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    lines = [f"{n % 7} {n % 11} {n}" for n in range(200)]
    Path("text.txt").write_text("\n".join(lines))
    train(lines).save("plain.lm")
    assert run_command(["convert", "plain.lm", "converted.lm", "--index"]) == 0
    with pytest.warns(UserWarning, match="too small"):
        assert (
            run_command(["train", "text.txt", "--tokenizer", "space", "-o", "t.lm", "--index"]) == 0
        )
    whole = Path("converted.lm").read_bytes()
    assert Path("t.lm").read_bytes() == whole != Path("plain.lm").read_bytes()
    for name in ("m.arpa", "m.lm.gz"):
        assert run_command(["convert", "plain.lm", name, "--index"]) == 1
        assert "end the name in .lm" in capsys.readouterr().err
    Path("sent.lm.gz").write_bytes(gzip.compress(whole))
    assert NgramModel.load("sent.lm.gz").log_prob("1 1") == train(lines).log_prob("1 1")


@pytest.mark.parametrize("stride", [43, pytest.param(7, marks=pytest.mark.slow)])
def test_any_corrupted_byte_or_cut_is_rejected(train, tmp_path, stride):
    train(PETS).save(tmp_path / "m.lm", index=True)
    whole = (tmp_path / "m.lm").read_bytes()
    for pos in range(0, len(whole), stride):
        flipped = whole[:pos] + bytes([whole[pos] ^ 1 << pos % 8]) + whole[pos + 1 :]
        for content in (flipped, whole[:pos]):
            (path := tmp_path / f"bad-{pos}-{len(content)}.lm").write_bytes(content)
            with pytest.raises(ValueError, match="bad-"):
                NgramModel.load(path)


def load_with_new_checksum(content, path):
    path.write_bytes(content + struct.pack("<I", zlib.crc32(content)))
    return NgramModel.load(path)


@pytest.mark.parametrize("stride", [20, pytest.param(4, marks=pytest.mark.slow)])
def test_with_a_new_checksum_it_is_rejected_or_safe_to_query(train, tmp_path, stride):
    train(PETS).save(tmp_path / "m.lm", index=True)
    whole, rng, rejected = (tmp_path / "m.lm").read_bytes()[:-4], random.Random(0), 0
    for pos in range(16, len(whole), stride):
        number = rng.choice([0, 1, 40, 2**31 - 1, 2**32 - 1, rng.getrandbits(32)])
        try:
            lm = load_with_new_checksum(
                whole[:pos] + struct.pack("<I", number) + whole[pos + 4 :],
                tmp_path / f"bad-{pos}.lm",
            )
        except ValueError as error:
            rejected += f"bad-{pos}.lm: invalid" in str(error)
            continue
        assert np.isfinite(lm.log_probs([*PETS, "鱼 猫"])).all()
        states = lm.start_state()
        for _ in range(3):
            states = np.unique(lm.step(np.reshape(states, (-1, 1)), list(lm.vocabulary))[1])
    assert rejected > 400 / stride


@pytest.mark.parametrize("section", ["index", "word_index"])
def test_an_index_in_which_a_search_would_never_end_is_rejected(train, tmp_path, section):
    train(PETS).save(tmp_path / "m.lm", index=True)
    content = bytearray((tmp_path / "m.lm").read_bytes()[:-4])
    start = 16 + struct.unpack_from("<I", content, 12)[0]
    sizes = json.loads(content[16:start])["sections"]
    start += sizes["index"] * (section == "word_index")
    slots = np.frombuffer(content, np.int32, sizes[section] // 4, start).reshape(-1, 4)
    slots[:] = [3, 3, 0, 0] if section == "index" else [0, 0, 5, 0]
    with pytest.raises(ValueError, match=f"invalid {section}: expected"):
        load_with_new_checksum(bytes(content), tmp_path / "full.lm")
