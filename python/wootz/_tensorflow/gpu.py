"""The engine's GPU, which is no device of TensorFlow's: scripts are shown it, and the frameworks are not."""

import functools
import sys
from types import FrameType
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context

from wootz import _library

_FRAMEWORKS = ("tensorflow.", "keras.", "tf_keras.")
# These only hand a call on.
_GO_BETWEENS = (
    "tensorflow.python.autograph.",
    "tensorflow.python.framework.config",
    "tensorflow.python.framework.test_util",
    "tensorflow.python.util.",
)
# The functions behind `tf.device` and `keras.device`.
_SCOPE_FUNCTIONS = ("device_v2", "device_scope", "device")

_is_hidden = False


def is_driven_by_tensorflow() -> bool:
    """Returns whether TensorFlow puts work on a GPU of its own."""
    return bool(context.context().get_visible_devices("GPU"))


@functools.cache
def name() -> str:
    """Returns "" if there is no usable GPU, or if TensorFlow has one. The first call looks for it."""
    return "" if context.context().list_physical_devices("GPU") else _library.gpu_name()


def is_visible() -> bool:
    return not _is_hidden and bool(name())


def may_be_used() -> bool:
    """Like `is_visible`, but starts no driver, and so may be wrong in saying yes."""
    return not _is_hidden and _library.gpu_is_possible()


def hide(hidden: bool) -> None:
    global _is_hidden
    _is_hidden = hidden
    _library.hide_gpu(hidden)


def is_named_by(device: Any) -> bool:
    """Returns whether a device's name, spec or LogicalDevice stands for the engine's GPU."""
    return local_type_of(device) == "GPU" and is_visible()


def local_type_of(device: Any) -> str | None:
    """Returns the type, if this names the first device of that type in this process."""
    if isinstance(device, context.LogicalDevice):
        device = device.name
    try:
        spec = tf.DeviceSpec.from_string(device) if isinstance(device, str) else device
        is_local = spec.job in (None, "localhost") and not (spec.replica or spec.task or spec.device_index)
    except (AttributeError, ValueError):
        return None  # TensorFlow is about to take it, or to say what is wrong with it.
    return spec.device_type if is_local else None


def script_is_asking() -> bool:
    """Returns whether the hook that calls this was itself called from outside TensorFlow and Keras.

    If they saw a GPU, they would turn to XLA and cuDNN, and place work on a device that they lack.
    """
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith("wootz."):
            return False
        if not module.startswith(_FRAMEWORKS):
            return True
        if not module.startswith(_GO_BETWEENS) and frame.f_code.co_name not in _SCOPE_FUNCTIONS:
            return False
        frame = frame.f_back
    return False
