"""The weights of a neural network's layers: floats, halves, or quantised by a line or a table."""

import math

import numpy as np

from wootz._arrays import Array
from wootz._coreml.package import Message
from wootz._coreml.refusals import DamagedError


def weights(stored: Message, *shape: int, channel_axis: int = 0) -> Array:
    """Without a shape, returns a vector of as many as there are."""
    if stored.rawValue or stored.int8RawValue:
        return _dequantize(stored, shape, channel_axis)
    if stored.float16Value:
        values = np.frombuffer(stored.float16Value, "<f2").astype(np.float32)
    else:
        values = np.array(stored.floatValue, np.float32)
    if shape and values.size != math.prod(shape):
        raise DamagedError(f"it has {values.size} weights for the shape {list(shape)}")
    return values.reshape(shape or -1)


def _dequantize(stored: Message, shape: tuple[int, ...], channel_axis: int) -> Array:
    quantization = stored.quantization
    bits, content = quantization.numberOfBits, stored.rawValue or stored.int8RawValue
    if not 1 <= bits <= 8:
        raise DamagedError(f"its weights are quantised to {bits} bits")
    shape = shape or (len(content) * 8 // bits,)
    count = math.prod(shape)
    if len(content) != -(-count * bits // 8):
        raise DamagedError(f"it has {len(content)} bytes for weights {list(shape)} of {bits} bits")
    codes = np.frombuffer(content, np.uint8 if stored.rawValue else np.int8)
    if bits < 8:
        digits = np.unpackbits(codes.view(np.uint8), count=count * bits).reshape(count, bits)
        codes = np.packbits(digits, axis=1) >> (8 - bits)
    codes = codes.reshape(shape)
    if quantization.HasField("lookupTableQuantization"):
        table: Array = np.array(quantization.lookupTableQuantization.floatValue, np.float32)[codes]
        return table
    line = quantization.linearQuantization
    by_channel = [-1 if axis == channel_axis else 1 for axis in range(len(shape))]
    scale, bias = (np.array(each, np.float32).reshape(by_channel) for each in (line.scale, line.bias or [0]))
    if {scale.size, bias.size} - {1, shape[channel_axis]}:
        raise DamagedError(f"it has {scale.size} scales and {bias.size} biases for weights {list(shape)}")
    values: Array = codes * scale + bias
    return values
