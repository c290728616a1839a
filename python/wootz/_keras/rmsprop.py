"""Keeps RMSprop's update of an embedding table inside the compiled step.

Keras divides the table's sparse gradient by a dense tensor in a `tf.cond`, and then scatters the quotient.
Both would stay with TensorFlow, and a scattered variable is copied whole at each read. RMSprop already
passes over the whole table, and only ever adds the quotient up, so a dense quotient gives the same weights.
That is not so for every optimizer: Adadelta squares its quotient before equal rows are summed.
"""

import contextvars
from typing import Any

import keras
import tensorflow as tf
from keras.src import backend

from wootz._patching import Function, Patch, wrap
from wootz._tensorflow import private_function

_updating = contextvars.ContextVar("updating", default=False)


def patches() -> list[Patch]:
    return [
        wrap(keras.optimizers.RMSprop, "update_step", "self gradient variable learning_rate", _wrap_update),
        wrap(getattr(backend, "ops", backend).numpy, "divide", "x1 x2", _wrap_divide),
    ]


def _wrap_update(stock: Function) -> Function:
    def update_step(self: Any, gradient: Any, variable: Any, learning_rate: Any) -> Any:
        is_ours = type(self) is keras.optimizers.RMSprop and private_function.is_being_traced()
        token = _updating.set(is_ours)
        try:
            return stock(self, gradient, variable, learning_rate)
        finally:
            _updating.reset(token)

    return update_step


def _wrap_divide(stock: Function) -> Function:
    def divide(x1: Any, x2: Any) -> Any:
        if _updating.get() and isinstance(x1, tf.IndexedSlices):
            x1 = tf.convert_to_tensor(x1)
        return stock(x1, x2)

    return divide
