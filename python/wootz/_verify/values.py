"""What programs take and give, in NumPy: arrays, and lists of them."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Marks the stand-in for a recurrent layer's reserve, wherever a loop or a list takes it.
RESERVE_SHAPE = (0,) * 8

# In the order of the engine's DType.
_DTYPES = [np.dtype(name) for name in ("float32", "int32", "int64", "bool", "uint64")]
_UNKNOWN = -1


@dataclasses.dataclass(frozen=True, eq=False)
class TensorList:
    dtype: np.dtype[Any]
    item_shape: Sequence[int] | None  # An unknown size is -1.
    items: Sequence[Array | None]  # One that was never set is None.

    @classmethod
    def unpack(cls, floats: Array, integers: Array, layout: Array) -> "TensorList":
        """Reads the form in which a list goes from cluster to cluster: see src/passes/list_lowering.cc."""
        numbers = iter(layout.tolist())

        def read_shape(rank: int) -> list[int]:
            return [next(numbers) for _ in range(rank)]

        dtype, _capacity, rank = _DTYPES[next(numbers)], next(numbers), next(numbers)
        item_shape = None if rank == _UNKNOWN else read_shape(rank)
        places = [read_shape(3) for _ in range(next(numbers))]
        rest = floats if dtype == np.float32 else integers.astype(dtype)
        sources = []
        for shape in map(read_shape, numbers):
            sources.append(rest[: math.prod(shape)].reshape(shape))
            rest = rest[math.prod(shape) :]

        def read_item(source: int, row: int, is_zero: int) -> Array | None:
            if source == _UNKNOWN:
                return None
            item = sources[source] if row == _UNKNOWN else sources[source][row, ...]
            return np.zeros_like(item) if is_zero else item

        return cls(dtype, item_shape, [read_item(*place) for place in places])

    def pack(self) -> list[Array]:
        present = [item for item in self.items if item is not None]
        # The rows of one tensor are what a loop can take without being written out.
        is_stack = len({item.shape for item in present}) == 1
        sources = [np.stack(present)] if is_stack else present
        layout = [_DTYPES.index(self.dtype), _UNKNOWN]
        layout += [_UNKNOWN] if self.item_shape is None else [len(self.item_shape), *self.item_shape]
        layout.append(len(self.items))
        places = iter((0, row, 0) if is_stack else (row, _UNKNOWN, 0) for row in range(len(present)))
        for item in self.items:
            layout += (_UNKNOWN, 0, 0) if item is None else next(places)
        for source in sources:
            layout += [source.ndim, *source.shape]
        data = flatten(sources, self.dtype)
        floats, integers = (data, data[:0]) if self.dtype == np.float32 else (data[:0], data)
        return [floats.astype(np.float32), integers.astype(np.int64), np.array(layout, np.int64)]


Value = Array | TensorList


def flatten(arrays: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    return np.concatenate([np.zeros(0, dtype), *(array.ravel() for array in arrays)])
