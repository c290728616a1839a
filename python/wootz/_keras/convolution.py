"""Keeps grouped convolutions inside the compiled step.

TensorFlow has no gradient for them on the CPU, so Keras gives each to XLA, where the plugin never sees it.
They are spelled here in ops that TensorFlow can run too, since the plugin is free to decline any op.
"""

from typing import Any

import keras
import tensorflow as tf
from keras.src import backend

from wootz._patching import Function, Patch, wrap
from wootz._tensorflow import private_function

_PARAMETERS = "inputs kernel strides padding data_format dilation_rate"
_operations = getattr(backend, "ops", backend).nn


def patches() -> list[Patch]:
    return [wrap(_operations, "conv", _PARAMETERS, _wrap_convolution)]


def _wrap_convolution(stock: Function) -> Function:
    def conv(
        inputs: Any,
        kernel: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: Any = 1,
    ) -> Any:
        options = (strides, padding, data_format, dilation_rate)
        groups = _count_groups(inputs, kernel, data_format)
        steps, rates = set(tf.nest.flatten(strides)), set(tf.nest.flatten(dilation_rate))
        if groups == 1 or (steps != {1} and rates != {1}):
            return stock(inputs, kernel, *options)
        if kernel.shape[-2] == 1 and len(steps) == 1:
            filters = tf.reshape(kernel, [*kernel.shape[:-2], groups, -1])
            dilation = tuple(dilation_rate) if tf.nest.is_nested(dilation_rate) else dilation_rate
            return _operations.depthwise_conv(inputs, filters, steps.pop(), padding, data_format, dilation)
        parts = zip(tf.split(inputs, groups, -1), tf.split(kernel, groups, -1), strict=True)
        return tf.concat([stock(*part, *options) for part in parts], -1)

    return conv


def _count_groups(inputs: Any, kernel: Any, data_format: str | None) -> int:
    """Returns 1 for all that is left to Keras."""
    if not (
        private_function.is_being_traced()
        and isinstance(inputs, tf.Tensor)
        and inputs.dtype == tf.float32
        and (data_format or keras.config.image_data_format()) == "channels_last"
        and inputs.shape.rank in (3, 4)
        and len(kernel.shape) == inputs.shape.rank
        and all([inputs.shape[-1], *kernel.shape])
    ):
        return 1
    groups, remainder = divmod(inputs.shape[-1], kernel.shape[-2])
    return 1 if remainder or kernel.shape[-1] % groups else int(groups)
