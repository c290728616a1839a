"""How a hook leaves something to Keras, and the reasons that all hooks have in common."""

from tensorflow.python.eager import context

from wootz._tensorflow import gpu


class DeclinedError(Exception):
    """The work is left to Keras; the message says why."""


def require_plain_runtime() -> None:
    if gpu.is_driven_by_tensorflow():
        raise DeclinedError("TensorFlow drives a GPU")
    if context.context().op_callbacks:
        raise DeclinedError("a debugger watches each op")
