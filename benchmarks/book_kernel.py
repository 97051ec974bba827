"""What `benchmarks.book` changes in each kernel before a section's first cell."""

import ast
import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from IPython import get_ipython

from d2l_ext.compat import import_hooks
from d2l_ext.datasets import downloader


def use_stubs() -> None:
    """Accept any existing file as the published one, and download nothing."""

    def reject(url: str, *_: object) -> NoReturn:
        raise OSError(f"there is no stub for {url}: put the file in the book's data directory")

    vars(downloader).update(has_sha1=lambda path, sha1: path.is_file(), _fetch=reject)


def limit_epochs(limit: int) -> None:
    """End training loops after `limit` epochs, in the cells and in the `d2l` package."""

    class EpochLimiter(ast.NodeTransformer):
        def visit_For(self, node: ast.For) -> ast.AST:
            if ast.unparse(node.iter) == "range(num_epochs)":
                node.iter = ast.parse(f"range(min(num_epochs, {limit}))", mode="eval").body
            return self.generic_visit(node)

    def wrap_trainer(train: Callable[..., Any], parameter: str) -> Callable[..., Any]:
        @functools.wraps(train)
        def train_with_limit(*args: Any, **kwargs: Any) -> Any:
            bound = inspect.signature(train).bind(*args, **kwargs)
            bound.apply_defaults()
            bound.arguments[parameter] = min(bound.arguments[parameter], limit)
            return train(*bound.args, **bound.kwargs)

        return train_with_limit

    def patch_package(d2l: ModuleType) -> None:
        for name, value in list(vars(d2l).items()):
            if inspect.isfunction(value) and "num_epochs" in inspect.signature(value).parameters:
                vars(d2l)[name] = wrap_trainer(value, "num_epochs")
        if trainer_class := vars(d2l).get("Trainer"):
            trainer_class.__init__ = wrap_trainer(trainer_class.__init__, "max_epochs")

    get_ipython().ast_transformers.append(EpochLimiter())
    import_hooks.on_import("d2l.mxnet", patch_package)
