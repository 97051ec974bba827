"""The first edition's archive downloads, and its IMDB preprocessing."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mxnet import nd
from mxnet.contrib.text.vocab import Vocabulary
from mxnet.ndarray import NDArray

from d2l_ext.datasets import mirrors
from d2l_ext.datasets.archives import download_and_extract

PAD = "<pad>"
REVIEW_LENGTH = 500

type Reviews = Sequence[Sequence[Any]]  # Pairs of a text and its label.


def download_imdb(data_dir: str = "../data") -> None:
    """Download and extract the Large Movie Review data set."""
    url = "http://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz"
    download_and_extract(url, mirrors.IMDB, Path(data_dir).expanduser())


def download_voc_pascal(data_dir: str = "../data") -> str:
    """Download and extract Pascal VOC2012; return its directory."""
    url = "http://host.robots.ox.ac.uk/pascal/VOC/voc2012/VOCtrainval_11-May-2012.tar"
    download_and_extract(url, mirrors.VOC, Path(data_dir).expanduser())
    return str(Path(data_dir, "VOCdevkit", "VOC2012"))


def get_vocab_imdb(data: Reviews) -> Vocabulary:
    """Return a vocabulary of `<unk>`, `<pad>` and the words that occur at least five times."""
    from d2lzh import get_tokenized_imdb

    counts = Counter(token for review in get_tokenized_imdb(data) for token in review)
    return Vocabulary(counts, min_freq=5, reserved_tokens=[PAD])


def preprocess_imdb(data: Reviews, vocab: Vocabulary) -> tuple[NDArray, NDArray]:
    """Return each review's word indexes, truncated or padded to 500, and the labels."""
    from d2lzh import get_tokenized_imdb

    if PAD not in vocab.token_to_idx:
        raise ValueError(
            f"the vocabulary has no padding token: build it with get_vocab_imdb, "
            f"or with reserved_tokens=[{PAD!r}]"
        )
    features = np.full((len(data), REVIEW_LENGTH), vocab.token_to_idx[PAD], np.float32)
    for row, tokens in zip(features, get_tokenized_imdb(data), strict=True):
        row[: len(tokens)] = vocab.to_indices(tokens[:REVIEW_LENGTH])
    return nd.array(features), nd.array([label for _, label in data])
