"""A TensorFlow graph with no calls and no variables' handles. Loops and branches hold their insides."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from wootz._arrays import Array

# As in src/tensorflow/importer.h.
LOOP, BRANCH, LAYER_MARK = "_WootzLoop", "_WootzBranch", "_wootz_layer"
INPUT, WEIGHT, STATE = "_Input", "_Weight", "_State"

FLOAT = tf.float32.as_datatype_enum
# What a model computes in these, we compute in float32.
_HALVES = (tf.float16.as_datatype_enum, tf.bfloat16.as_datatype_enum)
# An input of one of these types is taken as the other, which serves if the model begins with a cast.
_INPUT_TYPES = {
    tf.float64: tf.float32,
    **dict.fromkeys((tf.float16, tf.bfloat16), tf.float32),
    **dict.fromkeys((tf.uint8, tf.int8, tf.uint16, tf.int16), tf.int32),
    tf.uint32: tf.int64,
}


@dataclass(eq=False)
class Node:
    """A loop's inputs are the first values of its states, and a branch's is its predicate. Their bodies use
    the outputs of outer nodes freely. A state's input is the output of its loop that it ends as.
    """

    op: str
    inputs: list["Output"]
    dtypes: list[int]
    attributes: dict[str, Any] = field(default_factory=dict)
    layer: str = ""
    name: str = ""
    bodies: dict[str, "Body"] = field(default_factory=dict)
    states: list["Node"] = field(default_factory=list)
    read: Callable[[], Array] | None = None  # A weight's value.


class Output(NamedTuple):
    node: Node
    number: int = 0

    @property
    def dtype(self) -> int:
        # Nothing is known of an op that TensorFlow lacks too.
        return self.node.dtypes[self.number] if self.node.dtypes else int(FLOAT)

    def constant(self) -> Any:
        """Returns None unless it is one."""
        return tf.make_ndarray(self.node.attributes["value"].tensor) if self.node.op == "Const" else None


class Body(NamedTuple):
    nodes: list[Node]  # In an order in which they can run.
    results: list[Output]


class Function(NamedTuple):
    inputs: list[Output]
    body: Body
    output_names: list[str]
    output_shapes: list[Any]
    effects: list[Node]  # The nodes that may do more than give their outputs.


def attribute(value: Any) -> Any:
    kind = tf.compat.v1.AttrValue
    if isinstance(value, kind):
        return value
    if isinstance(value, tf.TensorShape):
        return kind(shape=value.as_proto())
    if isinstance(value, tf.DType):
        return kind(type=value.as_datatype_enum)
    if isinstance(value, list):
        return kind(list=kind.ListValue(i=value))
    if isinstance(value, str):
        return kind(s=value.encode(errors="replace"))
    return kind(**{{bool: "b", int: "i", bytes: "s"}[type(value)]: value})


def model_input(name: str, dtype: Any, shape: Any) -> Output:
    taken = _INPUT_TYPES.get(dtype, dtype).as_datatype_enum
    return Output(Node(INPUT, [], [taken], {"shape": attribute(shape)}, layer=name, name=name))


def variable(name: str, dtype: Any, read: Callable[[], Array], trainable: bool) -> Output:
    """Only floats are weights."""
    if dtype.as_datatype_enum not in (FLOAT, *_HALVES):
        node = constant(read()).node
        node.name = name
        return Output(node)
    mark = "untrainable" if "moving_" in name.rpartition("/")[2] else "frozen"
    return Output(
        Node(WEIGHT, [], [FLOAT], {} if trainable else {mark: attribute(True)}, name=name, read=read)
    )


def constant(value: Any, dtype: Any = None) -> Output:
    array = np.asarray(value, dtype)
    if array.dtype.name in ("float16", "bfloat16"):
        array = array.astype(np.float32)
    tensor = tf.make_tensor_proto(array)
    attributes = {
        "value": tf.compat.v1.AttrValue(tensor=tensor),
        "dtype": attribute(tf.as_dtype(tensor.dtype)),
    }
    return Output(Node("Const", [], [tensor.dtype], attributes))


def complete(op: str, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a node's public attributes, with the defaults that a file leaves out, and with no halves."""
    definition = op_def_registry.get(op)
    declared = definition.attr if definition else []
    found = {each.name: each.default_value for each in declared if each.HasField("default_value")}
    found |= {name: value for name, value in attributes.items() if not name.startswith("_")}
    return {name: attribute(tf.float32) if value.type in _HALVES else value for name, value in found.items()}


def output_dtypes(op: str, attributes: Mapping[str, Any]) -> dict[str, list[int]]:
    """By the name of each of the op's outputs, which may be a list."""
    definition = op_def_registry.get(op)
    found = {}
    for each in definition.output_arg if definition else []:
        if each.type_list_attr:
            found[each.name] = list(attributes[each.type_list_attr].list.type)
        else:
            count = min(attributes[each.number_attr].i, 1 << 16) if each.number_attr else 1
            found[each.name] = [attributes[each.type_attr].type if each.type_attr else each.type] * count
    return found


class Maker:
    """Adds nodes of one layer to a body."""

    def __init__(self, nodes: list[Node], layer: str) -> None:
        self._nodes = nodes
        self._layer = layer

    def add(self, op: str, inputs: Sequence[Output], attributes: Mapping[str, Any]) -> Node:
        dtypes = [dtype for each in output_dtypes(op, attributes).values() for dtype in each]
        self._nodes.append(Node(op, list(inputs), dtypes, dict(attributes), self._layer))
        return self._nodes[-1]

    def __call__(self, op: str, *inputs: Output, **attributes: Any) -> Output:
        """For an op with one output, and no list among its inputs, which then tell the types."""
        given = {name: attribute(value) for name, value in attributes.items()}
        for declared, each in zip(op_def_registry.get(op).input_arg, inputs, strict=True):
            if declared.type_attr:
                given[declared.type_attr] = attribute(tf.as_dtype(each.dtype))
        return Output(self.add(op, inputs, complete(op, given)))


def find_needed(results: Iterable[Output]) -> set[Output]:
    """Leaves out the states of loops that nothing reads, such as those that were kept for a gradient."""
    needed: set[Output] = set()
    pending = list(results)
    while pending:
        if (output := pending.pop()) in needed:
            continue
        needed.add(output)
        node, number = output
        if node.op == LOOP:
            pending += [node.inputs[number], node.bodies["body"].results[number]]
            pending += node.bodies["condition"].results
        else:
            pending += [*node.inputs, *(body.results[number] for body in node.bodies.values())]
    return needed
