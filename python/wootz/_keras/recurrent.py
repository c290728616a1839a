"""Has Keras's recurrent layers emit one fused op in place of their loop over time."""

import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.layers import RNN, GRUCell, LSTMCell, SimpleRNNCell, StackedRNNCells

from wootz._patching import Function, Patch, require_known_options, wrap
from wootz._tensorflow import recurrent_layer
from wootz._tensorflow.declining import DeclinedError
from wootz._tensorflow.plain_recurrent import ACTIVATIONS, Inputs, Options

_CELL_OPTIONS = """
    units activation recurrent_activation use_bias unit_forget_bias reset_after dropout recurrent_dropout seed
    kernel_initializer recurrent_initializer bias_initializer kernel_regularizer recurrent_regularizer
    bias_regularizer kernel_constraint recurrent_constraint bias_constraint kwargs
"""
_LAYER_OPTIONS = "cell return_sequences return_state go_backwards stateful unroll zero_output_for_mask kwargs"

_ACTIVATIONS = [(getattr(keras.activations, name, NotImplemented), name) for name in ACTIVATIONS]
_STOCK_CALLS = {
    cell_class: cell_class.call for cell_class in (LSTMCell, GRUCell, SimpleRNNCell, StackedRNNCells)
}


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
    return recurrent_layer.attempt(layer, lambda: _fused_loop(layer, x, initial_state, mask, training))


def _fused_loop(layer: Any, x: Any, initial_state: Any, mask: Any, training: Any) -> tuple[Any, Any, Any]:
    """Returns what `inner_loop` does: the last output, all outputs, and the states."""
    initial_state = list(initial_state) if keras.tree.is_nested(initial_state) else [initial_state]
    stacked = recurrent_layer.is_stock(layer.cell, _STOCK_CALLS) and type(layer.cell) is StackedRNNCells
    cells, states = (layer.cell.cells, initial_state) if stacked else ([layer.cell], [initial_state])
    states = [keras.tree.flatten(state) for state in states]
    _check_layer(layer, training)
    for cell in cells:
        if not recurrent_layer.is_stock(cell, _STOCK_CALLS):
            raise DeclinedError(f"its cell, a {type(cell).__name__}, is not one of Keras's own, unchanged")
    recurrent_layer.check_shapes(x, mask, cells, states, lstm_class=LSTMCell)
    # Every cell is examined before the first op is emitted.
    plans = [_plan(cell, state, training) for cell, state in zip(cells, states, strict=True)]

    last_output, outputs, final_states = recurrent_layer.emit(layer, x, mask, plans)
    return last_output, outputs, tuple(keras.tree.pack_sequence_as(initial_state, final_states))


def _check_layer(layer: Any, training: Any) -> None:
    if not isinstance(training, bool | int | np.bool_ | None):
        raise DeclinedError("`training` is not a plain boolean")
    if type(layer.cell) is StackedRNNCells and len(layer.cell.cells) < 2:
        # Keras nests the states of such a stack in a way that depends on the mask and on `unroll`.
        raise DeclinedError("its stack has only one cell")
    if type(layer.cell) is StackedRNNCells and layer.cell.compute_dtype != "float32":
        raise DeclinedError(f"it computes in {layer.cell.compute_dtype}, not float32")


def _plan(cell: Any, state: list[Any], training: bool) -> tuple[Inputs, Options]:
    """Returns all about the op that the cell decides."""
    gated = type(cell) is not SimpleRNNCell
    kind = {LSTMCell: "lstm", GRUCell: "gru", SimpleRNNCell: "simple"}[type(cell)]
    inputs, options = recurrent_layer.plan(cell, kind, state, _ACTIVATIONS)

    # `RNN.call` has drawn the masks, and so advanced the seed, whether or not they are used.
    input_dropout = _dropout_masks(cell, "_dropout_mask", cell.dropout, training)
    recurrent_dropout = _dropout_masks(cell, "_recurrent_dropout_mask", cell.recurrent_dropout, training)
    if gated and recurrent_dropout is not None and recurrent_dropout.shape[0] == 1 and _has_mask_per_gate():
        raise DeclinedError("its recurrent dropout was set after it was made")

    return inputs._replace(input_dropout=input_dropout, recurrent_dropout=recurrent_dropout), options


def _dropout_masks(cell: Any, attribute: str, rate: float, training: bool) -> Any:
    """Returns the one mask for all gates, or the mask of each gate, along a new first axis."""
    if not training or rate <= 0:
        return None
    masks = getattr(cell, attribute, None)
    if masks is None or rate >= 1:
        raise DeclinedError("its dropout masks were not drawn in the usual way")
    return tf.stack(keras.tree.flatten(masks))


@functools.cache
def _has_mask_per_gate() -> bool:
    """Returns whether this Keras gives a gated cell with recurrent dropout a mask for each gate."""
    # Seeds and plain initializers keep the probe from drawing on the user's random numbers.
    zeros = {"kernel_initializer": "zeros", "recurrent_initializer": "zeros"}
    with tf.init_scope():
        cell = LSTMCell(1, recurrent_dropout=0.5, seed=0, name="probe", **zeros)
        return bool(keras.tree.is_nested(cell.get_recurrent_dropout_mask(tf.ones([1, 1]))))
