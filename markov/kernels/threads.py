"""Run kernels, which release the GIL, on several cores."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

from markov import validation

_MAX_DEFAULT_THREADS = 8

# Threads are kept: a new one takes milliseconds to reach a core of its own.
_get_pool = functools.cache(ThreadPoolExecutor)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_pool.cache_clear)


def ordered_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Map `function` over `items` on threads, in order: by default one per core, up to 8."""
    if threads is None:
        threads = min(os.process_cpu_count() or 1, _MAX_DEFAULT_THREADS)
    threads = validation.validate_integer("threads", threads, 1, 1024)
    items = iter(items)
    first_items = list(islice(items, 3 if threads > 1 else 0))
    if len(first_items) < 3:  # not worth waking a thread
        yield from map(function, chain(first_items, items))
        return
    window: deque[Future[Result]] = deque()
    for item in chain(first_items, items):
        window.append(_get_pool(threads).submit(function, item))
        if len(window) > 4 * threads:
            yield window.popleft().result()
    while window:
        yield window.popleft().result()
