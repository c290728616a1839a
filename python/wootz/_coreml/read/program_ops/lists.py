"""Lists, as their items stacked. A size of the items that is not known is 1 until one is written."""

import numpy as np

from wootz._coreml.read import operations
from wootz._coreml.read.graph import Graph, Value
from wootz._coreml.read.program_ops.op import Op, Rule
from wootz._coreml.rule_table import RuleTable

OPS = RuleTable[Rule]()


@OPS.add("make_list")
def _make_list(graph: Graph, op: Op) -> Value:
    (length,) = graph.elements(op["init_length"]) if "init_length" in op.arguments else [1]
    sizes = [size for each in op.arguments["elem_shape"] for size in each.array().ravel().tolist()]
    zeros = graph.constant(np.zeros((), np.float32))
    return graph.fill([length, *(1 if isinstance(size, str) else size for size in sizes)], zeros)


def _write_items(graph: Graph, items: Value, indices: Value, values: Value) -> Value:
    if items.shape[1:] != values.shape[1:] or None in values.shape[1:]:
        items = graph("Expand", items, graph.vector([1, *graph.sizes(values, slice(1, None))]))
    return operations.scatter(graph, "Scatter", [items, indices, values], "update")


OPS.update(
    list_gather=lambda graph, op: graph("Gather", op["ls"], op["indices"], axis=0),
    list_length=lambda graph, op: operations.scalar(graph, graph.size(op["ls"], 0)),
    list_read=lambda graph, op: graph("Gather", op["ls"], graph.reshape(op["index"], []), axis=0),
    list_scatter=lambda graph, op: _write_items(graph, op["ls"], op["indices"], op["value"]),
    list_write=lambda graph, op: _write_items(
        graph, op["ls"], graph.reshape(op["index"], [1]), graph("Unsqueeze", op["value"], [0])
    ),
)
