"""`DataLoader` worker processes: starting them under every start method, and seeding them.

This module is imported while MXNet finishes importing, so its functions take `mx`.
"""

import ast
import functools
import inspect
import multiprocessing
import pickle
import random
import sys
import traceback
from collections.abc import Iterator
from importlib import import_module
from multiprocessing import spawn
from multiprocessing.pool import ThreadPool
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from d2l_ext.compat.programs import legacy_apis
from d2l_ext.compat.programs.spawning import is_picklable_for_spawn
from d2l_ext.environment import engine_selection

_SEED_LIMIT = 2**31 - 1
_LOCK_TIMEOUT_SECONDS = 2


def patch_workers(mx: ModuleType) -> None:
    """Make `DataLoader` load in the main process where a spawned worker could not run its code.

    Threads would share the random generators in an unpredictable order, and are no faster.
    """
    loader = mx.gluon.data.DataLoader
    initialize, signature = loader.__init__, inspect.signature(loader.__init__)

    @functools.wraps(initialize)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        self._worker_pool = None  # `__del__` reads it, even if `__init__` raises.
        call = signature.bind(self, *args, **kwargs)
        call.apply_defaults()
        arguments = call.arguments
        if arguments["num_workers"] > 0 and not arguments["thread_pool"] and _spawns_processes():
            code = arguments["dataset"], arguments["batchify_fn"]
            if is_picklable_for_spawn(*code) and not _lacks_main_guard():
                arguments["dataset"] = _PickledDataset(mx, arguments["dataset"])
                _preload_in_fork_server(mx)
            else:
                arguments["num_workers"] = 0
        initialize(**arguments)
        if isinstance(self._dataset, _PickledDataset):
            self._dataset = self._dataset.dataset

    def __del__(self: Any) -> None:
        if self._worker_pool:
            _terminate_pool(self._worker_pool)

    loader.__init__, loader.__del__ = __init__, __del__
    _patch_worker_seeds(mx)
    _patch_spawn_preparation()


def _terminate_pool(pool: Any) -> None:
    """`Pool.terminate` hangs if it kills a worker that holds the result queue's write lock.

    So take that lock first, and let the pool's own threads write without it.
    """
    if lock := getattr(pool._outqueue, "_wlock", None):  # Threads, and Windows, have none.
        lock.acquire(timeout=_LOCK_TIMEOUT_SECONDS)  # Its holder may already be dead.
        pool._outqueue._wlock = None
    pool.terminate()


def _patch_worker_seeds(mx: ModuleType) -> None:
    """Seed worker processes for each batch, which otherwise all start with the same random state.

    The seeds depend on the batch's index, not on which worker loads it, so a seeded run repeats.
    """
    module = mx.gluon.data.dataloader

    class SeededWorkerIterator(module._MultiWorkerIter):  # type: ignore[name-defined]
        def __init__(self, pool: Any, batchify_fn: Any, sampler: Any, **kwargs: Any) -> None:
            if not isinstance(pool, ThreadPool):
                sampler, kwargs["worker_fn"] = _SeededSampler(mx, sampler), _load_seeded_batch
            super().__init__(pool, batchify_fn, sampler, **kwargs)

    module._MultiWorkerIter = SeededWorkerIterator


class _SeededSampler:
    """Pairs each batch of `sampler` with a seed for each of Python's, NumPy's and MXNet's RNG."""

    def __init__(self, mx: ModuleType, sampler: Any) -> None:
        self.mx, self.sampler = mx, sampler

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[tuple[list[int], Any]]:
        generators = None
        for indexes in self.sampler:
            # After the sampler has shuffled, so that the order is the same as without workers.
            generators = generators or [random.Random(seed) for seed in self._draw_epoch_seeds()]
            yield [generator.randrange(_SEED_LIMIT) for generator in generators], indexes

    def _draw_epoch_seeds(self) -> list[int]:
        """Draw from each RNG itself, so that seeding only one of them repeats its draws."""
        mxnet_seed = self.mx.nd.random.randint(0, _SEED_LIMIT, 1, ctx=self.mx.cpu()).asscalar()
        return [random.randrange(_SEED_LIMIT), int(np.random.randint(_SEED_LIMIT)), int(mxnet_seed)]


def _load_seeded_batch(task: tuple[list[int], Any], *args: Any) -> bytes:
    """In a worker process: seed the generators, then load the batch as Gluon does."""
    mx = import_module("mxnet")
    (python_seed, numpy_seed, mxnet_seed), indexes = task
    random.seed(python_seed)
    np.random.seed(numpy_seed)
    mx.random.seed(mxnet_seed, mx.cpu())  # A forked worker must not touch a GPU.
    return mx.gluon.data.dataloader._worker_fn(indexes, *args)


class _PickledDataset:
    """A dataset that is sent to a worker as ordinary pickled bytes.

    Gluon would send its arrays as shared-memory descriptors, which it closes before the worker
    has started. An array must be loaded in the shape semantics in which it was saved, and neither
    a new worker nor the thread that replaces a dead one has those of the loader's thread.
    """

    def __init__(self, mx: ModuleType, dataset: Any) -> None:
        self.mx, self.dataset, self.is_np_shape = mx, dataset, mx.is_np_shape()

    def __len__(self) -> int:
        return len(self.dataset)

    def __reduce__(self) -> tuple[Any, ...]:
        with self.mx.np_shape(self.is_np_shape):
            return _unpickle_dataset, (pickle.dumps(self.dataset), self.is_np_shape)


def _unpickle_dataset(content: bytes, is_np_shape: bool) -> Any:
    with import_module("mxnet").np_shape(is_np_shape):
        return pickle.loads(content)


def _spawns_processes() -> bool:
    return multiprocessing.get_start_method() != "fork"


def _lacks_main_guard() -> bool:
    """Return whether the main script is running outside `if __name__ == "__main__":`.

    A spawned process runs that part of the script again, and would start workers recursively.
    """
    for frame, line in traceback.walk_stack(sys._getframe()):
        script = frame.f_globals.get("__file__")
        if script and frame.f_code.co_name == "<module>" and _is_main(frame.f_globals):
            try:
                nodes = ast.walk(ast.parse(Path(script).read_bytes()))
            except (OSError, SyntaxError):
                return True
            return not any(
                isinstance(node, ast.If)
                and "'__main__'" in ast.unparse(node.test)
                and node.lineno <= line <= (node.end_lineno or 0)
                for node in nodes
            )
    return False


def _is_main(namespace: dict[str, Any]) -> bool:
    return namespace.get("__name__") in ("__main__", "__mp_main__")


class _ImportOnUnpickle:
    """Unpickling this imports d2l_ext, even before the child has its parent's `sys.path`."""

    def __reduce__(self) -> tuple[Any, ...]:
        package_root = str(Path(__file__).parents[3])
        code = f"import sys; sys.path.append({package_root!r}); "
        code += "from d2l_ext.compat.programs import legacy_apis"
        return exec, (
            code + "; legacy_apis.restore_legacy_apis()" * legacy_apis.has_legacy_apis(),
            {},
        )


def _patch_spawn_preparation() -> None:
    """Make spawned processes import d2l_ext before they import the main script again.

    The script may begin with `import mxnet`. Only the preparation data is unpickled earlier.
    """
    get_preparation_data = spawn.get_preparation_data
    vars(spawn)["get_preparation_data"] = lambda name: {
        **get_preparation_data(name),
        "d2l_ext": _ImportOnUnpickle(),
    }
    # The fork server gets no preparation data, so it must not import the main script.
    _set_preloaded_modules([])


def _preload_in_fork_server(mx: ModuleType) -> None:
    """Import the backend once in the fork server, instead of once in every worker.

    Anything that might initialize CUDA is left out, because the server's children could not use it.
    """
    if engine_selection.uses_torch():
        _set_preloaded_modules(["torch"])
    elif not mx.runtime.Features().is_enabled("CUDA"):
        _set_preloaded_modules(["d2l_ext", "mxnet"])


def _set_preloaded_modules(extra_names: list[str]) -> None:
    """Add `extra_names` to the modules that the fork server imports, and remove `__main__`."""
    if "forkserver" in multiprocessing.get_all_start_methods():
        names = import_module("multiprocessing.forkserver")._forkserver._preload_modules
        names = [name for name in dict.fromkeys(names + extra_names) if name != "__main__"]
        multiprocessing.set_forkserver_preload(names)
