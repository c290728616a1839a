"""The TensorFlow nodes that a cluster holds, as a function that can be cut into parts."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from wootz._verify.values import RESERVE_SHAPE, Array

Port = tuple[str, int]

LOOP, BRANCH = "_WootzLoop", "_WootzBranch"
PACK, UNPACK = "_WootzPackList", "_WootzUnpackList"
RECURRENT, RECURRENT_GRADIENT = "WootzRecurrent", "WootzRecurrentGrad"

_REGIONS = {LOOP: ("condition", "body"), BRANCH: ("then", "else")}

# What an op keeps for its gradient has each implementation's own layout, so a constant takes its place.
_RESERVES: dict[tuple[str, int], Array] = {
    (RECURRENT, 3): np.zeros(RESERVE_SHAPE, np.float32),
    ("FusedBatchNormV3", 5): np.zeros((), np.float32),
    ("_FusedBatchNormEx", 5): np.zeros((), np.float32),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Node:
    name: str
    op: str
    inputs: Sequence[Port]
    attributes: Mapping[str, Any]  # AttrValues.
    regions: Mapping[str, "Function"] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        return f"'{self.name}' ({ {LOOP: 'While', BRANCH: 'If'}.get(self.op, self.op) })"

    def get(self, attribute: str, kind: str, default: Any = None) -> Any:
        """Grappler may leave out an attribute that has its default."""
        return getattr(self.attributes[attribute], kind) if attribute in self.attributes else default


@dataclasses.dataclass(frozen=True, eq=False)
class Function:
    inputs: Sequence[Port]
    constants: Mapping[Port, Array]
    nodes: Sequence[Node]  # Each comes after those that it reads.
    outputs: Sequence[Port]

    @classmethod
    def parse(cls, graph_def: bytes) -> "Function":
        definitions = tf.compat.v1.GraphDef.FromString(graph_def).node
        constants, nodes = {}, {}
        for each in definitions:
            if each.op == "Const":
                constants[each.name, 0] = tf.make_ndarray(each.attr["value"].tensor)
            elif each.op not in ("_Arg", "_Retval"):
                regions = {name: cls.parse(each.attr[name].s) for name in _REGIONS.get(each.op, ())}
                nodes[each.name] = Node(each.name, each.op, _ports(each), dict(each.attr), regions)

        renamed = {}
        for node, ((op, index), value) in itertools.product(nodes.values(), _RESERVES.items()):
            if node.op == op:
                renamed[node.name, index] = (f"{node.name}/wootz_reserve", 0)
                constants[renamed[node.name, index]] = value
        for name, node in nodes.items():
            nodes[name] = dataclasses.replace(node, inputs=[renamed.get(port, port) for port in node.inputs])

        def numbered(op: str) -> list[Any]:
            return sorted((each for each in definitions if each.op == op), key=lambda e: e.attr["index"].i)

        outputs = [renamed.get(port, port) for each in numbered("_Retval") for port in _ports(each)]
        needed = {node.name for node in _in_order(nodes, (name for name, _ in outputs))}
        ordered = _in_order(nodes, (name for name in nodes if name in needed))
        return cls([(each.name, 0) for each in numbered("_Arg")], constants, list(ordered), outputs)

    @functools.cached_property
    def last_reads(self) -> dict[Port, int]:
        """For each value that is read, the position of its last reader. Outputs are read past the end."""
        reads = {port: position for position, node in enumerate(self.nodes) for port in node.inputs}
        return reads | dict.fromkeys(self.outputs, len(self.nodes))

    def part(self, start: int, stop: int) -> "Function":
        """The function of these nodes alone, from what they read to what the others read of them."""
        nodes = self.nodes[start:stop]
        names = {node.name for node in nodes}
        read = dict.fromkeys(port for node in nodes for port in node.inputs if port[0] not in names)
        return Function(
            inputs=[port for port in read if port not in self.constants],
            constants={port: self.constants[port] for port in read if port in self.constants},
            nodes=nodes,
            outputs=[port for port, last in self.last_reads.items() if port[0] in names and last >= stop],
        )

    def count_ops(self) -> int:
        return sum(1 + sum(each.count_ops() for each in node.regions.values()) for node in self.nodes)


def _ports(definition: Any) -> list[Port]:
    pairs = (text.partition(":") for text in definition.input)
    return [(name, int(index or 0)) for name, _, index in pairs]


def _in_order(nodes: Mapping[str, Node], wanted: Iterable[str]) -> Iterator[Node]:
    """Yields the wanted nodes, each after all that it needs. Graphs are too deep for recursion."""
    seen = set()
    pending = [(name, False) for name in wanted][::-1]
    while pending:
        name, is_ready = pending.pop()
        if is_ready:
            yield nodes[name]
        elif name in nodes and name not in seen:
            seen.add(name)
            pending += [(name, True), *((source, False) for source, _ in reversed(nodes[name].inputs))]
