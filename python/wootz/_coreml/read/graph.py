"""An ONNX graph in the making, in which every value has a known type and rank."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from wootz._arrays import Array
from wootz._coreml.names import Names
from wootz._coreml.refusals import DamagedError, UnsupportedError

OPSET = 22
# Larger constants are weights: no shape follows from them.
SMALL = 256

Shape = tuple[int | None, ...]


@dataclass(eq=False)
class Value:
    name: str
    dtype: np.dtype[Any]
    shape: Shape
    constant: Array | None = None  # Its type may be narrower than `dtype`.

    @property
    def rank(self) -> int:
        return len(self.shape)

    def array(self) -> Array:
        if self.constant is None:
            raise UnsupportedError("a parameter that is not constant")
        return self.constant.astype(self.dtype, copy=False)

    def onnx_type(self) -> onnx.TypeProto:
        return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(self.dtype), self.shape)


# A number takes the type of the last value among the operands. A list is one of int64.
Operand = Value | Array | list[int] | float | None
# One that is not fixed is an int64 of shape [1].
Size = int | Value


@dataclass
class Node:
    kind: str
    layer: str
    inputs: list[Value | None]
    outputs: list[Value]
    attributes: dict[str, Any]


@dataclass
class Block:
    inputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)


def widen(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Returns the type in which the engine computes on one of Core ML's."""
    if dtype.kind == "f":
        return np.dtype(np.float32)
    return np.dtype(np.int32) if dtype.kind in "iu" and dtype != np.int64 else dtype


class Graph:
    def __init__(self, port_names: Sequence[str]) -> None:
        self.main = Block()
        self.layer = ""
        self._block = self.main
        self._names = Names(port_names)

    # ---- Values

    def value(self, dtype: Any, shape: Sequence[int | None], role: str = "value") -> Value:
        return Value(self._names.take(f"{self.layer}/{role}"), np.dtype(dtype), tuple(shape))

    def constant(self, array: Array, role: str = "weight") -> Value:
        value = self.value(widen(array.dtype), array.shape, role)
        value.constant = array
        return value

    def input(self, name: str, dtype: Any, shape: Shape) -> Value:
        self.main.inputs.append(Value(name, np.dtype(dtype), shape))
        return self.main.inputs[-1]

    def output(self, name: str, value: Value) -> None:
        while any(port.name == name for port in (*self.main.inputs, *self.main.outputs)):
            name += "_out"
        self.main.outputs.append(Value(name, value.dtype, value.shape))
        self.add("Identity", [value], self.main.outputs[-1:])

    # ---- Nodes

    def __call__(self, kind: str, *operands: Operand, **attributes: Any) -> Value:
        return self.several(1, kind, *operands, **attributes)[0]

    def several(self, count: int, kind: str, *operands: Operand, **attributes: Any) -> list[Value]:
        like = next((each.dtype for each in reversed(operands) if isinstance(each, Value)), np.float32)
        inputs = [self._operand(each, like) for each in operands]
        outputs = [self.value(dtype, shape) for dtype, shape in _infer(kind, inputs, count, attributes)]
        self.add(kind, inputs, outputs, **attributes)
        return outputs

    def add(self, kind: str, inputs: Sequence[Value | None], outputs: list[Value], **attributes: Any) -> None:
        """Adds a node whose results the caller has typed."""
        self._block.nodes.append(Node(kind, self.layer, list(inputs), outputs, attributes))

    @contextmanager
    def block(self, inputs: Sequence[Value]) -> Iterator[Block]:
        """Gathers the nodes of a loop's body or a branch. The caller sets its outputs."""
        outer, layer = self._block, self.layer
        self._block = inner = Block(list(inputs))
        try:
            yield inner
            self.layer = layer
            inner.outputs = [self("Identity", each) for each in inner.outputs]
        finally:
            self._block, self.layer = outer, layer

    def _operand(self, operand: Operand, like: Any) -> Value | None:
        if operand is None or isinstance(operand, Value):
            return operand
        if isinstance(operand, np.ndarray):
            return self.constant(operand)
        return self.constant(np.array(operand, np.int64 if isinstance(operand, list) else like), "constant")

    # ---- Types and shapes

    def cast(self, x: Value, dtype: Any) -> Value:
        if x.dtype == dtype:
            return x
        if x.constant is not None:
            return self.constant(x.array().astype(dtype), "constant")
        return self("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def size(self, x: Value, axis: int) -> Size:
        size = x.shape[axis]
        axis %= x.rank
        return self("Shape", x, start=axis, end=axis + 1) if size is None else size

    def sizes(self, x: Value, axes: slice = slice(None)) -> list[Size]:
        return [self.size(x, axis) for axis in range(x.rank)[axes]]

    def elements(self, vector: Value) -> list[Size]:
        if vector.constant is not None:
            return [int(each) for each in vector.constant.ravel()]
        vector = self.cast(vector if vector.rank == 1 else self("Reshape", vector, [-1]), np.int64)
        if vector.shape[0] is None or vector.shape[0] > SMALL:
            raise UnsupportedError("a result of unknown rank")
        return [self("Slice", vector, [at], [at + 1]) for at in range(vector.shape[0])]

    def vector(self, sizes: Sequence[Size]) -> Value:
        if all(isinstance(size, int) for size in sizes):
            return self.constant(np.array(sizes, np.int64), "sizes")
        return self("Concat", *([size] if isinstance(size, int) else size for size in sizes), axis=0)

    def combine(self, kind: str, left: Size, right: Size) -> Size:
        """Adds or multiplies sizes."""
        if isinstance(left, int) and isinstance(right, int):
            return left + right if kind == "Add" else left * right
        return self(kind, left, right)

    def reshape(self, x: Value, sizes: Sequence[Size], keep: int = 0) -> Value:
        """The first `keep` axes stay as they are, and the others take the `sizes`, of which one may be -1."""
        known = [size if isinstance(size, int) else None for size in sizes]
        rest = x.shape[keep:]
        if None not in rest and None not in known:
            count, given = math.prod(filter(None, rest)), abs(math.prod(filter(None, known)))
            known = [count // given if size == -1 else size for size in known]
            if math.prod(filter(None, known)) != count:
                raise DamagedError(f"it cannot reshape {list(rest)} to {list(sizes)}")
            if tuple(known) == rest:
                return x
            sizes = [size or 0 for size in known]
        result = self.value(x.dtype, (*x.shape[:keep], *(None if size == -1 else size for size in known)))
        self.add("Reshape", [x, self.vector([*[0] * keep, *sizes])], [result])
        return result

    def fill(self, sizes: Sequence[Size], value: Value) -> Value:
        result = self("Expand", value, self.vector(sizes))
        result.shape = tuple(size if isinstance(size, int) else None for size in sizes)
        return result


def _infer(
    kind: str, inputs: list[Value | None], count: int, attributes: dict[str, Any]
) -> list[tuple[np.dtype[Any], Shape]]:
    given = {f"input{at}": each for at, each in enumerate(inputs) if each is not None}
    names = [f"input{at}" if each else "" for at, each in enumerate(inputs)]
    node = helper.make_node(kind, names, [f"output{at}" for at in range(count)], **attributes)
    try:
        found = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(kind, OPSET),
            node,
            {name: each.onnx_type() for name, each in given.items()},
            {
                name: numpy_helper.from_array(each.array())
                for name, each in given.items()
                if each.constant is not None and each.constant.size <= SMALL
            },
        )
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        types = ", ".join(f"{each.dtype}{list(each.shape)}" for each in given.values())
        raise DamagedError(f"its operands {types} do not fit: {str(error).split('] ', 1)[-1]}") from None
    results = []
    for name in node.output:
        tensor = found[name].tensor_type
        shape = tuple(each.dim_value if each.HasField("dim_value") else None for each in tensor.shape.dim)
        if not tensor.HasField("shape"):
            shape = (None,) * _rank(kind, list(given.values()))
        results.append((helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape))
    return results


def _rank(kind: str, inputs: list[Value]) -> int:
    """Returns the rank of a result whose shape follows from values."""
    if kind in ("Pad", "Resize", "Slice", "Split", "Tile", "TopK"):
        return inputs[0].rank
    if kind in ("Expand", "Reshape") and (length := inputs[1].shape[0]) is not None:
        return length if kind == "Reshape" else max(length, inputs[0].rank)
    raise UnsupportedError("a result of unknown rank")
