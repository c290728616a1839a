"""What the fused recurrent op computes, spelled in TensorFlow's own ops."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "elu": tf.nn.elu,
    "exponential": tf.exp,
    "gelu": tf.nn.gelu,
    "hard_sigmoid": lambda x: tf.nn.relu6(x + 3.0) / 6.0,
    "leaky_relu": tf.nn.leaky_relu,
    "linear": tf.identity,
    "mish": lambda x: x * tf.tanh(tf.nn.softplus(x)),
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "selu": tf.nn.selu,
    "sigmoid": tf.sigmoid,
    "silu": lambda x: x * tf.sigmoid(x),
    "softplus": tf.nn.softplus,
    "softsign": lambda x: x / (1.0 + tf.abs(x)),
    "tanh": tf.tanh,
}

GATE_COUNTS = {"lstm": 4, "gru": 3, "gru_reset_before": 3, "simple": 1}


class Inputs(NamedTuple):
    """The op's inputs, in order, for a batch of B rows, T steps, I features, H units and G gates."""

    x: Any  # [B, T, I]
    kernel: Any  # [I, G * H]
    recurrent_kernel: Any  # [H, G * H]
    input_bias: Any  # [G * H] or None
    recurrent_bias: Any  # [G * H] or None
    h0: Any  # [B, H]
    c0: Any  # [B, H] for an LSTM, else None
    mask: Any  # [B, T] or None; indexed like x, whatever the direction
    input_dropout: Any  # [1 or G, B, I] or None
    recurrent_dropout: Any  # [1 or G, B, H] or None


class Options(NamedTuple):
    """The op's attributes."""

    cell: str
    activation: str
    recurrent_activation: str
    reverse: bool
    sequences: bool
    zero_masked: bool


def recurrent(inputs: Inputs, options: Options) -> tuple[Any, Any, Any]:
    """Returns the output, the last h, and the last c or None."""
    x = tf.transpose(inputs.x, [1, 0, 2])
    live = tf.ones(tf.shape(x)[:2], tf.bool) if inputs.mask is None else tf.transpose(inputs.mask)
    if options.reverse:
        x, live = x[::-1], live[::-1]
    zeros = tf.zeros_like(inputs.h0)

    def step(before: tuple[Any, Any, Any], now: tuple[Any, Any]) -> tuple[Any, ...]:
        (output, h, c), (x_now, live_now) = before, now
        new_h, new_c = _cell(inputs, options, x_now, h, c)
        choices = ((new_h, zeros if options.zero_masked else output), (new_h, h), (new_c, c))
        return tuple(tf.ensure_shape(tf.where(live_now[:, None], *pair), zeros.shape) for pair in choices)

    c0 = zeros if inputs.c0 is None else tf.ensure_shape(inputs.c0, zeros.shape)
    outputs, h, c = tf.scan(step, (x, live), (zeros, inputs.h0, c0))
    output = tf.transpose(outputs, [1, 0, 2]) if options.sequences else outputs[-1]
    return output, h[-1], None if inputs.c0 is None else c[-1]


def _cell(inputs: Inputs, options: Options, x: Any, h: Any, c: Any) -> tuple[Any, Any]:
    count = GATE_COUNTS[options.cell]
    activate, gate = ACTIVATIONS[options.activation], ACTIVATIONS[options.recurrent_activation]

    def product(value: Any, kernel: Any, bias: Any, dropout: Any, index: int) -> Any:
        if dropout is not None:
            value = value * dropout[index % dropout.shape[0]]
        result = value @ tf.split(kernel, count, axis=1)[index]
        return result if bias is None else result + tf.split(bias, count)[index]

    def from_x(index: int) -> Any:
        return product(x, inputs.kernel, inputs.input_bias, inputs.input_dropout, index)

    def from_h(index: int, state: Any = h) -> Any:
        return product(state, inputs.recurrent_kernel, inputs.recurrent_bias, inputs.recurrent_dropout, index)

    if options.cell == "simple":
        return activate(from_x(0) + from_h(0)), c
    if options.cell == "lstm":
        admit, forget, candidate, emit = (from_x(index) + from_h(index) for index in range(count))
        c = gate(forget) * c + gate(admit) * activate(candidate)
        return gate(emit) * activate(c), c

    update, reset = (gate(from_x(index) + from_h(index)) for index in range(2))
    candidate = from_x(2) + (reset * from_h(2) if options.cell == "gru" else from_h(2, reset * h))
    # A Keras that draws one mask for all gates drops the state itself, so also where it is carried over.
    if inputs.recurrent_dropout is not None and inputs.recurrent_dropout.shape[0] == 1:
        h = h * inputs.recurrent_dropout[0]
    return update * h + (1.0 - update) * activate(candidate), c
