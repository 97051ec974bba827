import math
import pickle
import random
import warnings
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markov import NgramModel, read_corpus, save_counts
from markov.cli import run_command
from markov.scoring.batch import BatchScorer
from markov.table.counts import Counts
from markov.training.tuning import candidate_bigrams, fitting, heldout, tuner, word_classes
from markov.training.tuning.features import NgramFeatures

corpora = st.lists(
    st.lists(st.sampled_from(["a", "ab", "abcd", "猫", "小猫", "<unk>"]), min_size=1, max_size=7),
    min_size=1,
    max_size=12,
).map(lambda sentences: [" ".join(words) for words in sentences])


def generate_word_chains(lines, seed):
    """A language in which each word mostly starts with the character that the last one ended in."""
    draw, alphabet = random.Random(seed), "东南西北中天地人山水火木金土日月风云雨雪"

    def sentence():
        words = ["东东"]
        for _ in range(draw.randint(4, 9)):
            first = words[-1][-1] if draw.random() < 0.8 else draw.choice(alphabet)
            words.append(first + "".join(draw.choices(alphabet, k=draw.randint(1, 2))))
        return " ".join(words[1:])

    return [sentence() for _ in range(lines)]


TEXT, OTHER, TEST = (
    generate_word_chains(900, 0),
    generate_word_chains(250, 1),
    generate_word_chains(400, 2),
)


def count_lines(lines, order):
    return Counts.from_text(["\n".join(lines).encode()], order)


def compute_known_perplexity(lm, lines=TEST):
    return lm.evaluate(lines).perplexity_without_oov


def compute_context_sums(lm):
    """Of every context, by the back-off rule applied to a whole row of probabilities."""
    table, trie = lm._table, lm._table.trie
    suffixes, rows = trie.compute_suffixes(), []
    for context in range(trie.context_count):
        row = np.zeros(trie.sizes[0])
        if context:
            row = rows[suffixes[context]] * math.exp(table.backoff[context])
        children = slice(*trie.first_child[context : context + 2])
        row[trie.word[children]] = np.exp(table.log_prob[children], dtype=float)
        rows.append(row if context < trie.level(trie.order - 1).start else None)
        yield row.sum()


@pytest.fixture(scope="module")
def tuned(train):
    return train(TEXT, smoothing="tuned")


def test_characters_tell_what_unseen_pairs_are_likely(train, tuned):
    plain = train(TEXT)
    assert tuned.smoothing == "tuned"
    assert compute_known_perplexity(tuned) < 0.7 * compute_known_perplexity(plain)
    assert list(tuned.vocabulary) == list(plain.vocabulary)  # the lines set aside count too
    assert tuned.ngram_counts[2] == plain.ngram_counts[2]
    assert sum(tuned.ngram_counts) == 2 * sum(plain.ngram_counts)
    assert list(compute_context_sums(tuned)) == pytest.approx(
        [1] * tuned._table.trie.context_count, abs=1e-5
    )


def test_an_unknown_word_costs_what_it_does_under_kneser_ney(train, tuned):
    def cost(lm):
        return np.mean([s.log_prob for line in TEST for s in lm.token_scores(line) if s.oov])

    assert cost(tuned) == pytest.approx(cost(train(TEXT)), abs=0.1)


@pytest.mark.slow
@pytest.mark.needs_jit
@pytest.mark.parametrize(
    ("order", "options"),
    [
        (1, {}),
        (2, {"growth": 1}),
        (2, {"growth": 3.5, "min_count": 2}),
        (3, {"prune": [0, 0, 1], "heldout": OTHER}),
        (3, {"prune": [1, 1]}),
        (4, {"max_vocab": 300}),
        (2, {"vocabulary": sorted({*" ".join(TEXT[:300] + TEST).split()})}),
    ],
)
def test_other_options_keep_their_meaning(train, order, options):
    lm = train(TEXT, order, smoothing="tuned", **options)
    plain = train(
        TEXT, order, **{k: v for k, v in options.items() if k not in ("growth", "heldout")}
    )
    assert lm.smoothing == "tuned"
    assert list(lm.vocabulary) == list(plain.vocabulary)
    assert sum(lm.ngram_counts) <= options.get("growth", 2) * sum(plain.ngram_counts)
    assert lm.ngram_counts[2:] == plain.ngram_counts[2:]
    assert compute_known_perplexity(lm) < compute_known_perplexity(plain)
    assert np.abs(np.array(list(compute_context_sums(lm))) - 1).max() < 1e-5


@settings(max_examples=25)
@given(corpora, st.integers(1, 8), st.sampled_from([(0, 0), (0, 1), (1, 1)]), st.integers(1, 4))
def test_any_counts_give_a_valid_table_which_is_kneser_ney_until_tuned(text, order, prune, growth):
    counts, thresholds = count_lines(text, order), [prune[0]] + [prune[1]] * (order - 1)
    plain = NgramFeatures(counts, thresholds, 1)
    table = tuner.build_reweighted_table(plain, {}, 1)
    assert table.log_prob == pytest.approx(plain.kneser_ney.log_prob, abs=1e-4)
    assert table.backoff == pytest.approx(plain.kneser_ney.backoff, abs=1e-4)

    ngram_features = NgramFeatures(counts, thresholds, growth)
    ids = BatchScorer(table).score(b"a ab abcd a\nab x a").ids
    with warnings.catch_warnings(action="error"):
        table = tuner.build_reweighted_table(
            ngram_features, fitting.fit_factors(ngram_features, ids, ids > 1), 2
        )
    assert table.trie.is_valid()
    assert np.abs(np.array(list(compute_context_sums(NgramModel(table, None)))) - 1).max() < 1e-5


def test_a_lift_by_hand():
    # Words 0 and 1 are one group, and start 3 bigrams; 2 of those end in word 3.
    seen = word_classes.Bigrams(np.array([0, 1, 1, 2]), np.array([3, 3, 2, 0]), np.ones(4))
    groups, unigram = np.array([0, 0, 1, 2]), np.array([0.4, 0.3, 0.2, 0.1])
    class_model = word_classes.ClassBigramModel.from_bigrams(
        groups, np.arange(4), 0.5, seen, unigram
    )
    lifts = word_classes.compute_total_lift(
        [class_model], np.array([0, 0, 0, 3]), np.array([3, 2, 1, 3])
    )
    assert lifts == pytest.approx([0.5 * (2 - 0.9) / 3 / 0.1, 0.5 * (1 - 0.9) / 3 / 0.2, 0, 0])


def test_the_candidates_are_worth_nearly_as_much_as_the_best_of_all_pairs():
    counts = count_lines(TEXT[:120], 2)
    trie, size = counts.trie, len(counts.lexicon)
    unigram, backoff_count = counts.frequency / counts.frequency.sum(), trie.count_children(1) * 1.0
    bigrams = trie.level(2)
    seen = word_classes.Bigrams(
        trie.compute_parents()[bigrams] - 1, trie.word[bigrams], counts.count[bigrams]
    )
    class_models = word_classes.build_class_models(counts.lexicon, seen, unigram)

    lift = np.zeros((size, size))
    for class_model in class_models:
        pairs = np.zeros((size, size))
        np.add.at(pairs, (class_model.left[seen.left], class_model.right[seen.right]), 1)
        probability = np.bincount(class_model.right, unigram, size).clip(1e-20)
        ratios = (pairs - 0.9).clip(0) / pairs.sum(axis=1, keepdims=True).clip(1) / probability
        lift += class_model.weight * ratios[class_model.left][:, class_model.right]
    gain_of = np.outer(backoff_count, unigram) * ((1 + 2 * lift) * np.log1p(2 * lift) - 2 * lift)
    gain_of[seen.left, seen.right] = 0

    left, right, lifts = candidate_bigrams.select_bigrams(
        class_models, trie, backoff_count, unigram, 2000
    )
    assert len({*zip(left, right, strict=True)}) == 2000
    assert lifts == pytest.approx(lift[left, right], rel=1e-4)
    assert gain_of[left, right].min() > 0
    assert gain_of[left, right].sum() > 0.97 * np.sort(gain_of, axis=None)[-2000:].sum()


@pytest.mark.slow
def test_the_fit_is_a_maximum_of_the_likelihood_that_the_table_gives(monkeypatch):
    for name, value in {"_PENALTY": 1e-2, "_SAMPLED_PER_VISIT": 1e9, "_ITERATIONS": 300}.items():
        monkeypatch.setattr(fitting, name, value)
    ngram_features = NgramFeatures(count_lines(TEXT, 3).keep_frequent_words(2, None), [0, 0, 0], 2)
    ids = BatchScorer(ngram_features.kneser_ney).score("\n".join(OTHER).encode()).ids
    factors = fitting.fit_factors(ngram_features, ids, ids != 1)

    def likelihood(factors):
        return (
            BatchScorer(tuner.build_reweighted_table(ngram_features, factors, 1))
            .score_ids(ids)[ids != 1]
            .sum()
        )

    best = likelihood(factors)
    assert len(factors) == 7
    for name, factor in factors.items():
        for step in (-0.2, 0.2):
            moved = factor._replace(intercept=factor.intercept + step)
            assert likelihood({**factors, name: moved}) < best + 0.05


@given(corpora, corpora, st.integers(1, 4))
def test_counts_without_a_part_are_those_of_the_rest(rest, part, order):
    found = count_lines(rest + part, order).subtract(count_lines(part, order))
    expected = count_lines(rest, order)
    assert found.lexicon.to_bytes() == expected.lexicon.to_bytes()
    for actual, reference in [(found.count, expected.count), (found.suffixes, expected.suffixes)]:
        assert actual.tolist() == reference.tolist()


def test_lines_are_held_out_with_all_their_copies_in_any_order(monkeypatch):
    monkeypatch.setattr(heldout, "_MAX_HELDOUT_WORDS", 200)
    lines = TEXT + TEXT[::2] + [line.replace(" ", " \t") for line in TEXT[::3]]
    samples = []
    for text in (lines, lines[::-1]):
        training = heldout.HeldoutSplitter()
        for start in range(0, len(text), 100):
            training.observe_block("\n".join(text[start : start + 100]).encode())
        samples.append(training.get_heldout_lines())
    copies = Counter(" ".join(line.split()).encode() for line in lines)
    assert samples[0] == samples[1] == {line: copies[line] for line in samples[0]}
    assert 200 <= sum(len(line.split()) for line in samples[0]) < 210


@pytest.mark.needs_jit
def test_repeated_lines_do_not_bias_the_fit(train, tuned, serialize_model):
    repeated = train(iter(TEXT * 3 + TEXT[:300] * 4), smoothing="tuned")
    assert compute_known_perplexity(repeated) < 1.1 * compute_known_perplexity(tuned)
    clean, leaky = (
        train(TEXT, smoothing="tuned", heldout=x) for x in (OTHER, TEXT[:500] + OTHER * 2)
    )
    assert serialize_model(leaky) == serialize_model(clean)


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        (["我 爱 猫"] * 5000, {}, "too few lines"),
        (TEXT[:100], {}, "too little text"),
        (TEXT, {"heldout": TEXT}, "no line that the training text lacks"),
        (TEXT, {"heldout": []}, "no line"),
    ],
)
def test_where_tuning_cannot_work_the_model_is_kneser_ney(
    train, serialize_model, text, options, reason
):
    with pytest.warns(UserWarning, match=f"{reason}.*plain Kneser-Ney"):
        lm = train(text, smoothing="tuned", **options)
    assert serialize_model(lm) == serialize_model(train(text))


def test_a_fit_that_does_not_help_is_dropped(train):
    # Words are equally likely, and all seen equally often: Kneser-Ney is already exact.
    draw = random.Random(0)
    other = [" ".join(draw.choices("abcd", k=1000)) for _ in range(3)]
    with pytest.warns(UserWarning, match="did not clearly lower"):
        lm = train(["a b c d " * 250] * 3, 1, smoothing="tuned", heldout=other)
    assert lm.smoothing == "kneser-ney"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heldout": OTHER}, "belong to tuned"),
        ({"growth": 4}, "belong to tuned"),
        ({"smoothing": "tuned", "growth": 0.5}, "from 1 to 16"),
        ({"smoothing": "tuned", "growth": math.nan}, "from 1 to 16"),
        ({"smoothing": "tuned", "alpha": 1}, "belongs to additive"),
        ({"smoothing": "tuned", "heldout": "dev.txt"}, "read_corpus"),
        ({"smoothing": "tuned", "client": object()}, "--heldout"),
    ],
)
def test_bad_options_are_rejected_before_any_text_is_read(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        NgramModel.train(map(pytest.fail, ["the text was read"]), **options)


@pytest.mark.needs_jit
def test_it_is_a_model_like_any_other(train, tuned, tmp_path):
    tuned.save(tmp_path / "tuned.arpa")
    for copy in (NgramModel.load(tmp_path / "tuned.arpa"), pickle.loads(pickle.dumps(tuned))):
        assert copy.log_probs(TEST) == pytest.approx(tuned.log_probs(TEST), rel=1e-5)
    plain = train(TEXT)
    small = tuned.prune(size=sum(plain.ngram_counts))
    for lm in (small, NgramModel.mix([tuned, plain])):
        assert (
            compute_known_perplexity(tuned)
            < compute_known_perplexity(lm)
            < compute_known_perplexity(plain)
        )
    assert len(tuned.sample(n=3, seed=0)) == 3


@pytest.mark.needs_jit
def test_the_command_tunes_saved_counts_on_a_file(
    train, serialize_model, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    save_counts(TEXT, "text.counts", tokenizer="space")
    (tmp_path / "other.txt").write_text("\n".join(OTHER), encoding="utf-8")
    command = ["train", "text.counts", "--smoothing", "tuned", "--growth", "1.5"]
    assert run_command([*command, "--heldout", "other.txt", "-o", "tuned.lm"]) == 0
    assert "tuned\n" in capsys.readouterr().out
    expected = train(TEXT, smoothing="tuned", heldout=read_corpus("other.txt"), growth=1.5)
    assert serialize_model(NgramModel.load("tuned.lm")) == serialize_model(expected)
    assert run_command([*command, "--heldout", "other.txt", "-o", "other.txt"]) == 1
    with pytest.warns(UserWarning, match="--heldout"):
        assert run_command([*command, "-o", "plain.lm"]) == 0


@pytest.mark.slow
@pytest.mark.parametrize(("growth", "gain"), [(1, 0.025), (2, 0.08), (4, 0.10)])
def test_kenlm_finds_it_better_than_kneser_ney_on_headlines(headlines, tmp_path, growth, gain):
    kenlm = pytest.importorskip("kenlm")
    lines = list(dict.fromkeys(" ".join(line.split()) for part in headlines for line in part))
    test = lines[9::10]
    del lines[9::10]
    scores = []
    for options in ({}, {"smoothing": "tuned", "growth": growth}):
        NgramModel.train(lines, tokenizer="space", **options).save(tmp_path / "model.arpa")
        model = kenlm.Model(str(tmp_path / "model.arpa"))
        scores.append(np.array([token for line in test for token in model.full_scores(line)]))
    change, is_unknown = scores[0][:, 0] - scores[1][:, 0], scores[0][:, 2] == 1
    assert 10 ** change.mean() < 1 - gain
    assert 10 ** change[~is_unknown].mean() < 1 - gain
