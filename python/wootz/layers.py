"""Layers, with Keras's defaults and layouts.

Sequences are [batch, steps, features], and images are [batch, height, width, channels]. Each layer makes its
own weights, named as "NAME/kernel". A name serves once in a graph; with none, a layer gets one such as
"dense_2". Dropout and batch norm know whether the model trains or predicts.
"""

from collections.abc import Sequence
from typing import NamedTuple

from wootz import _arguments, _native
from wootz._arguments import choice, pair
from wootz._graph import Value, handle, optional_handle

__all__ = [
    "Recurrence",
    "attention",
    "batch_norm",
    "conv",
    "dense",
    "dropout",
    "embedding",
    "group_norm",
    "layer_norm",
    "pool",
    "recurrent",
]


def dense(
    x: Value, units: int, activation: str | None = None, *, bias: bool = True, name: str | None = None
) -> Value:
    return Value(
        _native.dense(handle(x, "x"), units, _arguments.activation(activation), name or "", bool(bias))
    )


def embedding(ids: Value, vocabulary: int, size: int, *, name: str | None = None) -> Value:
    return Value(_native.embedding(handle(ids, "ids"), vocabulary, size, name or ""))


def dropout(x: Value, rate: float) -> Value:
    return Value(_native.dropout(handle(x, "x"), rate))


def batch_norm(x: Value, *, momentum: float = 0.99, epsilon: float = 1e-3, name: str | None = None) -> Value:
    """Over the last axis. While it is frozen, it trains with its moving averages, and keeps them."""
    return Value(_native.batch_norm(handle(x, "x"), name or "", momentum, epsilon))


def layer_norm(x: Value, *, epsilon: float = 1e-3, name: str | None = None) -> Value:
    return Value(_native.layer_norm(handle(x, "x"), name or "", epsilon))


def group_norm(x: Value, groups: int, *, epsilon: float = 1e-3, name: str | None = None) -> Value:
    return Value(_native.group_norm(handle(x, "x"), groups, name or "", epsilon))


def conv(
    x: Value,
    filters: int,
    size: int | Sequence[int],
    activation: str | None = None,
    *,
    strides: int | Sequence[int] = 1,
    padding: str = "valid",
    dilations: int | Sequence[int] = 1,
    groups: int = 1,
    bias: bool = True,
    transposed: bool = False,
    name: str | None = None,
) -> Value:
    """Of images or of sequences. As many groups as there are channels make it depthwise.

    The padding is Keras's "valid" or "same", or "symmetric": half the window's reach at both ends.
    """
    return Value(
        _native.conv(
            handle(x, "x"),
            filters,
            pair(size, "size"),
            _arguments.activation(activation),
            pair(strides, "strides"),
            choice(_native.Padding, padding, "padding"),
            pair(dilations, "dilations"),
            groups,
            bool(bias),
            bool(transposed),
            name or "",
        )
    )


def pool(
    x: Value,
    reduction: str = "max",
    size: int | Sequence[int] = 2,
    *,
    strides: int | Sequence[int] | None = None,
    padding: str = "valid",
) -> Value:
    """By "max", or by "mean", which does not count the padding. The strides default to the size."""
    how, edges = (
        choice(_native.Reduction, reduction, "reduction"),
        choice(_native.Padding, padding, "padding"),
    )
    window = pair(size, "size")
    steps = window if strides is None else pair(strides, "strides")
    return Value(_native.pool(how, handle(x, "x"), window, steps, edges))


def attention(
    x: Value,
    heads: int,
    head_size: int,
    *,
    context: Value | None = None,
    mask: Value | None = None,
    causal: bool = False,
    dropout: float = 0,
    name: str | None = None,
) -> Value:
    """Multi-head attention of `x` to `context`, or to itself.

    The mask is true where attention is allowed: [batch, context's steps], or [batch, steps, context's steps].
    """
    others = optional_handle(context, "context"), optional_handle(mask, "mask")
    return Value(
        _native.attention(handle(x, "x"), heads, head_size, bool(causal), dropout, *others, name or "")
    )


class Recurrence(NamedTuple):
    """A recurrent layer's output, and its last states. Only an LSTM has `c`."""

    y: Value
    h: Value
    c: Value | None


def recurrent(
    x: Value,
    cell: str,
    units: int,
    *,
    sequences: bool = False,
    direction: str = "forward",
    mask: Value | None = None,
    h: Value | None = None,
    c: Value | None = None,
    activation: str | None = "tanh",
    gate_activation: str | None = "sigmoid",
    dropout: float = 0,
    recurrent_dropout: float = 0,
    name: str | None = None,
) -> Recurrence:
    """An "lstm", a "gru" or a "simple_rnn", which goes "forward", "backward" or is "bidirectional".

    `y` is the last step's output, or with `sequences` every step's. The mask is bool [batch, steps]: a false
    step keeps the states, and has zeros in a sequence of outputs. `h` and `c` are the first states.
    """
    options = _native.RecurrentOptions(
        choice(_native.Cell, cell, "cell"),
        units,
        choice(_native.Direction, direction, "direction"),
        _arguments.activation(activation),
        _arguments.activation(gate_activation, "gate_activation"),
        dropout,
        recurrent_dropout,
        bool(sequences),
    )
    others = optional_handle(mask, "mask"), optional_handle(h, "h"), optional_handle(c, "c")
    y, last_h, last_c = _native.recurrent(options, handle(x, "x"), *others, name or "")
    return Recurrence(Value(y), Value(last_h), None if last_c is None else Value(last_c))
