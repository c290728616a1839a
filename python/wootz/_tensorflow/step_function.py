"""What both Kerases' step functions for `fit`, `evaluate` and `predict` have in common."""

from typing import Any

import tensorflow as tf

from wootz._tensorflow import gpu

KINDS = ("train", "test", "predict")


def obstacle(model: Any, strategy: Any) -> str | None:
    """Returns why the steps of a model that was made under `strategy` are left to Keras, if they are."""
    if gpu.is_driven_by_tensorflow():
        return "TensorFlow drives a GPU"
    if model.jit_compile:
        return "jit_compile=True gives its steps to XLA"
    if strategy is not None or tf.distribute.has_strategy():
        return "it runs under a distribution strategy"
    return None


def is_plain_call() -> bool:
    """Returns whether a `tf.function` that was called here would just run its graph."""
    return bool(
        tf.executing_eagerly() and not tf.distribute.has_strategy() and not tf.config.functions_run_eagerly()
    )


class StepFunction:
    """Takes the place of the function that Keras made, which still serves all but plain calls."""

    def __init__(self, stock: Any) -> None:
        self._stock = stock

    def __getattr__(self, name: str) -> Any:
        # Whoever asks for a concrete function may export it, and so gets one without our ops.
        return getattr(object.__getattribute__(self, "_stock"), name)
