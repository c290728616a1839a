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
from wootz._coreml.write.rules import RULES, Node

Scope = ChainMap[str, Var]

_RECURRENT = ("GRU", "LSTM", "RNN")
_MAX_RANK = 5


class _RefusedError(UnsupportedError):
    """Its text says where."""


def translate(build: Builder, graph: onnx.GraphProto, inputs: Sequence[Var]) -> list[Var]:
    lacks = Lacks()
    _list_missing(graph, lacks)
    try:
        lacks.check()
        return _run(build, graph, ChainMap(), inputs)
    except UnsupportedError as error:
        raise UnsupportedError(f"Core ML has nothing for {error}") from None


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
            if any(each.rank > _MAX_RANK for each in results):
                raise UnsupportedError(f"more than {_MAX_RANK} axes")
        except _RefusedError:
            raise
        except (UnsupportedError, ValueError) as error:
            raise _RefusedError(f"{node.op_type} ('{node.name}') with {error}") from error
        scope.update(zip(node.output, results, strict=False))
    return [scope[each.name] for each in graph.output]


def _narrow(array: Array, name: str) -> Any:
    if array.dtype == np.int64:
        limits = np.iinfo(np.int32)
        narrow = array.clip(limits.min, limits.max)
        # The extremes stand for "no bound", and still do.
        if np.any((narrow != array) & (np.abs(array.astype(np.float64)) < 2**62)):
            raise UnsupportedError(f"integers of more than 32 bits ('{name}')")
        array = np.asarray(narrow, np.int32)
    return array[()]


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(each) for each in value]
    return value.decode() if isinstance(value, bytes) else value


def _apply(build: Builder, stored: onnx.NodeProto, scope: Scope) -> list[Var]:
    attributes = {each.name: _decode(onnx.helper.get_attribute_value(each)) for each in stored.attribute}
    node, kind = Node([scope[name] if name else None for name in stored.input], attributes), stored.op_type
    if kind in _RECURRENT:
        return recurrent.translate(build, node, kind)
    if kind == "Loop":
        return _loop(build, node, scope)
    made = _branch(build, node, scope) if kind == "If" else RULES[kind](build, node)
    return list(made) if isinstance(made, list | tuple) else [made]


def _copies(build: Builder, values: Sequence[Var]) -> list[Var]:
    """A block's outputs must be its own."""
    return [build("identity", x=each) for each in values]


def _branch(build: Builder, node: Node, scope: Scope) -> Var:
    return build(
        "cond",
        pred=build.scalar(node[0]),
        _true_fn=lambda: _copies(build, _run(build, node.get("then_branch"), scope, [])),
        _false_fn=lambda: _copies(build, _run(build, node.get("else_branch"), scope, [])),
    )


def _loop(build: Builder, node: Node, scope: Scope) -> list[Var]:
    (count, goes_on, *states), body = node.inputs, node.get("body")
    if goes_on is None:
        steps = build.elements(build.unsqueeze(build.scalar(count), [0]))[0]
        true = build("const", val=True)
        return build.repeat(steps, states, lambda at, now: _run(build, body, scope, [at, true, *now])[1:])
    if count is not None or len(body.output) > 1 + len(states):
        raise UnsupportedError("a condition, and outputs from each step")

    def step(number: Var, *carried: Var) -> list[Var]:
        return [build.binary("add", number, 1), *_copies(build, _run(build, body, scope, [number, *carried]))]

    return build.loop(lambda _, test, *__: build("identity", x=test), step, [0, goes_on, *states])[2:]
