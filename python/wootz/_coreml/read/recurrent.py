"""Core ML's recurrent layers in ONNX's, or as a scan where ONNX's have no such option."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wootz._arrays import Array
from wootz._coreml.read import operations
from wootz._coreml.read.graph import Graph, Value
from wootz._coreml.read.operations import Activation
from wootz._coreml.refusals import DamagedError

# A cell grows by at most 1 a step. Converters write 50,000 to mean that it has no limit.
_NO_CELL_LIMIT = 50_000


def activation(name: str) -> Activation:
    """Returns one that a recurrent layer may have. There, Core ML ignores an alpha and a beta."""
    hard_sigmoid = Activation("HardSigmoid", (0.2, 0.5))
    return {
        "hardsigmoid": hard_sigmoid,
        "linear": Activation("Affine", (1.0, 0.0)),
        "relu": Activation("Relu"),
        "scaledtanh": Activation("ScaledTanh", (1.7159, 2 / 3)),
        "sigmoid": Activation("Sigmoid"),
        "sigmoidhard": hard_sigmoid,
        "tanh": Activation("Tanh"),
    }[name.lower().replace("_", "")]


@dataclass
class Cell:
    """One direction of a layer. Its gates are stacked in ONNX's order: i, o, f, c; or z, r, h."""

    kind: str
    input_weights: Array
    state_weights: Array
    bias: Array | None
    activations: Sequence[Activation]
    peepholes: Array | None = None  # i, o, f.
    gate_limit: float | None = None  # For what the activations are given.
    cell_limit: float | None = None
    is_coupled: bool = False

    @property
    def units(self) -> int:
        return int(self.state_weights.shape[1])


def run(graph: Graph, cell: Cell, x: Value, states: Sequence[Value | None]) -> list[Value]:
    """Takes [steps, batch, features] and states [batch, units]. Returns all outputs, then the last states."""
    if x.rank != 3 or x.shape[2] not in (None, cell.input_weights.shape[1]):
        raise DamagedError(f"its input is {list(x.shape)}, but its weights {list(cell.input_weights.shape)}")
    is_bounded = all(each.name in ("Sigmoid", "Tanh", "HardSigmoid") for each in cell.activations)
    gate_limit = None if is_bounded else cell.gate_limit
    limits_cell = cell.cell_limit is not None and (cell.cell_limit < _NO_CELL_LIMIT or not is_bounded)
    if cell.kind == "LSTM" and (gate_limit or limits_cell or cell.is_coupled or cell.peepholes is not None):
        return _scan_lstm(graph, cell, x, states)

    attributes: dict[str, Any] = {"activations": [each.name for each in cell.activations], "clip": gate_limit}
    for at, name in enumerate(("activation_alpha", "activation_beta")):
        attributes[name] = [each.parameters[at] for each in cell.activations if each.parameters] or None
    bias = None if cell.bias is None else np.concatenate([cell.bias, np.zeros_like(cell.bias)])[None]
    outputs, *last = graph.several(
        1 + len(states),
        cell.kind,
        x,
        cell.input_weights[None],
        cell.state_weights[None],
        bias,
        None,
        *(state and graph("Unsqueeze", state, [0]) for state in states),
        hidden_size=cell.units,
        **{name: value for name, value in attributes.items() if value is not None},
    )
    return [graph("Squeeze", outputs, [1]), *(graph("Squeeze", state, [0]) for state in last)]


def run_layer(
    graph: Graph,
    cells: Sequence[Cell],
    x: Value,
    states: Sequence[Sequence[Value | None]],
    backwards: bool,
    gives_sequence: bool,
) -> tuple[Value, list[list[Value]]]:
    """Returns the output and each direction's last states.

    A layer that runs `backwards` gives its outputs in the order of their making. The second direction of a
    bidirectional one gives them in the input's.
    """
    outputs, last = [], []
    for direction, (cell, first) in enumerate(zip(cells, states, strict=True)):
        steps = operations.reverse(graph, x, [0]) if backwards or direction else x
        sequence, *final = run(graph, cell, steps, first)
        if not gives_sequence:
            outputs.append(graph("Unsqueeze", final[0], [0]))
        else:
            outputs.append(operations.reverse(graph, sequence, [0]) if direction else sequence)
        last.append(final)
    return (graph("Concat", *outputs, axis=2) if len(outputs) > 1 else outputs[0]), last


def _scan_lstm(graph: Graph, cell: Cell, x: Value, states: Sequence[Value | None]) -> list[Value]:
    gate, candidate, squash = cell.activations
    peepholes = [None] * 3 if cell.peepholes is None else np.split(cell.peepholes, 3)
    projected = operations.dense(graph, x, cell.input_weights, cell.bias)
    zeros = graph.fill([graph.size(x, 1), cell.units], graph.constant(np.zeros((), np.float32)))

    def limit(value: Value, bound: float | None) -> Value:
        return value if bound is None else graph("Clip", value, -bound, bound)

    def open_gate(total: Value, peephole: Array | None, memory: Value) -> Value:
        total = total if peephole is None else graph("Add", total, graph("Mul", memory, peephole))
        return gate.apply(graph, limit(total, cell.gate_limit))

    shapes = (zeros.shape, zeros.shape, projected.shape[1:])
    with graph.block([graph.value(np.float32, shape) for shape in shapes]) as body:
        hidden, memory, step = body.inputs
        totals = operations.dense(graph, hidden, cell.state_weights, step)
        admit, emit, keep, news = operations.split(graph, totals, 1, 4, [cell.units] * 4)
        admit = open_gate(admit, peepholes[0], memory)
        keep = graph("Sub", 1, admit) if cell.is_coupled else open_gate(keep, peepholes[2], memory)
        news = candidate.apply(graph, limit(news, cell.gate_limit))
        memory = limit(graph("Add", graph("Mul", keep, memory), graph("Mul", admit, news)), cell.cell_limit)
        hidden = graph("Mul", open_gate(emit, peepholes[1], memory), squash.apply(graph, memory))
        body.outputs = [hidden, memory, hidden]
    results = [graph.value(np.float32, shape) for shape in (*shapes[:2], (x.shape[0], *zeros.shape))]
    graph.add(
        "Scan", [*(state or zeros for state in states), projected], results, body=body, num_scan_inputs=1
    )
    return [results[2], *results[:2]]
