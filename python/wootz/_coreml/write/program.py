"""Translates an ONNX graph node by node, with its loops and branches."""

from collections import ChainMap
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from wootz._arrays import Array
from wootz._coreml.refusals import Lacks, UnsupportedError
from wootz._coreml.write import recurrent
from wootz._coreml.write.builder import Builder, Var
from wootz._coreml.write.node import Node
from wootz._coreml.write.rules import RULES
from wootz._coreml.write.wide import MAX_RANK, Wide

Scope = ChainMap[str, Var]

_RECURRENT = ("GRU", "LSTM", "RNN")


class _RefusedError(UnsupportedError):
    """Its text is complete."""


def translate(build: Builder, graph: onnx.GraphProto, inputs: Sequence[Var]) -> list[Var]:
    lacks = Lacks()
    _list_missing(graph, lacks)
    try:
        lacks.check()
    except UnsupportedError as error:
        raise _RefusedError(f"Core ML has nothing for {error}") from None
    return _run(build, graph, ChainMap(), inputs)


def _list_missing(graph: onnx.GraphProto, lacks: Lacks) -> None:
    for node in graph.node:
        if node.op_type not in (*RULES, *_RECURRENT, "If", "Loop"):
            lacks.add(node.op_type, node.name)
        for attribute in node.attribute:
            _list_missing(attribute.g, lacks)


def _run(build: Builder, graph: onnx.GraphProto, outer: Scope, inputs: Sequence[Var]) -> list[Var]:
    scope = outer.new_child(dict(zip((each.name for each in graph.input), inputs, strict=True)))
    for tensor in graph.initializer:
        build.layer = tensor.name
        scope[tensor.name] = build("const", val=_narrow(onnx.numpy_helper.to_array(tensor), tensor.name))
    for node in graph.node:
        build.layer = node.name
        try:
            results = _apply(build, node, scope)
        except _RefusedError:
            raise
        except UnsupportedError as error:
            raise _RefusedError(f"Core ML has no {node.op_type} with {error} ('{node.name}')") from None
        except ValueError as error:
            raise _RefusedError(f"coremltools refuses the {node.op_type} '{node.name}': {error}") from error
        scope.update(zip(node.output, results, strict=False))
    outputs = [scope[each.name] for each in graph.output]
    if any(map(_is_wide, outputs)):
        raise _RefusedError(f"Core ML has no outputs with more than {MAX_RANK} axes")
    return outputs


def _is_wide(x: Var) -> bool:
    return isinstance(x, Wide) or (x is not None and x.rank > MAX_RANK)


def _narrow(array: Array, name: str) -> Any:
    if array.dtype == np.int64:
        limits = np.iinfo(np.int32)
        narrow = array.clip(limits.min, limits.max)
        # The extremes stand for "no bound", and still do.
        if np.any((narrow != array) & (np.abs(array.astype(np.float64)) < 2**62)):
            raise _RefusedError(f"Core ML has no integers of more than 32 bits ('{name}')")
        array = np.asarray(narrow, np.int32)
    return array[()]


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(each) for each in value]
    return value.decode() if isinstance(value, bytes) else value


def _apply(build: Builder, stored: onnx.NodeProto, scope: Scope) -> list[Var]:
    attributes = {each.name: _decode(onnx.helper.get_attribute_value(each)) for each in stored.attribute}
    node, kind = Node([scope[name] if name else None for name in stored.input], attributes), stored.op_type
    takes_wide = kind in ("Reshape", "Transpose") and isinstance(node[0], Wide)
    if any(map(_is_wide, node.inputs)) and not takes_wide:
        raise UnsupportedError(f"more than {MAX_RANK} axes")
    if kind in _RECURRENT:
        return recurrent.translate(build, node, kind)
    if kind == "Loop":
        return _loop(build, node, scope)
    made = _branch(build, node, scope) if kind == "If" else RULES[kind](build, node)
    return list(made) if isinstance(made, list | tuple) else [made]


def _branch(build: Builder, node: Node, scope: Scope) -> Var:
    return build(
        "cond",
        pred=build.scalar(node[0]),
        _true_fn=lambda: build.copies(_run(build, node.get("then_branch"), scope, [])),
        _false_fn=lambda: build.copies(_run(build, node.get("else_branch"), scope, [])),
    )


def _loop(build: Builder, node: Node, scope: Scope) -> list[Var]:
    (count, goes_on, *states), body = node.inputs, node.get("body")
    if goes_on is None:
        steps = build.elements(build.unsqueeze(build.scalar(count), [0]))[0]
        true = build("const", val=True)

        def counted_step(number: Var, before: list[Var]) -> list[Var]:
            return _run(build, body, scope, [number, true, *before])[1:]

        # A step outside the loop shows the items' shapes. Nothing of it stays unless those are open.
        items = counted_step(build("const", val=np.int32(0)), states)[len(states) :]
        return build.repeat(steps, states, items, counted_step)
    if count is not None or len(body.output) > 1 + len(states):
        raise UnsupportedError("a condition, and outputs from each step")

    def step(number: Var, *carried: Var) -> list[Var]:
        return [build.binary("add", number, 1), *_run(build, body, scope, [number, *carried])]

    return build.loop(lambda _, test, *__: build("identity", x=test), step, [0, goes_on, *states])[2:]
