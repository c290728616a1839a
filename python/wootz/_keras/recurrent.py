"""Has Keras's recurrent layers emit one fused op in place of their loop over time."""

import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.layers import RNN, GRUCell, LSTMCell, SimpleRNNCell, StackedRNNCells
from tensorflow.python.eager import context

from wootz import _library
from wootz._keras.patching import Function, Patch, require_known_options, wrap
from wootz._tensorflow import private_function, recurrent_op
from wootz._tensorflow.plain_recurrent import ACTIVATIONS, Inputs, Options

_CELL_OPTIONS = """
    units activation recurrent_activation use_bias unit_forget_bias reset_after dropout recurrent_dropout seed
    kernel_initializer recurrent_initializer bias_initializer kernel_regularizer recurrent_regularizer
    bias_regularizer kernel_constraint recurrent_constraint bias_constraint kwargs
"""
_LAYER_OPTIONS = "cell return_sequences return_state go_backwards stateful unroll zero_output_for_mask kwargs"

_STOCK_CALLS = {
    cell_class: cell_class.call for cell_class in (LSTMCell, GRUCell, SimpleRNNCell, StackedRNNCells)
}


class _DeclinedError(Exception):
    """The layer is left to Keras; the message says why."""


def patches() -> list[Patch]:
    require_known_options(RNN, _LAYER_OPTIONS)
    for cell_class in (LSTMCell, GRUCell, SimpleRNNCell):
        require_known_options(cell_class, _CELL_OPTIONS)
    # LSTM and GRU come to this method after their own, which deals with cuDNN and `use_cudnn=True`.
    return [wrap(RNN, "inner_loop", "self sequences initial_state mask training", _wrap_inner_loop)]


def _wrap_inner_loop(stock: Function) -> Function:
    # Autograph, which converts all that a user's `tf.function` calls, must still see the stock loop.
    def inner_loop(self: Any, sequences: Any, initial_state: Any, mask: Any, training: Any = False) -> Any:
        results = _try_fused_loop(self, sequences, initial_state, mask, training)
        if results is None:
            return stock(self, sequences, initial_state, mask, training)
        return results

    return inner_loop


@tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
def _try_fused_loop(layer: Any, x: Any, initial_state: Any, mask: Any, training: Any) -> Any:
    graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
    if getattr(graph, "name", "").startswith("scratch_graph"):
        return None  # Keras is only working out shapes, and this graph never runs.
    try:
        if tf.config.get_visible_devices("GPU"):
            raise _DeclinedError("TensorFlow drives a GPU")
        if context.context().op_callbacks:
            raise _DeclinedError("a debugger watches each op")
        if graph is not None and not private_function.is_private(graph):
            raise _DeclinedError("it is traced outside fit, evaluate and predict, or for XLA or an export")
        return _fused_loop(layer, x, initial_state, mask, training)
    except _DeclinedError as reason:
        _library.leave_to_tensorflow(type(layer).__name__, str(reason))
        return None


def _fused_loop(layer: Any, x: Any, initial_state: Any, mask: Any, training: Any) -> tuple[Any, Any, Any]:
    """Returns what `inner_loop` does: the last output, all outputs, and the states."""
    initial_state = list(initial_state) if keras.tree.is_nested(initial_state) else [initial_state]
    stacked = _is_stock(layer.cell) and type(layer.cell) is StackedRNNCells
    cells, states = (layer.cell.cells, initial_state) if stacked else ([layer.cell], [initial_state])
    states = [keras.tree.flatten(state) for state in states]
    _check_layer(layer, mask, training)
    _check_shapes(x, mask, cells, states)
    # Every cell is examined before the first op is emitted.
    plans = [_plan(cell, state, training) for cell, state in zip(cells, states, strict=True)]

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
    return last_output, outputs, tuple(keras.tree.pack_sequence_as(initial_state, final_states))


def _is_stock(cell: Any) -> bool:
    """Returns whether calling the cell runs Keras's own arithmetic, and nothing else."""
    return (
        type(cell) in _STOCK_CALLS
        and getattr(cell.call, "__func__", None) is _STOCK_CALLS[type(cell)]
        and cell.built
        and cell.activity_regularizer is None
    )


def _check_layer(layer: Any, mask: Any, training: Any) -> None:
    if not isinstance(training, bool | int | np.bool_ | None):
        raise _DeclinedError("`training` is not a plain boolean")
    if mask is not None and layer.unroll and layer.go_backwards and layer.zero_output_for_mask:
        # Keras then zeroes the outputs by the mask as it was before it was reversed.
        raise _DeclinedError("it is unrolled backwards, and zeroes its masked outputs")
    if type(layer.cell) is StackedRNNCells and len(layer.cell.cells) < 2:
        # Keras nests the states of such a stack in a way that depends on the mask and on `unroll`.
        raise _DeclinedError("its stack has only one cell")
    if type(layer.cell) is StackedRNNCells and layer.cell.compute_dtype != "float32":
        raise _DeclinedError(f"it computes in {layer.cell.compute_dtype}, not float32")


def _check_shapes(x: Any, mask: Any, cells: list[Any], states: list[list[Any]]) -> None:
    """Leaves every misfit to Keras, which either broadcasts it or raises the error that users know."""
    if not isinstance(x, tf.Tensor) or x.shape.rank != 3 or 0 in x.shape.as_list():
        raise _DeclinedError("its input is not one dense, non-empty [batch, time, features] tensor")
    batch, steps, features = x.shape
    fits = len(cells) == len(states) and (mask is None or _has_shape(mask, batch, steps))
    for cell, state in zip(cells, states, strict=False):
        if not _is_stock(cell):
            raise _DeclinedError(f"its cell, a {type(cell).__name__}, is not one of Keras's own, unchanged")
        for dtype in (cell.compute_dtype, cell.variable_dtype, x.dtype.name):
            if dtype != "float32":
                raise _DeclinedError(f"it works on {dtype}, not float32")
        fits = (
            fits
            and features in (None, cell.kernel.shape[0])
            and len(state) == (2 if type(cell) is LSTMCell else 1)
            and all(_has_shape(tensor, batch, cell.units) for tensor in state)
        )
        features = cell.units
    if not fits:
        raise _DeclinedError("the shapes of its input, mask and states do not match exactly")


def _has_shape(value: Any, *shape: int | None) -> bool:
    if not (tf.is_tensor(value) or isinstance(value, np.ndarray)):
        return False
    actual = tf.TensorShape(value.shape)
    return bool(actual.rank == len(shape) and actual.is_compatible_with(shape))


def _plan(cell: Any, state: list[Any], training: bool) -> tuple[Inputs, Options]:
    """Returns all about the op that the cell decides."""
    gated = type(cell) is not SimpleRNNCell
    kind = {LSTMCell: "lstm", GRUCell: "gru", SimpleRNNCell: "simple"}[type(cell)]
    if kind == "gru" and not cell.reset_after:
        kind = "gru_reset_before"
    options = Options(
        cell=kind,
        activation=_activation_name(cell.activation),
        recurrent_activation=_activation_name(cell.recurrent_activation) if gated else "linear",
        reverse=False,
        sequences=False,
        zero_masked=False,
    )

    # `RNN.call` has drawn the masks, and so advanced the seed, whether or not they are used.
    input_dropout = _dropout_masks(cell, "_dropout_mask", cell.dropout, training)
    recurrent_dropout = _dropout_masks(cell, "_recurrent_dropout_mask", cell.recurrent_dropout, training)
    if gated and recurrent_dropout is not None and recurrent_dropout.shape[0] == 1 and _has_mask_per_gate():
        raise _DeclinedError("its recurrent dropout was set after it was made")

    input_bias, recurrent_bias = cell.bias if cell.use_bias else None, None
    if kind == "gru" and input_bias is not None:
        input_bias, recurrent_bias = tf.unstack(tf.convert_to_tensor(input_bias))
    inputs = Inputs(
        x=None,
        kernel=cell.kernel,
        recurrent_kernel=cell.recurrent_kernel,
        input_bias=input_bias,
        recurrent_bias=recurrent_bias,
        h0=state[0],
        c0=state[1] if kind == "lstm" else None,
        mask=None,
        input_dropout=input_dropout,
        recurrent_dropout=recurrent_dropout,
    )
    return inputs, options


def _activation_name(function: Any) -> str:
    for name in ACTIVATIONS:
        if function is getattr(keras.activations, name, NotImplemented):
            return name
    raise _DeclinedError(
        f"its activation {getattr(function, '__name__', type(function).__name__)} has no kernel"
    )


def _dropout_masks(cell: Any, attribute: str, rate: float, training: bool) -> Any:
    """Returns the one mask for all gates, or the mask of each gate, along a new first axis."""
    if not training or rate <= 0:
        return None
    masks = getattr(cell, attribute, None)
    if masks is None or rate >= 1:
        raise _DeclinedError("its dropout masks were not drawn in the usual way")
    return tf.stack(keras.tree.flatten(masks))


@functools.cache
def _has_mask_per_gate() -> bool:
    """Returns whether this Keras gives a gated cell with recurrent dropout a mask for each gate."""
    # Seeds and plain initializers keep the probe from drawing on the user's random numbers.
    zeros = {"kernel_initializer": "zeros", "recurrent_initializer": "zeros"}
    with tf.init_scope():
        cell = LSTMCell(1, recurrent_dropout=0.5, seed=0, name="probe", **zeros)
        return bool(keras.tree.is_nested(cell.get_recurrent_dropout_mask(tf.ones([1, 1]))))
