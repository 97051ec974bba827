"""The batch limit for Gluon's `DataLoader` and the iterators in `mx.io` and `mx.image`."""

import functools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from d2l_ext import settings


def patch_data_loader(mx: ModuleType) -> None:
    initialize = mx.gluon.data.DataLoader.__init__

    @functools.wraps(initialize)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        initialize(self, *args, **kwargs)
        if settings.get_max_batches():
            self._batch_sampler = _LimitedSampler(self._batch_sampler)
            if getattr(self, "auto_reload", False):  # It is already prefetching. MXNet 1.8+.
                self.refresh()

    mx.gluon.data.DataLoader.__init__ = __init__


class _LimitedSampler:
    """Limits the sampler rather than the loader, so that workers prefetch no unused batches."""

    def __init__(self, sampler: Any) -> None:
        self.sampler = sampler

    def __iter__(self) -> Iterator[list[int]]:
        return settings.limit_batches(self.sampler)

    def __len__(self) -> int:
        return settings.limit_length(len(self.sampler))


def patch_iterators(mx: ModuleType) -> None:
    """Make `next()` stop at the batch limit, until `reset()` starts a new epoch."""
    for iterator_class in (
        mx.io.NDArrayIter,
        mx.io.MXDataIter,
        mx.image.ImageIter,
        mx.image.ImageDetIter,
    ):
        iterator_class._batch_count = 0
        iterator_class.next = _wrap_next(iterator_class.next)
        for name in {"__init__", "reset", "hard_reset"} & vars(iterator_class).keys():
            setattr(iterator_class, name, _wrap_reset(getattr(iterator_class, name)))


def _wrap_next(next_batch: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @functools.wraps(next_batch)
    def next_with_limit(self: Any) -> Any:
        limit = settings.get_max_batches()
        if limit is not None and self._batch_count > limit:
            raise StopIteration
        batch = next_batch(self)  # Also at the limit, to warn only if batches remain.
        self._batch_count += 1
        if limit is not None and self._batch_count > limit:
            settings.warn_truncated()
            raise StopIteration
        return batch

    return next_with_limit


def _wrap_reset(method: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(method)
    def reset_count(self: Any, *args: Any, **kwargs: Any) -> None:
        method(self, *args, **kwargs)
        self._batch_count = 0

    return reset_count
