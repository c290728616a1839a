"""One node of the ONNX graph, as a rule sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import onnx

from wootz._coreml.write.builder import Builder, Var, constant

# Core ML has no int64.
TYPES: dict[int, str] = {
    onnx.TensorProto.BOOL: "bool",
    onnx.TensorProto.FLOAT: "fp32",
    onnx.TensorProto.FLOAT16: "fp16",
    onnx.TensorProto.INT32: "int32",
    onnx.TensorProto.INT64: "int32",
}


@dataclass
class Node:
    inputs: list[Var]
    attributes: dict[str, Any]

    def __getitem__(self, at: int) -> Var:
        """An input that is left out is None."""
        return self.inputs[at] if at < len(self.inputs) else None

    def get(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def integers(self, at: int) -> list[int] | None:
        return None if self[at] is None else [int(each) for each in constant(self[at]).ravel()]


Rule = Callable[[Builder, Node], Var]
