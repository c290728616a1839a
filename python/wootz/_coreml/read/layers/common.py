"""What the families of layers share."""

from collections.abc import Callable

import numpy as np

from wootz._arrays import Array
from wootz._coreml.package import Message
from wootz._coreml.read import operations
from wootz._coreml.read.graph import Graph, Value
from wootz._coreml.read.weights import weights

# Takes the graph, the layer's parameters and its inputs, all float32.
Rule = Callable[..., Value | list[Value]]


def optional_bias(options: Message, count: int) -> Array | None:
    return weights(options.bias, count) if options.hasBias else None


def look_up(graph: Graph, options: Message, ids: Value, width: int, count: int) -> Value:
    rows = graph("Gather", weights(options.weights, width, count).T, graph.cast(ids, np.int32), axis=0)
    return operations.add_bias(graph, rows, optional_bias(options, width))
