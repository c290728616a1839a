"""Has the new and the legacy optimizers of an eager loop update all their variables in one call."""

from typing import Any

import tensorflow as tf
from tf_keras.src.optimizers import utils
from tf_keras.src.optimizers.legacy.optimizer_v2 import OptimizerV2
from tf_keras.src.optimizers.optimizer import Optimizer

from wootz._patching import Function, Patch, wrap
from wootz._tensorflow import eager_update


def patches() -> list[Patch]:
    whole = "self grads_and_vars name"
    return [
        wrap(Optimizer, "apply_gradients", f"{whole} skip_gradients_aggregation kwargs", _wrap_whole),
        wrap(Optimizer, "_internal_apply_gradients", "self grads_and_vars", _wrap_core),
        wrap(OptimizerV2, "apply_gradients", f"{whole} experimental_aggregate_gradients", _wrap_whole),
    ]


def _wrap_whole(stock: Function) -> Function:
    update = _on_pairs(stock)

    def apply_gradients(self: Any, grads_and_vars: Any, *args: Any, **kwargs: Any) -> Any:
        if tf.executing_eagerly() and not args and not kwargs:
            # Warns of missing gradients, as the update itself is about to.
            grads_and_vars = utils.filter_empty_gradients(grads_and_vars)
            if eager_update.try_whole(update, self, *_unzip(grads_and_vars)):
                return self.iterations
        return stock(self, grads_and_vars, *args, **kwargs)

    return apply_gradients


def _wrap_core(stock: Function) -> Function:
    update = _on_pairs(stock)

    def apply_gradients(self: Any, grads_and_vars: Any) -> Any:
        if eager_update.try_core(update, self, *_unzip(grads_and_vars)):
            return self.iterations
        return stock(self, grads_and_vars)

    return apply_gradients


def _on_pairs(stock: Function) -> eager_update.Update:
    return lambda optimizer, gradients, variables: stock(
        optimizer, list(zip(gradients, variables, strict=True))
    )


def _unzip(pairs: Any) -> tuple[list[Any], list[Any]]:
    return [gradient for gradient, _ in pairs], [variable for _, variable in pairs]
