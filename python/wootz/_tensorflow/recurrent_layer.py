"""Spells a recurrent layer with the fused op. Keras 3 and tf-keras agree on all that is used here."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from wootz import _library
from wootz._tensorflow import private_function, recurrent_op, stand_in
from wootz._tensorflow.declining import DeclinedError, require_plain_runtime
from wootz._tensorflow.plain_recurrent import Inputs, Options

# A Keras's activation functions, each with the name that the op knows it by.
Activations = Sequence[tuple[Any, str]]
# Gives what stands for a weight in the graph that is being built.
Read = Callable[[Any], Any]


def _as_it_is(weight: Any) -> Any:
    return weight


def attempt(layer: Any, build: Callable[[], Any]) -> Any:
    """Returns what `build` does, or None if the op is not allowed here or `build` declines."""
    if stand_in.is_wanted():
        with contextlib.suppress(DeclinedError):
            return build()
        return None
    if not (tf.executing_eagerly() or private_function.is_being_traced()):
        return None  # The graph may be saved or given to XLA. If it is run, the plugin compiles Keras's loop.
    try:
        require_plain_runtime()
        return build()
    except DeclinedError as reason:
        _library.leave_to_tensorflow(type(layer).__name__, str(reason))
        return None


def is_stock(cell: Any, stock_calls: Mapping[Any, Any]) -> bool:
    """Returns whether calling the cell runs Keras's own arithmetic, and nothing else."""
    return (
        type(cell) in stock_calls
        and getattr(cell.call, "__func__", None) is stock_calls[type(cell)]
        and cell.built
        and cell.activity_regularizer is None
    )


def check_shapes(x: Any, mask: Any, cells: list[Any], states: list[list[Any]], lstm_class: type) -> None:
    """Leaves every misfit to Keras, which either broadcasts it or raises the error that users know."""
    if not isinstance(x, tf.Tensor) or x.shape.rank != 3 or 0 in x.shape.as_list():
        raise DeclinedError("its input is not one dense, non-empty [batch, time, features] tensor")
    batch, steps, features = x.shape
    fits = len(cells) == len(states) and (mask is None or _has_shape(mask, batch, steps))
    for cell, state in zip(cells, states, strict=False):
        for dtype in (cell.compute_dtype, cell.variable_dtype, x.dtype.name):
            if dtype != "float32":
                raise DeclinedError(f"it works on {dtype}, not float32")
        fits = (
            fits
            and features in (None, cell.kernel.shape[0])
            and len(state) == (2 if isinstance(cell, lstm_class) else 1)
            and all(_has_shape(tensor, batch, cell.units) for tensor in state)
        )
        features = cell.units
    if not fits:
        raise DeclinedError("the shapes of its input, mask and states do not match exactly")


def _has_shape(value: Any, *shape: int | None) -> bool:
    if not (tf.is_tensor(value) or isinstance(value, np.ndarray)):
        return False
    actual = tf.TensorShape(value.shape)
    return bool(actual.rank == len(shape) and actual.is_compatible_with(shape))


def plan(
    cell: Any, kind: str, state: list[Any], activations: Activations, read: Read = _as_it_is
) -> tuple[Inputs, Options]:
    """Returns what the cell decides about the op, but for dropout. `kind` is "lstm", "gru" or "simple"."""
    is_gated = kind != "simple"
    options = Options(
        cell="gru_reset_before" if kind == "gru" and not cell.reset_after else kind,
        activation=_name_of(cell.activation, activations),
        recurrent_activation=_name_of(cell.recurrent_activation, activations) if is_gated else "linear",
        reverse=False,
        sequences=False,
        zero_masked=False,
    )
    input_bias, recurrent_bias = read(cell.bias) if cell.use_bias else None, None
    if options.cell == "gru" and input_bias is not None:
        input_bias, recurrent_bias = tf.unstack(tf.convert_to_tensor(input_bias))
    inputs = Inputs(
        x=None,
        kernel=read(cell.kernel),
        recurrent_kernel=read(cell.recurrent_kernel),
        input_bias=input_bias,
        recurrent_bias=recurrent_bias,
        h0=state[0],
        c0=state[1] if kind == "lstm" else None,
        mask=None,
        input_dropout=None,
        recurrent_dropout=None,
    )
    return inputs, options


def _name_of(function: Any, activations: Activations) -> str:
    for known, name in activations:
        if function is known:
            return name
    title = getattr(function, "__name__", type(function).__name__)
    raise DeclinedError(f"its activation {title} has no kernel")


def emit(layer: Any, x: Any, mask: Any, plans: list[tuple[Inputs, Options]]) -> tuple[Any, Any, list[Any]]:
    """Runs the cells one after another, and returns the last output, all outputs, and the flat states."""
    if mask is not None and layer.unroll and layer.go_backwards and layer.zero_output_for_mask:
        # Keras then zeroes the outputs by the mask as it was before it was reversed.
        raise DeclinedError("it is unrolled backwards, and zeroes its masked outputs")
    mask = None if mask is None else tf.cast(mask, tf.bool)
    reverse = bool(layer.go_backwards)
    final_states = []
    for depth, (inputs, options) in enumerate(plans, start=1):
        top = depth == len(plans)
        options = options._replace(
            reverse=reverse,
            sequences=bool(layer.return_sequences) or not top,
            zero_masked=bool(layer.zero_output_for_mask),
        )
        x, h, c = recurrent_op.recurrent(inputs._replace(x=x, mask=mask), options)
        final_states += [h] if inputs.c0 is None else [h, c]
        if reverse and not top:
            # The next cell gets these outputs in the order in which they were made.
            reverse, mask = False, None if mask is None else tf.reverse(mask, [1])

    last_output, outputs = (x[:, -1], x) if layer.return_sequences else (x, tf.expand_dims(x, 1))
    return last_output, outputs, final_states
