"""Traces a model of either Keras, as it predicts."""

import contextlib
import functools
import importlib
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import tensorflow as tf

from wootz._patching import Function, Patch, UnknownKerasError
from wootz._tensorflow import stand_in
from wootz._tracing import flat_graph
from wootz._tracing.errors import RefusedError
from wootz._tracing.flat_graph import LAYER_MARK, Output
from wootz._tracing.inlining import Inliner

_hooks_lock = threading.Lock()


def trace(keras: ModuleType, model: Any, built_with: Any) -> tuple[flat_graph.Function, Any]:
    """Returns its function, and the specs of its inputs, nested as it takes them.

    `built_with` is the shape, or a nest of them, on which a model with no Input layers was built.
    """
    with _hooks(keras):
        _mark_layers(keras, model, "")
        open_specs, declared_specs = _specs_of(model, built_with)
        try:
            specs, concrete = open_specs, _concrete(model, open_specs)
        except Exception:
            if open_specs == declared_specs:
                raise
            specs, concrete = declared_specs, _concrete(model, declared_specs)

    graph = concrete.graph
    flat_specs = tf.nest.flatten(specs)
    names = _port_names(specs, [spec.name for spec in flat_specs], "input")
    inputs = [
        flat_graph.model_input(n, spec.dtype, spec.shape) for n, spec in zip(names, flat_specs, strict=True)
    ]
    given = _captures(concrete, model)
    for placeholder, each in zip(graph.inputs, inputs, strict=False):
        given[placeholder.op.name] = functools.partial(Output, each.node)

    outputs = tf.nest.flatten(concrete.structured_outputs)
    if not outputs or not all(isinstance(each, tf.Tensor) for each in outputs):
        raise RefusedError("its outputs are not all dense tensors")
    inliner = Inliner(graph.as_graph_def(), by_scopes=False)
    body = inliner.inline(given, [each.name for each in outputs], [op.name for op in graph.control_outputs])
    names = _port_names(concrete.structured_outputs, _output_layers(model), "output")
    shapes = [each.shape for each in outputs]
    return flat_graph.Function(inputs, body, names, shapes, inliner.effects), specs


def _concrete(model: Any, specs: Any) -> Any:
    def predict(inputs: Any) -> Any:
        stand_in.want_in(tf.compat.v1.get_default_graph())
        return model(inputs, training=False)

    try:
        return tf.function(predict, autograph=False).get_concrete_function(specs)
    except TypeError:  # In Keras 2, a layer may have a tensor in an `if`. Autograph is too slow to try first.
        return tf.function(predict, autograph=True).get_concrete_function(specs)


def _specs_of(model: Any, built_with: Any) -> tuple[Any, Any]:
    """Returns the inputs' specs with the batch open, and as the file has them."""
    if tensors := getattr(model, "inputs", None):
        structure = getattr(model, "_inputs_struct", getattr(model, "_nested_inputs", None))
        if structure is None:
            structure = tensors[0] if len(tensors) == 1 else tensors
        declared = tf.nest.map_structure(_spec_of, structure)
    elif built_with:
        declared = _specs_from_shapes(built_with)
    else:
        raise RefusedError("it does not say what its inputs are. Call the model once before saving it")

    def opened(spec: Any) -> Any:
        # A model with no Input layers has only the sizes of some batch, whose steps are open too.
        count = min(spec.shape.rank, 2 if not tensors and spec.shape.rank == 3 else 1)
        return tf.TensorSpec([None] * count + spec.shape.as_list()[count:], spec.dtype, spec.name)

    return tf.nest.map_structure(opened, declared), declared


def _spec_of(tensor: Any) -> Any:
    layer = tensor._keras_history[0]
    if any(getattr(layer, kind, False) for kind in ("sparse", "ragged")):
        raise RefusedError(
            f"its input '{layer.name}' is sparse or ragged, and Wootz takes only dense tensors"
        )
    return tf.TensorSpec(tensor.shape, tensor.dtype, layer.name)


def _specs_from_shapes(shapes: Any) -> Any:
    if isinstance(shapes, dict):
        if shapes.get("class_name") == "__tuple__":
            return _specs_from_shapes(shapes["config"]["value"])
        return {name: _specs_from_shapes(each) for name, each in shapes.items()}
    if all(isinstance(size, int | None) for size in shapes):
        return tf.TensorSpec(shapes, tf.float32)
    return [_specs_from_shapes(each) for each in shapes]


def _output_layers(model: Any) -> list[str | None]:
    return [tensor._keras_history[0].name for tensor in getattr(model, "outputs", None) or []]


def _port_names(structure: Any, layers: list[str | None], word: str) -> list[str]:
    """Those of a dictionary's keys, or else of the layers."""
    paths = list(tf.__internal__.nest.yield_flat_paths(structure))
    if len(layers) != len(paths):
        layers = [None] * len(paths)
    names = []
    for number, (path, layer) in enumerate(zip(paths, layers, strict=True), start=1):
        if any(isinstance(step, str) for step in path):
            names.append("/".join(map(str, path)))
        else:
            names.append(layer or (word if len(paths) == 1 else f"{word}_{number}"))
    return names


def _captures(concrete: Any, model: Any) -> dict[str, Callable[[], Output]]:
    """Returns what stands for the placeholders of the variables, and of the large constants."""
    names = {id(each.value.handle): each.path for each in model.variables if hasattr(each, "path")}
    variables = {id(each.handle): each for each in concrete.variables}

    def find(outer: Any) -> Output:
        if (each := variables.get(id(outer))) is None:
            if outer.dtype in (tf.resource, tf.variant):  # Such as a table, whose ops are refused by name.
                return flat_graph.constant(0.0, "float32")
            return flat_graph.constant(outer.numpy())
        name = names.get(id(outer), each.name.removesuffix(":0"))
        return flat_graph.variable(name, each.dtype, each.numpy, bool(each.trainable))

    return {inner.op.name: functools.partial(find, outer) for outer, inner in concrete.graph.captures}


def _mark_layers(keras: ModuleType, model: Any, prefix: str) -> None:
    """Has the ops of each layer that the model's summary lists carry its name. The model is ours alone."""
    if not prefix and not getattr(model, "inputs", None):
        _mark(model, model.name)
    for layer in getattr(model, "operations", model.layers):
        if "call" in vars(layer) and hasattr(layer.call, LAYER_MARK):
            continue
        _mark(layer, prefix + layer.name)
        if isinstance(layer, keras.Model):
            _mark_layers(keras, layer, f"{prefix}{layer.name}/")


def _mark(layer: Any, name: str) -> None:
    stock = layer.call

    @functools.wraps(stock)
    def call(*args: Any, **kwargs: Any) -> Any:
        with tf.compat.v1.get_default_graph()._attr_scope({LAYER_MARK: flat_graph.attribute(name)}):
            return stock(*args, **kwargs)

    # A cell is known for Keras's own by its `call`, and its layer has a name anyway.
    if not hasattr(layer, "state_size") or hasattr(layer, "cell"):
        setattr(call, LAYER_MARK, name)
        object.__setattr__(layer, "call", call)


@contextlib.contextmanager
def _hooks(keras: ModuleType) -> Iterator[None]:
    """Puts the hooks in for our graphs alone, since under WOOTZ=off they are not there."""
    try:
        patches = importlib.import_module(f"wootz._{keras.__name__}.recurrent").patches()
    except (UnknownKerasError, AttributeError, ImportError):
        patches = []  # The layers become loops, which give the same.
    if keras.__name__ == "keras":
        patches.append(Patch(keras.layers.TimeDistributed, "call", _time_distributed))
    with _hooks_lock, contextlib.ExitStack() as undo:
        for owner, name, hook in patches:
            stock = getattr(owner, name)
            setattr(owner, name, _either(hook, stock))
            undo.callback(setattr, owner, name, stock)
        yield


def _time_distributed(wrapper: Any, inputs: Any, training: Any = None, mask: Any = None) -> Any:
    """Takes the steps as more rows. With open steps, Keras 3.16 would take as many as the batch has rows."""

    def reshaped(x: Any, leading: list[Any], replaced: int) -> Any:
        return tf.reshape(x, [*leading, *sizes(x)[replaced:]])

    def sizes(x: Any) -> list[Any]:
        return [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]

    layer, (batch, steps) = wrapper.layer, sizes(inputs)[:2]
    options = {"training": training} if layer._call_has_training_arg else {}
    if layer._call_has_mask_arg and mask is not None:
        options["mask"] = reshaped(mask, [batch * steps], 2)
    return reshaped(layer.call(reshaped(inputs, [batch * steps], 2), **options), [batch, steps], 1)


def _either(hook: Function, stock: Function) -> Function:
    @functools.wraps(stock)
    def either(*args: Any, **kwargs: Any) -> Any:
        return (hook if stand_in.is_wanted() else stock)(*args, **kwargs)

    return either
