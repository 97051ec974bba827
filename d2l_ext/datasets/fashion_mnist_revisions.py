"""Select, locate and download a revision of Fashion-MNIST.

The book's results come from the revision that MXNet pins by SHA-1. The bundled revision is five
days newer and has another train/test split, so its metrics differ.
"""

import os
import sys
from pathlib import Path

from d2l_ext import resources, settings
from d2l_ext.datasets import downloader, mirrors
from d2l_ext.settings import Revision

BUNDLED_DIRECTORY = resources.DATA / "fashion-mnist"
DATES = {Revision.book: "2017-08-26", Revision.bundled: "2017-08-31"}

_MXNET_REPOSITORY = "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/"
_SUBDIRECTORY = Path("datasets", "fashion-mnist")


def select_revision() -> tuple[Revision, Path]:
    """Return the revision to use and its directory. Never downloads."""
    requested = settings.get_fashion_mnist_revision()
    if requested is not Revision.bundled and (directory := find_book_directory()):
        return Revision.book, directory
    if requested is Revision.book:
        raise FileNotFoundError(
            f"{settings.FASHION_MNIST}=book, but the book's Fashion-MNIST is not on this machine: "
            f"run `d2l-ext setup`, or put its four files in {_list_directories()[0]}"
        )
    if requested is Revision.auto:
        settings.warn_once(
            f"using the bundled Fashion-MNIST of {DATES[Revision.bundled]}, whose results differ "
            "slightly from the book's; online, `d2l-ext setup` downloads the book's revision"
        )
    return Revision.bundled, BUNDLED_DIRECTORY


def fetch_revision() -> tuple[Revision, Path]:
    """Like `select_revision`, but first try to download the book's revision into the cache."""
    requested = settings.get_fashion_mnist_revision()
    if requested is not Revision.bundled and not find_book_directory():
        repository = os.environ.get("MXNET_GLUON_REPO", _MXNET_REPOSITORY).rstrip("/")
        try:
            for name, sha1 in mirrors.FASHION_MNIST.items():
                url = f"{repository}/gluon/dataset/fashion-mnist/{name}"
                downloader.download(url, _list_directories()[-1] / name, sha1)
        except OSError:
            if requested is Revision.book:
                raise
    return select_revision()


def find_book_directory() -> Path | None:
    """Return the first directory whose four files have the SHA-1s of the book's revision."""
    for directory in _list_directories():
        files = mirrors.FASHION_MNIST.items()
        if all(downloader.has_sha1(directory / name, sha1) for name, sha1 in files):
            return directory
    return None


def is_default_directory(directory: Path) -> bool:
    """Return whether `directory` is where Gluon or the book would download the dataset."""
    return directory.absolute() in _list_directories()


def describe_revision(revision: str) -> str:
    owner = "the book's" if revision == Revision.book else "bundled"
    return f"Fashion-MNIST {DATES[Revision(revision)]} ({owner})"


def _list_directories() -> list[Path]:
    """Return MXNet's data directories in search order, and last our cache."""
    roots = [os.environ.get("MXNET_HOME"), "~/.mxnet"]
    if sys.platform == "win32":
        roots.append(os.path.expandvars(r"%APPDATA%\mxnet"))
    directories = [Path(root).expanduser().absolute() for root in roots if root]
    return [root / _SUBDIRECTORY for root in [*directories, settings.get_cache_directory()]]
