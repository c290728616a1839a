"""Saves a graph as an ONNX file. The weights go in a file beside it, so no limit of size applies."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from onnx import helper, numpy_helper

from wootz._coreml.read.graph import OPSET, SMALL, Block, Value

_WEIGHTS = "weights.bin"
_IR_VERSION = 10


def save(main: Block, metadata: dict[str, str], path: Path) -> None:
    constants: dict[Value, None] = {}
    graph = _graph(main, constants)
    with path.with_name(_WEIGHTS).open("wb") as weights:
        graph.initializer.extend(_tensor(each, weights) for each in constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=_IR_VERSION)
    helper.set_model_props(model, metadata)
    path.write_bytes(model.SerializeToString())


def _graph(block: Block, constants: dict[Value, None]) -> onnx.GraphProto:
    nodes = []
    for node in block.nodes:
        constants.update({each: None for each in node.inputs if each and each.constant is not None})
        attributes = {
            name: _graph(each, constants) if isinstance(each, Block) else each
            for name, each in node.attributes.items()
        }
        inputs = [each.name if each else "" for each in node.inputs]
        outputs = [each.name for each in node.outputs]
        nodes.append(helper.make_node(node.kind, inputs, outputs, node.layer, **attributes))
    return helper.make_graph(nodes, "block", _ports(block.inputs), _ports(block.outputs))


def _ports(values: list[Value]) -> list[onnx.ValueInfoProto]:
    return [helper.make_value_info(each.name, each.onnx_type()) for each in values]


def _tensor(value: Value, weights: BinaryIO) -> onnx.TensorProto:
    array = value.array()
    if array.size <= SMALL:
        return numpy_helper.from_array(array, value.name)
    tensor = onnx.TensorProto(
        name=value.name,
        dims=array.shape,
        data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
        data_location=onnx.TensorProto.EXTERNAL,
    )
    for key, entry in (("location", _WEIGHTS), ("offset", weights.tell()), ("length", array.nbytes)):
        tensor.external_data.add(key=key, value=str(entry))
    weights.write(np.ascontiguousarray(array).data)
    return tensor
