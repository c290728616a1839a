"""Values to TensorFlow's eager tensors, and back."""

import io
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto, VariantTensorDataProto
from tensorflow.core.framework.tensor_shape_pb2 import TensorShapeProto

from wootz._verify.values import Array, TensorList, Value


def to_tensor(value: Value) -> Any:
    if not isinstance(value, TensorList):
        return tf.constant(value)
    tensor = tf.raw_ops.TensorListReserve(
        element_shape=tf.constant(-1 if value.item_shape is None else value.item_shape, tf.int64),
        num_elements=len(value.items),
        element_dtype=value.dtype,
    )
    for index, item in enumerate(value.items):
        if item is not None:
            tensor = tf.raw_ops.TensorListSetItem(input_handle=tensor, index=index, item=tf.constant(item))
    return tensor


def to_value(tensor: Any) -> Value:
    if tensor.dtype != tf.variant:
        return np.asarray(tensor)
    # No op tells a list's type, or which of its items are set. Its serialised form does.
    content = io.BytesIO(TensorProto.FromString(tf.io.serialize_tensor(tensor).numpy()).tensor_content)
    variant = VariantTensorDataProto.FromString(content.read(_read_varint(content)))
    metadata = io.BytesIO(variant.metadata)
    unset = {_read_varint(metadata) for _ in range(_read_varint(metadata))}
    dtype, _capacity = tf.as_dtype(_read_varint(metadata)), _read_varint(metadata)
    shape = TensorShapeProto.FromString(metadata.read())
    present = map(tf.make_ndarray, variant.tensors)
    items: list[Array | None] = [
        None if index in unset else next(present) for index in range(len(unset) + len(variant.tensors))
    ]
    item_shape = None if shape.unknown_rank else [axis.size for axis in shape.dim]
    return TensorList(np.dtype(dtype.as_numpy_dtype), item_shape, items)


def _read_varint(stream: io.BytesIO) -> int:
    (byte,) = stream.read(1)
    return byte if byte < 0x80 else byte & 0x7F | _read_varint(stream) << 7
