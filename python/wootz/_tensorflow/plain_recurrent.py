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
    """Returns the output, the last h, and the last c or None.

    It does the work that Keras's own loop does and no more, since `wootz verify` times it as stock's.
    """
    x = tf.transpose(inputs.x, [1, 0, 2])
    live = None if inputs.mask is None else tf.transpose(inputs.mask)
    if options.reverse:
        x, live = x[::-1], None if live is None else live[::-1]
    steps = tf.shape(x)[0]
    rows = tf.TensorArray(x.dtype, steps, element_shape=x.shape[1:]).unstack(x)
    zeros = tf.zeros_like(inputs.h0)

    def step(time: Any, outputs: Any, output: Any, h: Any, c: Any) -> tuple[Any, ...]:
        new_h, new_c = _cell(inputs, options, rows.read(time), h, c)
        new = [new_h, new_h, new_c]
        if live is not None:
            old = [zeros if options.zero_masked else output, h, c]
            new = [tf.where(live[time, :, None], *pair) for pair in zip(new, old, strict=True)]
        if options.sequences:
            outputs = outputs.write(time, new[0])
        return time + 1, outputs, *(tf.ensure_shape(each, zeros.shape) for each in new)

    outputs = tf.TensorArray(x.dtype, steps, element_shape=zeros.shape) if options.sequences else ()
    c0 = zeros if inputs.c0 is None else tf.ensure_shape(inputs.c0, zeros.shape)
    _, outputs, output, h, c = tf.while_loop(
        lambda time, *_: time < steps, step, (0, outputs, zeros, inputs.h0, c0), maximum_iterations=steps
    )
    if options.sequences:
        output = tf.transpose(outputs.stack(), [1, 0, 2])
    return output, h, None if inputs.c0 is None else c


def _products(value: Any, kernel: Any, bias: Any, dropout: Any, gates: range, count: int) -> list[Any]:
    """Returns what the value gives to each of some of the `count` gates, by as few products as can be."""
    if dropout is not None and dropout.shape[0] > 1:
        alone = [range(gate, gate + 1) for gate in gates]
        return [_products(value * dropout[gate[0]], kernel, bias, None, gate, count)[0] for gate in alone]
    if len(gates) < count:
        units = tf.shape(kernel)[1] // count
        columns = slice(gates.start * units, gates.stop * units)
        kernel, bias = kernel[:, columns], None if bias is None else bias[columns]
    result = (value if dropout is None else value * dropout[0]) @ kernel
    return list(tf.split(result if bias is None else result + bias, len(gates), axis=1))


def _cell(inputs: Inputs, options: Options, x: Any, h: Any, c: Any) -> tuple[Any, Any]:
    count = GATE_COUNTS[options.cell]
    activate, gate = ACTIVATIONS[options.activation], ACTIVATIONS[options.recurrent_activation]
    from_x = _products(x, inputs.kernel, inputs.input_bias, inputs.input_dropout, range(count), count)

    def multiply(state: Any, gates: range) -> list[Any]:
        return _products(
            state, inputs.recurrent_kernel, inputs.recurrent_bias, inputs.recurrent_dropout, gates, count
        )

    from_h = multiply(h, range(2 if options.cell == "gru_reset_before" else count))
    if options.cell == "simple":
        return activate(from_x[0] + from_h[0]), c
    if options.cell == "lstm":
        admit, forget, candidate, emit = (a + b for a, b in zip(from_x, from_h, strict=True))
        c = gate(forget) * c + gate(admit) * activate(candidate)
        return gate(emit) * activate(c), c

    update, reset = (gate(from_x[index] + from_h[index]) for index in range(2))
    candidate = from_x[2] + (
        reset * from_h[2] if options.cell == "gru" else multiply(reset * h, range(2, 3))[0]
    )
    # A Keras that draws one mask for all gates drops the state itself, so also where it is carried over.
    if inputs.recurrent_dropout is not None and inputs.recurrent_dropout.shape[0] == 1:
        h = h * inputs.recurrent_dropout[0]
    return update * h + (1.0 - update) * activate(candidate), c
