"""The second Chinese edition: branch `master` of d2l-ai/d2l-zh, and `d2l` 0.17.6."""

import ast
import functools
import inspect
import io
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from d2l_ext import settings
from d2l_ext.book import d2l_helpers
from d2l_ext.book.d2l_helpers import DATA_DIRECTORY, Hub
from d2l_ext.book.edition import Edition
from d2l_ext.datasets import downloader, mirrors
from d2l_ext.environment.wheels import Wheel


def patch_package(d2l: ModuleType) -> None:
    d2l_helpers.patch_shared_helpers(d2l)
    vars(d2l)["download"] = functools.partial(download, d2l.DATA_HUB)
    patch_house_price_requests(d2l.requests)
    if settings.get_max_batches():
        _patch_for_batch_limit(d2l)
    d2l_helpers.add_missing_attribute_hint(
        d2l,
        f"This is {EDITION.package}, for the second Chinese edition; "
        f"for the English edition, set {settings.EDITION}=english.",
    )


def download(hub: Hub, name: str, cache_dir: str = DATA_DIRECTORY) -> str:
    """Download a file of `DATA_HUB`; return its path."""
    url, sha1 = d2l_helpers.get_hub_entry(hub, name)
    target = Path(cache_dir, url.rpartition("/")[2])
    downloader.download(url, target, sha1)
    return str(target)


def patch_house_price_requests(requests: ModuleType) -> None:
    """Route the house-price section's direct `requests.get` calls through the downloader."""
    get = requests.get
    tables = {mirrors.BUCKET + name: name for name in mirrors.HOUSE_PRICES}

    @functools.wraps(get)
    def get_with_mirrors(url: Any, *args: Any, **kwargs: Any) -> Any:
        if url not in tables or "timeout" in kwargs:  # The downloader always passes a timeout.
            return get(url, *args, **kwargs)
        target = Path(DATA_DIRECTORY, tables[url])
        downloader.download(url, target, mirrors.HOUSE_PRICES[target.name])
        response = requests.Response()
        response.status_code, response.url, response.raw = 200, url, io.BytesIO(target.read_bytes())
        return response

    vars(requests)["get"] = get_with_mirrors


def _patch_for_batch_limit(d2l: ModuleType) -> None:
    from IPython import get_ipython

    exec(
        compile(_remove_accuracy_asserts(inspect.getsource(d2l.train_ch3)), "train_ch3", "exec"),
        vars(d2l),
    )
    if shell := get_ipython():
        shell.ast_transformers.append(_AccuracyAssertRemover())
    for name in ("seq_data_iter_random", "seq_data_iter_sequential"):
        setattr(d2l, name, _wrap_with_batch_limit(getattr(d2l, name)))


class _AccuracyAssertRemover(ast.NodeTransformer):
    """Removes the final asserts of `train_ch3` on loss and accuracy, which a few batches fail."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        while node.name == "train_ch3" and isinstance(node.body[-1], ast.Assert) and node.body[1:]:
            node.body.pop()
        return node


def _remove_accuracy_asserts(source: str) -> ast.Module:
    return _AccuracyAssertRemover().visit(ast.parse(source))


def _wrap_with_batch_limit(iterate: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(iterate)(
        lambda *args, **kwargs: settings.limit_batches(iterate(*args, **kwargs))
    )


EDITION = Edition(
    name="second",
    title="second edition",
    chinese_title="第二版",
    package=Wheel("d2l", "0.17.6", "any", 0.1),
    patch_package=patch_package,
    unique_chapters={"chapter_linear-networks", "chapter_attention-mechanisms"},
    code_pattern=r"\bd2l\.(?:train_ch3|train_epoch_ch3|predict_ch3|\w+_ch8|\w+_time_machine)\b",
)
