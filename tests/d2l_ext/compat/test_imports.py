import pkgutil
from types import SimpleNamespace

import pytest

import d2l_ext
from d2l_ext.environment.package_integrity import is_published


def test_importing_is_cheap_and_changes_no_settings(python):
    python("""
        import os, sys
        before = dict(os.environ)
        import d2l_ext
        from d2l_ext.environment import doctor
        assert not hasattr(d2l_ext, "no_such_name")
        assert not {"mxnet", "numpy", "matplotlib", "IPython"} & set(sys.modules)
        assert dict(os.environ) == before
    """)


def test_mxnet_imports_silently_and_temporary_shims_are_removed(python):
    result = python("""
        import sys, warnings, numpy
        from IPython import display
        names = set(vars(numpy))
        import d2l_ext
        warnings.simplefilter("error")
        import mxnet as mx
        display.set_matplotlib_formats("svg")
        assert not {"NaN", "PZERO", "alltrue", "pmt", "in1d"} & (set(vars(numpy)) - names)
        assert (mx.np.arange(3) > 1).asnumpy().tolist() == [False, False, True]
        assert mx.nd.array([1]).asscalar() == 1
        assert not {"distutils", "scipy.stats", "scipy.sparse"} & set(sys.modules)
        matrix = mx.nd.sparse.csr_matrix(([5.0], ([0], [1])), shape=(1, 2)).asscipy()
        assert mx.nd.array(matrix).asnumpy().tolist() == [[0, 5]]
        assert mx.gluon.utils.requests.get is sys.modules["requests"].get
    """)
    assert result.stdout + result.stderr == ""


def test_broken_mxnet_fails_on_first_use_and_suggests_doctor(python, chapter_directory):
    (chapter_directory / "mxnet.py").write_text("raise OSError('libgomp.so.1: cannot open')")
    result = python("import d2l_ext; print('fine'); d2l_ext.softmax", status=1)
    assert result.stdout == "fine\n"
    assert "libgomp.so.1: cannot open. Run `d2l-ext doctor`" in result.stderr


def test_every_d2lzh_name_is_exported_and_patched():
    import d2lzh

    for name in (name for name in vars(d2lzh) if not name.startswith("_")):
        assert getattr(d2l_ext, name) is getattr(d2lzh, name)
        assert name == "utils" or getattr(d2lzh.utils, name) is getattr(d2lzh, name)
    assert d2lzh.resnet18.__module__ == "d2lzh.utils"


def test_no_module_shares_its_name_with_an_export():
    assert not {module.name for module in pkgutil.iter_modules(d2l_ext.__path__)} & set(
        dir(d2l_ext)
    )


def test_invalid_batch_limit_names_the_variable(monkeypatch):
    monkeypatch.setenv("D2L_EXT_MAX_BATCHES", "ten")
    with pytest.raises(ValueError, match=r"D2L_EXT_MAX_BATCHES.*'ten'"):
        d2l_ext.settings.get_max_batches()


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["signal.raise_signal(signal.SIGINT)", "raise KeyboardInterrupt"])
def test_interrupted_import_can_be_retried(python, stop):
    result = python(f"""
        import signal, sys, d2l_ext
        signal.signal(signal.SIGINT, signal.default_int_handler)
        class Stopper:
            def find_spec(self, name, *_):
                if name == "mxnet.gluon.rnn" and not vars(self):
                    self.has_stopped = True
                    {stop}
        sys.meta_path.insert(0, Stopper())
        try:
            import d2lzh
        except KeyboardInterrupt:
            import d2lzh, mxnet
            print(d2l_ext.select_device(), len(mxnet.gluon.data.vision.FashionMNIST()))
            print(d2lzh.corr2d(mxnet.nd.ones((2, 2)), mxnet.nd.ones((2, 2))).sum().asscalar())
    """)
    assert result.stdout.endswith("(0) 60000\n4.0\n")


def test_import_does_not_restore_legacy_apis(python):
    python("""
        import d2l_ext, d2lzh, importlib.util, numpy, time
        assert not (importlib.util.find_spec("gluonbook") or hasattr(time, "clock"))
        assert "asscalar" not in vars(numpy)
    """)


def test_edited_package_is_not_reported_as_published(tmp_path):
    (tmp_path / "book").mkdir()
    (tmp_path / "book/a.py").write_bytes(b"")
    (info := tmp_path / "book-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: book\nVersion: 1.0\n")
    (info / "RECORD").write_text("book/a.py,sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU,0")
    module = SimpleNamespace(__file__=tmp_path / "book/a.py")
    assert is_published(module, "book", "1.0")
    assert not is_published(module, "book", "2.0")
    (tmp_path / "book/a.py").write_text("edited = True")
    assert not is_published(module, "book", "1.0")
