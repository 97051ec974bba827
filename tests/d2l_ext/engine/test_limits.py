"""What the engine rejects, and what only it does: bfloat16, and running from Python alone."""

from pathlib import Path

import pytest

UNSUPPORTED = {
    "nd.contrib.fft(X)": "The operator _contrib_fft",
    "mx.sym.contrib.ifft(mx.sym.var('a'))": "The operator _contrib_ifft",
    "nd.LeakyReLU(X, act_type='rrelu')": "LeakyReLU with act_type='rrelu'",
    "nd.dot(X, X, forward_stype='csr')": "The attribute forward_stype of dot",
    "X.tostype('row_sparse')": "Sparse storage",
    "nd.zeros((2, 2), stype='row_sparse')": "Sparse storage",
    "mx.kv.create('dist_sync')": "distributed key-value store",
    "mx.sym.var('a').bind(mx.cpu(), [X], group2ctx={'a': mx.cpu()})": "group2ctx",
    "mx.autograd.get_symbol(X)": "autograd.get_symbol",
    "mx.io.CSVIter(data_csv='a')": "mx.io.CSVIter",
    "nd.ones(1, mx.gpu(99))": "there is no gpu(99)",
    "nd.load(sys.executable)": "Invalid NDArray file",
    "nd.save('a', X) or nd.load_frombuffer(open('a', 'rb').read()[:-9])": "Invalid NDArray file",
    "mx.recordio.MXRecordIO(sys.executable, 'r').read()": "not a record file",
}


def test_whatever_is_missing_is_named(python):
    program = f"""
        import sys, d2l_ext, mxnet as mx
        from mxnet import nd
        X = nd.ones((1, 1, 2))
        for code in {list(UNSUPPORTED)!r}:
            try:
                print("no error:", eval(code))
            except (AttributeError, RuntimeError) as error:  # MXNetError is a RuntimeError.
                print(str(error).splitlines()[-1])
    """
    done = python(program, D2L_EXT_ENGINE="torch")
    for line, expected in zip(done.stdout.splitlines(), UNSUPPORTED.values(), strict=True):
        assert expected in line
    assert done.stderr == "d2l_ext: MXNet runs on the torch engine, as asked\n"


@pytest.mark.slow
def test_bfloat16_is_close_to_float32_and_never_shows(python):
    program = """
        import d2l_ext as d2l
        d2l.seed(0)
        net, X = d2l.resnet18(3), d2l.nd.random.normal(shape=(4, 1, 8, 8))
        net.initialize(d2l.init.Xavier())
        with d2l.autograd.record():
            features = net[:4](X)
            loss = d2l.softmax_cross_entropy(net[4:](features), d2l.nd.arange(4) % 3)
        loss.backward()
        features[0, 0, 0, 0] = 1.0001
        assert features.dtype == net[0].weight.grad().dtype == loss.asnumpy().dtype == "float32"
        print(loss.mean().asscalar(), features[0, 0, 0, 0].asscalar())
    """
    full, reduced = (
        python(program, D2L_EXT_ENGINE="torch", D2L_EXT_PRECISION=precision).stdout.split()
        for precision in ("float32", "bfloat16")
    )
    assert full[0] != reduced[0]
    assert float(reduced[0]) == pytest.approx(float(full[0]), rel=0.05)
    assert reduced[1] == "1.0001"


@pytest.mark.slow
def test_forked_workers_draw_their_own_numbers_and_a_seed_repeats_them(python):
    program = """
        import multiprocessing, d2l_ext as d2l
        def draw(): print(d2l.nd.random.uniform().asscalar(), flush=True)
        d2l.seed(0)
        for _ in range(2 * ("fork" in multiprocessing.get_all_start_methods())):
            (worker := multiprocessing.get_context("fork").Process(target=draw)).start()
            worker.join(60)
    """
    first, second = (python(program, D2L_EXT_ENGINE="torch").stdout.split() for _ in range(2))
    assert first == second
    assert len(set(first)) == len(first)


@pytest.mark.slow
@pytest.mark.parametrize("simulated", [2, 0])
def test_our_loops_keep_to_their_devices(python, simulated):
    from d2l_ext.engine.devices import list_gpus

    if not simulated and len(list_gpus()) < 2:
        pytest.skip("needs two real GPUs")
    cases = Path(__file__).parents[1] / "environment/gpu_cases.py"
    arguments = ["-m", "pytest", "-q", "-p", "no:cacheprovider", cases]
    python(arguments=arguments, D2L_EXT_ENGINE="torch", D2L_EXT_SIMULATE_GPUS=str(simulated))


@pytest.mark.slow
def test_the_course_from_python_files_alone(book_revision, d2l_ext, python, tmp_path):
    """As on a Mac with Apple silicon, where no MXNet is installed."""
    from d2l_ext.environment import wheels

    settings = {"D2L_EXT_ENGINE": "torch", "D2L_EXT_CACHE": str(tmp_path / "cache")}
    settings |= book_revision
    fetch = """
        from d2l_ext.environment import wheel_installer, wheels
        wheel_installer.install_wheel(wheels.MXNET_PYTHON)
    """
    python(fetch, **settings)
    files = tmp_path / "cache/packages" / wheels.MXNET_PYTHON.directory.name
    assert not list(files.glob("**/libmxnet*"))
    assert python(
        "import d2l_ext, mxnet; print(mxnet.__file__)", PYTHONPATH=str(files), **settings
    ).stdout.startswith(str(files))
    done = d2l_ext(
        "reproduce", "--all", "--strict", cwd=tmp_path, PYTHONPATH=str(files), **settings
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "torch engine" in (tmp_path / "d2l-ext-report/index.html").read_text(encoding="utf-8")


def test_it_starts_from_seed_zero_without_the_native_library(python):
    python(
        """
        import d2l_ext as d2l, psutil
        unseeded = d2l.nd.random.normal(shape=3).asnumpy()
        d2l.mx.random.seed(0)
        assert (d2l.nd.random.normal(shape=3).asnumpy() == unseeded).all()
        maps = getattr(psutil.Process(), "memory_maps", list)()
        assert not [entry.path for entry in maps if "libmxnet" in entry.path]
        """,
        D2L_EXT_ENGINE="torch",
    )
