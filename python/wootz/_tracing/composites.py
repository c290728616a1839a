"""Ops that the engine has no kernel for, as functions of those that it has. They are traced and inlined."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from wootz._tracing.flat_graph import Output

Attributes = Mapping[str, Any]


def function_for(op: str, attributes: Attributes, inputs: Sequence[Output]) -> Any:
    """Returns a FunctionDef, or None if the op stays as it is."""
    layout = attributes["data_format"].s if "data_format" in attributes else b""
    if op not in _SPELLINGS or layout.startswith(b"NC"):
        return None
    specs = [tf.TensorSpec(getattr(each.constant(), "shape", None), each.dtype) for each in inputs]
    if op == "Roll" and specs[2].shape.rank is None:
        return None
    function = tf.function(lambda *tensors: _SPELLINGS[op](attributes, *tensors), autograph=False)
    return function.get_concrete_function(*specs).function_def


def _windows(x: Any, axis: int, size: Any, stride: int, dilation: int, padding: bytes, rank: int) -> Any:
    """Replaces an axis with two: the windows, and the places in each."""
    length, span = tf.shape(x)[axis], (size - 1) * dilation + 1
    if padding == b"SAME":
        missing = tf.maximum((length - 1) // stride * stride + span - length, 0)
        x = tf.pad(x, [[missing // 2, missing - missing // 2] if i == axis else [0, 0] for i in range(rank)])
        length += missing
    starts = tf.range((length - span) // stride + 1) * stride
    return tf.gather(x, starts[:, None] + tf.range(size) * dilation, axis=axis)


def _conv_3d(attributes: Attributes, x: Any, kernel: Any) -> Any:
    """The taps along the depth become channels of a convolution in two dimensions."""
    strides, dilations, padding = (
        attributes["strides"].list.i,
        attributes["dilations"].list.i,
        attributes["padding"].s,
    )
    taps, height, width, inputs, outputs = tf.unstack(tf.shape(kernel), 5)
    x = tf.transpose(_windows(x, 1, taps, strides[1], dilations[1], padding, 5), [0, 1, 3, 4, 5, 2])
    batch, depth, rows, columns, channels, _ = tf.unstack(tf.shape(x), 6)
    y = tf.raw_ops.Conv2D(
        input=tf.reshape(x, [batch * depth, rows, columns, channels * taps]),
        filter=tf.reshape(tf.transpose(kernel, [1, 2, 3, 0, 4]), [height, width, inputs * taps, outputs]),
        strides=[1, *strides[2:]],
        dilations=[1, *dilations[2:]],
        padding=padding,
    )
    return tf.reshape(y, [batch, depth, *tf.unstack(tf.shape(y), 4)[1:]])


def _pool_3d(pool: Callable[..., Any], attributes: Attributes, x: Any) -> Any:
    """Over each plane, and then along the depth."""
    sizes, strides, padding = (
        attributes["ksize"].list.i,
        attributes["strides"].list.i,
        attributes["padding"].s.decode(),
    )
    batch, depth, rows, columns, channels = tf.unstack(tf.shape(x), 5)
    x = pool(
        tf.reshape(x, [batch * depth, rows, columns, channels]), [1, *sizes[2:]], [1, *strides[2:]], padding
    )
    _, rows, columns, _ = tf.unstack(tf.shape(x), 4)
    x = pool(
        tf.reshape(x, [batch, depth, rows * columns, channels]),
        [*sizes[:2], 1, 1],
        [*strides[:2], 1, 1],
        padding,
    )
    return tf.reshape(x, [batch, tf.shape(x)[1], rows, columns, channels])


def _patches(attributes: Attributes, x: Any) -> Any:
    sizes, strides, rates = (attributes[name].list.i for name in ("ksizes", "strides", "rates"))
    for axis, rank in ((2, 4), (1, 5)):
        x = _windows(x, axis, sizes[axis], strides[axis], rates[axis], attributes["padding"].s, rank)
    batch, rows, height, columns, width, channels = tf.unstack(tf.shape(x), 6)
    return tf.reshape(tf.transpose(x, [0, 1, 3, 2, 4, 5]), [batch, rows, columns, height * width * channels])


def _local_response_norm(attributes: Attributes, x: Any) -> Any:
    near = _windows(x * x, 3, 2 * attributes["depth_radius"].i + 1, 1, 1, b"SAME", 4)
    return (
        x * (attributes["bias"].f + attributes["alpha"].f * tf.reduce_sum(near, 4)) ** -attributes["beta"].f
    )


def _buckets(attributes: Attributes, x: Any) -> Any:
    bounds = tf.constant(list(attributes["boundaries"].list.f), tf.float32)
    is_past = tf.logical_not(tf.cast(x, tf.float32)[..., None] < bounds)
    return tf.reduce_sum(tf.cast(is_past, tf.int32), -1)


def _roll(attributes: Attributes, x: Any, shifts: Any, axes: Any) -> Any:
    for place, axis in enumerate(tf.unstack(tf.reshape(axes, [-1]))):
        length = tf.shape(x, shifts.dtype)[axis]
        ids = (tf.range(length) - tf.reshape(shifts, [-1])[place]) % length
        x = tf.raw_ops.GatherV2(params=x, indices=ids, axis=axis)
    return x


_SPELLINGS: dict[str, Callable[..., Any]] = {
    "AvgPool3D": functools.partial(_pool_3d, tf.nn.avg_pool2d),
    "Bucketize": _buckets,
    "ClipByValue": lambda attributes, x, lowest, highest: tf.maximum(tf.minimum(x, highest), lowest),
    "Conv3D": _conv_3d,
    "ExtractImagePatches": _patches,
    "LRN": _local_response_norm,
    "MaxPool3D": functools.partial(_pool_3d, tf.nn.max_pool2d),
    "Roll": _roll,
}
