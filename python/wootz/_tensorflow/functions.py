"""The nesting of traced functions."""

from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.ops.control_flow_v2_func_graphs import ControlFlowFuncGraph


def current_graph() -> Any:
    """Returns the graph that is being built, or the one around its branches and loops."""
    # A branch or a loop body is traced anew for its parent; a nested `tf.function` keeps its trace.
    graph = tf.compat.v1.get_default_graph()
    while isinstance(graph, ControlFlowFuncGraph):
        graph = graph.outer_graph
    return graph


def family_of(*functions: Any) -> Iterator[Any]:
    """Yields the AtomicFunctions, and once each those that they call, loop over or branch to."""
    seen, pending = set(map(id, functions)), list(functions)
    while pending:
        member = pending.pop()
        yield member
        for child in member.children:
            if id(child) not in seen:
                seen.add(id(child))
                pending.append(child)
