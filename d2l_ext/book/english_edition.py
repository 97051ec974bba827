"""The English edition: d2l-ai/d2l-en, and `d2l` 1.0.3."""

import functools
from pathlib import Path
from types import ModuleType
from typing import Any

from d2l_ext import settings
from d2l_ext.book import d2l_helpers
from d2l_ext.book.d2l_helpers import DATA_DIRECTORY, Hub
from d2l_ext.book.edition import Edition
from d2l_ext.datasets import archives
from d2l_ext.environment.wheels import Wheel


def patch_package(d2l: ModuleType) -> None:
    from d2l_ext.plotting import progress_board

    d2l_helpers.patch_shared_helpers(d2l)
    vars(d2l).update(download=functools.partial(download, d2l.DATA_HUB), extract=extract)
    d2l.ProgressBoard.draw = progress_board.draw
    _patch_fashion_mnist(d2l.FashionMNIST)
    d2l_helpers.add_missing_attribute_hint(
        d2l,
        f"This is {EDITION.package}, for the English edition; "
        f"for the second Chinese edition, set {settings.EDITION}=second.",
    )


def download(hub: Hub, url: str, folder: str = DATA_DIRECTORY, sha1_hash: str | None = None) -> str:
    """Download `url`, or the entry of that name in `hub`, into `folder`; return the file's path."""
    if not url.startswith(("http://", "https://")):
        url, sha1_hash = d2l_helpers.get_hub_entry(hub, url)
    return str(archives.download_or_rebuild(url, Path(folder, url.rpartition("/")[2]), sha1_hash))


def extract(filename: str, folder: str | None = None) -> None:
    """Extract the members of an archive that `folder` (default: the archive's directory) lacks."""
    directory = Path(filename).parent if folder is None else Path(folder)
    directory.mkdir(parents=True, exist_ok=True)
    archives.extract_missing(Path(filename), directory)


def _patch_fashion_mnist(data_module: Any) -> None:
    """Serve `ImageBatches`, unless the user has replaced the `train` or `val` dataset."""
    import numpy as np

    from d2l_ext.datasets import batches, fashion_mnist

    initialize, get_gluon_loader = data_module.__init__, data_module.get_dataloader

    @functools.wraps(initialize)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        initialize(self, *args, **kwargs)
        self._original_datasets = {True: self.train, False: self.val}
        self._size = None if np.all(np.equal(self.resize, 28)) else self.resize

    @functools.wraps(get_gluon_loader)
    def get_dataloader(self: Any, train: bool) -> Any:
        dataset = self.train if train else self.val
        if dataset is not getattr(self, "_original_datasets", {}).get(bool(train)):
            return get_gluon_loader(self, train)
        images, labels = fashion_mnist.read_split(train)
        return batches.ImageBatches(images, labels, self.batch_size, train, self._size)

    data_module.__init__, data_module.get_dataloader = __init__, get_dataloader


EDITION = Edition(
    name="english",
    title="English edition",
    chinese_title="英文版",
    package=Wheel("d2l", "1.0.3", "any", 0.1),
    patch_package=patch_package,
    unique_chapters={
        "chapter_linear-regression",
        "chapter_linear-classification",
        "chapter_builders-guide",
        "chapter_attention-mechanisms-and-transformers",
        "chapter_recommender-systems",
        "chapter_generative-adversarial-networks",
        "chapter_appendix-mathematics-for-deep-learning",
    },
    code_pattern=r"%%tab |d2lbook\.tab|\bd2l==1\.|\bd2l\.(?:"
    "add_to_class|HyperParameters|ProgressBoard|Module|DataModule|Trainer|Classifier|FashionMNIST"
    r"|SyntheticRegressionData|TimeMachine|MTFraEng|check_shape)\b",
    # The book's label markup, in a text without Chinese characters or their JSON escapes.
    prose_pattern=r"(?s)\A(?!.*(?:[\u4e00-\u9fff]|\\u[4-9][0-9a-f]{3})).*:(?:label|numref):`",
)
