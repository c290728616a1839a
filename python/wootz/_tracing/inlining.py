"""Makes a flat graph of a GraphDef and its functions."""

import graphlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from wootz._tracing import composites, flat_graph, respelling
from wootz._tracing.errors import RefusedError
from wootz._tracing.flat_graph import BRANCH, LAYER_MARK, LOOP, STATE, Body, Maker, Node, Output

MOST_NESTING = 64
MOST_NODES = 1 << 20

# What stands for some nodes, by name. It is asked for only if it is reached.
Given = Mapping[str, Callable[[], Output]]


class Inliner:
    """`by_scopes` takes the names of layers from those of nodes, where no node is marked with one."""

    def __init__(self, graph_def: Any, by_scopes: bool) -> None:
        self._graph_def = graph_def
        self._functions = {each.signature.name: each for each in graph_def.library.function}
        self._by_scopes = by_scopes
        self._depth = 0
        self._count = 0
        self.effects: list[Node] = []

    def inline(self, given: Given, results: Sequence[str], also: Iterable[str] = ()) -> Body:
        """Returns what gives the tensors `results`. `also` are nodes that run for their effects."""
        nodes: list[Node] = []
        return Body(nodes, self._inline(self._graph_def.node, given, results, also, nodes, ""))

    def _inline(
        self,
        definitions: Iterable[Any],
        given: Given,
        results: Sequence[str],
        also: Iterable[str],
        nodes: list[Node],
        caller: str,
    ) -> list[Output]:
        by_name = {each.name: each for each in definitions}
        made: dict[str, list[Output]] = {}

        def find(tensor: str) -> Output:
            name, *rest = tensor.split(":")
            number = int(rest[-1]) if rest else 0
            if len(rest) == 2:  # In a function, the number counts within a named output.
                number += self._offset(by_name[name], rest[0])
            outputs = made[name]
            if len(outputs) == 1 and not outputs[0].node.dtypes:
                return outputs[0]
            if not 0 <= number < len(outputs):
                raise RefusedError(f"its graph is damaged: the node '{name}' has no output {number}")
            return outputs[number]

        for name in _in_order(by_name, given, [*results, *also]):
            self._count += 1
            if self._count > MOST_NODES:
                raise RefusedError(f"with its functions written out, it has more than {MOST_NODES:,} ops")
            if name in given:
                made[name] = [given[name]()]
                continue
            node = by_name[name]
            inputs = [find(each) for each in _inputs_of(node, by_name) if not each.startswith("^")]
            made[name] = self._add(node, inputs, nodes, self._layer_of(node, by_name, inputs, caller))
        return [find(each) for each in results]

    def _offset(self, node: Any, output: str) -> int:
        if node.op in self._functions:
            return [each.name for each in self._functions[node.op].signature.output_arg].index(output)
        offset, attributes = 0, flat_graph.complete(node.op, node.attr)
        for name, dtypes in flat_graph.output_dtypes(node.op, attributes).items():
            if name == output:
                break
            offset += len(dtypes)
        return offset

    def _layer_of(self, node: Any, by_name: Mapping[str, Any], inputs: list[Output], caller: str) -> str:
        if LAYER_MARK in node.attr:
            return str(node.attr[LAYER_MARK].s.decode(errors="replace"))
        if caller:
            return caller
        if not self._by_scopes:
            return next((each.node.layer for each in inputs if each.node.layer), "model")
        # The outer scope is the model's, and one with a node's name holds only that node's operands.
        parts = node.name.split("/")
        end = next(end for end in range(len(parts)) if "/".join(parts[: end + 1]) in by_name)
        is_call = node.op in self._functions or node.op.endswith("PartitionedCall")
        return "/".join(parts[end > 1 : end]) or ("" if is_call else parts[0])

    def _add(self, node: Any, inputs: list[Output], nodes: list[Node], layer: str) -> list[Output]:
        if node.op in self._functions:
            return self._call(node.op, inputs, nodes, layer)
        if node.op in ("PartitionedCall", "StatefulPartitionedCall"):
            return self._call(node.attr["f"].func.name, inputs, nodes, layer)
        if node.op in ("While", "StatelessWhile"):
            return self._loop(node, inputs, nodes, layer)
        if node.op in ("If", "StatelessIf"):
            return self._branch(node, inputs, nodes, layer)

        make = Maker(nodes, layer)
        attributes = flat_graph.complete(node.op, node.attr)
        if (outputs := respelling.respell(make, node, inputs, attributes)) is not None:
            return outputs
        if (function := composites.function_for(node.op, attributes, inputs)) is not None:
            self._functions[function.signature.name] = function
            return self._call(function.signature.name, inputs, nodes, layer)
        added = make.add(node.op, inputs, attributes)
        added.name = node.name
        definition = op_def_registry.get(node.op)
        if definition is None or definition.is_stateful or any(each.is_ref for each in definition.input_arg):
            self.effects.append(added)
        return [Output(added, number) for number in range(len(added.dtypes) if definition else 1)]

    def _call(self, name: str, inputs: Sequence[Output], nodes: list[Node], layer: str) -> list[Output]:
        function = self._function(name)
        signature = function.signature
        if len(inputs) != len(signature.input_arg):
            raise RefusedError(f"its graph is damaged: '{name}' does not take {len(inputs)} arguments")
        if self._depth == MOST_NESTING:
            raise RefusedError(f"its functions call one another more than {MOST_NESTING} deep")
        given = {each.name: _giving(value) for each, value in zip(signature.input_arg, inputs, strict=True)}
        results = [function.ret[each.name] for each in signature.output_arg]
        self._depth += 1
        outputs = self._inline(function.node_def, given, results, function.control_ret.values(), nodes, layer)
        self._depth -= 1
        return outputs

    def _function(self, name: str) -> Any:
        if name not in self._functions:
            raise RefusedError(f"its graph is damaged: it calls the function '{name}', which it lacks")
        return self._functions[name]

    def _body(self, name: str, inputs: Sequence[Output], layer: str) -> Body:
        nodes: list[Node] = []
        return Body(nodes, self._call(name, inputs, nodes, layer))

    def _loop(self, node: Any, inputs: list[Output], nodes: list[Node], layer: str) -> list[Output]:
        """What no step changes is no state: the engine can then tell a weight, and pack it."""
        name = node.attr["body"].func.name
        places = [place for place in range(len(inputs)) if not _hands_on(self._function(name), place)]
        loop = Node(LOOP, [inputs[place] for place in places], [], layer=layer)
        loop.dtypes = [each.dtype for each in loop.inputs]
        inside, outputs = list(inputs), list(inputs)
        for number, place in enumerate(places):
            outputs[place] = Output(loop, number)
            loop.states.append(Node(STATE, [outputs[place]], [inputs[place].dtype], layer=layer))
            inside[place] = Output(loop.states[-1])
        body = self._body(name, inside, layer)
        loop.bodies = {
            "condition": self._body(node.attr["cond"].func.name, inside, layer),
            "body": Body(body.nodes, [body.results[place] for place in places]),
        }
        nodes.append(loop)
        return outputs

    def _branch(self, node: Any, inputs: list[Output], nodes: list[Node], layer: str) -> list[Output]:
        predicate, *operands = inputs
        names = {way: node.attr[f"{way}_branch"].func.name for way in ("then", "else")}
        if (known := predicate.constant()) is not None and known.shape == ():
            return self._call(names["then" if known else "else"], operands, nodes, layer)
        bodies = {way: self._body(name, operands, layer) for way, name in names.items()}
        dtypes = [each.dtype for each in bodies["then"].results]
        nodes.append(Node(BRANCH, [predicate], dtypes, layer=layer, bodies=bodies))
        return [Output(nodes[-1], number) for number in range(len(dtypes))]


def _giving(value: Output) -> Callable[[], Output]:
    return lambda: value


def _node_name(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]


def _inputs_of(node: Any, by_name: Mapping[str, Any]) -> list[str]:
    """Without the edge that closes a loop of TensorFlow 1, whose ops are refused by name later."""
    if node.op != "Merge":
        return list(node.input)
    return [
        each for each in node.input if getattr(by_name.get(_node_name(each)), "op", "") != "NextIteration"
    ]


def _in_order(by_name: Mapping[str, Any], given: Given, roots: Iterable[str]) -> list[str]:
    """Returns the nodes that the roots need, each after its own, and otherwise as they were written."""
    needs: dict[str, list[str]] = {}
    pending = list(map(_node_name, roots))
    while pending:
        if (name := pending.pop()) in needs:
            continue
        if name not in given and name not in by_name:
            raise RefusedError(f"its graph is damaged: it has no node '{name}'")
        needs[name] = [] if name in given else list(map(_node_name, _inputs_of(by_name[name], by_name)))
        pending += needs[name]
    places = {name: place for place, name in enumerate(by_name) if name not in given}
    if all(places.get(each, -1) < places[name] for name in needs for each in needs[name]):
        return sorted(needs, key=lambda name: places.get(name, -1))
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError:
        raise RefusedError("its graph is damaged: it has a cycle") from None


def _hands_on(body: Any, place: int) -> bool:
    """Returns whether a loop's body gives one of its arguments back as it is."""
    argument = body.signature.input_arg[place]
    if argument.type == tf.resource.as_datatype_enum:
        return True
    copies = {each.name: each.input[0] for each in body.node_def if each.op == "Identity"}
    name = _node_name(body.ret[body.signature.output_arg[place].name])
    while name in copies:
        name = _node_name(copies.pop(name))
    return bool(name == argument.name)
