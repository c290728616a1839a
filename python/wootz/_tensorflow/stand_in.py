"""Marks a recurrent layer in a graph that is only converted, and never run. That needs no plugin."""

import weakref
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from wootz._tensorflow.functions import current_graph
from wootz._tensorflow.plain_recurrent import Options

# The stand-in is an IdentityN of the op's results and then its inputs, with these before its options' names.
RESULT_COUNT = 3
PREFIX = "_wootz_recurrent_"

_graphs: "weakref.WeakSet[Any]" = weakref.WeakSet()


def want_in(graph: Any) -> None:
    _graphs.add(graph)


def is_wanted() -> bool:
    return current_graph() in _graphs


def recurrent(tensors: Sequence[Any], options: Options) -> Sequence[Any]:
    """Returns the output and the last h and c, of unknown shapes."""
    unknown = tf.raw_ops.PlaceholderWithDefault(input=0.0, shape=None)
    results: Sequence[Any] = tf.identity_n([unknown] * RESULT_COUNT + list(tensors))[:RESULT_COUNT]
    for name, value in options._asdict().items():
        field = {"s": value.encode()} if isinstance(value, str) else {"b": value}
        results[0].op._set_attr(PREFIX + name, tf.compat.v1.AttrValue(**field))
    return results
