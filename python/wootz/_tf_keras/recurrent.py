"""Has tf-keras's recurrent layers emit one fused op in place of their loop over time.

Every layer comes to `backend.rnn` at last, which is not told whose loop it builds; so `call` leaves a note.
"""

import contextvars
import functools
import types
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.python.autograph.impl import api as autograph
from tf_keras.src import activations, backend
from tf_keras.src.layers.rnn import gru, gru_v1, lstm, lstm_v1
from tf_keras.src.layers.rnn.base_rnn import RNN
from tf_keras.src.layers.rnn.simple_rnn import SimpleRNNCell
from tf_keras.src.layers.rnn.stacked_rnn_cells import StackedRNNCells

from wootz._patching import Function, Patch, wrap
from wootz._tensorflow import private_function, recurrent_layer, session_graph, stand_in
from wootz._tensorflow.declining import DeclinedError
from wootz._tensorflow.plain_recurrent import GATE_COUNTS, Inputs, Options

_CALL = "self inputs mask training initial_state"
_LOOP = """
    step_function inputs initial_states go_backwards mask constants unroll input_length time_major
    zero_output_for_mask return_all_outputs
"""
_SELECTION = "kernel recurrent_kernel bias mask time_major go_backwards sequence_lengths zero_output_for_mask"

_KINDS = {
    lstm.LSTMCell: "lstm",
    lstm_v1.LSTMCell: "lstm",
    gru.GRUCell: "gru",
    gru_v1.GRUCell: "gru",
    SimpleRNNCell: "simple",
}
_STOCK_CALLS = {cell_class: cell_class.call for cell_class in (*_KINDS, StackedRNNCells)}
# tf-keras's hard_sigmoid is steeper than Keras 3's, which is the one that the op has.
_SAME_NAMES = "elu exponential gelu linear mish relu selu sigmoid softplus softsign tanh"
_ACTIVATIONS = [
    *((getattr(activations, name), name) for name in _SAME_NAMES.split()),
    (activations.swish, "silu"),
    (tf.sigmoid, "sigmoid"),
    (tf.tanh, "tanh"),
]


class _Call(NamedTuple):
    layer: Any
    training: Any
    # LSTM and GRU with cuDNN's options apply dropout before the loop, and do not call their cell.
    calls_cell: bool


_call: contextvars.ContextVar[_Call | None] = contextvars.ContextVar("call", default=None)


def patches() -> list[Patch]:
    return [
        wrap(RNN, "call", f"{_CALL} constants", _wrap_general_call),
        wrap(lstm.LSTM, "call", _CALL, _wrap_gated_call),
        wrap(gru.GRU, "call", _CALL, _wrap_gated_call),
        wrap(
            lstm,
            "lstm_with_backend_selection",
            f"inputs init_h init_c {_SELECTION} return_sequences",
            functools.partial(_wrap_selection, lstm.standard_lstm),
        ),
        wrap(
            gru,
            "gru_with_backend_selection",
            f"inputs init_h {_SELECTION} return_sequences",
            functools.partial(_wrap_selection, gru.standard_gru),
        ),
        wrap(backend, "rnn", _LOOP, _wrap_loop),
        *session_graph.patches(),
    ]


# Keras reads the signature of `call`, so these two spell it out.
def _wrap_general_call(stock: Function) -> Function:
    def call(
        self: Any,
        inputs: Any,
        mask: Any = None,
        training: Any = None,
        initial_state: Any = None,
        constants: Any = None,
    ) -> Any:
        note = _Call(self, training, calls_cell=True)
        return _with_note(note, stock, self, inputs, mask, training, initial_state, constants)

    return call


def _wrap_gated_call(stock: Function) -> Function:
    def call(
        self: Any, inputs: Any, mask: Any = None, training: Any = None, initial_state: Any = None
    ) -> Any:
        note = _Call(self, training, calls_cell=not self._could_use_gpu_kernel)
        return _with_note(note, stock, self, inputs, mask, training, initial_state)

    return call


def _with_note(note: _Call | None, function: Function, *args: Any, **kwargs: Any) -> Any:
    token = _call.set(note)
    try:
        return function(*args, **kwargs)
    finally:
        _call.reset(token)


def _wrap_selection(standard: Function, stock: Function) -> Function:
    """Keras wraps the loop in a function that cuDNN may replace. A private graph runs on the CPU."""

    def select(*args: Any, **kwargs: Any) -> Any:
        is_ours = private_function.is_being_traced() or stand_in.is_wanted()
        return (standard if is_ours else stock)(*args, **kwargs)

    return select


def _wrap_loop(stock: Function) -> Function:
    def rnn(step_function: Any, inputs: Any, initial_states: Any, *args: Any, **options: Any) -> Any:
        call = _call.get()
        if call is None or args:
            return stock(step_function, inputs, initial_states, *args, **options)
        return _run_layer(call, functools.partial(stock, step_function), inputs, initial_states, options)

    return rnn


# The autograph of TensorFlow 2.16 converts tf-keras, and would go on into all our code.
@autograph.autograph_artifact  # type: ignore[untyped-decorator]
def _run_layer(call: _Call, stock: Function, x: Any, initial_states: Any, options: dict[str, Any]) -> Any:
    def loop() -> Any:
        return _with_note(None, stock, x, initial_states, **options)  # A cell may run loops of its own.

    fused_loop = functools.partial(_fused_loop, call, x, initial_states, options)
    if session_graph.is_being_built():
        title = type(call.layer).__name__
        return session_graph.build_region(title, loop, lambda read: tf.nest.flatten(fused_loop(read)))
    return recurrent_layer.attempt(call.layer, lambda: fused_loop(lambda value: value)) or loop()


def _fused_loop(
    call: _Call, x: Any, initial_states: Any, options: dict[str, Any], read: recurrent_layer.Read
) -> tuple[Any, Any, Any]:
    """Returns what `backend.rnn` does: the last output, all outputs, and the states."""
    cell, mask = call.layer.cell, options.get("mask")
    # The layer's attributes may have changed since a session's graph was built.
    layer = types.SimpleNamespace(
        return_sequences=options.get("return_all_outputs", True),
        go_backwards=options.get("go_backwards"),
        time_major=options.get("time_major"),
        unroll=options.get("unroll"),
        zero_output_for_mask=options.get("zero_output_for_mask"),
    )
    if options.get("constants") or tf.is_tensor(options.get("input_length")):
        raise DeclinedError("it has constants, or a ragged input")
    stacked = recurrent_layer.is_stock(cell, _STOCK_CALLS) and type(cell) is StackedRNNCells
    cells, states = (cell.cells, initial_states) if stacked else ([cell], [initial_states])
    states = [[*map(read, tf.nest.flatten(state))] for state in states]
    x, mask = read(x), None if mask is None else read(mask)
    if stacked and (len(cells) < 2 or cell.reverse_state_order):
        raise DeclinedError("its stack has only one cell, or has its states in reverse")
    for cell in cells:
        _check_cell(cell, call)
    if layer.time_major:
        x, mask = _swap_time(x), _swap_time(mask)
    recurrent_layer.check_shapes(x, mask, cells, states, lstm_class=lstm.LSTMCell)
    plans = [_plan(cell, state, read) for cell, state in zip(cells, states, strict=True)]
    last_output, outputs, final_states = recurrent_layer.emit(layer, x, mask, plans)
    outputs = _swap_time(outputs) if layer.time_major else outputs
    return last_output, outputs, tuple(tf.nest.pack_sequence_as(list(initial_states), final_states))


def _plan(cell: Any, state: list[Any], read: recurrent_layer.Read) -> tuple[Inputs, Options]:
    kind, steep = _KINDS[type(cell)], activations.hard_sigmoid
    has_steep_gates = getattr(cell, "recurrent_activation", None) is steep and cell.activation is not steep
    if not (has_steep_gates and stand_in.is_wanted()):
        return recurrent_layer.plan(cell, kind, state, _ACTIVATIONS, read)
    # Its slope is 1/5 and the op's is 1/6. A converted model scales the gates' weights, and only once.
    inputs, options = recurrent_layer.plan(cell, kind, state, [*_ACTIVATIONS, (steep, "hard_sigmoid")], read)
    scales = tf.constant(np.repeat([1.2, 1.2, 1, 1.2][: GATE_COUNTS[kind]], cell.units), tf.float32)
    weights = {name: getattr(inputs, name) for name in Inputs._fields if name.endswith(("kernel", "bias"))}
    scaled = {name: weight * scales for name, weight in weights.items() if weight is not None}
    return inputs._replace(**scaled), options


def _check_cell(cell: Any, call: _Call) -> None:
    if not recurrent_layer.is_stock(cell, _STOCK_CALLS) or type(cell) not in _KINDS:
        raise DeclinedError(f"its cell, a {type(cell).__name__}, is not one of Keras's own, unchanged")
    if call.calls_cell and (cell.dropout or cell.recurrent_dropout):
        training = backend.learning_phase() if call.training is None else call.training
        if tf.is_tensor(training) or training:
            raise DeclinedError("its cell draws dropout masks inside the loop")


def _swap_time(value: Any) -> Any:
    if value is None:
        return None
    if not isinstance(value, tf.Tensor) or value.shape.rank not in (2, 3):
        raise DeclinedError("its input or mask is not one dense tensor")
    return tf.transpose(value, [1, 0, 2][: value.shape.rank])
