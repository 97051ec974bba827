"""Scoring raw text with a stored tokenizer, beside that tokenizer's own library and KenLM."""

import math
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from benchmarks import kenlm_peer as kenlm
from benchmarks import peers
from benchmarks.harness import Row, time_interleaved
from benchmarks.kenlm_peer import get_scratch_path
from markov import NgramModel

USER_WORDS = 10_000
PIECES = 16_000


def measure_rows() -> Iterator[Row]:
    train, test = (
        path.read_text(encoding="utf-8").splitlines() for path in peers.get_corpus_paths("medium")
    )
    pairs = Counter(a + b for line in train for a, b in pairwise(line.split()) if (a + b).isalpha())
    words = [word for word, _ in pairs.most_common(2 * USER_WORDS) if max(word) < "\u9fd6"]
    get_scratch_path("words.txt").write_text("\n".join(words[:USER_WORDS]), encoding="utf-8")
    train, test = ([line.replace(" ", "") for line in lines] for lines in (train, test))
    yield _measure_user_dictionary(train, test)
    yield _measure_sentencepiece(train, test)


def _measure_user_dictionary(train: list[str], test: list[str]) -> Row:
    with warnings.catch_warnings(action="ignore"):
        import jieba
    jieba.setLogLevel("ERROR")
    segmenter = jieba.Tokenizer()
    segmenter.load_userdict(str(get_scratch_path("words.txt")))
    model = NgramModel.train(train, user_dict=get_scratch_path("words.txt"))
    return _measure_scoring(
        "a user dictionary", model, "jieba", lambda x: list(map(segmenter.lcut, x)), test
    )


def _measure_sentencepiece(train: list[str], test: list[str]) -> Row:
    sys.path.append(str(peers.install_package("sentencepiece")))
    import sentencepiece

    with get_scratch_path("pieces.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(train), model_writer=file, vocab_size=PIECES, minloglevel=2
        )
    encode = sentencepiece.SentencePieceProcessor(str(get_scratch_path("pieces.model"))).encode
    model = NgramModel.train(train, tokenizer=get_scratch_path("pieces.model"))
    return _measure_scoring(
        "SentencePiece", model, "sentencepiece", lambda x: encode(x, out_type=str), test
    )


def _measure_scoring(
    label: str,
    model: NgramModel,
    library: str,
    tokenize: Callable[[list[str]], list[list[str]]],
    lines: list[str],
) -> Row:
    model.save(get_scratch_path("tokenizers.arpa"))
    reference = kenlm.load_model(get_scratch_path("tokenizers.arpa"))

    def peer() -> list[float]:
        return [reference.score(" ".join(tokens)) for tokens in tokenize(lines)]

    assert list(map(model.tokenize, lines)) == tokenize(lines)
    np.testing.assert_allclose(model.log_probs(lines) / math.log(10), peer(), rtol=1e-4)
    timing, peer_timing = time_interleaved(lambda: model.log_probs(lines), peer, repeats=5)
    return Row(
        f"`log_probs`, raw text, {label}", timing, f"`{library}`, then `kenlm`", peer_timing, 2
    )
