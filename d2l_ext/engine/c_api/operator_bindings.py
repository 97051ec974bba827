"""The Python function of each operator, such as `nd.dot` and `sym.dot`.

MXNet's wheel has a `gen_*.py` stub for each, for editors. It gives us the name, the order of the
arguments and the documentation, also of the operators that we lack and must reject. Those of
`mxnet.np` have no stubs, so they take the order of our own functions' parameters.
"""

import functools
import re
import sys
from collections.abc import Callable
from importlib import import_module
from operator import methodcaller
from typing import Any

import mxnet as mx

from d2l_ext.engine.c_api.library import Ref, c_function, put_texts, raise_mxnet_error
from d2l_ext.engine.frontend.signatures import read_signature
from d2l_ext.engine.frontend.symbol_functions import make_symbol_function
from d2l_ext.engine.operators import OPERATORS
from d2l_ext.engine.operators.numpy.aliases import ALIASES
from d2l_ext.engine.state import UnsupportedError
from d2l_ext.engine.symbolic.graphs import COMPOSITE_NODES

# Each module of `nd` and `sym`, and what its operators' full names begin with.
_PREFIXES = {"op": "", "_internal": ""} | {
    module: f"_{module}_" for module in ("contrib", "image", "linalg", "random", "sparse")
}
_NUMPY_PREFIXES = {"numpy": "_np_", "numpy_extension": "_npx_", "numpy._internal": "_npi_"}


@functools.cache
def _load_stubs(namespace: str) -> dict[str, tuple[str, Any]]:
    """For each operator's full name, its module and its stub."""
    stubs: dict[str, tuple[str, Any]] = {}
    for module, prefix in _PREFIXES.items():
        generated = import_module(f"mxnet.{namespace}.gen_{module}")
        stubs |= {prefix + name: (module, getattr(generated, name)) for name in generated.__all__}
    return stubs


def define_operators(root: str, namespace: str, make_function: object) -> None:
    """`namespace` is "ndarray" or "symbol"."""
    for full_name, (module, stub) in _load_stubs(namespace).items():
        name = stub.__name__
        function = functools.wraps(stub)(_make_function(namespace, full_name, stub, name, False))
        module_names = [f"mxnet.{namespace}.{module}"]
        if module == "contrib":
            module_names.append(f"mxnet.contrib.{namespace}")
        elif module == "random" and not name.endswith("_like"):  # Python's own call these.
            module_names, name = [f"mxnet.{namespace}._internal"], full_name
        for module_name in module_names:
            _export(module_name, name, function)


def define_numpy_operators(
    root_module_name: str, np_module_name: str, mx_module_name: str | None, make_op_func: object
) -> None:
    """Fill `np`, `npx` or `np._internal`, of `mxnet` itself or of its `mx_module_name`."""
    package = ".".join(filter(None, [root_module_name, mx_module_name, np_module_name]))
    namespace, prefix = mx_module_name or "ndarray", _NUMPY_PREFIXES[np_module_name]
    for full_name in filter(methodcaller("startswith", prefix), [*OPERATORS, *ALIASES]):
        module_name = package if prefix == "_npi_" else f"{package}._op"
        if (name := full_name.removeprefix(prefix)).startswith("_image_"):
            module_name, name = f"{package}.image", name.removeprefix("_image_")
        target = ALIASES.get(full_name, full_name)
        _, stub = _load_stubs(namespace).get(target, (None, None))
        function = _make_function(namespace, target, stub, name, True)
        if mx.base._output_is_list(full_name):
            function = _return_list(function)
        documented = getattr(import_module("mxnet._numpy_op_doc"), full_name, stub)
        function.__name__ = function.__qualname__ = name
        function.__module__, function.__doc__ = package, documented and documented.__doc__
        _export(module_name, name, function)


def _export(module_name: str, name: str, function: Callable[..., Any]) -> None:
    setattr(sys.modules[module_name], name, function)
    sys.modules[module_name].__all__.append(name)


def _return_list(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        results = function(*args, **kwargs)
        return results if isinstance(results, list) else [results]

    return call


def _make_function(
    namespace: str, name: str, stub: Any, alias: str, is_numpy: bool
) -> Callable[..., Any]:
    """The function of the operator `name`, which users call as `alias`. `stub` may be None."""
    from d2l_ext.engine.frontend.custom_operators import make_custom_function
    from d2l_ext.engine.frontend.functions import make_array_function

    # On dense arrays, the functions of `nd.sparse` are the ordinary operators.
    if operator := OPERATORS.get(name) or OPERATORS.get(name.removeprefix("_sparse_")):
        operator.stub = operator.stub or stub
        make = make_array_function if namespace == "ndarray" else make_symbol_function
        return make(operator, read_signature(alias, operator, stub), is_numpy)
    if name in COMPOSITE_NODES and namespace == "symbol":
        operator = COMPOSITE_NODES[name][1]
        return make_symbol_function(operator, read_signature(alias, operator, stub), is_numpy)
    if name == "Custom":
        return make_custom_function(is_numpy)
    is_sparse = "sparse" in name.lower()
    feature = f"Sparse storage (the operator {name})" if is_sparse else f"The operator {name}"
    return lambda *args, **kwargs: raise_mxnet_error(UnsupportedError(feature))


@c_function("MXListAllOpNames")
def list_operators(size: Ref, out: Ref) -> None:
    put_texts(size, out, sorted([*OPERATORS, *COMPOSITE_NODES, *ALIASES]))


def get_operator_arguments(op_name: str) -> Any:
    """`mx.operator.get_operator_arguments`, from the operator's documentation."""
    if op_name not in OPERATORS:
        raise_mxnet_error(UnsupportedError(f"The operator {op_name}"))
    parameters = (OPERATORS[op_name].stub.__doc__ or "").partition("out : NDArray")[0]
    entries = re.findall(r"^ *(\w+) : (.*)$", parameters, re.MULTILINE)
    types = [kind.replace("NDArray", "NDArray-or-Symbol") for _, kind in entries]
    return mx.operator.OperatorArguments(len(entries), [name for name, _ in entries], types)
