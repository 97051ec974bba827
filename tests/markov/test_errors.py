"""Errors have types, and optional packages are needed only where they are used."""

import json
import pickle
import struct
import subprocess
import sys
import zlib

import pytest

from markov import NgramModel, errors, read_corpus
from markov.storage import native

LINES = ["a b", "b c"]


def replace_header_field(content, field, value):
    size = struct.unpack_from("<I", content, 12)[0]
    header = json.dumps({**json.loads(content[16 : 16 + size]), field: value}).encode()
    header += b" " * (-(16 + len(header)) % 64)
    content = content[:12] + struct.pack("<I", len(header)) + header + content[16 + size : -4]
    return content + struct.pack("<I", zlib.crc32(content))


@pytest.mark.parametrize(
    "field", ["tokenizer", "smoothing", "discounts", "weights", "spacing", "sizes", "sections"]
)
@pytest.mark.parametrize("value", [7, "x", [[]] * 9 + [None], [10**400]])
def test_an_invalid_header_field_is_named(train, serialize_model, tmp_path, field, value):
    (tmp_path / "m.lm").write_bytes(
        replace_header_field(serialize_model(train(LINES)), field, value)
    )
    with pytest.raises(errors.FormatError, match=f"m.lm: invalid {field}: expected .*, got "):
        NgramModel.load(tmp_path / "m.lm")


def test_a_bug_in_the_loader_is_not_reported_as_a_bad_file(train, tmp_path, monkeypatch):
    train(LINES).save(tmp_path / "m.lm")
    monkeypatch.setattr(native, "Trie", None)
    with pytest.raises(TypeError, match="not callable"):
        NgramModel.load(tmp_path / "m.lm")


def test_each_failure_has_its_type(train, serialize_model, tmp_path):
    lm = train(LINES)
    (tmp_path / "truncated.lm").write_bytes(serialize_model(lm)[:-1])
    (tmp_path / "text.txt").write_bytes(b"a b\n\xff\n")
    with pytest.raises(errors.ChecksumError):
        NgramModel.load(tmp_path / "truncated.lm")
    with pytest.raises(errors.FormatError, match="line 2"):
        lm.log_probs(read_corpus(tmp_path / "text.txt"))
    with pytest.raises(errors.TokenizerError):
        lm.log_probs(read_corpus(tmp_path / "text.txt", "char"))
    with pytest.raises(errors.OutputPathError):
        lm.save(tmp_path / "missing/m.lm")
    with pytest.raises(errors.InvalidStateError):
        lm.step(-5, "a")
    with pytest.raises(errors.GenerationError, match="min_length=3"):
        lm.greedy(min_length=3, exclude=["a", "b", "c"])


def test_a_model_says_that_it_needs_rjieba(train, monkeypatch):
    content = pickle.dumps(train([["我", "爱", "猫"]], tokenizer="rjieba"))
    monkeypatch.setitem(sys.modules, "rjieba", None)
    lm = pickle.loads(content)
    assert lm.evaluate([["我", "爱"]]).oov == 0
    with pytest.raises(errors.MissingDependencyError, match="pip install rjieba"):
        lm.log_prob("我爱猫")


def test_importing_the_library_loads_no_optional_package():
    program = """
import inspect, sys
import markov
assert "numpy" not in sys.modules
inspect.signature(markov.NgramModel.train), inspect.signature(markov.save_counts)
import markov.datasets, markov.filtering.pipeline, markov.pictures
optional = {"distributed", "matplotlib", "pooch", "pyarrow", "rjieba", "sentencepiece"}
print(*optional & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr) == ("", "")
