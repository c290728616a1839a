"""An ML Program's types and constants: in the specification, in a file of blobs, or compressed."""

import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from wootz._arrays import Array
from wootz._coreml.package import Message, Source
from wootz._coreml.read.features import choice
from wootz._coreml.read.graph import Shape
from wootz._coreml.refusals import DamagedError, UnsupportedError

# What comes before a blob: a mark, its type, its length in bytes, and where it is.
_BLOB_HEADER = struct.Struct("<IIQQ")
_BLOB_MARK = 0xDEADBEEF
_NARROW_BITS = {"INT4": 4, "UINT1": 1, "UINT2": 2, "UINT3": 3, "UINT4": 4, "UINT6": 6}


def tensor_type(declared: Message) -> tuple[np.dtype[Any], Shape]:
    """A list stands for its items, stacked."""
    if declared.HasField("listType"):
        dtype, shape = tensor_type(declared.listType.type)
        return dtype, (None, *shape)
    if not declared.HasField("tensorType"):
        raise UnsupportedError(f"a value of {declared.WhichOneof('type')}")
    tensor = declared.tensorType
    if tensor.rank < 0 or any(each.unknown.variadic for each in tensor.dimensions):
        raise UnsupportedError("a value of unknown rank")
    name = choice(tensor, "dataType")
    if name.startswith(("FLOAT8", "BFLOAT", "UNUSED")):
        raise UnsupportedError(f"the type {name}")
    plain = name.rstrip("12346") + "8" if name in _NARROW_BITS else name.replace("STRING", "STR")
    sizes = (each.constant.size if each.HasField("constant") else None for each in tensor.dimensions)
    return np.dtype(plain.lower()), tuple(sizes)


def read(stored: Message, source: Source) -> Array:
    if stored.immediateValue.HasField("list"):
        return np.concatenate([read(each, source).ravel() for each in stored.immediateValue.list.values])
    dtype, declared = tensor_type(stored.type)
    shape = [size for size in declared if size is not None]
    count = math.prod(shape)
    if stored.HasField("blobFileValue"):
        content: Any = _blob(stored.blobFileValue, source)
    else:
        tensor = stored.immediateValue.tensor
        field = tensor.WhichOneof("value")
        content = getattr(tensor, field).values if field else []
    if not isinstance(content, bytes):
        if len(content) != count:
            raise DamagedError(f"a constant of shape {shape} has {len(content)} values")
        return np.array(list(content), dtype).reshape(shape)
    bits = _NARROW_BITS.get(choice(stored.type.tensorType, "dataType"), 8 * dtype.itemsize)
    if len(content) != -(-count * bits // 8):
        raise DamagedError(f"a constant of shape {shape} and {bits} bits has {len(content)} bytes")
    if bits >= 8:
        return np.frombuffer(content, dtype).reshape(shape)
    # Shifting up and down again carries the sign.
    raised = np.left_shift(_unpack(np.frombuffer(content, np.uint8), bits, shape), 8 - bits)
    return np.asarray(raised.view(dtype) >> 8 - bits)


def _blob(place: Message, source: Source) -> bytes:
    path = source.weight_file(place.fileName)
    size = path.stat().st_size
    with path.open("rb") as file:
        if place.offset + _BLOB_HEADER.size <= size:
            file.seek(place.offset)
            mark, _, length, start = _BLOB_HEADER.unpack(file.read(_BLOB_HEADER.size))
            if mark != _BLOB_MARK:
                raise DamagedError(f"{path.name} has no weights at byte {place.offset}")
            if start + length <= size:
                file.seek(start)
                return file.read(length)
    raise DamagedError(f"{path.name} is cut short: it has {size} bytes")


def _unpack(packed: Array, bits: int, shape: Any) -> Array:
    count = math.prod(map(int, shape))
    if packed.size * 8 < count * bits:
        raise DamagedError(f"it has {packed.size} bytes for {count} values of {bits} bits")
    digits = np.unpackbits(packed, count=count * bits, bitorder="little").reshape(count, bits)
    return np.packbits(digits, axis=1, bitorder="little").reshape(shape)


# ---- Compressed weights. Each function takes the parameters of an op.


def _shift_and_scale(data: Array, scale: Array, offset: Array | None = None) -> Array:
    """There is a scale for each block of the data."""
    blocks = [
        size for whole, count in zip(data.shape, scale.shape, strict=True) for size in (count, whole // count)
    ]
    spread = [size for count in scale.shape for size in (count, 1)]
    values = data.reshape(blocks).astype(np.float32)
    if offset is not None:
        values -= offset.reshape(spread)
    result: Array = (values * scale.reshape(spread)).astype(scale.dtype).reshape(data.shape)
    return result


def _affine(quantized_data: Array, zero_point: Array, scale: Array, axis: Array) -> Array:
    shape = [1] * quantized_data.ndim
    shape[int(axis)] = -1
    scale, zero_point = np.broadcast_arrays(scale.reshape(shape), zero_point.reshape(shape))
    return _shift_and_scale(quantized_data, scale, zero_point)


def _look_up(
    indices: Array, lut: Array, shape: Array | None = None, vector_axis: Array | None = None
) -> Array:
    """With a shape, the indices are packed, into one table. Without, each block has a table of vectors."""
    if shape is not None:
        return np.take(lut, _unpack(indices, lut.size.bit_length() - 1, shape))
    counts = zip(indices.shape, lut.shape[:-2], strict=True)
    tables = np.ix_(*(np.arange(size) // (size // count) for size, count in counts))
    vectors: Array = lut[(*tables, indices)]
    axis = range(indices.ndim)[0 if vector_axis is None else int(vector_axis)]
    return np.moveaxis(vectors, -1, axis + 1).reshape(*indices.shape[:axis], -1, *indices.shape[axis + 1 :])


def _spread(nonzero_data: Array, mask: Array, shape: Array | None = None) -> Array:
    present = (mask if shape is None else _unpack(mask, 1, shape)) != 0
    dense = np.zeros(present.shape, nonzero_data.dtype)
    dense[present] = nonzero_data
    return dense


def _scale_sparse(data_mask: Array, nonzero_data: Array, **terms: Array) -> list[Array]:
    return [data_mask, _shift_and_scale(_spread(nonzero_data, data_mask), **terms)[data_mask != 0]]


def _look_up_sparse(
    indices_mask: Array, indices_nonzero_data: Array, lut: Array, **axis: Array
) -> list[Array]:
    mask = np.repeat(indices_mask, lut.shape[-1], int(axis.get("vector_axis", 0)))
    return [mask, _look_up(_spread(indices_nonzero_data, indices_mask), lut, **axis)[mask != 0]]


EXPRESSIONS: dict[str, Callable[..., Array | list[Array]]] = {
    "const": lambda val: val,
    "constexpr_affine_dequantize": _affine,
    "constexpr_blockwise_shift_scale": _shift_and_scale,
    "constexpr_cast": lambda source_val, output_dtype: source_val,
    "constexpr_lut_to_dense": _look_up,
    "constexpr_lut_to_sparse": _look_up_sparse,
    "constexpr_sparse_blockwise_shift_scale": _scale_sparse,
    "constexpr_sparse_to_dense": _spread,
}
