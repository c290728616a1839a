"""A whole ML Program: its inputs and outputs, its metadata, and its package."""

import json
from pathlib import Path
from typing import Any

import coremltools
import onnx
from coremltools.converters.mil import mil

from wootz._coreml.package import METADATA_FIELDS, PORTS_KEY
from wootz._coreml.write import program
from wootz._coreml.write.builder import Builder, Var
from wootz._coreml.write.node import TYPES

# The first that has all the ops that we write.
_TARGET = coremltools.target.iOS16
# An ML Program must bound its open sizes, and Core ML may set memory aside for the bound.
_LARGEST_OPEN_SIZE = 4096
# coremltools' other passes would choose types of their own, and fold scales into weights of float16.
_PASSES = ("dead_code_elimination", "const_elimination", "const_deduplication", "dedup_op_and_var_names")


class _Port:
    """An input or an output. Core ML's have a plain name and at least one axis, and are float32 or int32."""

    def __init__(self, build: Builder, declared: onnx.ValueInfoProto) -> None:
        tensor = declared.type.tensor_type
        self.name = build.name(declared.name)
        self.dtype = TYPES[tensor.elem_type]
        self.outer_dtype = "fp32" if self.dtype == "fp32" else "int32"
        self.shape = [each.dim_value if each.HasField("dim_value") else None for each in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
        is_plain = self.name == declared.name and dtype in ("float32", "int32") and self.shape
        self.original = (
            None if is_plain else {"name": declared.name, "dtype": dtype, "scalar": not self.shape}
        )

    def description(self, usual: list[int]) -> Any:
        sizes = [
            coremltools.RangeDim(1, _LARGEST_OPEN_SIZE, default) if size is None else size
            for size, default in zip(self.shape, usual, strict=True)
        ]
        return coremltools.TensorType(self.name, sizes or [1], mil.types.string_to_builtin(self.outer_dtype))

    def take(self, build: Builder, x: Var) -> Var:
        build.layer = self.name
        return build.cast(x if self.shape else build.scalar(x), self.dtype)

    def give(self, build: Builder, x: Var) -> Var:
        build.layer = self.name
        x = build.cast(x if x.rank else build.unsqueeze(x, [0]), self.outer_dtype)
        return build("identity", x=x, name=self.name)


def from_onnx(onnx_path: Path, package: Path, usual_shapes: list[list[int]]) -> bool:
    """Makes the package, and returns whether it has float16 in it."""
    source, build = onnx.load(onnx_path), Builder()
    inputs = [_Port(build, each) for each in source.graph.input]
    outputs = [_Port(build, each) for each in source.graph.output]
    descriptions = [port.description(usual) for port, usual in zip(inputs, usual_shapes, strict=True)]
    places = {
        each.name: mil.Builder.placeholder(each.shape.symbolic_shape, each.dtype) for each in descriptions
    }
    whole = mil.Program()
    with mil.Function(places, opset_version=_TARGET) as function:
        given = [port.take(build, function.inputs[port.name]) for port in inputs]
        results = program.translate(build, source.graph, given)
        function.set_outputs([port.give(build, x) for port, x in zip(outputs, results, strict=True)])
    whole.add_function("main", function)

    converted = coremltools.convert(
        whole,
        source="milinternal",
        convert_to="mlprogram",
        inputs=descriptions,
        minimum_deployment_target=_TARGET,
        compute_precision=coremltools.precision.FLOAT32,
        pass_pipeline=coremltools.PassPipeline([f"common::{name}" for name in _PASSES], "wootz"),
        skip_model_load=True,
    )
    for entry in source.metadata_props:
        converted.user_defined_metadata[entry.key] = entry.value
        if entry.key in METADATA_FIELDS:
            setattr(converted, entry.key.replace("description", "short_description"), entry.value)
    if originals := {port.name: port.original for port in (*inputs, *outputs) if port.original}:
        converted.user_defined_metadata[PORTS_KEY] = json.dumps(originals)
    converted.save(str(package))
    return any(each.data_type == onnx.TensorProto.FLOAT16 for each in source.graph.initializer)
