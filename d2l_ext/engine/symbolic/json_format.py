"""MXNet's symbol JSON, as `Symbol.save` and `HybridBlock.export` write it."""

import json
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from d2l_ext.engine.symbolic.graphs import Graph, Node, Output, create_node


def encode_graph(graph: Graph) -> str:
    document = {**_encode_document(graph), "attrs": {"mxnet_version": ["int", 10901]}}
    return json.dumps(document, indent=2, ensure_ascii=False)


def decode_graph(text: str) -> Graph:
    return _decode_document(json.loads(text))


def _encode_document(graph: Graph) -> dict[str, Any]:
    indices = {node: index for index, node in enumerate(graph.nodes)}
    auxiliary = set(graph.auxiliary)

    def encode_outputs(outputs: Sequence[Output]) -> list[list[int]]:
        # The third number counts the writes to a variable.
        return [[indices[node], position, int(node in auxiliary)] for node, position in outputs]

    def encode_node(node: Node) -> dict[str, Any]:
        fields: dict[str, Any] = {"op": node.operator.name if node.operator else "null"}
        fields["name"] = node.name
        if node.text:
            fields["attrs"] = dict(sorted(node.text.items()))
        fields["inputs"] = encode_outputs(node.inputs)
        if node.subgraphs:
            fields["subgraphs"] = list(map(_encode_document, node.subgraphs))
        return fields

    return {
        "nodes": list(map(encode_node, graph.nodes)),
        "arg_nodes": [indices[node] for node in graph.variables],
        "node_row_ptr": [0, *accumulate(node.output_count for node in graph.nodes)],
        "heads": encode_outputs(graph.outputs),
    }


def _decode_document(document: dict[str, Any]) -> Graph:
    nodes: list[Node] = []

    def decode_outputs(entries: list[list[int]]) -> list[Output]:
        return [Output(nodes[index], position) for index, position, *_ in entries]

    for fields in document["nodes"]:
        # Older releases called the attributes "param" or "attr".
        text = {**fields.get("param", {}), **fields.get("attr", {}), **fields.get("attrs", {})}
        if fields["op"] == "null":
            node = Node(fields["name"], text=text)
        else:
            node = create_node(fields["op"], fields["name"], text)
            node.subgraphs = list(map(_decode_document, fields.get("subgraphs", ())))
            node.connect(decode_outputs(fields["inputs"]), {})
        nodes.append(node)
    return Graph(decode_outputs(document["heads"]))
