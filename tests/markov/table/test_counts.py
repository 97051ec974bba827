import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from markov import read_corpus, save_counts
from markov.table import counts

sentence = st.lists(st.sampled_from(["a", "b", "c", "猫", "<unk>"]), max_size=7)
corpora = st.lists(sentence, min_size=1, max_size=12).filter(any)


@given(corpora, corpora, st.integers(1, 5), st.integers(1, 5))
def test_counts_merge_to_those_of_all_the_text(
    train, serialize_model, scratch_directory, old, new, order, shards
):
    expected = serialize_model(train(old + new, order))
    save_counts(old, scratch_directory / "old.counts", order + 1, tokenizer="space")
    (scratch_directory / "new.txt").write_text("\n".join(map(" ".join, new)), encoding="utf-8")
    assert (
        serialize_model(
            train(
                read_corpus(
                    [scratch_directory / "new.txt", scratch_directory / "old.counts"], "space"
                ),
                order,
            )
        )
        == expected
    )

    whole = counts.Counts.from_text([" ".join(words).encode() for words in old], order)
    again = counts.Counts.merge(whole.split_shards(shards))
    assert again.lexicon.to_bytes() == whole.lexicon.to_bytes()
    assert again.trie.word.tolist() == whole.trie.word.tolist()
    assert again.count.tolist() == whole.count.tolist()


def test_a_long_text_is_counted_in_parts(train, serialize_model, monkeypatch):
    rng = random.Random(0)
    words = [f"a-long-shared-beginning-{n}" for n in range(300)]
    text = [rng.choices(words, k=rng.randint(1, 9)) for _ in range(3000)]
    expected = serialize_model(train(text))
    monkeypatch.setattr(counts, "MAX_TOKENS_PER_PART", 100)
    assert serialize_model(train(reversed(text))) == expected


def test_counts_cannot_overflow():
    part = counts.Counts.from_text([b"a"], 2)
    part.count[1:] *= 2**31 + 1
    with pytest.raises(ValueError, match="occurs more than"):
        counts.Counts.merge([part, part])
