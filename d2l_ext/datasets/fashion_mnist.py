"""Fashion-MNIST's four IDX files, as NumPy arrays. Nothing here downloads or writes."""

import functools
import gzip
import math
import os
import struct
import zlib
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from d2l_ext import settings
from d2l_ext.datasets import fashion_mnist_revisions as revisions

CLASSES = (
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle boot",
)

type Directory = str | os.PathLike[str]


def read_split(train: bool, root: Directory | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return read-only uint8 images `(n, height, width)` and labels `(n,)` from `root`.

    The selected revision is used if `root` is None, is Gluon's default, or holds no IDX file.
    """
    if root is None or revisions.is_default_directory(directory := Path(root).expanduser()):
        return _read_cached(train, revisions.select_revision()[1])
    try:
        return _read_directory(train, directory)
    except (FileNotFoundError, ValueError):
        # In Gluon's default directory, a bad file is a failed download, not a user's dataset.
        is_gluon_default = directory.parts[-3:] == (".mxnet", "datasets", "fashion-mnist")
        if any(directory.glob("*idx?[-.]ubyte*")) and not is_gluon_default:
            raise
    revision, fallback = revisions.select_revision()
    description = revisions.describe_revision(revision)
    settings.warn_once(f"{directory} does not hold the data set, so {description} is used")
    return _read_cached(train, fallback)


def is_fashion_mnist(images: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether the first image, scaled to [0, 1] or not, and its label are in the set."""
    image = images[0].ravel()
    if image.size != 28 * 28:
        return False
    pixels = np.rint(image * 255.0 if image.max() <= 1 else image)
    directories = filter(None, [revisions.find_book_directory(), revisions.BUNDLED_DIRECTORY])
    for directory, train in product(directories, (False, True)):
        known_images, known_labels = _read_cached(train, directory)
        candidates = known_images[known_labels == labels.flat[0]].reshape(-1, 28 * 28)
        if (candidates == pixels).all(1).any():
            return True
    return False


def get_fashion_mnist_labels(labels: Iterable[Any]) -> list[str]:
    """Return the class name of each of `labels`; raise `ValueError` on any but 0 to 9."""
    arrays = (label.asnumpy() if hasattr(label, "asnumpy") else label for label in labels)
    numbers = [np.asarray(array, float).item() for array in arrays]
    if invalid := [number for number in numbers if number not in range(len(CLASSES))]:
        raise ValueError(f"labels must be integers from 0 to 9; got {invalid[0]:g}")
    return [CLASSES[int(number)] for number in numbers]


def _read_directory(train: bool, directory: Path) -> tuple[np.ndarray, np.ndarray]:
    split = "train" if train else "t10k"
    images_path = _find_file(directory, f"{split}-images-idx3-ubyte")
    labels_path = _find_file(directory, f"{split}-labels-idx1-ubyte")
    images, labels = _read_idx(images_path, ndim=3), _read_idx(labels_path, ndim=1)
    if len(images) != len(labels):
        raise ValueError(
            f"{images_path} holds {len(images)} images but {labels_path} {len(labels)} labels"
        )
    return images, labels


_read_cached = functools.cache(_read_directory)  # For the two revisions, which never change.


def _find_file(directory: Path, name: str) -> Path:
    # Some archivers unpack train-images-idx3-ubyte.gz as train-images.idx3-ubyte.
    for path in (
        directory / f"{name}.gz",
        directory / name,
        directory / name.replace("-idx", ".idx"),
    ):
        if path.is_file():
            return path
    raise FileNotFoundError(
        f"{directory / name}.gz is missing, and so is an uncompressed {name}. "
        "Put the file there, or omit root= to use the copy that comes with d2l_ext."
    )


def _read_idx(path: Path, ndim: int) -> np.ndarray:
    """Read an IDX file: bytes 0, 0, 8 (uint8) and `ndim`, the big-endian shape, the values."""
    hint = "Replace it with a complete copy."
    content = path.read_bytes()
    # Browsers may decompress a .gz file and keep its name, so check the magic number.
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{path} is truncated or corrupt ({error}). {hint}") from None
    start = 4 + 4 * ndim
    if len(content) < start or content[:4] != bytes([0, 0, 8, ndim]):
        raise ValueError(f"{path} is not a {ndim}-dimensional IDX file of bytes. {hint}")
    shape = struct.unpack_from(f">{ndim}I", content, 4)
    if len(content) - start != math.prod(shape):
        raise ValueError(
            f"{path} is truncated or corrupt: its header declares {math.prod(shape)} values "
            f"and {len(content) - start} follow. {hint}"
        )
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
