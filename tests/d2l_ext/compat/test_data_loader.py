import json
import multiprocessing
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import d2l_ext as d2l

nd, gdata = d2l.nd, d2l.gdata

# As in the book, the script itself never imports d2l_ext.
SCRIPT = """
import multiprocessing, os, sys
from mxnet import nd
from mxnet.gluon import data

def tag(x):
    return x * 2, os.getpid()

if __name__ == "__main__":
    multiprocessing.set_start_method(os.environ["METHOD"])
    transforms = data.vision.transforms
    images = data.SimpleDataset(nd.full((4, 2, 2, 1), 255, dtype="uint8"))
    dataset = images.transform(transforms.Compose([transforms.ToTensor()])).transform(tag)
    for X, pids in data.DataLoader(dataset, 2, num_workers=1, timeout=30):
        print(X.sum().asscalar(), os.getpid() in pids.asnumpy())
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_run_under_every_start_method(python, method):
    Path("script.py").write_text(SCRIPT)
    result = python(
        "import d2l_ext, runpy; runpy.run_path('script.py', run_name='__main__')", METHOD=method
    )
    assert result.stdout == "16.0 False\n" * 2


def test_numpy_arrays_without_axes_reach_a_spawned_worker(python):
    result = python("""
        import multiprocessing, d2l_ext
        from mxnet import gluon, np, npx
        multiprocessing.set_start_method("spawn")
        npx.set_np()
        dataset = gluon.data.SimpleDataset([np.array(1), np.array(2)])
        print([batch.tolist() for batch in gluon.data.DataLoader(dataset, 2, num_workers=1)])
    """)
    assert result.stdout == "[[1.0, 2.0]]\n"
    assert "Traceback" not in result.stderr


def test_a_script_without_a_main_guard_runs_once(python):
    unguarded = SCRIPT.replace('if __name__ == "__main__":', "if True:")
    Path("script.py").write_text("import d2l_ext; print('start')" + unguarded)
    assert python(arguments=["script.py"], METHOD="spawn").stdout == "start\n" + "16.0 True\n" * 2


def test_unpicklable_code_runs_in_the_main_process(python):
    result = python("""
        import multiprocessing, d2l_ext
        from mxnet.gluon import data
        multiprocessing.set_start_method("spawn")
        def batchify(samples):
            return sum(samples)
        numbers = data.SimpleDataset([1, 2, 3])
        print(*data.DataLoader(numbers, 2, batchify_fn=batchify, num_workers=2, timeout=30))
        doubled = numbers.transform(lambda x: 2 * x)
        print(*data.DataLoader(doubled, 2, batchify_fn=sum, num_workers=2, timeout=30))
    """)
    assert result.stdout == "3 3\n6 6\n"


@pytest.mark.parametrize("settings", [{}, {"auto_reload": True}, {"num_workers": 1}])
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_batch_limit_applies_to_each_data_loader_pass(monkeypatch, settings):
    if "auto_reload" in settings and d2l.mx.__version__ < "1.8":
        pytest.skip("MXNet 1.7 has no auto_reload")
    monkeypatch.setenv("D2L_EXT_MAX_BATCHES", "2")
    loader = gdata.DataLoader(gdata.ArrayDataset(list(range(10))), 3, **settings)
    assert len(loader) == 2
    for _ in range(2):
        assert [batch.asnumpy().tolist() for batch in loader] == [[0, 1, 2], [3, 4, 5]]


def test_batch_limit_applies_to_book_iterators_and_warns_once(monkeypatch, capsys):
    monkeypatch.setitem(os.environ, "D2L_EXT_MAX_BATCHES", "3")
    d2l.settings.warn_once.cache_clear()
    train_iter, test_iter = d2l.load_data_fashion_mnist(4, resize=32)
    passes = [
        train_iter,
        test_iter,
        d2l.data_iter(2, nd.arange(20), nd.arange(20)),
        d2l.data_iter_random(list(range(99)), 2, 3),
        d2l.data_iter_consecutive(list(range(99)), 2, 3),
    ]
    assert [sum(1 for _ in batches) for batches in passes] == [3] * 5
    assert len(train_iter) == 3
    assert capsys.readouterr().err.count("after 3 batches") == 1


@pytest.mark.parametrize(("limit", "is_truncated"), [(3, True), (4, False)])
@pytest.mark.parametrize("kind", ["arrays", "csv", "loader"])
def test_truncation_warning_only_when_batches_are_dropped(
    monkeypatch, capsys, limit, is_truncated, kind
):
    monkeypatch.setenv("D2L_EXT_MAX_BATCHES", str(limit))
    d2l.settings.warn_once.cache_clear()
    Path("rows.csv").write_text("1\n" * 8)
    batches = {
        "arrays": lambda: d2l.mx.io.NDArrayIter(nd.arange(8), batch_size=2),
        "csv": lambda: d2l.mx.io.CSVIter(data_csv="rows.csv", data_shape=(1,), batch_size=2),
        "loader": lambda: gdata.DataLoader(list(range(8)), 2),
    }[kind]()
    for _ in range(2):
        assert sum(1 for _ in batches) == limit
        getattr(batches, "reset", list)()
    assert ("cut short" in capsys.readouterr().err) == is_truncated


RANDOM_SCRIPT = """
import json, multiprocessing, os, random
import d2l_ext as d2l, numpy as np
from mxnet import nd
from mxnet.gluon import data

def draw(_):
    mxnet_draw = nd.random.uniform(dtype="float64").asscalar()
    return np.float64([random.random(), np.random.rand(), mxnet_draw])

if __name__ == "__main__":
    method, _, is_lambda = os.environ["METHOD"].partition(" ")
    multiprocessing.set_start_method(method)
    dataset = data.SimpleDataset(range(16)).transform((lambda x: draw(x)) if is_lambda else draw)
    loader = data.DataLoader(dataset, 2, num_workers=2)
    runs = []
    for seed in (1, 1, 2):
        d2l.seed(seed)
        runs.append([batch.asnumpy().tolist() for epoch in range(2) for batch in loader])
    print(json.dumps(runs))
"""


@pytest.mark.parametrize(
    "method", ["fork", pytest.param("forkserver", marks=pytest.mark.slow), "spawn lambda"]
)
def test_random_draws_differ_between_workers_and_epochs_and_repeat_under_a_seed(python, method):
    if method.split()[0] not in multiprocessing.get_all_start_methods():
        pytest.skip(f"needs the start method {method}")
    Path("script.py").write_text(RANDOM_SCRIPT)
    first, repeated, other = json.loads(python(arguments=["script.py"], METHOD=method).stdout)
    assert first == repeated
    draws_by_generator = np.reshape([first, other], (64, 3)).T
    assert [len(set(draws)) for draws in draws_by_generator] == [64] * 3


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="its pipes need no lock")
def test_a_loader_is_deleted_although_a_dead_worker_holds_the_result_lock(python):
    result = python("""
        import d2l_ext as d2l
        from d2l_ext.compat.data_loading import workers
        workers._LOCK_TIMEOUT_SECONDS = 0
        loader = d2l.gluon.data.DataLoader(list(range(4)), 2, num_workers=1)
        loader._worker_pool._outqueue._wlock.acquire()
        del loader
        print("deleted")
    """)
    assert result.stdout == "deleted\n"
