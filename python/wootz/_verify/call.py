"""A recorded call, from the file that src/tensorflow/dump.h describes."""

import dataclasses
from pathlib import Path

import tensorflow as tf

from wootz._verify.function import PACK, UNPACK, Function, Port
from wootz._verify.values import Array, TensorList, Value


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    title: str
    device: str
    shapes: tuple[tuple[int, ...], ...]
    function: Function  # Its lists are whole values, and not packed.
    inputs: list[Value]
    outputs: list[Value]
    replaced: dict[Port, Array]  # For each output that is a variable's new value, the old one.

    @classmethod
    def read(cls, path: Path) -> "Call":
        nodes = tf.compat.v1.GraphDef.FromString(path.read_bytes()).node
        (cluster,) = (node for node in nodes if node.op != "Const")
        arrays = [tf.make_ndarray(node.attr["value"].tensor) for node in nodes if node.op == "Const"]
        given, got = arrays[: len(cluster.input)], arrays[len(cluster.input) :]
        packed = Function.parse(cluster.attr["body"].s)

        inputs: dict[Port, Value] = dict(zip(packed.inputs, given, strict=True))
        outputs: list[tuple[Port, Value]] = list(zip(packed.outputs, got, strict=True))
        for node in packed.nodes:
            if node.op == UNPACK:
                inputs[node.name, 0] = TensorList.unpack(
                    *(given[packed.inputs.index(p)] for p in node.inputs)
                )
            elif node.op == PACK:
                parts = [got[packed.outputs.index((node.name, index))] for index in range(3)]
                outputs = [pair for pair in outputs if pair[0][0] != node.name]
                outputs.append((node.inputs[0], TensorList.unpack(*parts)))

        work = [node for node in packed.nodes if node.op not in (PACK, UNPACK)]
        feedback = zip(packed.outputs, cluster.attr["feedback"].list.i, strict=False)
        return cls(
            title=cluster.attr["title"].s.decode(errors="replace"),
            device=cluster.device,
            shapes=tuple(array.shape for array in given),
            function=Function(list(inputs), packed.constants, work, [port for port, _ in outputs]),
            inputs=list(inputs.values()),
            outputs=[value for _, value in outputs],
            replaced={port: given[index] for port, index in feedback if index >= 0},
        )
