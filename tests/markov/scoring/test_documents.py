import csv
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from markov import read_corpus

TEXT = ["a b c", "b c a a", "c", "a b"]
DOCUMENTS = ["a b\nc a", "b", "c c\n\n b a \na x\n", " "]
lines = st.lists(st.sampled_from(["a", "b", "c", "x"]), max_size=4).map(" ".join)


@pytest.fixture(scope="module")
def lm(train):
    return train(TEXT)


@given(
    st.lists(st.lists(lines, min_size=1, max_size=4), max_size=5),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
    st.booleans(),
)
def test_a_document_scores_as_its_lines(lm, documents, line_end, bos, eos):
    totals, perplexities = [], []
    for document in documents:
        sentences = [line.split() for line in document if line]
        totals.append(sum(lm.log_prob(words, bos, eos) for words in sentences or [[]]))
        tokens = sum(len(words) + eos for words in sentences)
        perplexities.append(math.exp(-totals[-1] / tokens) if tokens else math.nan)
    texts = [line_end.join(document) for document in documents]
    assert lm.perplexities(texts, bos, eos) == pytest.approx(perplexities, nan_ok=True)
    assert lm.log_probs(texts, bos, eos) == pytest.approx(totals)
    for text, total, perplexity in zip(texts, totals, perplexities, strict=True):
        assert lm.log_prob(text, bos, eos) == pytest.approx(total)
        assert sum(s.log_prob for s in lm.token_scores(text, bos, eos)) == pytest.approx(total)
        if text.strip():
            assert lm.perplexity([text], bos, eos) == pytest.approx(perplexity)


def test_token_lists_stay_single_sentences_among_documents(lm):
    found = lm.log_probs(["a\nb", ["a\n", "b"], "c"])
    expected = [lm.log_prob("a") + lm.log_prob("b"), lm.log_prob("a b"), lm.log_prob("c")]
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.parquet"])
def test_a_records_lines_are_sentences_and_it_has_one_score(
    lm, train, serialize_model, tmp_path, name
):
    rows, path = [{"id": i, "text": text} for i, text in enumerate(DOCUMENTS)], tmp_path / name
    if name == "a.csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    elif name == "a.parquet":
        parquet = pytest.importorskip("pyarrow.parquet", exc_type=ImportError)
        parquet.write_table(pytest.importorskip("pyarrow").Table.from_pylist(rows), path)
    else:
        path.write_text(json.dumps(rows) if name == "a.json" else "\n".join(map(json.dumps, rows)))
    corpus, sentences = read_corpus(path, "space", field="text"), "\n".join(DOCUMENTS).split("\n")
    assert (
        serialize_model(train(corpus))
        == serialize_model(train(DOCUMENTS))
        == serialize_model(train(sentences))
    )
    assert lm.evaluate(corpus) == pytest.approx(lm.evaluate(sentences))
    assert lm.perplexities(corpus) == pytest.approx(lm.perplexities(DOCUMENTS), nan_ok=True)
    assert np.concatenate([*lm.stream_log_probs(corpus)]) == pytest.approx(lm.log_probs(DOCUMENTS))
    assert lm.log_probs(corpus) == pytest.approx(lm.log_probs(DOCUMENTS[:3]))


@pytest.mark.parametrize("tokenizer", ["jieba", "rjieba", "words", "char"])
def test_every_tokenizer_keeps_the_lines_apart(train, tokenizer):
    lm = train(["我爱猫", "the cat"], tokenizer=tokenizer)
    lines = ["我爱猫", "the <unk> cat", "猫\u2028猫"]
    assert lm.log_probs(["\r\n".join(lines), "猫"])[0] == pytest.approx(lm.log_probs(lines).sum())
