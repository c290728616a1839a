"""Recurrent layers."""

import numpy as np

from wootz._arrays import Array
from wootz._coreml.read import operations, recurrent
from wootz._coreml.read.graph import Graph, Value
from wootz._coreml.read.program_ops.op import Op, Rule
from wootz._coreml.refusals import UnsupportedError
from wootz._coreml.rule_table import RuleTable

OPS = RuleTable[Rule]()


def _cell(op: Op, kind: str, order: list[int], suffix: str, activations: dict[str, str]) -> recurrent.Cell:
    """`order` is where Core ML has each of ONNX's gates."""

    def reorder(name: str, order: list[int] = order) -> Array:
        gates = np.split(op[name + suffix].array(), len(order))
        return np.concatenate([gates[at] for at in order])

    return recurrent.Cell(
        kind,
        reorder("weight_ih"),
        reorder("weight_hh"),
        reorder("bias") if "bias" + suffix in op.arguments else None,
        [recurrent.activation(op.scalar(*item)) for item in activations.items()],
        peepholes=reorder("peephole", [0, 2, 1]) if "peephole" + suffix in op.arguments else None,
        cell_limit=op.scalar("clip", 0) or None,
    )


def _recurrent(kind: str, order: list[int], **activations: str) -> Rule:
    def rule(graph: Graph, op: Op) -> list[Value]:
        if op.scalar("reset_after", False) or "input_bias" in op.arguments:
            raise UnsupportedError("reset_after or input_bias")
        direction = op.scalar("direction", "forward")
        suffixes = ["", "_back"] if direction == "bidirectional" else [""]
        cells = [_cell(op, kind, order, suffix, activations) for suffix in suffixes]
        given = [op["initial_h"], op["initial_c"]] if kind == "LSTM" else [op["initial_h"]]
        parts = [operations.split(graph, each, 1, 2, []) if len(cells) > 1 else [each] for each in given]
        options = direction == "reverse", op.scalar("output_sequence", False)
        output, last = recurrent.run_layer(graph, cells, op["x"], list(zip(*parts, strict=True)), *options)
        return [output, *(graph("Concat", *states, axis=1) for states in zip(*last, strict=True))]

    return rule


OPS.update(
    gru=_recurrent("GRU", [2, 0, 1], recurrent_activation="sigmoid", activation="tanh"),
    lstm=_recurrent(
        "LSTM", [0, 2, 1, 3], recurrent_activation="sigmoid", cell_activation="tanh", activation="tanh"
    ),
    rnn=_recurrent("RNN", [0], activation="tanh"),
)
