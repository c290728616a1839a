"""The fused recurrent op and its gradient, as the loop that stock TensorFlow would run."""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from wootz._tensorflow import plain_recurrent
from wootz._tensorflow.plain_recurrent import Inputs, Options
from wootz._verify.function import Node

Tensors = Sequence[Any]

RESERVE = len(Inputs._fields)  # Its place among the gradient's operands.
_DIFFERENTIABLE_COUNT = Inputs._fields.index("mask")

# The loops in each graph, by their operands and options, so that a gradient does not run its layer again.
_loops: "weakref.WeakKeyDictionary[Any, dict[Any, tuple[Inputs, Tensors]]]" = weakref.WeakKeyDictionary()


def forward(node: Node, operands: Tensors) -> Tensors:
    return _traced(_forward)(operands, _options(node))


def gradient(node: Node, operands: Tensors) -> Tensors:
    return _traced(_gradient)(operands[:RESERVE], operands[RESERVE + 1 :], _options(node))


def _options(node: Node) -> Options:
    return Options(
        cell=node.get("cell", "s").decode(),
        activation=node.get("activation", "s", b"tanh").decode(),
        recurrent_activation=node.get("recurrent_activation", "s", b"sigmoid").decode(),
        reverse=node.get("reverse", "b", False),
        sequences=node.get("sequences", "b", False),
        zero_masked=node.get("zero_masked", "b", False),
    )


def _traced(function: Callable[..., Tensors]) -> Callable[..., Tensors]:
    return _as_graph(function) if tf.executing_eagerly() else function


@functools.cache
def _as_graph(function: Callable[..., Tensors]) -> Callable[..., Tensors]:
    traced: Callable[..., Tensors] = tf.function(function, autograph=False)
    return traced


def _is_absent(tensor: Any) -> bool:
    if tensor.shape.rank is None:
        raise NotImplementedError("a recurrent layer's shapes are unknown in the graph")
    return bool(tensor.shape == [0])


def _loop(operands: Tensors, options: Options) -> tuple[Inputs, Tensors]:
    loops = _loops.setdefault(tf.compat.v1.get_default_graph(), {})
    key = (options, *(tensor.name for tensor in operands))
    if key not in loops:
        # One tensor may be given as several operands, each with a gradient of its own.
        inputs = Inputs._make(None if _is_absent(tensor) else tf.identity(tensor) for tensor in operands)
        loops[key] = inputs, plain_recurrent.recurrent(inputs, options)
    return loops[key]


def _forward(operands: Tensors, options: Options) -> Tensors:
    _, results = _loop(operands, options)
    return [tf.zeros([0]) if result is None else result for result in results]


def _gradient(operands: Tensors, cotangents: Tensors, options: Options) -> Tensors:
    inputs, results = _loop(operands, options)
    pairs = [pair for pair in zip(results, cotangents, strict=True) if not _is_absent(pair[1])]
    sources = inputs[:_DIFFERENTIABLE_COUNT]
    found = iter(
        tf.gradients(
            [result for result, _ in pairs],
            [source for source in sources if source is not None],
            [cotangent for _, cotangent in pairs],
            unconnected_gradients="zero",
        )
    )
    return [tf.zeros([0]) if source is None else tf.convert_to_tensor(next(found)) for source in sources]
