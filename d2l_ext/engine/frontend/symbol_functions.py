"""The function of an operator on symbols, such as `sym.dot` or `sym.npx.softmax`."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import mxnet as mx
import numpy as np
from mxnet.base import _Null

from d2l_ext.engine.c_api.library import ERRORS, raise_mxnet_error
from d2l_ext.engine.c_api.symbols import SYMBOLS, normalize_key
from d2l_ext.engine.frontend.signatures import Signature
from d2l_ext.engine.operators import Operator
from d2l_ext.engine.symbolic.graphs import Graph, Output, create_node

_SUBGRAPH_COUNTS = {"_foreach": 1, "_while_loop": 2, "_cond": 3}  # They precede the inputs.


def make_symbol_function(
    operator: Operator, signature: Signature, is_numpy: bool
) -> Callable[..., Any]:
    """The function takes and returns symbols of `mxnet.np` if `is_numpy`, and else plain ones."""

    def function(*args: Any, **kwargs: Any) -> Any:
        if signature.parameter_names:
            args, kwargs = (), signature.bind(args, kwargs)
        register = mx.sym.register
        verify = register._verify_np_symbol if is_numpy else register._verify_legacy_symbol
        for value in (*args, *kwargs.values()):
            if isinstance(value, mx.sym.Symbol):
                verify(operator.name, signature.name, value)
        try:
            graph = _create_graph(operator, signature.name, args, kwargs)
        except ERRORS as error:
            raise_mxnet_error(error, f"{signature.name}: ")
        handle = ctypes.c_void_p(SYMBOLS.add(graph))
        if not is_numpy:
            return mx.sym.Symbol(handle)
        symbol = mx.sym.np._Symbol(handle)
        return list(symbol) if len(graph.outputs) > 1 else symbol

    return function


def _create_graph(
    operator: Operator, alias: str, args: Sequence[Any], kwargs: dict[str, Any]
) -> Graph:
    kwargs.pop("out", None)
    scope = getattr(mx.attribute.AttrScope._current, "value", None) or mx.attribute.AttrScope()
    name_manager = vars(mx.name.NameManager._current).setdefault("value", mx.name.NameManager())
    name = name_manager.get(kwargs.pop("name", None), alias.lower())
    kwargs |= scope.get(kwargs.pop("attr", None))
    inputs = {key: _get_output(v) for key, v in kwargs.items() if isinstance(v, mx.sym.Symbol)}
    for key in operator.inputs.keys() - inputs.keys():
        assert kwargs.get(key) is None, f"Argument {key} must be a Symbol, got {kwargs[key]!r}"
    text = {
        normalize_key(key): _format_attribute(key, value)
        for key, value in kwargs.items()
        if key not in inputs and key not in operator.inputs and value is not _Null
    }
    if operator.is_variadic and operator.name != "Custom":
        text.setdefault("num_args", str(len(args) + len(inputs)))
    node = create_node(operator.name, name, text)
    subgraph_count = _SUBGRAPH_COUNTS.get(operator.name, 0)
    node.subgraphs = [SYMBOLS.lookup(symbol.handle).copy() for symbol in args[:subgraph_count]]
    node.connect(list(map(_get_output, args[subgraph_count:])), inputs)
    return Graph(node.outputs)


def _get_output(symbol: Any) -> Output:
    assert isinstance(symbol, mx.sym.Symbol), f"an input must be a Symbol, got {symbol!r}"
    outputs = SYMBOLS.lookup(symbol.handle).outputs
    if len(outputs) != 1:
        raise ValueError(f"an input must be one symbol, not a group of {len(outputs)}")
    return outputs[0]


def _format_attribute(key: str, value: Any) -> str:
    """Return an attribute as real MXNet reads it from JSON."""
    if key == "dtype" and value not in (None, "None"):
        return np.dtype(value).name
    if isinstance(value, list | tuple):
        return str(type(value)(v.item() if isinstance(v, np.generic) else v for v in value))
    return str(value)
