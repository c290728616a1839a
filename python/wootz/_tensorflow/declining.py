"""How a hook leaves something to Keras, and the reasons that all hooks have in common."""

import tensorflow as tf
from tensorflow.python.eager import context


class DeclinedError(Exception):
    """The work is left to Keras; the message says why."""


def require_plain_runtime() -> None:
    if tf.config.get_visible_devices("GPU"):
        raise DeclinedError("TensorFlow drives a GPU")
    if context.context().op_callbacks:
        raise DeclinedError("a debugger watches each op")
