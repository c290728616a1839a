"""A whole Core ML model: the stages that it has, its inputs and outputs, and its metadata."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wootz._coreml.package import METADATA_FIELDS, PORTS_KEY, Message, Source
from wootz._coreml.read import features, network, onnx_file, program
from wootz._coreml.read.batch import open_batch
from wootz._coreml.read.graph import Graph, Shape, Value
from wootz._coreml.refusals import DamagedError, Lacks, UnsupportedError

_NETWORKS = ("neuralNetwork", "neuralNetworkClassifier", "neuralNetworkRegressor")
_PORT_TYPES = ("bool", "float32", "int32", "int64")


def to_onnx(path: Path, onnx_path: Path) -> None:
    source = Source(path)
    whole = source.specification
    description, stages, lacks = _description(whole), list(_stages(whole)), Lacks()
    _check_stages(stages, lacks)
    metadata = _metadata(whole.description.metadata)
    with features.blaming(f"the metadata '{PORTS_KEY}'"):
        ports = _Ports(json.loads(metadata.pop(PORTS_KEY, "{}")))
    graph = Graph([ports.name(each.name) for each in (*description.input, *description.output)])
    values: dict[str, Value] = {}

    def supply(name: str, dtype: Any, shape: Shape) -> Value:
        if name not in values:
            values[name] = ports.take(graph, name, dtype, shape)
        if values[name].rank != len(shape):
            raise UnsupportedError(f"a pipeline whose stages give '{name}' different ranks")
        return graph.cast(values[name], dtype)

    for stage in stages:
        kind = stage.WhichOneof("Type")
        if kind == "mlProgram":
            results = program.translate(graph, _function(stage), _description(stage), supply, lacks, source)
        else:
            results = network.translate(graph, getattr(stage, kind), stage.description, supply, lacks)
        values.update(results.outputs)
        if results.labels is not None:
            metadata["labels"] = json.dumps(results.labels, ensure_ascii=False)

    names = [each.name for each in description.output if each.name in values]
    if results.labels is not None:
        names = list(dict.fromkeys([*results.outputs, *names]))
    if not names:
        raise DamagedError("it has no outputs")
    for name in names:
        ports.give(graph, name, values[name])
    open_batch(graph)
    onnx_file.save(graph.main, metadata, onnx_path)


def _stages(model: Message) -> Iterator[Message]:
    kind = model.WhichOneof("Type") or ""
    if not kind.startswith("pipeline"):
        yield model
        return
    pipeline = model.pipeline if kind == "pipeline" else getattr(model, kind).pipeline
    if not pipeline.models:
        raise DamagedError("its pipeline is empty")
    for stage in pipeline.models:
        yield from _stages(stage)


def _check_stages(stages: list[Message], lacks: Lacks) -> None:
    mappings = set()
    for number, stage in enumerate(stages, 1):
        kind, description = stage.WhichOneof("Type"), _description(stage)
        if kind not in (*_NETWORKS, "mlProgram"):
            lacks.add(f"a model of the kind {kind}", f"stage {number}" if len(stages) > 1 else "the model")
            continue
        mappings.add(kind in _NETWORKS and network.is_legacy(getattr(stage, kind)))
        for feature in (*description.input, *description.state):
            if features.kind(feature) not in ("multiArray", "image", "double", "int64"):
                lacks.add(f"an input of the type {features.kind(feature)}", feature.name)
    if len(mappings) > 1:
        lacks.add("a pipeline of which only some stages have the legacy mapping of shapes", "the model")
    lacks.check()


def _description(model: Message) -> Message:
    """Of a model with several functions, it is the default one's."""
    description = model.description
    named = (each for each in description.functions if each.name == description.defaultFunctionName)
    return next(named, description)


def _function(model: Message) -> Message:
    name = model.description.defaultFunctionName or "main"
    if name not in model.mlProgram.functions:
        raise DamagedError(f"the program has no function '{name}'")
    return model.mlProgram.functions[name]


def _metadata(stored: Message) -> dict[str, str]:
    metadata = {key: text for key, name in METADATA_FIELDS.items() if (text := getattr(stored, name))}
    # The converter's notes are about the file, and would be untrue of the next one.
    own = sorted(key for key in stored.userDefined if not key.startswith("com.github.apple.coremltools."))
    return metadata | {key: stored.userDefined[key] for key in own}


class _Ports:
    """Gives inputs and outputs the names, types and ranks that they had before we saved them."""

    def __init__(self, originals: Any) -> None:
        self._originals: dict[str, tuple[str, np.dtype[Any], bool]] = {}
        for name, entry in dict(originals).items():
            if entry["dtype"] not in _PORT_TYPES:
                raise DamagedError(f"it has the type {entry['dtype']!r}")
            self._originals[name] = str(entry["name"]), np.dtype(entry["dtype"]), bool(entry["scalar"])

    def name(self, name: str) -> str:
        return self._originals[name][0] if name in self._originals else name

    def take(self, graph: Graph, name: str, dtype: Any, shape: Shape) -> Value:
        name, given_type, is_scalar = self._originals.get(name, (name, dtype, False))
        value = graph.input(name, given_type, () if is_scalar else shape)
        return graph("Unsqueeze", value, [0]) if is_scalar else value

    def give(self, graph: Graph, name: str, value: Value) -> None:
        name, dtype, is_scalar = self._originals.get(name, (name, value.dtype, False))
        graph.layer = name
        graph.output(name, graph.cast(graph.reshape(value, []) if is_scalar else value, dtype))
