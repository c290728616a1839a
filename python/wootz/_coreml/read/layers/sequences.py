"""Recurrent layers, on blobs of [sequence, batch, channels, 1, 1]."""

from collections.abc import Sequence

import numpy as np

from wootz._arrays import Array
from wootz._coreml.package import Message
from wootz._coreml.read import operations, recurrent
from wootz._coreml.read.graph import Graph, Value
from wootz._coreml.read.layers.common import Rule
from wootz._coreml.read.weights import weights
from wootz._coreml.refusals import DamagedError
from wootz._coreml.rule_table import RuleTable

LAYERS = RuleTable[Rule]()

# What a recurrent layer gives to an activation is within this, and by default so is an LSTM's cell.
_RECURRENT_LIMIT = 50.0


def _cell(kind: str, options: Message, stored: Message, gates: str, has_bias: bool) -> recurrent.Cell:
    units, features = options.outputVectorSize, options.inputVectorSize

    def stack(part: str, *shape: int) -> Array:
        names = [gate + part for gate in gates.split()] or [part[0].lower() + part[1:]]
        return np.concatenate([weights(getattr(stored, name), *shape) for name in names])

    matrices = stack("WeightMatrix", units, features), stack("RecursionMatrix", units, units)
    bias = stack("BiasVector", units) if has_bias else None
    return recurrent.Cell(kind, *matrices, bias, [], gate_limit=_RECURRENT_LIMIT)


def _activations(stored: Sequence[Message]) -> list[operations.Activation]:
    return [recurrent.activation(each.WhichOneof("NonlinearityType") or "") for each in stored]


def _lstm_cell(options: Message, stored: Message, activations: Sequence[Message]) -> recurrent.Cell:
    flags, units = options.params, options.outputVectorSize
    cell = _cell("LSTM", options, stored, "inputGate outputGate forgetGate blockInput", flags.hasBiasVectors)
    cell.activations = _activations(activations)
    cell.cell_limit = flags.cellClipThreshold or _RECURRENT_LIMIT
    cell.is_coupled = flags.coupledInputAndForgetGate
    if flags.forgetBias:
        ones = np.repeat(np.array([0, 0, 1, 0], np.float32), units)
        cell.bias = ones if cell.bias is None else cell.bias + ones
    if flags.hasPeepholeVectors:
        vectors = [getattr(stored, f"{gate}GatePeepholeVector") for gate in ("input", "output", "forget")]
        cell.peepholes = np.concatenate([weights(each, units) for each in vectors])
    return cell


def _recur(
    graph: Graph, cells: list[recurrent.Cell], inputs: Sequence[Value | None], backwards: bool, sequence: bool
) -> list[Value]:
    x, *given = inputs
    if x is None or x.rank != 5:
        raise DamagedError("its input must have 5 axes")
    count = 2 if cells[0].kind == "LSTM" else 1
    first = [each and graph.reshape(each, [-1, cells[0].units]) for each in given]
    first += [None] * (count * len(cells) - len(first))
    states = [first[at : at + count] for at in range(0, len(first), count)]
    output, last = recurrent.run_layer(
        graph, cells, graph.reshape(x, [-1], keep=2), states, backwards, sequence
    )
    finals = [graph("Unsqueeze", state, [0, 3, 4]) for direction in last for state in direction]
    return [graph("Unsqueeze", output, [3, 4]), *finals]


@LAYERS.add("simpleRecurrent")
def _simple_recurrent(graph: Graph, options: Message, *inputs: Value | None) -> list[Value]:
    cell = _cell("RNN", options, options, "", options.hasBiasVector)
    cell.activations = _activations([options.activation])
    return _recur(graph, [cell], inputs, options.reverseInput, options.sequenceOutput)


@LAYERS.add("gru")
def _gru(graph: Graph, options: Message, *inputs: Value | None) -> list[Value]:
    cell = _cell("GRU", options, options, "updateGate resetGate outputGate", options.hasBiasVectors)
    cell.activations = _activations(options.activations)
    return _recur(graph, [cell], inputs, options.reverseInput, options.sequenceOutput)


@LAYERS.add("uniDirectionalLSTM")
def _lstm(graph: Graph, options: Message, *inputs: Value | None) -> list[Value]:
    cell = _lstm_cell(options, options.weightParams, options.activations)
    return _recur(graph, [cell], inputs, options.reverseInput, options.params.sequenceOutput)


@LAYERS.add("biDirectionalLSTM")
def _bidirectional_lstm(graph: Graph, options: Message, *inputs: Value | None) -> list[Value]:
    activations = (options.activationsForwardLSTM, options.activationsBackwardLSTM)
    cells = [_lstm_cell(options, *pair) for pair in zip(options.weightParams, activations, strict=True)]
    return _recur(graph, cells, inputs, False, options.params.sequenceOutput)
