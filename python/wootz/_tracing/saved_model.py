"""Reads a SavedModel as data. `tf.saved_model.load` would run the file's own ops, to restore and to start."""

import functools
import re
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import message, text_format
from tensorflow.core.protobuf import saved_model_pb2, trackable_object_graph_pb2

from wootz._arrays import Array
from wootz._tracing import errors, flat_graph
from wootz._tracing.errors import RefusedError
from wootz._tracing.flat_graph import Function, Output
from wootz._tracing.inlining import Inliner

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


def read(folder: Path) -> Function:
    graph = _meta_graph(folder)
    signature = _signature(graph)
    inputs, outputs = _in_order(signature.inputs), _in_order(signature.outputs)
    variables = _Variables(folder, graph)
    given = {name: functools.partial(variables.find, name) for name in variables.keys}
    arguments = []
    for name, info in inputs:
        argument = flat_graph.model_input(name, tf.as_dtype(info.dtype), tf.TensorShape(info.tensor_shape))
        given[info.name.removesuffix(":0")] = functools.partial(Output, argument.node)
        arguments.append(argument)
    inliner = Inliner(graph.graph_def, by_scopes=True)
    body = inliner.inline(given, [info.name for _, info in outputs])
    shapes = [tf.TensorShape(info.tensor_shape) for _, info in outputs]
    return Function(arguments, body, [name for name, _ in outputs], shapes, inliner.effects)


def _meta_graph(folder: Path) -> Any:
    model = saved_model_pb2.SavedModel()
    path = folder / "saved_model.pb"
    try:
        if path.exists():
            model.ParseFromString(path.read_bytes())
        else:
            text_format.Parse((path := folder / "saved_model.pbtxt").read_bytes(), model)
    except (message.DecodeError, text_format.ParseError, UnicodeDecodeError):
        raise RefusedError(f"its {path.name} is damaged or cut short: it does not parse") from None
    if not model.meta_graphs:
        raise RefusedError(f"its {path.name} is empty or damaged: it holds no graph")
    return max(model.meta_graphs, key=lambda graph: list(graph.meta_info_def.tags) == ["serve"])


def _signature(graph: Any) -> Any:
    names = sorted(name for name in graph.signature_def if not name.startswith("__"))
    if "serving_default" in names or len(names) == 1:
        return graph.signature_def["serving_default" if "serving_default" in names else names[0]]
    has = f"the signatures {', '.join(names)}, and none is 'serving_default'" if names else "no signature"
    raise RefusedError(
        f"it has {has}. Save it with one: tf.saved_model.save(model, path, signatures=function)"
    )


def _in_order(ports: Any) -> list[tuple[str, Any]]:
    """A signature has no order, so it is that of the names, with output_2 before output_10."""
    for name, info in ports.items():
        if not info.name:
            raise RefusedError(f"'{name}' is a sparse or ragged tensor, and Wootz takes only dense ones")
    return sorted(ports.items(), key=lambda port: re.sub(r"\d+", lambda run: run[0].zfill(20), port[0]))


class _Variables:
    """Finds a variable's value by reading the graph that would restore it."""

    def __init__(self, folder: Path, graph: Any) -> None:
        self._prefix = folder.absolute() / "variables" / "variables"
        self._trainable = {
            each.variable.name: each.variable.trainable
            for each in graph.object_graph_def.nodes
            if each.HasField("variable")
        }
        self.keys: dict[str, str] = {}  # In the checkpoint, by the name of a variable's node.
        inliner = Inliner(graph.graph_def, by_scopes=False)
        inliner.inline({}, [], filter(None, [graph.saver_def.restore_op_name]))
        tables: dict[Any, Any] = {}
        for write in inliner.effects:
            if write.op in ("AssignVariableOp", "Assign") and write.inputs[1].node.op == "RestoreV2":
                handle, (restore, number) = write.inputs
                if restore not in tables:
                    tables[restore] = restore.inputs[1].constant(), restore.inputs[2].constant()
                keys, slices = tables[restore]
                if not slices[number]:
                    self.keys[handle.node.name] = keys[number].decode()

    def find(self, node: str) -> Output:
        key = self.keys[node]
        if key not in self._dtypes:
            raise RefusedError(f"its variables are not those of its graph: they lack '{key}'")
        name = self._names.get(key) or node
        read = functools.partial(self._read, key)
        return flat_graph.variable(name, self._dtypes[key], read, self._trainable.get(name, True))

    @functools.cached_property
    def _reader(self) -> Any:
        if not self._prefix.with_suffix(".index").is_file():
            raise RefusedError("it lacks variables/variables.index: copy the whole folder")
        try:
            return tf.compat.v1.train.NewCheckpointReader(str(self._prefix))
        except (tf.errors.OpError, RuntimeError) as error:
            raise RefusedError(f"its variables are damaged: {errors.brief(error)}") from None

    @functools.cached_property
    def _dtypes(self) -> dict[str, Any]:
        return dict(self._reader.get_variable_to_dtype_map())

    @functools.cached_property
    def _names(self) -> dict[str, str]:
        objects = trackable_object_graph_pb2.TrackableObjectGraph()
        if _OBJECT_GRAPH in self._dtypes:
            objects.ParseFromString(self._read(_OBJECT_GRAPH))
        return {each.checkpoint_key: each.full_name for node in objects.nodes for each in node.attributes}

    def _read(self, key: str) -> Array:
        reader = self._reader
        try:
            return reader.get_tensor(key)  # type: ignore[no-any-return]
        except (tf.errors.OpError, RuntimeError, IndexError) as error:
            raise RefusedError(f"its variables are damaged or missing: {errors.brief(error)}") from None
