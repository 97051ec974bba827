"""Mirrors and extracted contents of the book's downloads, keyed by their published SHA-1."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

BUCKET = "http://d2l-data.s3-accelerate.amazonaws.com/"  # The book's authors' bucket.

IMDB = "01ada507287d82875905620988597833ad4e0903"
VOC = "4e443f8a2eca6b1dac8a6c57641b67dd40621a49"
_HOT_DOGS = "fba480ffa8aa7e0febbb511d181409f899b9baa5"
_WIKITEXT_2 = "3c914d17d80b1459be871a5039ac23e752a53cbe"
HOUSE_PRICES = {
    "kaggle_house_pred_train.csv": "585e9cc93e70b39160e7921475f9bcd7d31219ce",
    "kaggle_house_pred_test.csv": "fa19780a7b011d9b009e8bff8e99922a8ee2eb90",
}
# The revision of 2017-08-26, which MXNet pins. The smallest files come first, to fail early.
FASHION_MNIST = {
    "t10k-labels-idx1-ubyte.gz": "17f9ab60e7257a1620f4ad76bbbaf857c3920701",
    "train-labels-idx1-ubyte.gz": "236021d52f1e40852b06a4c3008d8de8aef1e40b",
    "t10k-images-idx3-ubyte.gz": "626ed6a7c06dd17c0eec72fa3be1740f146a2863",
    "train-images-idx3-ubyte.gz": "0cf37b0d40ed5169c6b3aba31069a9770ac9043d",
}
_ZALANDO_REPOSITORY = (
    "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist"
    "/949006594cc2f804a93b9155849734564c3545ec/data/fashion"
)


def _get_repository_urls(
    name: str, commit: str = "13177e16f335fef0b47317f98e2705c2f69a3440"
) -> list[str]:
    """Return the URLs of `data/name` in the book's repository; by default on its branch v1."""
    return [
        f"https://raw.githubusercontent.com/d2l-ai/d2l-zh/{commit}/data/{name}",
        f"https://cdn.jsdelivr.net/gh/d2l-ai/d2l-zh@{commit}/data/{name}",
    ]


MIRRORS: dict[str, Sequence[str]] = {
    IMDB: [f"{BUCKET}aclImdb_v1.tar.gz"],
    VOC: [
        f"{BUCKET}VOCtrainval_11-May-2012.tar",
        "https://thor.robots.ox.ac.uk/pascal/VOC/voc2012/VOCtrainval_11-May-2012.tar",
        "http://host.robots.ox.ac.uk/pascal/VOC/voc2012/VOCtrainval_11-May-2012.tar",
    ],
    _WIKITEXT_2: ["https://wikitext.smerity.com/wikitext-2-v1.zip"],  # Its author's site.
    _HOT_DOGS: [
        f"{BUCKET}hotdog.zip",
        "https://apache-mxnet.s3-accelerate.amazonaws.com/gluon/dataset/hotdog.zip",
    ],
    "76e5be1548fd8222e5074cf0faae75edff8cf93f": _get_repository_urls("airfoil_self_noise.dat"),
    "319d85e578af0cdc590547f26231e4e31cdf1e42": _get_repository_urls("ptb.zip"),
    "090b5e7e70c295757f55df93cb0a180b9691891a": _get_repository_urls(
        "timemachine.txt", "592fbef84a684e752393edbf267c07dbc53e082b"
    ),
    **{sha1: _get_repository_urls(name) for name, sha1 in HOUSE_PRICES.items()},
    **{sha1: [f"{_ZALANDO_REPOSITORY}/{name}"] for name, sha1 in FASHION_MNIST.items()},
}


class Member(NamedTuple):
    """A member of an archive that can also be downloaded by itself."""

    name: str
    sha1: str
    url: str


_PYTORCH_WIKITEXT_2 = (
    "https://raw.githubusercontent.com/pytorch/examples/acc295dc7b90714f1bf47f06004fc19a7fe235c4"
    "/word_language_model/data/wikitext-2"
)
MEMBER_MIRRORS: dict[str, Sequence[Member]] = {
    _WIKITEXT_2: [
        Member(f"wikitext-2/wiki.{split}.tokens", sha1, f"{_PYTORCH_WIKITEXT_2}/{split}.txt")
        for split, sha1 in [
            ("train", "863f29c46ef9d167fff4940ec821195882fe29d1"),
            ("valid", "0418625c8b4da6e4b5c7a0b9e78d4ae8f7ee5422"),
            ("test", "c7b8ce0aa086fb34dab808c5c49224211eb2b172"),
        ]
    ]
}

# The directories of each archive that the book reads.
_ARCHIVE_DIRECTORIES = {
    IMDB: [f"aclImdb/{part}/{kind}" for part in ("train", "test") for kind in ("pos", "neg")],
    VOC: [
        f"VOCdevkit/VOC2012/{part}"
        for part in ("ImageSets/Segmentation", "JPEGImages", "SegmentationClass")
    ],
    _HOT_DOGS: [
        f"hotdog/{part}/{kind}" for part in ("train", "test") for kind in ("hotdog", "not-hotdog")
    ],
}


def is_extracted(sha1: str | None, directory: Path, default: Sequence[str] = ()) -> bool:
    """Return whether `directory` has the archive's subdirectories, or if unknown, `default`."""
    parts = _ARCHIVE_DIRECTORIES.get(sha1 or "", default)
    return bool(parts) and all(any((directory / part).glob("*")) for part in parts)
