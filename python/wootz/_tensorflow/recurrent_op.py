"""The plugin's fused recurrent op, and its gradients."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context, execute, record
from tensorflow.python.framework import op_def_library, op_def_registry

from wootz._tensorflow import plain_recurrent, stand_in
from wootz._tensorflow.plain_recurrent import Inputs, Options

_FORWARD = "WootzRecurrent"
_BACKWARD = "WootzRecurrentGrad"

_INPUT_COUNT = len(Inputs._fields)
# The inputs that have a gradient come first: all but the mask and the two dropout masks.
_DIFFERENTIABLE_COUNT = Inputs._fields.index("mask")
_NO_GRADIENTS = [None] * (_INPUT_COUNT - _DIFFERENTIABLE_COUNT)


def recurrent(inputs: Inputs, options: Options) -> tuple[Any, Any, Any]:
    """Returns the output and the last h and c. Inputs that the layer lacks are None."""
    tensors = [
        _absent(tf.bool if name == "mask" else tf.float32) if value is None else tf.convert_to_tensor(value)
        for name, value in inputs._asdict().items()
    ]
    if stand_in.is_wanted():
        output, h, c = stand_in.recurrent(tensors, options)
    else:
        output, h, c, _ = _run(_FORWARD, tensors, options, keep_reserve=record.could_possibly_record())
    if not tf.executing_eagerly():
        batch, steps, _ = inputs.x.shape
        state_shape = tf.TensorShape([batch, inputs.recurrent_kernel.shape[0]]).merge_with(inputs.h0.shape)
        output.set_shape([state_shape[0], steps, state_shape[1]] if options.sequences else state_shape)
        h.set_shape(state_shape)
        c.set_shape(state_shape if options.cell == "lstm" else [0])
    return output, h, c


def _absent(dtype: Any = tf.float32) -> Any:
    return tf.constant([], dtype)


def _is_absent(tensor: Any) -> bool:
    return bool(tensor.shape == [0])


def _run(name: str, tensors: Sequence[Any], options: Options, **more_options: bool) -> Sequence[Any]:
    """Does what the wrapper that TensorFlow generates for one of its own ops does."""
    definition = op_def_registry.get(name)
    attributes = options._asdict() | more_options
    flat_attributes = tuple(item for pair in attributes.items() for item in pair)
    results: Sequence[Any]
    if tf.executing_eagerly():
        count = len(definition.output_arg)
        results = execute.execute(name, count, list(tensors), flat_attributes, context.context())
    else:
        arguments = {arg.name: tensor for arg, tensor in zip(definition.input_arg, tensors, strict=True)}
        results = op_def_library.apply_op(name, **arguments, **attributes)
        tensors = results[0].op.inputs
    if execute.must_record_gradient():
        execute.record_gradient(name, list(tensors), flat_attributes, list(results))
    return results


def _options_of(op: Any) -> Options:
    values = (op.get_attr(name) for name in Options._fields)
    return Options._make(value.decode() if isinstance(value, bytes) else value for value in values)


def _forward_gradient(op: Any, d_output: Any, d_h: Any, d_c: Any, _d_reserve: Any) -> list[Any]:
    inputs, options = list(op.inputs), _options_of(op)
    # `tf.gradients` needs no tape, so nothing told the forward op that a gradient would follow.
    *_, reserve = (
        op.outputs if op.get_attr("keep_reserve") else _run(_FORWARD, inputs, options, keep_reserve=True)
    )
    cotangents = [
        _absent() if cotangent is None else tf.convert_to_tensor(cotangent)
        for cotangent in (d_output, d_h, d_c if options.cell == "lstm" else None)
    ]
    gradients = _run(_BACKWARD, [*inputs, reserve, *cotangents], options)
    for gradient, tensor in zip(gradients, inputs, strict=False):
        gradient.set_shape(tensor.shape)
    return [*gradients, *_NO_GRADIENTS]


def _backward_gradient(op: Any, *d_gradients: Any) -> list[Any]:
    """Differentiates the layer's plain spelling twice. Few models need this, so it has no kernel."""
    # A tape tells its sources apart by identity, and one tensor may be given as several inputs.
    tensors = [None if _is_absent(tensor) else tf.identity(tensor) for tensor in op.inputs]
    inputs, cotangents = Inputs._make(tensors[:_INPUT_COUNT]), tensors[_INPUT_COUNT + 1 :]
    differentiable = list(inputs[:_DIFFERENTIABLE_COUNT])

    with tf.GradientTape(watch_accessed_variables=False) as outer:
        outer.watch(_present(differentiable + cotangents))
        with tf.GradientTape(watch_accessed_variables=False) as inner:
            inner.watch(_present(differentiable))
            results = plain_recurrent.recurrent(inputs, _options_of(op))
            first_order = _inner_product(results, cotangents)
        second_order = _inner_product(_gradients(inner, first_order, differentiable), d_gradients)
    gradients = _gradients(outer, second_order, differentiable + cotangents)
    d_reserve = None
    return [*gradients[:_DIFFERENTIABLE_COUNT], *_NO_GRADIENTS, d_reserve, *gradients[_DIFFERENTIABLE_COUNT:]]


def _present(tensors: Sequence[Any]) -> list[Any]:
    return [tensor for tensor in tensors if tensor is not None]


def _inner_product(left: Sequence[Any], right: Sequence[Any]) -> Any:
    pairs = [(a, b) for a, b in zip(left, right, strict=True) if a is not None and b is not None]
    return sum((tf.reduce_sum(a * tf.convert_to_tensor(b)) for a, b in pairs), tf.constant(0.0))


def _gradients(tape: Any, target: Any, sources: Sequence[Any]) -> list[Any]:
    """As `tape.gradient`, but a source may be None."""
    gradients = iter(tape.gradient(target, _present(sources)))
    return [None if source is None else next(gradients) for source in sources]


tf.RegisterGradient(_FORWARD)(_forward_gradient)
tf.RegisterGradient(_BACKWARD)(_backward_gradient)
