import json
import math
from pathlib import Path

import pytest

from markov.cli import run_command
from markov.datasets import load_sample
from markov.filtering.ccnet import normalize_document


# The expected values are the output of CCNet's text_normalizer.normalize.
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Café NAÏVE İ ΟΔΟΣ\n", "cafe naive i οδος"),
        ("3.14 ١٢ １９ ² Ⅳ", "0.00 00 00 ² ⅳ"),
        ("a\nb\r\n\tc\x00\x85d\xa0e", "abcd\xa0e"),
        ("„“”«»「」《》´’‘，、。．…–━►—∶：", '"""""""""\'\'‘,,.. ...--- - ::'),
        ("；？！（）【】〈〉～％\u2329", ";?!()[]<>~%<"),
        ("한 が", "\u1112\u1161\u11ab か"),
    ],
)
def test_normalization(text, expected):
    assert normalize_document(text) == expected


def test_perplexities_are_those_of_sentencepiece_and_kenlm(train, tmp_path, monkeypatch, capsys):
    kenlm = pytest.importorskip("kenlm", reason="the oracle: pip install kenlm")
    sentencepiece = pytest.importorskip("sentencepiece")
    monkeypatch.chdir(tmp_path)
    titles = [normalize_document(title) for title in load_sample()[:30]]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(titles),
        model_prefix="zh.sp",
        model_type="char",
        minloglevel=2,
        normalization_rule_name="identity",
    )
    pieces = sentencepiece.SentencePieceProcessor("zh.sp.model")
    train(pieces.encode(titles, out_type=str)).save("zh.arpa.bin", quantize=8)
    known = titles[0][0]
    texts = [*load_sample()[28:32], f"{known}</s>{known}\u3000É 12", "\n".join(titles[:2] * 200)]
    Path("a.jsonl").write_text("".join(json.dumps({"text": x}) + "\n" for x in [*texts, "\x01"]))
    arguments = "zh.arpa.bin a.jsonl --tokenizer zh.sp.model --normalize ccnet --keep 1 --annotate"
    assert run_command(["filter", *arguments.split()]) == 0

    model, (output, messages) = kenlm.Model("zh.arpa.bin"), capsys.readouterr()
    lines = [" ".join(pieces.encode_as_pieces(normalize_document(text))) for text in texts]
    expected = [math.pow(10, -model.score(line) / (len(line.split()) + 1)) for line in lines]
    actual = [json.loads(record)["perplexity"] for record in output.splitlines()]
    assert actual == pytest.approx(expected, rel=3e-6)
    assert "1 empty" in messages
