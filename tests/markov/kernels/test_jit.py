"""When a kernel is compiled, and what it does until then."""

import contextlib
import errno
import logging
import os
import signal
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from markov.kernels import cache, jit
from markov.kernels.intrinsics import load_int64, select
from markov.kernels.jit import UncheckedKernel, bind_kernel, kernel

ONES = np.ones(3, np.int32)


@pytest.fixture(autouse=True)
def use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "get_root_directory", lambda: tmp_path)
    monkeypatch.setattr(jit, "always_compile", False)


def sum_values(values, start):
    for value in values:
        start += value
    return start


def get_element(values, index):
    return values[index]


def sum_large_array(function):
    return function(np.ones(jit._MAX_INTERPRETED_SIZE + 1, np.int32), 0)


def count_cached(directory):
    return len(list(directory.rglob("*.nbc")))


@pytest.mark.needs_jit
def test_only_a_large_input_compiles_and_later_kernels_load_it(tmp_path):
    first = kernel(sum_values)
    assert (first(ONES, 0), count_cached(tmp_path)) == (3, 0)
    assert (sum_large_array(first), count_cached(tmp_path)) == (50_001, 1)
    second = kernel(sum_values)
    assert second(ONES, 1) == 4
    assert second._dispatcher.stats.cache_hits.total() == 1


@jit.inline_kernel
def add_one(value):
    return value + 1


class Offset(NamedTuple):
    amount: int

    def add_amount(self, value):
        return self.amount + value


jit.register_methods(Offset, "add_amount")


def call_function(offset, a, b, flag):
    return add_one(a if flag else b)


def call_method(offset, a, b, flag):
    return offset.add_amount(a if flag else b)


def call_builtins(offset, a, b, flag):
    return max(a, b, 0) + max(a if flag else b, 3)


def call_in_loop(offset, a, b, flag):
    for _ in range(3):
        a = select(0 < a < b, add_one(a if flag else b), offset.add_amount(a or b))
    return a


@pytest.mark.needs_jit
@pytest.mark.parametrize("function", [call_function, call_method, call_builtins, call_in_loop])
def test_a_calls_arguments_may_branch(function):
    from markov.kernels.compiler import create_dispatcher

    compiled = create_dispatcher(function, nogil=True, allocates=False)
    for flag in (False, True):
        assert compiled(Offset(10), 1, 5, flag) == function(Offset(10), 1, 5, flag)


def test_sized_by_selects_the_argument_that_measures_the_work(tmp_path):
    assert sum_large_array(kernel(get_element, sized_by="index")) == 1
    assert sum_large_array(kernel(get_element, sized_by=lambda values, index: index)) == 1
    assert kernel(lambda empty, table: len(table))(ONES[:0], np.ones(100_000)) == 100_000
    assert count_cached(tmp_path) == 0


@pytest.mark.needs_jit
def test_many_small_calls_switch_unchecked_entry_points_to_machine_code(monkeypatch):
    monkeypatch.setattr(jit, "_MAX_INTERPRETED_SECONDS", 0.01)
    monkeypatch.setattr(jit, "_COMPILER_STARTUP_SECONDS", 0)
    unchecked, bound = UncheckedKernel(sum_values), bind_kernel(kernel(sum_values), (ONES,), (0,))
    for start in range(100_000):
        assert unchecked.call(ONES, start) == bound(start) == start + 3
    assert type(unchecked.call) is type(bound.func) is type(len)


@pytest.mark.parametrize(
    "arguments",
    [(ONES.astype(np.int64), 0), (ONES[::2], 0), (ONES[None], 0), (ONES, 0.0), ([1], 0), (ONES,)],
)
def test_an_interpreted_unchecked_entry_point_rejects_other_types(arguments):
    unchecked = UncheckedKernel(sum_values)
    assert unchecked.call(ONES, 0) == unchecked.call(ONES, np.int64(0)) == 3
    for call in (unchecked.call, bind_kernel(kernel(sum_values), (), (ONES, 0))):
        with pytest.raises(TypeError, match="sum_values expects the types"):
            call(*arguments)


def test_a_bound_kernel_takes_any_object_as_a_flag():
    bound = bind_kernel(kernel(sum_values), (ONES,), (True,))
    assert [bound(flag) for flag in (None, 7, np.True_)] == [3, 4, 4]


def test_an_interpreted_kernel_checks_bounds():
    for call in (partial(kernel(get_element), ONES, 3), partial(load_int64, bytes(9), 2)):
        with pytest.raises(IndexError):
            call()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("align", [False, True])
def test_an_interpreted_kernel_writes_records(align):
    def fill_last(records):
        records[1].flag, records[1].key, records[1].value = 1, -5, 0.5

    records = np.zeros(2, np.dtype([("flag", "u1"), ("key", "i8"), ("value", "f4")], align=align))
    kernel(fill_last)(records)
    assert records.tolist() == [(0, 0, 0), (1, -5, 0.5)]


def test_an_interpreted_kernel_computes_in_64_bits():
    assert kernel(sum_values)(np.full(3, 200, np.uint8), np.uint8(0)) == 600


@given(st.integers(-(2**63), 2**63 - 1), st.integers(1, 2**32 - 1))
def test_the_interpreted_hash_wraps_as_numpy_does(key, bucket_count):
    bits = np.array([key]).view(np.uint64)
    mixed = (bits ^ bits >> 29) * np.uint64(0x9E3779B97F4A7C15)
    assert jit.get_bucket(key, bucket_count) == ((mixed >> 32) * bucket_count >> 32)[0]


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ('"""Return "one".\n\n    More."""', '"""Other."""', True),
        ('"""Module."""', '"""Two\nlines."""', True),
        ("# comment", "# longer\n    # comment", True),
        ("ORDER = 8", "ORDER = 9", False),
        ("return 1", "return 2", False),
        ("text", "other", False),
    ],
)
def test_the_cache_key_ignores_only_documentation(tmp_path, monkeypatch, old, new, is_same):
    source = (
        '"""Module."""\nORDER = 8\nTEXT = """\ntext\n"""\ndef get_one():\n'
        '    """Return "one".\n\n    More."""\n    # comment\n    return 1\n'
    )
    monkeypatch.setattr(cache, "_PACKAGE_DIRECTORY", tmp_path)
    checksums = []
    for text in (source, source.replace(old, new)):
        (tmp_path / "module.py").write_text(text)
        checksums.append(cache._compute_source_checksum())
    assert (checksums[0] == checksums[1]) == is_same


@pytest.mark.needs_jit
@pytest.mark.parametrize("corrupt", [lambda data: b"", lambda data: data[:-9] + bytes(9)])
def test_a_corrupted_cache_is_rebuilt(tmp_path, corrupt):
    sum_large_array(kernel(sum_values))
    [path] = tmp_path.rglob("*.nbc")
    path.write_bytes(corrupted := corrupt(path.read_bytes()))
    assert sum_large_array(kernel(sum_values)) == 50_001
    assert path.read_bytes() != corrupted


@pytest.mark.needs_jit
@pytest.mark.parametrize(("method", "code"), [("mkdir", errno.EROFS), ("replace", errno.ENOSPC)])
def test_an_unwritable_cache_only_logs_a_warning(tmp_path, monkeypatch, caplog, method, code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(Path, method, fail)
    with caplog.at_level(logging.WARNING):
        assert sum_large_array(kernel(sum_values)) == 50_001
    assert "set NUMBA_CACHE_DIR" in caplog.text
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


@pytest.mark.needs_jit
def test_an_interrupt_that_the_compiler_swallows_is_raised_again(monkeypatch):
    from markov.kernels.compiler import create_dispatcher

    dispatcher = create_dispatcher(sum_values, nogil=True, allocates=False)
    compile = dispatcher._compiler.compile

    def swallow_interrupt(*arguments):
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        return compile(*arguments)

    monkeypatch.setattr(dispatcher._compiler, "compile", swallow_interrupt)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        dispatcher(ONES, 0)
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert dispatcher(ONES, 0) == 3
