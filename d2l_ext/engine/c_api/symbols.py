"""Building, listing, saving and inferring symbols."""

import ctypes
import functools
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from d2l_ext.engine.c_api.library import (
    HandleTable,
    Ref,
    c_function,
    get_text,
    get_value,
    put_list,
    put_texts,
    put_value,
)
from d2l_ext.engine.devices import get_dtype_code
from d2l_ext.engine.symbolic.control_flow import cut_subgraph
from d2l_ext.engine.symbolic.graphs import Graph, Node, Output
from d2l_ext.engine.symbolic.json_format import decode_graph, encode_graph
from d2l_ext.engine.symbolic.partial_shapes import decode_shape, encode_shape, is_known
from d2l_ext.engine.symbolic.shape_inference import infer_shapes
from d2l_ext.engine.symbolic.type_inference import decode_dtype, infer_types

# MXNet stores these attributes as `__lr_mult__` and so on, and lists them in both spellings.
_HIDDEN_KEYS = {
    key: f"__{key}__"
    for key in ("ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage")
}

SYMBOLS: HandleTable[Graph] = HandleTable()
c_function("NNSymbolFree")(SYMBOLS.free)


def _register_transform(name: str, transform: Callable[..., Graph]) -> None:
    """Register a C function of a symbol, whose last argument receives a new symbol."""

    def function(handle: Any, *rest: Any) -> None:
        SYMBOLS.put(rest[-1], transform(SYMBOLS.lookup(handle), *map(get_value, rest[:-1])))

    c_function(name)(function)


_register_transform("MXSymbolCopy", Graph.copy)
_register_transform("MXSymbolRemoveAmpCast", lambda graph: graph)
_register_transform("MXShallowCopySymbol", lambda graph: graph)
_register_transform(
    "MXSymbolGetOutput", lambda graph, index: Graph([graph.outputs[ctypes.c_int(index).value]])
)
_register_transform(
    "MXSymbolGetInternals", lambda graph: Graph([o for n in graph.nodes for o in n.outputs])
)
_register_transform(
    "MXSymbolGetChildren", lambda graph: Graph([i for n in _get_heads(graph) for i in n.inputs])
)


def _register_listing(name: str, items: Callable[[Graph], Iterable[Node | Output]]) -> None:
    def function(handle: Any, *rest: Any) -> None:
        put_texts(rest[-2], rest[-1], (item.name for item in items(SYMBOLS.lookup(handle))))

    c_function(name)(function)


_register_listing("MXSymbolListArguments", lambda graph: graph.arguments)
_register_listing("MXSymbolListAuxiliaryStates", lambda graph: graph.auxiliary)
_register_listing("NNSymbolListInputNames", lambda graph: graph.variables)
_register_listing("MXSymbolListOutputs", lambda graph: graph.outputs)


def _get_heads(graph: Graph) -> list[Node]:
    return list(dict.fromkeys(node for node, _ in graph.outputs))


@c_function("MXSymbolCreateVariable")
def create_variable(name: Any, out: Ref) -> None:
    SYMBOLS.put(out, Graph(Node(get_text(name)).outputs))


@c_function("MXSymbolCreateGroup")
def create_group(count: Any, handles: Any, out: Ref) -> None:
    SYMBOLS.put(out, Graph([output for handle in handles for output in SYMBOLS[handle].outputs]))


@c_function("MXSymbolCompose")
def compose(handle: Any, name: Any, count: int, keys: Any, handles: Any) -> None:
    """Substitute other symbols for variables."""
    graph = SYMBOLS.lookup(handle)
    names = [key.decode() for key in keys] if keys else [n.name for n in graph.variables[:count]]
    substitutes = {
        key: SYMBOLS[other].outputs[0] for key, other in zip(names, handles, strict=True)
    }
    if unknown := substitutes.keys() - {node.name for node in graph.variables}:
        raise ValueError(f"the symbol has no argument called {unknown.pop()}")
    graph = graph.copy({n: substitutes[n.name] for n in graph.variables if n.name in substitutes})
    if name:
        graph.outputs[0].node.name = get_text(name)
    SYMBOLS[get_value(handle)] = graph


@c_function("MXSymbolGetNumOutputs")
def count_outputs(handle: Any, out: Ref) -> None:
    put_value(out, len(SYMBOLS.lookup(handle).outputs))


@c_function("MXSymbolGetName")
def get_name(handle: Any, out: Ref, found: Ref) -> None:
    heads = _get_heads(SYMBOLS.lookup(handle))
    put_value(out, heads[0].name.encode())
    put_value(found, len(heads) == 1)


@c_function("MXSymbolGetAttr")
def get_attribute(handle: Any, key: Any, out: Ref, found: Ref) -> None:
    graph = SYMBOLS.lookup(handle)
    node = graph.outputs[0].node
    computed = {
        "name": node.name,
        "op_name": node.operator.name if node.operator else "null",
        "_value_index": ", ".join(str(output.position) for output in graph.outputs),
    }
    attribute = (node.text | computed).get(normalize_key(get_text(key)))
    put_value(out, (attribute or "").encode())
    put_value(found, attribute is not None)


@c_function("MXSymbolSetAttr")
def set_attribute(handle: Any, key: Any, attribute: Any) -> None:
    node = _get_heads(SYMBOLS.lookup(handle))[0]
    node.set_attribute(normalize_key(get_text(key)), get_text(attribute))


def normalize_key(key: str) -> str:
    return _HIDDEN_KEYS.get(key, key)


@c_function("MXSymbolListAttrShallow")
def list_own_attributes(handle: Any, size: Ref, out: Ref) -> None:
    _put_pairs(size, out, _list_attributes(_get_heads(SYMBOLS.lookup(handle))[0]))


@c_function("MXSymbolListAttr")
def list_all_attributes(handle: Any, size: Ref, out: Ref) -> None:
    nodes = SYMBOLS.lookup(handle).nodes
    _put_pairs(size, out, [(f"{n.name}${key}", v) for n in nodes for key, v in _list_attributes(n)])


def _list_attributes(node: Node) -> list[tuple[str, str]]:
    aliases = [
        (key, node.text[stored]) for key, stored in _HIDDEN_KEYS.items() if stored in node.text
    ]
    return [*node.text.items(), *aliases]


def _put_pairs(size: Ref, out: Ref, pairs: Sequence[tuple[str, str]]) -> None:
    put_texts(None, out, (part for pair in pairs for part in pair))
    put_value(size, len(pairs))


@c_function("MXSymbolGetInputSymbols")
def list_variables(handle: Any, out: Ref, size: Ref) -> None:
    put_list(size, out, [SYMBOLS.add(Graph(n.outputs)) for n in SYMBOLS.lookup(handle).variables])


@c_function("MXSymbolCutSubgraph")
def cut_outer_inputs(handle: Any, out: Ref, size: Ref) -> None:
    graph = SYMBOLS.lookup(handle)
    put_list(size, out, [SYMBOLS.add(Graph([source])) for source in cut_subgraph(graph)])
    SYMBOLS[get_value(handle)] = Graph(graph.outputs)  # Its cached list of nodes is stale.


@c_function("MXSymbolPrint")
def format_symbol(handle: Any, out: Ref) -> None:
    put_value(out, format_graph(SYMBOLS.lookup(handle)).encode())


def format_graph(graph: Graph) -> str:
    """Return `debug_str`: the outputs, and each node with its inputs and attributes."""

    def format_outputs(label: str, outputs: Sequence[Output]) -> list[str]:
        return [f"\t{label}[{i}]={o.node.name}({o.position})" for i, o in enumerate(outputs)]

    lines = ["Symbol Outputs:", *format_outputs("output", graph.outputs)]
    for node in graph.nodes:
        if node.operator is None:
            lines.append(f"Variable:{node.name}")
            continue
        lines += ["-" * 20, f"Op:{node.operator.name}, Name={node.name}"]
        lines += ["Inputs:", *format_outputs("arg", node.inputs)]
        if node.text:
            lines += ["Attrs:", *(f"\t{key}={value}" for key, value in sorted(node.text.items()))]
    return "\n".join(lines) + "\n"


@c_function("MXSymbolSaveToJSON")
def encode_symbol(handle: Any, out: Ref) -> None:
    put_value(out, encode_graph(SYMBOLS.lookup(handle)).encode())


@c_function("MXSymbolSaveToFile")
def save_symbol(handle: Any, path: Any) -> None:
    Path(get_text(path)).write_text(encode_graph(SYMBOLS.lookup(handle)), encoding="utf-8")


@c_function("MXSymbolCreateFromJSON")
def decode_symbol(document: Any, out: Ref) -> None:
    SYMBOLS.put(out, decode_graph(get_text(document)))


@c_function("MXSymbolCreateFromFile")
def load_symbol(path: Any, out: Ref) -> None:
    SYMBOLS.put(out, decode_graph(Path(get_text(path)).read_text(encoding="utf-8-sig")))


def _infer_shapes(
    is_partial: bool, handle: Any, count: Any, keys: Any, offsets: Any, sizes: Any, *outs: Ref
) -> None:
    """`outs` are a count, the ranks and the sizes, for each group; then whether all are known."""
    graph = SYMBOLS.lookup(handle)
    provided = [decode_shape(sizes[start:end]) for start, end in pairwise(offsets)]
    shapes = infer_shapes(graph, _match_variables(graph, keys, provided))
    groups = [[shapes[output] for output in group] for group in _group_outputs(graph)]
    for group, start in zip(groups, (0, 3, 6), strict=True):
        encoded = list(map(encode_shape, group))
        put_list(outs[start], outs[start + 1], [-1 if s is None else len(s) for s in encoded])
        arrays = [(ctypes.c_int * len(shape))(*shape) for shape in (s or () for s in encoded)]
        put_list(None, outs[start + 2], arrays)
    put_value(outs[-1], is_partial or all(is_known(shape) for group in groups for shape in group))


def _infer_types(
    is_partial: bool, handle: Any, count: Any, keys: Any, codes: Any, *outs: Ref
) -> None:
    graph = SYMBOLS.lookup(handle)
    types = infer_types(graph, _match_variables(graph, keys, list(map(decode_dtype, codes))))
    groups = [[types[output] for output in group] for group in _group_outputs(graph)]
    for group, start in zip(groups, (0, 2, 4), strict=True):
        put_list(outs[start], outs[start + 1], [get_dtype_code(t) if t else -1 for t in group])
    put_value(outs[-1], is_partial or all(map(all, groups)))


c_function("MXSymbolInferShapeEx")(functools.partial(_infer_shapes, False))
c_function("MXSymbolInferShapePartialEx")(functools.partial(_infer_shapes, True))
c_function("MXSymbolInferType")(functools.partial(_infer_types, False))
c_function("MXSymbolInferTypePartial")(functools.partial(_infer_types, True))


def _match_variables[T](graph: Graph, keys: Any, values: Sequence[T]) -> dict[Output, T]:
    """Pair `values` with the variables that `keys` name, or without keys, with the arguments."""
    names = [key.decode() for key in keys] or [node.name for node in graph.arguments]
    by_name = dict(zip(names, values, strict=False))
    return {Output(node, 0): by_name[node.name] for node in graph.variables if node.name in by_name}


def _group_outputs(graph: Graph) -> list[list[Output]]:
    """In the order in which MXNet reports them: arguments, outputs, auxiliary states."""
    arguments = [Output(node, 0) for node in graph.arguments]
    return [arguments, graph.outputs, [Output(node, 0) for node in graph.auxiliary]]
