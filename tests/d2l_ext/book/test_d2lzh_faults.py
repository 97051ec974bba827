import io
import re
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import d2l_ext as d2l
from d2l_ext.datasets import downloader

nd, cpu = d2l.nd, d2l.mx.cpu()


@pytest.mark.parametrize("batch_size", [10, 64, 1503])
@pytest.mark.parametrize("gluon", [False, True])
def test_chapter_7_prints_the_trained_loss(batch_size, gluon, capsys, monkeypatch):
    monkeypatch.setattr("d2l_ext.plotting.book.finish_figure", lambda *_: None)
    d2l.seed(0)
    X = nd.random.normal(shape=(1503, 2))
    y = nd.dot(X, nd.array([2, -1]))

    def descend(params, states, hyperparams):
        d2l.sgd(params, hyperparams["lr"], 1)

    lr = 0.1 if batch_size == 10 else 0.9
    if gluon:
        d2l.train_gluon_ch7("sgd", {"learning_rate": lr}, X, y, batch_size)
    else:
        d2l.train_ch7(descend, None, {"lr": lr}, X, y, batch_size)
    printed = float(re.match(r"loss: (\S+), \S+ sec per epoch", capsys.readouterr().out)[1])
    epochs, losses = d2l.plt.gca().lines[0].get_data()
    assert printed == pytest.approx(losses[-1], abs=1e-6)
    assert printed < 0.01 < 2 < losses[0]
    assert (epochs[0], epochs[-1]) == (0, 2)


def test_vocabularies_are_sorted():
    with zipfile.ZipFile("../data/jaychou_lyrics.txt.zip", "w") as archive:
        archive.writestr("jaychou_lyrics.txt", "山高\n水长山青")
    Path("../data/timemachine.txt").write_text("Zebra\nyak")
    for load, text in [
        (d2l.load_data_jay_lyrics, "山高 水长山青"),
        (d2l.load_data_time_machine, "zebra yak"),
    ]:
        indices, char_to_idx, idx_to_char, vocab_size = load()
        assert (idx_to_char, vocab_size) == (sorted(set(text)), len(set(text)))
        assert "".join(idx_to_char[i] for i in indices) == text
        assert indices == [char_to_idx[char] for char in text]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "float16", "float32", "float64"])
def test_labels_survive_any_dtype_of_features(dtype):
    batch = nd.zeros((3, 2), dtype=dtype), nd.array([300, 2049, 7], dtype="int32")
    Xs, ys, size = d2l.utils._get_batch(batch, [cpu, cpu])
    assert nd.concat(*ys, dim=0).asnumpy().tolist() == [300, 2049, 7]
    assert (Xs[0].dtype, size) == (np.dtype(dtype), 3)


def test_reviews_are_padded_with_pad_token():
    reviews = [["Good " * 600 + "film", 1], ["good rare", 0]]
    vocab = d2l.get_vocab_imdb(reviews)
    features, labels = d2l.preprocess_imdb(reviews, vocab)
    long, short = (vocab.to_tokens(row) for row in features.asnumpy().astype(int).tolist())
    assert (long, short) == (["good"] * 500, ["good", "<unk>"] + ["<pad>"] * 498)
    assert labels.asnumpy().tolist() == [1, 0]
    with pytest.raises(ValueError, match="reserved_tokens"):
        d2l.preprocess_imdb(reviews, d2l.text.vocab.Vocabulary())


@pytest.mark.parametrize("download", ["download_imdb", "download_voc_pascal"])
def test_archive_member_outside_directory_is_rejected(download, monkeypatch):
    with tarfile.open("archive.tar", "w") as archive:
        for name in ("inside", "../outside"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    Path("new").mkdir()
    monkeypatch.setattr(
        downloader, "download", lambda url, path, *_, **__: Path("archive.tar").rename(path)
    )
    with pytest.raises(tarfile.OutsideDestinationError):
        getattr(d2l, download)("new")
    assert Path("new/inside").exists()
    assert not Path("outside").exists()


@given(st.integers(0, 20), st.integers(1, 4), st.integers(1, 4))
def test_corpus_is_rejected_exactly_when_it_yields_no_batch(length, batch_size, num_steps):
    arguments = list(range(length)), batch_size, num_steps
    for iterate, fits in [
        (d2l.data_iter_random, (length - 1) // num_steps >= batch_size),
        (d2l.data_iter_consecutive, length // batch_size > num_steps),
    ]:
        if fits:
            X, Y = next(iterate(*arguments))
            assert X.shape == (batch_size, num_steps)
            assert (Y - X).asnumpy().tolist() == np.ones(X.shape).tolist()
        else:
            with pytest.raises(ValueError, match=f"too short: it has {length} tokens"):
                iterate(*arguments)


def test_unknown_characters_in_a_prefix_are_kept_but_skipped():
    def next_letter(inputs, state, params):
        return [nd.one_hot((inputs[0].argmax(axis=1) + 1) % 3, 3)], state

    def predict(prefix):
        vocabulary = list("abc"), {"a": 0, "b": 1, "c": 2}
        return d2l.predict_rnn(prefix, 3, next_letter, [], lambda *_: (), 1, 3, cpu, *vocabulary)

    assert predict("ab") == "abcab"
    with pytest.warns(UserWarning, match="'猫'"):
        assert predict("猫a!") == "猫a!bca"
    for prefix in ("猫", ""):
        with pytest.raises(ValueError, match="vocabulary"):
            predict(prefix)


def test_benchmark_context_manager_returns_self(capsys):
    with d2l.Benchmark("Work.") as benchmark:
        assert isinstance(benchmark, d2l.Benchmark)
    assert re.fullmatch(r"Work\. time: \S+ sec\n", capsys.readouterr().out)
