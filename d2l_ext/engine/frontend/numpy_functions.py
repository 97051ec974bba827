"""Functions of `mxnet.np` that bypass its operators' bindings, or wrap them in too many layers."""

import functools
from collections.abc import Callable
from typing import Any

import mxnet as mx
import numpy
from mxnet.ndarray.numpy import _api_internal, _internal
from mxnet.numpy import ndarray

from d2l_ext.engine.frontend.calls import call_unary
from d2l_ext.engine.operators import OPERATORS


def replace_functions() -> None:
    # MXNet's second calling convention, which only these two use.
    _api_internal.zeros, _api_internal.tensordot = _make_zeros, _contract
    for module in mx.np, mx.nd.np:
        for name in "abs", "exp", "log", "sqrt", "tanh":
            setattr(module, name, _shorten_unary(getattr(module, name), f"_npi_{name}"))


def _make_zeros(shape: Any, dtype: str | None, ctx: str) -> Any:
    return _internal.zeros(shape=shape, dtype=dtype, ctx=ctx)


def _contract(a: Any, b: Any, axes: Any) -> Any:
    if numpy.isscalar(axes):
        return _internal.tensordot_int_axes(a, b, axes)
    return _internal.tensordot(a, b, *axes)


def _shorten_unary(stock: Callable[..., Any], operator_name: str) -> Callable[..., Any]:
    kernel = OPERATORS[operator_name].bind({})

    @functools.wraps(stock)
    def function(x: Any, out: Any = None, **kwargs: Any) -> Any:
        if type(x) is ndarray and out is None and not kwargs:
            return call_unary(kernel, x.handle, ndarray)
        return stock(x, out, **kwargs)

    return function
