"""Route Gluon's downloads through our downloader, and serve Fashion-MNIST without one.

This module is imported while MXNet finishes importing, so its functions take `mx`.
"""

import functools
import io
import os
import sys
import tarfile
import zipfile
from pathlib import Path
from types import ModuleType
from typing import Any

from d2l_ext import settings
from d2l_ext.datasets import archives, downloader, fashion_mnist, mirrors


def patch_downloads(mx: ModuleType) -> None:
    original = mx.gluon.utils.download
    replacement = functools.wraps(original)(functools.partial(_download))
    for name, module in list(sys.modules.items()):  # Several have imported it by name.
        if name.startswith("mxnet.") and vars(module).get("download") is original:
            vars(module)["download"] = replacement

    store = mx.gluon.model_zoo.model_store

    def get_model_file(name: str, root: str = str(Path(mx.base.data_dir(), "models"))) -> str:
        """Return the path of a pretrained model's parameters, downloading them into `root`."""
        stem = f"{name}-{store.short_hash(name)}"
        repository = os.environ.get("MXNET_GLUON_REPO", store.apache_repo_url).rstrip("/")
        target = Path(root, f"{stem}.params").expanduser()
        url = f"{repository}/gluon/models/{stem}.zip"
        downloader.download(url, target, store._model_sha1[name], zipped=True)
        return str(target)

    store.get_model_file = get_model_file


def _download(
    url: str,
    path: str | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = downloader.DEFAULT_RETRIES,
    verify_ssl: bool = True,
) -> str:
    name = url.rpartition("/")[2]
    target = Path(name if path is None else path).expanduser()
    target = target / name if target.is_dir() else target
    if target.is_dir():
        raise ValueError(f"{url} does not end in a file name; pass one as path=")
    if sha1_hash and not overwrite and mirrors.is_extracted(sha1_hash, target.parent):
        if not downloader.has_sha1(target, sha1_hash):
            settings.warn_once(f"{name} is already extracted in {target.parent}")
            return str(_create_empty_archive(name))
    elif overwrite or sha1_hash or not target.exists():
        target = archives.download_or_rebuild(
            url, target, sha1_hash, verify=verify_ssl, retries=retries
        )
    return str(target)


def _create_empty_archive(name: str) -> Path:
    """Return the path of an empty archive, for cells that extract whatever `download` returns."""
    content = io.BytesIO()
    with (
        zipfile.ZipFile(content, "w") if name.endswith(".zip") else tarfile.open(None, "w", content)
    ):
        pass
    path = settings.get_cache_directory() / "empty-archives" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getvalue())
    return path


def patch_fashion_mnist(mx: ModuleType) -> None:
    """Make `gluon.data.vision.FashionMNIST` read the files in `root`, or else the bundled ones."""

    def __init__(
        self: Any,
        root: fashion_mnist.Directory | None = None,
        train: bool = True,
        transform: Any = None,
    ) -> None:
        images, labels = fashion_mnist.read_split(train, root)
        array = mx.np.array if mx.is_np_array() else mx.nd.array
        self._data = array(images[..., None], dtype="uint8")
        self._label = labels.astype("int32")
        if mx.is_np_array():
            self._label = array(self._label, dtype="int32")
        self._root, self._train, self._transform = root, train, transform

    mx.gluon.data.vision.FashionMNIST.__init__ = __init__
