"""Writes a flat graph as the pure function that src/tensorflow/traced_model.h takes."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from wootz._arrays import Array
from wootz._tracing.errors import RefusedError
from wootz._tracing.flat_graph import LAYER_MARK, LOOP, Body, Function, Node, Output, attribute, find_needed

_WRITES = re.compile("Assign|Scatter|Apply|RngReadAndSkip|RngSkip|StatefulUniform|StatefulStandardNormal")
# If no output needs one of these, the model is the same without it.
_HARMLESS = re.compile("Assert|Print|Random|TruncatedNormal|^Var|Table|TensorArray")


def encode(function: Function) -> tuple[bytes, list[Array]]:
    """Returns the GraphDef, and the weights."""
    needed = find_needed(function.body.results)
    operands = {each: place for place, each in enumerate(function.inputs)}
    writer = _Writer(needed, operands)
    results = writer.write(function.body)
    output_names = _distinct(function.output_names)
    for node, name, shape in zip(results, output_names, function.output_shapes, strict=True):
        _set(node, {"port": name, "shape": shape})
    for effect in function.effects:
        if _WRITES.search(effect.op) and effect.inputs:
            _refuse_if_read(effect, needed)
        elif not _HARMLESS.search(effect.op):
            writer.add(effect.op, [], {LAYER_MARK: effect.layer})  # It is listed as lacking.

    sources = [each.node for each in operands]
    inputs, variables = sources[: len(function.inputs)], sources[len(function.inputs) :]
    names = _distinct(each.name for each in inputs) + _distinct(each.name for each in variables)
    for node, source, name in zip(writer.declare(), sources, names, strict=True):
        _set(node, {"port": name, **source.attributes})
    weights = [np.asarray(each.read(), np.float32, order="C") for each in sources if each.read]
    return writer.graph.SerializeToString(), weights


def _refuse_if_read(write: Node, needed: set[Output]) -> None:
    if write.inputs[0] in needed:
        raise RefusedError(
            f"its layer '{write.layer}' changes the variable '{write.inputs[0].node.name}' at each call, "
            "as a stateful or random layer does, but a model in Wootz keeps nothing between calls. Make the "
            "state or the noise an input"
        )


def _distinct(names: Iterable[str]) -> list[str]:
    found: dict[str, None] = {}
    for name in names:
        candidate, number = name, 1
        while candidate in found:
            candidate, number = f"{name}_{number}", number + 1
        found[candidate] = None
    return list(found)


def _set(node: Any, attributes: Mapping[str, Any]) -> None:
    for name, value in attributes.items():
        node.attr[name].CopyFrom(attribute(value))


class _Writer:
    """Writes one function. It adds to `operands` the outer values that it uses, which are its arguments."""

    def __init__(self, needed: set[Output], operands: dict[Output, int]) -> None:
        self.graph = tf.compat.v1.GraphDef()
        self._needed = needed
        self._operands = operands
        self._tensors: dict[Output, str] = {}

    def add(self, op: str, inputs: Iterable[str], attributes: Mapping[str, Any], name: str = "") -> Any:
        node = self.graph.node.add(name=name or f"node_{len(self.graph.node)}", op=op, input=inputs)
        _set(node, attributes)
        return node

    def write(self, body: Body) -> list[Any]:
        """Returns the nodes of the results."""
        for node in body.nodes:
            numbers = range(len(node.dtypes) or 1)
            used = [number for number in numbers if Output(node, number) in self._needed]
            if not used or node.op == "Const":
                continue
            if node.bodies:
                name, numbers_written = self._write_control(node, used), used
            else:
                inputs = list(map(self._tensor, node.inputs))
                name = self.add(node.op, inputs, {**node.attributes, LAYER_MARK: node.layer}).name
                numbers_written = list(numbers)
            for place, number in enumerate(numbers_written):
                self._tensors[Output(node, number)] = f"{name}:{place}"
        tensors = list(map(self._tensor, body.results))
        return [self.add("_Retval", [tensor], {"index": place}) for place, tensor in enumerate(tensors)]

    def declare(self) -> list[Any]:
        """Returns the nodes of the arguments, once all who share them are written."""
        return [
            self.add("_Arg", [], {"index": place, "T": tf.as_dtype(each.dtype)}, f"argument_{place}")
            for each, place in self._operands.items()
        ]

    def _tensor(self, output: Output) -> str:
        if output not in self._tensors:
            if output.node.op == "Const":
                self._tensors[output] = self.add("Const", [], {**output.node.attributes, LAYER_MARK: ""}).name
            else:
                self._tensors[output] = f"argument_{self._operands.setdefault(output, len(self._operands))}"
        return self._tensors[output]

    def _write_control(self, node: Node, used: list[int]) -> str:
        is_loop = node.op == LOOP
        states = [Output(node.states[number]) for number in used] if is_loop else []
        operands = {each: place for place, each in enumerate(states)}
        writers = {name: _Writer(self._needed, operands) for name in node.bodies}
        for name, (nodes, results) in node.bodies.items():
            writers[name].write(Body(nodes, results if name == "condition" else [results[i] for i in used]))
        attributes: dict[str, Any] = {LAYER_MARK: node.layer, "Tin": attribute([])}
        attributes["Tin"].list.type.extend(each.dtype for each in operands)
        for name, writer in writers.items():
            writer.declare()
            attributes[name] = writer.graph.SerializeToString()
        outer = list(operands)[len(states) :]
        inputs = [node.inputs[number] for number in used] + outer if is_loop else outer + node.inputs
        return str(self.add(node.op, list(map(self._tensor, inputs)), attributes).name)
