"""Symbols: graphs of operators. In: nodes, and shapes, types or tensors for their variables.

control_flow     `foreach`, `while_loop` and `cond`, whose nodes hold subgraphs
executor         a graph that is bound to arrays
evaluation       a graph as a function of tensors
shape_inference  every shape in a graph, from those that are given
shape_rules      how each operator relates the shapes of its inputs and outputs
partial_shapes   shapes of which only a part is known
type_inference   every dtype in a graph, from those that are given
constraints      the fixed-point solver of both kinds of inference
json_format      MXNet's symbol JSON
graphs           nodes and graphs
"""
