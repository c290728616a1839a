"""Has the optimizers of a hand-written eager loop update all their variables in one call of the engine."""

from typing import Any

import keras
import tensorflow as tf
from keras.src.backend.common.stateless_scope import in_stateless_scope

from wootz._patching import Function, Patch, wrap
from wootz._tensorflow import eager_update


def patches() -> list[Patch]:
    owner = keras.optimizers.Optimizer
    return [
        wrap(owner, "apply", "self grads trainable_variables", _wrap_apply),
        wrap(owner, "_backend_update_step", "self grads trainable_variables learning_rate", _wrap_core),
    ]


def _wrap_apply(stock: Function) -> Function:
    def apply(self: Any, grads: Any, trainable_variables: Any = None) -> Any:
        variables = self._trainable_variables if trainable_variables is None else trainable_variables
        are_lists = isinstance(grads, list | tuple) and isinstance(variables, list | tuple)
        if are_lists and _is_stateful() and eager_update.try_whole(stock, self, grads, variables):
            return None
        return stock(self, grads, trainable_variables)

    return apply


def _wrap_core(stock: Function) -> Function:
    def update(self: Any, grads: Any, trainable_variables: Any, learning_rate: Any) -> None:
        if not (
            _is_stateful()
            and eager_update.try_core(stock, self, grads, trainable_variables, _to_tensor(learning_rate))
        ):
            stock(self, grads, trainable_variables, learning_rate)

    return update


def _is_stateful() -> bool:
    """Returns whether an assignment would take effect at once."""
    return bool(tf.executing_eagerly() and not in_stateless_scope())


def _to_tensor(rate: Any) -> Any:
    # Each update rounds the rate to its variable's type, so it must not be rounded before.
    return tf.convert_to_tensor(rate, tf.float64 if isinstance(rate, float) else None)
